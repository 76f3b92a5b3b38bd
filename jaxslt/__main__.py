"""The `jaxslt` program."""

import io
import sys

from jaxslt.allocator import restart_tuned


def run(*command: str) -> None:
    restart_tuned()
    for stream in (sys.stdout, sys.stderr):  # Whatever the locale, output is UTF-8.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    from jaxslt.cli import main

    main([*command, *sys.argv[1:]])


if __name__ == "__main__":
    run()
