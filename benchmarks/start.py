"""Times a jaxslt command with an empty cache, and then with the cache that it has filled.

The command's messages go to a pseudo-terminal, in which the longest silence is measured. `train` is
stopped after its first step. Times are also given as multiples of importing JAX and Flax.
"""

import argparse
import contextlib
import os
import pty
import statistics
import subprocess
import sys
import tempfile
import time


def timed(arguments: list[str], cache: str) -> tuple[float, float]:
    """Run Python, and return the seconds that it took and those of its longest silence."""
    ours, theirs = pty.openpty()
    environment = os.environ | {"JAXSLT_CACHE": cache, "TERM": "xterm"}
    start = latest = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *arguments], stdout=subprocess.DEVNULL, stderr=theirs, env=environment
    )
    os.close(theirs)
    output, silence = b"", 0.0
    with contextlib.suppress(OSError):  # Linux's way to say that the terminal has closed.
        while b"Step 1:" not in output and (more := os.read(ours, 4096)):
            now = time.perf_counter()
            output, silence, latest = output + more, max(silence, now - latest), now
    if b"Step 1:" in output:
        process.kill()
    elif process.wait():
        sys.exit(output.decode(errors="replace"))
    end = time.perf_counter()
    process.wait()
    os.close(ours)
    return end - start, max(silence, end - latest)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="runs with the filled cache")
    parser.add_argument("command", nargs=argparse.REMAINDER, help="as after `jaxslt`")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache:
        imports, runs = [], []
        for _ in range(1 + args.repeats):
            imports.append(timed(["-c", "import jax, flax.linen"], cache)[0])
            runs.append(timed(["-m", "jaxslt", *args.command], cache))
    unit = statistics.median(imports)
    print(f"importing JAX and Flax: {unit:.2f} s")
    for name, some in (("empty cache", runs[:1]), ("filled cache", runs[1:])):
        if some:
            seconds = statistics.median(seconds for seconds, _ in some)
            silence = max(silence for _, silence in some)
            print(f"{name}: {seconds:.2f} s, {seconds / unit:.2f} imports, silent {silence:.1f} s")


if __name__ == "__main__":
    main()
