"""The same as `jaxslt train`."""

from jaxslt.__main__ import run

if __name__ == "__main__":
    run("train")
