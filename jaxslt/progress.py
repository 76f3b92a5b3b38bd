"""Messages and progress bars, which go to standard error and leave the output to results.

Messages pass through the logger "jaxslt". A host program silences them, and the bars, with
`logging.getLogger("jaxslt").setLevel(logging.WARNING)`.
"""

import contextlib
import logging
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")
Advance = Callable[[int, str], None]  # Takes how many more items are done, and a note to show.
Warn = Callable[[str], None]  # Takes a warning, as `warn` does.

LOG_INTERVAL = 60.0  # Seconds between lines of progress where there is no terminal.
_NOTEBOOK_INTERVAL = 0.5
_NOTEBOOK_WIDTH = 72


class _StandardError(logging.Handler):
    """Prints a message, unless the host program's own logging will print it."""

    def emit(self, record: logging.LogRecord) -> None:
        streams = [getattr(handler, "stream", None) for handler in logging.root.handlers]
        if not (logger.propagate and (sys.stderr in streams or sys.stdout in streams)):
            print(record.getMessage(), file=sys.stderr, flush=True)


logger = logging.getLogger("jaxslt")
logger.addHandler(_StandardError())
if logger.level == logging.NOTSET:
    logger.setLevel(logging.INFO)


def say(message: str) -> None:
    """Tell the user what is happening."""
    logger.info(message)


def warn(message: str) -> None:
    """Tell the user of something that may make a result wrong."""
    logger.warning(f"Warning: {message}")


@contextlib.contextmanager
def bar(title: str, total: int | None, done: int = 0, *, shown: bool = True) -> Iterator[Advance]:
    """Show progress as a bar on a terminal, as one line in a notebook, and otherwise in the log."""
    if not (shown and logger.isEnabledFor(logging.INFO)):
        yield lambda count, note: None
    elif "ipykernel" in sys.modules:
        _overwrite_line(f"{title} {done}/{total or '?'}")
        yield _at_intervals(_overwrite_line, _NOTEBOOK_INTERVAL, title, total, done)
        _overwrite_line("")
    elif sys.stderr.isatty():
        yield from _terminal_bar(title, total, done)
    else:
        yield _at_intervals(say, LOG_INTERVAL, title, total, done)


def track(items: Iterable[T], title: str, total: int | None) -> Iterator[T]:
    """Yield the items, and show how many are done."""
    with bar(title, total) as advance:
        for item in items:
            yield item
            advance(1, "")


def _terminal_bar(title: str, total: int | None, done: int) -> Iterator[Advance]:
    from rich import console, progress

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(bar_width=20),
        progress.MofNCompleteColumn(),
        progress.TextColumn("{task.fields[note]}", markup=False),
        progress.TimeRemainingColumn(),
    )
    terminal = console.Console(stderr=True)
    with progress.Progress(*columns, console=terminal, transient=True) as display:
        task = display.add_task(title, total=total, completed=done, note="")
        yield lambda count, note: display.update(task, advance=count, note=note)


def _at_intervals(
    show: Callable[[str], None], seconds: float, title: str, total: int | None, done: int
) -> Advance:
    """Return a counter that shows its state at most once in so many seconds."""
    last_shown = time.monotonic()

    def advance(count: int, note: str) -> None:
        nonlocal done, last_shown
        done += count
        if time.monotonic() - last_shown >= seconds:
            last_shown = time.monotonic()
            show(f"{title} {done}/{total or '?'} {note}".rstrip())

    return advance


def _overwrite_line(line: str) -> None:
    print(line.ljust(_NOTEBOOK_WIDTH), end="\r", file=sys.stderr, flush=True)
