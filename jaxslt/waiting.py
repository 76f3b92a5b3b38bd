"""Shows that a command is working whenever the terminal has been silent for a second."""

import contextlib
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any, TextIO

_SILENCE = 1.0  # Seconds.
# The line changes this often, so that it is fresh when a call into JAX stops all threads.
_TICK = 0.2


class _Status:
    """A line such as "Working... 7.2 s", which any other output replaces."""

    def __init__(self, terminal: TextIO) -> None:
        self._terminal = terminal
        self._lock = threading.RLock()
        self._last_output = time.monotonic()
        self._line = ""

    def update_until(self, done: threading.Event) -> None:
        with contextlib.suppress(OSError):  # A run may outlast its terminal.
            while not done.wait(_TICK):
                with self._lock:
                    if (silence := time.monotonic() - self._last_output) >= _SILENCE:
                        self._show(f"Working... {silence:.1f} s")
            self._show("")

    def write(self, stream: TextIO, text: str) -> int:
        """Write other output, in the line's place."""
        with self._lock:
            self._show("")
            self._last_output = time.monotonic()
            return stream.write(text)

    def _show(self, line: str) -> None:
        if line != self._line:
            self._terminal.write(f"\r{line.ljust(len(self._line))}\r")
            self._terminal.flush()
            self._line = line


class _Watched:
    """A terminal's stream that writes through the status line."""

    def __init__(self, stream: TextIO, status: _Status) -> None:
        self._stream, self._status = stream, status

    def write(self, text: str) -> int:
        return self._status.write(self._stream, text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextlib.contextmanager
def shown() -> Iterator[None]:
    """Show the status line during any silence, if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield
        return
    status, done = _Status(sys.stderr), threading.Event()
    errors: Any = _Watched(sys.stderr, status)
    output: Any = _Watched(sys.stdout, status) if sys.stdout.isatty() else sys.stdout
    thread = threading.Thread(target=status.update_until, args=[done], daemon=True)
    thread.start()
    try:
        with contextlib.redirect_stderr(errors), contextlib.redirect_stdout(output):
            yield
    finally:
        done.set()
        thread.join()
