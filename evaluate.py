"""The same as `jaxslt evaluate`."""

import sys

from jaxslt.cli import main

if __name__ == "__main__":
    main(["evaluate", *sys.argv[1:]])
