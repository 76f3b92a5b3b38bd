"""The `jaxslt` program."""

import gc
import io
import logging
import sys
from typing import Any

from jaxslt import waiting
from jaxslt.backend.allocator import restart_tuned


def _report_unraisable(event: Any) -> None:
    """Report an unraisable exception, unless it is about a closed event loop.

    After one read of a checkpoint fails, the others may finish when their loop has closed.
    """
    if str(event.exc_value) != "Event loop is closed":
        sys.__unraisablehook__(event)


def run(*command: str) -> None:
    restart_tuned()
    sys.unraisablehook = _report_unraisable
    logging.getLogger("absl").setLevel(logging.CRITICAL)
    # Importing JAX and tracing make many objects and little garbage.
    gc.set_threshold(100_000)
    for stream in (sys.stdout, sys.stderr):  # Whatever the locale, output is UTF-8.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with waiting.shown():
            from jaxslt.backend import trace_cache
            from jaxslt.cli import main

            trace_cache.in_use = True
            main([*command, *sys.argv[1:]])
    finally:
        gc.freeze()  # Exiting would look at them all again.


if __name__ == "__main__":
    run()
