"""Checks jaxslt on whatever accelerator is present, and times the paper's model on it.

It needs jaxslt's dependencies and pytest, but no network, and jaxslt need not be installed. For the
times beside PyTorch, name a Python that has it.

Most of the time goes into compiling, so each check and each workload is a process of its own, and
they compile side by side. The workloads are timed once the rest is done, by turns. Every result is
written to the JSON file when it comes. What fails or runs out of time is recorded, and the rest
goes on.
"""

import argparse
import concurrent.futures
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psutil

ROOT = Path(__file__).resolve().parent.parent

# Each check is a file of tests, and words in their names. The longest ones come first.
CHECKS = {
    "resuming": ("tests/training/test_loop.py", "killed_in_mid_save"),
    "same_seed": ("tests/training/test_loop.py", "same_seed_same_bits"),
    "tiny_t5": ("tests/model/test_t5.py", "those_of_transformers and mt5"),
    "parity_of_training": ("tests/model/test_parity.py", "device"),
    "parity_of_translation": ("tests/model/test_parity.py", "deterministic or greedy"),
    "tensorfloat32": ("tests/training/test_precision.py", "tensorfloat32"),
    "bfloat16": ("tests/training/test_precision.py", "bfloat16"),
    "ctc": ("tests/model/test_ctc_loss.py", "test"),
    "search": ("tests/inference/test_predictive.py", "does_not_depend_on_batch"),
}
# Each comparison has our model, its baseline and the PyTorch model: the names of our two workloads
# in speed.py, the arguments of pytorch_transformer.py, and the precision.
COMPARISONS = {
    "train": ("train", "train_baseline", "train 32", "tensorfloat32"),
    "one_clip": ("decode_single", "decode_single_baseline", "decode 1", "tensorfloat32"),
    "train_bfloat16": ("train", "train_baseline", "train 32", "bfloat16"),
    "batch": ("decode_batch", "decode_baseline", "decode 32", "tensorfloat32"),
}
# The shares of the time after which compiling and timing are cut off.
_COMPILING, _TIMING = 0.82, 0.95
_MOST_TURNS, _SECONDS_OF_TURNS = 200, 5.0  # For each comparison.
_DESCRIBE = "import jax; print('JAX', jax.__version__, 'on', jax.devices()[0].device_kind)"


