"""How fast the host could feed a GPU: the real training loop at the paper's size, with a step
that computes nothing. It also counts and times what `jaxslt train small` compiles.
"""

import argparse
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from workloads import FEATURES, WORDS

import jaxslt
from jaxslt.backend import allocator, runtime
from jaxslt.model.loss import Terms
from jaxslt.training import checkpointing, loop, step


def write_corpus(folder: Path) -> dict[str, str]:
    """Write random clips and sentences about as long as PHOENIX14T's, and return their settings.

    Like the paper's pickles, they are read through the feature store.
    """
    random = np.random.default_rng(0)
    words = iter(np.resize(np.arange(WORDS), 10**5))
    for split, size in (("train", 1600), ("dev", 519)):
        clips, rows = {}, ["id\tpath\ttext"]
        for number, frames in enumerate(random.gamma(5.5, 21, size).clip(16, 400).astype(int)):
            name = f"{split}{number}"
            clips[name] = random.random((frames, FEATURES), np.float32)
            text = " ".join(f"w{next(words)}" for _ in range(frames // 8))
            rows.append(f"{name}\t{split}.npz:{name}\t{text}")
        np.savez(folder / f"{split}.npz", allow_pickle=False, **clips)
        (folder / f"{split}.tsv").write_text("\n".join(rows))
    return {f"data.{split}": str(folder / f"{split}.tsv") for split in ("train", "dev")}


def idle_step(*unused: Any) -> Any:
    """Return a step that computes nothing, but costs as much to dispatch as the real one."""

    def nothing(state: step.State, batch: Any, controls: Any) -> tuple[step.State, Terms]:
        return state, Terms(*[jnp.float32(1)] * 3)

    return jax.pmap(nothing, step.AXIS, in_axes=(None, 0, None), out_axes=None, donate_argnums=0)


def timed(owner: type, name: str) -> list[tuple[float, float]]:
    """Make a method record when each call began and how long it took, in the returned list."""
    calls: list[tuple[float, float]] = []
    method: Callable[..., Any] = getattr(owner, name)

    def noting(*args: Any, **kwargs: Any) -> Any:
        start = time.perf_counter()
        result = method(*args, **kwargs)
        calls.append((start, time.perf_counter() - start))
        return result

    setattr(owner, name, noting)
    return calls


def idle_loop(folder: Path, data: dict[str, str], steps: int) -> dict[str, float]:
    """Time the training loop with a step that computes nothing.

    Every validation is the best, and one checkpoint falls due after a third of the steps.
    """
    scores, taken, is_due = iter(range(steps)), itertools.count(), checkpointing.Saver.is_due

    def due(*args: Any, **kwargs: Any) -> bool:
        return is_due(*args, **kwargs) | (next(taken) == steps // 3)

    replaced = {
        (step, "mapped_step"): idle_step,
        (checkpointing.Saver, "is_due"): due,
        (loop.Validation, "__call__"): lambda *unused: {"bleu4": next(scores), "loss": 1.0},
    }
    for (owner, name), value in replaced.items():
        setattr(owner, name, value)
    saves, writes = timed(loop._Trainer, "_save"), timed(checkpointing.Saver, "_write")
    handed = timed(checkpointing.Saver, "flush")
    jaxslt.train("phoenix14t", folder / "idle", settings=data | {"train.steps": steps})
    *saves, (end, _) = saves  # Nothing follows the last checkpoint, so the run waits for it.
    blocking = [t for start, t in saves if any(start <= at <= start + t for at, _ in handed)]
    return {
        "steps_per_s": (len(saves) - 1) / (end - saves[1][0]),
        "blocked_by_checkpoint_s": statistics.mean(blocking),
        "checkpoint_write_s": statistics.mean(t for _, t in writes[: len(blocking)]),
    }


def cold_start(folder: Path, data: dict[str, str]) -> dict[str, float]:
    """Time the first epoch of `small`, which meets every batch shape and one validation."""
    limits = {"data.stride": 2, "data.max_frames": 400, "decode.max_length": 30}
    settings = [f"--set={key}={x}" for key, x in (data | limits | {"train.steps": 50}).items()]
    command = [sys.executable, "-m", "jaxslt", "train", "small", f"--out={folder / 'small'}"]
    environment = os.environ | {"JAXSLT_CACHE": str(folder / "empty")}
    start, lines = time.perf_counter(), {}
    with subprocess.Popen(
        [*command, *settings], env=environment, stderr=subprocess.PIPE, text=True
    ) as process:
        for line in process.stderr or ():
            lines[line.partition(":")[0]] = time.perf_counter() - start
    if process.returncode:
        sys.exit("\n".join(lines))
    return {
        "programs": len(list((folder / "empty" / "compiled").glob("*-cache"))),
        "first_step_s": lines["Step 1"],
        "first_validation_s": lines["Step 50"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--steps", type=int, default=2000, help="enough for 10 seconds or more")
    parser.add_argument("--only", choices=("loop", "start"))
    args, results = parser.parse_args(), dict[str, float]()
    with tempfile.TemporaryDirectory() as name:
        data = write_corpus(Path(name))
        if args.only != "loop":
            results |= cold_start(Path(name), data)
        if args.only != "start":
            os.environ["JAXSLT_CACHE"] = str(Path(name) / "cache")  # For the store.
            runtime.configure()
            results |= idle_loop(Path(name), data, args.steps)
    print(
        json.dumps(results) if args.json else "\n".join(f"{k} {x:.3g}" for k, x in results.items())
    )


if __name__ == "__main__":
    allocator.restart_tuned()
    main()
