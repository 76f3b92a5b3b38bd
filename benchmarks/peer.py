"""Times jaxslt and an ordinary PyTorch Transformer of the same size, by turns.

The workloads whose names begin with t5 run t5-small, in jaxslt and in Transformers.

Each side is a process of its own, and is stopped while the other is timed, so that its waiting
threads take no core. PyTorch may be in another environment: name its Python with `--python`.

Both sides get jaxslt's settings of the allocator. With `GLIBC_TUNABLES=` set empty, neither does.
"""

import argparse
import contextlib
import json
import os
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path

from jaxslt.backend import allocator

HERE = Path(__file__).parent
WORKLOADS = ["train", "train_baseline", "decode_batch", "decode_single", "decode_baseline"]
T5_WORKLOADS = ["t5_train", "t5_train_low_rank", "t5_decode", "t5_decode_samples"]


class Side:
    """A process that runs its workload once for each line that it reads, and then writes one."""

    def __init__(self, *command: str | Path) -> None:
        environment = os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, env=environment
        )
        self.seconds(), self.seconds()  # Compiling, and warming up.

    def seconds(self) -> float:
        assert self.process.stdin and self.process.stdout
        self.process.send_signal(signal.SIGCONT)
        start = time.perf_counter()
        self.process.stdin.write(b"\n")
        if not self.process.stdout.readline():
            sys.exit(f"This failed: {self.process.args!r}")
        seconds = time.perf_counter() - start
        self.process.send_signal(signal.SIGSTOP)
        return seconds

    def close(self) -> None:
        self.process.kill()
        self.process.wait()


def commands(name: str, python: str, precision: str) -> list[list[str | Path]]:
    """Return the commands of our side and of the peer's."""
    task = "train" if "train" in name else "decode"
    if name in T5_WORKLOADS:
        return [
            [sys.executable, HERE / "jaxslt_t5.py", name, precision],
            [python, HERE / "transformers_t5.py", task, precision],
        ]
    clips = "1" if "single" in name else "32"
    return [
        [sys.executable, HERE / "speed.py", "--serve", name, f"--set=model.precision={precision}"],
        [python, HERE / "pytorch_transformer.py", task, clips, precision],
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--python", default=sys.executable, help="a Python that has PyTorch")
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--only", nargs="+", choices=WORKLOADS + T5_WORKLOADS, default=WORKLOADS)
    parser.add_argument("--precision", choices=("float32", "bfloat16"), default="float32")
    args, results = parser.parse_args(), {}
    for name in args.only:
        with contextlib.ExitStack() as stack:
            sides = [
                stack.enter_context(contextlib.closing(Side(*command)))
                for command in commands(name, args.python, args.precision)
            ]
            pairs = [[side.seconds() for side in sides] for _ in range(args.repeats)]
        results[name] = {
            "seconds": statistics.median(ours for ours, _ in pairs),
            "peer_seconds": statistics.median(peer for _, peer in pairs),
            "times_as_fast": statistics.median(peer / ours for ours, peer in pairs),
        }
        figures = "  ".join(f"{key} {value:.3f}" for key, value in results[name].items())
        print(f"{name:20}{figures}", file=sys.stderr if args.json else sys.stdout)
    if args.json:
        print(json.dumps(results))


if __name__ == "__main__":
    allocator.restart_tuned()  # Both sides inherit its settings.
    main()
