"""Messages and progress bars. They go to standard error, which leaves the output to results."""

import contextlib
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextlib.contextmanager
def bar(title: str, total: int | None, done: int = 0) -> Iterator[Callable[[int, str], None]]:
    """Yields `advance(count, note)`. The bar shows on a terminal only."""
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


def track(items: Iterable[T], title: str, total: int | None) -> Iterator[T]:
    with bar(title, total) as advance:
        for item in items:
            yield item
            advance(1, "")