class Results:
    """The results so far, which are printed and kept in a JSON file."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock, self._began = path, threading.Lock(), time.monotonic()
        self.values: dict[str, dict[str, Any]] = {}

    def add(self, name: str, **result: Any) -> None:
        with self._lock:
            self.values[name] = result | {"after_seconds": round(time.monotonic() - self._began)}
            partial = self._path.with_suffix(".partial")
            partial.write_text(json.dumps(self.values, indent=1) + "\n")
            partial.replace(self._path)
            print(f"{name:24}", *(f"{key}: {x} " for key, x in result.items()), flush=True)


class Process:
    """A child process that is killed, with its own children, at a deadline."""

    def __init__(self, command: list[str], environment: dict[str, str], log: Path) -> None:
        self._log, self._timed_out = log, False
        with log.open("wb") as file:
            self._process = subprocess.Popen(
                command,
                cwd=ROOT,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=file,
                bufsize=0,
            )

    def output(self, deadline: float) -> str:
        """Wait for the end, and return what it has printed."""
        with self.until(deadline):
            printed = self._process.communicate()[0].decode(errors="replace")
        if self._process.returncode:
            raise self._failure(printed)
        return printed.strip()

    def turn(self) -> float:
        """Have a workload run once, as it does for each line that it reads. Return the seconds."""
        assert self._process.stdin and self._process.stdout
        start = time.perf_counter()
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.write(b"\n")
        if not self._process.stdout.readline():
            raise self._failure("")
        return time.perf_counter() - start

    @contextlib.contextmanager
    def until(self, deadline: float) -> Iterator[None]:
        timer = threading.Timer(deadline - time.monotonic(), self.kill)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()

    def kill(self) -> None:
        if self._process.poll() is None:
            self._timed_out = True
            with contextlib.suppress(psutil.NoSuchProcess):
                for child in psutil.Process(self._process.pid).children(recursive=True):
                    child.kill()
            self._process.kill()

    def _failure(self, printed: str) -> ChildProcessError:
        if self._timed_out:
            return ChildProcessError("It ran out of time.")
        return ChildProcessError((self._log.read_text(errors="replace") + printed)[-3000:])


class Benchmark:
    """Starts the processes, and records what they find."""

    def __init__(self, args: argparse.Namespace, scratch: Path) -> None:
        self.results, self.processes = Results(args.out), list[Process]()
        self._args, self._scratch = args, scratch
        self._compiled_by = time.monotonic() + 60 * args.minutes * _COMPILING
        self._timed_by = time.monotonic() + 60 * args.minutes * _TIMING
        self._environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")])),
            "JAXSLT_CACHE": str(scratch / "cache"),
            "JAXSLT_TEST_CACHE": str(scratch / "cache"),
            "JAXSLT_TEST_BARE": "1",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "XLA_PYTHON_CLIENT_PREALLOCATE": "false",  # The processes share one device.
        }
        if args.quick:
            self._environment |= {"BENCHMARK_TINY": "1", "JAX_DISABLE_MOST_OPTIMIZATIONS": "1"}
        else:
            self._environment |= {"JAXSLT_TEST_OPTIMIZED": "1"}

    def _start(self, name: str, command: list[str], *, deterministic: bool) -> Process:
        environment = self._environment | {"JAXSLT_DETERMINISTIC": str(int(deterministic))}
        process = Process(command, environment, self._scratch / f"{name}.log")
        self.processes.append(process)
        return process

    def check(self, name: str, *arguments: str) -> None:
        """Run Python to its end. Equal bits are promised only with deterministic kernels."""
        try:
            process = self._start(name, [sys.executable, *arguments], deterministic=True)
            self.results.add(name, passed=process.output(self._compiled_by).splitlines()[-1])
        except OSError as error:
            self.results.add(name, failed=str(error))

    def test(self, name: str) -> None:
        file, words = CHECKS[name]
        options = ["-q", "--tb=short", "-p", "no:cacheprovider"]
        # The project's own options need a plug-in.
        options += ["-o", "addopts=--import-mode=importlib", f"--basetemp={self._scratch / name}"]
        self.check(name, "-m", "pytest", *options, file, "-k", words)

    def warm_up(self, name: str, command: list[str]) -> Process | None:
        """Start a workload, and wait until it has compiled. Return None if it fails."""
        try:
            process = self._start(name, command, deterministic=self._args.deterministic)
            with process.until(self._compiled_by):
                process.turn(), process.turn()
        except OSError as error:
            self.results.add(name, failed=str(error))
            return None
        return process

    def compare(self, name: str, sides: dict[str, Process]) -> None:
        """Time the sides by turns. A ratio is the median over the turns."""
        turns: list[dict[str, float]] = []
        enough = time.monotonic() + _SECONDS_OF_TURNS
        try:
            with contextlib.ExitStack() as stack:
                for process in sides.values():
                    stack.enter_context(process.until(self._timed_by))
                while len(turns) < 3 or (len(turns) < _MOST_TURNS and time.monotonic() < enough):
                    turns.append({side: process.turn() for side, process in sides.items()})
        except OSError as error:
            self.results.add(name, failed=str(error))
            return
        figures = {f"{side}_seconds": [turn[side] for turn in turns] for side in sides}
        if {"ours", "baseline"} <= sides.keys():
            figures["times_as_long_as_baseline"] = [x["ours"] / x["baseline"] for x in turns]
        if {"ours", "pytorch"} <= sides.keys():
            figures["times_as_fast_as_pytorch"] = [x["pytorch"] / x["ours"] for x in turns]
        medians = {key: float(f"{statistics.median(x):.4g}") for key, x in figures.items()}
        self.results.add(name, **medians, turns=len(turns))

    def run(self) -> None:
        pool = concurrent.futures.ThreadPoolExecutor(self._args.jobs)
        try:
            jobs = [pool.submit(self.check, "device", "-c", _DESCRIBE)]
            jobs += [pool.submit(self.test, name) for name in CHECKS if name in self._args.only]
            workloads = {
                name: {
                    side: pool.submit(self.warm_up, f"{name}_{side}", command)
                    for side, command in commands(name, self._args.python).items()
                }
                for name in COMPARISONS
                if name in self._args.only
            }
            pool.shutdown()
            for job in jobs:
                job.result()
            for name, sides in workloads.items():
                if ready := {side: x for side, job in sides.items() if (x := job.result())}:
                    self.compare(name, ready)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            for process in self.processes:
                process.kill()


def commands(comparison: str, python: str) -> dict[str, list[str]]:
    """Return the command of each side of a comparison."""
    ours, baseline, theirs, precision = COMPARISONS[comparison]
    serve = [sys.executable, "benchmarks/speed.py", f"--set=model.precision={precision}", "--serve"]
    return {
        "ours": [*serve, ours],
        "baseline": [*serve, baseline],
        "pytorch": [python, "benchmarks/pytorch_transformer.py", *theirs.split(), precision],
    }


def main() -> None:
    names = [*CHECKS, *COMPARISONS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("accelerator.json"))
    parser.add_argument("--minutes", type=float, default=8, help="the most that it may take")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="processes at once")
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--python", default=sys.executable, help="a Python that has PyTorch")
    parser.add_argument("--deterministic", action="store_true", help="time deterministic kernels")
    parser.add_argument("--quick", action="store_true", help="rehearse with tiny models")
    args = parser.parse_args()
    if args.out.exists():
        parser.error(f"{args.out} exists. Delete it, or name another file with --out.")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        benchmark = Benchmark(args, Path(scratch))
        benchmark.run()
    sys.exit(any("failed" in result for result in benchmark.results.values.values()))


if __name__ == "__main__":
    main()
