"""The same as `jaxslt train`."""

import sys

from jaxslt.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
