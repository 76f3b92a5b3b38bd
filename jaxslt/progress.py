"""Messages and progress bars. They go to standard error, which leaves the output to results."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")
_LINE = 72


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextlib.contextmanager
def bar(title: str, total: int | None, done: int = 0) -> Iterator[Callable[[int, str], None]]:
    """Yields `advance(count, note)`. The bar shows on a terminal and in a notebook."""
    if "ipykernel" in sys.modules:
        yield from _one_line(title, total, done)
        return
    if not sys.stderr.isatty():
        yield lambda count, note: None
        return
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


def _one_line(title: str, total: int | None, done: int) -> Iterator[Callable[[int, str], None]]:
    """A line that rewrites itself, which a notebook shows without any widget."""
    shown = 0.0

    def advance(count: int, note: str) -> None:
        nonlocal done, shown
        done += count
        if time.monotonic() - shown > 0.5:
            shown = time.monotonic()
            line = f"{title} {done}/{total or '?'} {note}"
            print(line.ljust(_LINE), end="\r", file=sys.stderr, flush=True)

    advance(0, "")
    yield advance
    print(" " * _LINE, end="\r", file=sys.stderr, flush=True)


def track(items: Iterable[T], title: str, total: int | None) -> Iterator[T]:
    with bar(title, total) as advance:
        for item in items:
            yield item
            advance(1, "")
