"""The `jaxslt` program."""

import sys

from jaxslt.allocator import restart_tuned


def run(*command: str) -> None:
    restart_tuned()
    from jaxslt.cli import main

    main([*command, *sys.argv[1:]])


if __name__ == "__main__":
    run()
