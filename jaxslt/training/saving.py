"""When a run's state is written, which happens beside the training, and how it is read back."""

import functools
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
import numpy as np
import optax

from jaxslt.errors import JaxsltError
from jaxslt.model.extensions import Extensions
from jaxslt.storage import checkpoints, runs
from jaxslt.storage.checkpoints import Progress
from jaxslt.training.step import State

SMALL = 2**25  # A state of fewer bytes is written at every validation.
INTERVAL = 120.0  # Seconds between other checkpoints.


class Saver:
    """Writes one checkpoint at a time in the background.

    A new best state waits in memory for the next write. A kill cannot lose it: the run resumes
    from before it, and reaches it again.
    """

    def __init__(self, run: Path) -> None:
        checkpoints.import_orbax()
        self._run, self._worker = run, ThreadPoolExecutor(1)
        self._last = time.monotonic()
        self._kept: list[tuple[Progress, State]] = []
        self._writing: Future[None] | None = None

    def __enter__(self) -> "Saver":
        return self

    def __exit__(self, *error: object) -> None:
        with self._worker:
            self.flush()
            self.wait()

    def is_due(self, state: State, *, validated: bool) -> bool:
        if self._writing and self._writing.done():
            self.wait()  # A full disk stops the run now.
        if validated and sum(x.nbytes for x in jax.tree.leaves(state)) < SMALL:
            return True
        return not self._writing and time.monotonic() - self._last > INTERVAL

    def keep(self, progress: Progress, state: State, *, write: bool) -> None:
        best = [each for each in self._kept if each[0].step == progress.best_step]
        self._kept = [*best, (progress, state)]
        if write:
            self.flush()

    def flush(self) -> None:
        kept, self._kept = self._kept, []
        if kept:
            self.wait()
            self._writing, self._last = self._worker.submit(self._write, kept), time.monotonic()

    def wait(self) -> None:
        writing, self._writing = self._writing, None
        if writing:
            writing.result()

    def _write(self, kept: list[tuple[Progress, State]]) -> None:
        for progress, state in kept:
            if not is_finite(state):
                raise diverged(self._run, progress.step, None)
            trees = {"model": state.variables, "optimizer": _named(state.optimizer)}
            trees |= {"latest": state.latest} if state.average else {}
            checkpoints.save(self._run / runs.CHECKPOINTS, progress, trees)


def _named(optimizer: Any) -> dict[str, Any]:
    """Ours by its fields. Any other as its arrays, whose structure comes from its `init`."""
    if isinstance(optimizer, optax.ScaleByAdamState):
        return optimizer._asdict()
    leaves = jax.tree.leaves(optimizer)
    return {"leaves": np.array(len(leaves))} | {str(n): x for n, x in enumerate(leaves)}


def restore(run: Path, step: int, extensions: Extensions, *, averaged: bool) -> State:
    tree = functools.partial(checkpoints.restore, run / runs.CHECKPOINTS, step)
    model, average = (tree("latest"), tree("model")) if averaged else (tree("model"), None)
    state = State(model["params"], model["batch_stats"], None, average)
    if "leaves" not in (saved := tree("optimizer")):
        return state._replace(optimizer=optax.ScaleByAdamState(**saved))
    wanted, structure = jax.tree.flatten(jax.eval_shape(extensions.optimizer.init, model["params"]))
    leaves = [saved[str(n)] for n in range(saved["leaves"])]
    if [x.shape for x in leaves] != [x.shape for x in wanted]:
        raise JaxsltError(f"{run} began with another optimiser. Pass the same one to resume it.")
    return state._replace(optimizer=jax.tree.unflatten(structure, leaves))


def is_finite(tree: Any) -> bool:
    return all(np.isfinite(x).all() for x in jax.tree.leaves(tree))


def diverged(run: Path, step: int, saver: Saver | None) -> JaxsltError:
    if saver:
        saver.flush()
        saver.wait()
    saved = checkpoints.steps(run / runs.CHECKPOINTS)
    kept = f"The checkpoint of step {saved[-1]} is intact." if saved else "Nothing was saved."
    return JaxsltError(
        f"The loss or the weights are not finite at step {step}. {kept} In a new run, "
        "lower train.learning_rate or set data.standardize: true."
    )
