"""The same as `jaxslt evaluate`."""

from jaxslt.__main__ import run

if __name__ == "__main__":
    run("evaluate")
