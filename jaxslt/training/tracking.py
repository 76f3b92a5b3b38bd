"""Writes metrics.jsonl, and TensorBoard's files on request.

The log holds no times, so a resumed run writes the same bytes as an unbroken one.
"""

import collections
import json
import os
import statistics
import time
from pathlib import Path
from typing import Any

from jaxslt import files
from jaxslt.errors import JaxsltError
from jaxslt.storage.layout import LOG


def open_tensorboard(run: Path) -> Any:
    try:
        from tensorboard.summary import Writer
    except ImportError as error:
        raise JaxsltError(
            'train.tensorboard needs its extra: pip install ".[tensorboard]" in jaxslt\'s folder.'
        ) from error
    return Writer(str(run / "tensorboard"))


class Log:
    """Appends lines to a run's log.

    It first cuts the log to `size` bytes, since the steps after the checkpoint are taken again.
    """

    def __init__(self, run: Path, size: int, tensorboard: bool) -> None:
        self._path = run / LOG
        self._board = open_tensorboard(run) if tensorboard else None
        with files.writing(self._path):
            self._file = self._path.open("ab", buffering=0)
            self._file.truncate(min(size, self._path.stat().st_size))

    def write(self, step: int, **values: float) -> None:
        with files.writing(self._path):
            line = memoryview(json.dumps({"step": step, **values}).encode() + b"\n")
            while line:
                line = line[self._file.write(line) :]
        if self._board is not None:
            for name, value in values.items():
                self._board.add_scalar(name, value, step)

    def sync(self) -> int:
        """Put the log on the disk, and return its size."""
        with files.writing(self._path):
            os.fsync(self._file.fileno())
        return self._path.stat().st_size

    def close(self) -> None:
        self._file.close()
        if self._board is not None:
            self._board.close()


class Smoothed:
    """Averages the loss and the speed over the last 50 steps, for the progress messages."""

    def __init__(self) -> None:
        self._steps: collections.deque[tuple[float, float, float]] = collections.deque(maxlen=50)

    def add(self, loss: float, kl: float) -> None:
        self._steps.append((loss, kl, time.monotonic()))

    @property
    def speed(self) -> float:
        seconds = self._steps[-1][2] - self._steps[0][2] if self._steps else 0
        return (len(self._steps) - 1) / seconds if seconds else 0.0

    def __str__(self) -> str:
        if not self._steps:
            return "starting"
        loss, kl, _ = map(statistics.fmean, zip(*self._steps, strict=True))
        return f"loss {loss:.2f}" + (f" ({kl / loss:.1%} KL)" if kl and loss else "")


def read_log(run: Path) -> list[dict[str, float]]:
    return [json.loads(line) for line in files.read_lines(run / LOG)]
