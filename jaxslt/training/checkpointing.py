"""Writes a run's state in the background while it trains, and reads it back."""

import functools
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
import numpy as np
import optax

from jaxslt.config.schema import Config
from jaxslt.errors import JaxsltError
from jaxslt.model import parts
from jaxslt.model.extensions import Extensions
from jaxslt.model.prior import Prior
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
        """Tell whether it is time for a checkpoint."""
        if self._writing and self._writing.done():
            self.wait()  # A full disk stops the run now.
        if validated and sum(x.nbytes for x in jax.tree.leaves(state)) < SMALL:
            return True
        return not self._writing and time.monotonic() - self._last > INTERVAL

    def keep(self, progress: Progress, state: State, *, write: bool) -> None:
        """Hold this state and the best one in memory, and write them if `write` says so."""
        best = [each for each in self._kept if each[0].step == progress.best_step]
        self._kept = [*best, (progress, state)]
        if write:
            self.flush()

    def flush(self) -> None:
        """Begin to write the states that are held in memory."""
        kept, self._kept = self._kept, []
        if kept:
            self.wait()
            self._writing, self._last = self._worker.submit(self._write, kept), time.monotonic()

    def wait(self) -> None:
        """Wait for the write in progress, and raise its error if it failed."""
        writing, self._writing = self._writing, None
        if writing:
            writing.result()

    def _write(self, kept: list[tuple[Progress, State]]) -> None:
        for progress, state in kept:
            if not is_finite(state):
                raise diverged(self._run, progress.step, None)
            trees = {"model": state.variables, "optimizer": _named(state.optimizer)}
            if state.average:
                trees["latest"] = state.latest
            if state.prior:  # So that the run resumes without its parent.
                trees["prior"] = state.prior._asdict()
            checkpoints.save(self._run / runs.CHECKPOINTS, progress, trees)


def _named(optimizer: Any) -> dict[str, Any]:
    """Return an optimiser's state as a dict of arrays.

    Ours is stored by its fields. A user's is numbered, and gets its structure back from its `init`.
    """
    if isinstance(optimizer, optax.ScaleByAdamState):
        return optimizer._asdict()
    leaves = jax.tree.leaves(optimizer)
    return {"leaves": np.array(len(leaves))} | {str(n): x for n, x in enumerate(leaves)}


def restore(run: Path, step: int, extensions: Extensions, config: Config) -> State:
    """Read the state of a step from its checkpoint."""
    tree = functools.partial(checkpoints.restore, run / runs.CHECKPOINTS, step)
    average = tree("model") if config.train.moving_average else None
    model = tree("latest") if average else tree("model")
    prior = None if config.kl.parent.prior == "none" else Prior(**tree("prior"))
    state = State(model["params"], model.get("batch_stats", {}), None, average, prior)
    if "leaves" not in (saved := tree("optimizer")):
        return state._replace(optimizer=optax.ScaleByAdamState(**saved))
    trained = parts.trained(model["params"], config.train.freeze)
    wanted, structure = jax.tree.flatten(jax.eval_shape(extensions.optimizer.init, trained))
    leaves = [saved[str(n)] for n in range(saved["leaves"])]
    if [x.shape for x in leaves] != [x.shape for x in wanted]:
        raise JaxsltError(f"{run} began with another optimiser. Pass the same one to resume it.")
    return state._replace(optimizer=jax.tree.unflatten(structure, leaves))


def is_finite(tree: Any) -> bool:
    return all(np.isfinite(x).all() for x in jax.tree.leaves(tree))


def diverged(run: Path, step: int, saver: Saver | None) -> JaxsltError:
    """Finish saving, and return the error for a run whose numbers are not finite."""
    if saver:
        saver.flush()
        saver.wait()
    saved = checkpoints.steps(run / runs.CHECKPOINTS)
    kept = f"The checkpoint of step {saved[-1]} is intact." if saved else "Nothing was saved."
    return JaxsltError(
        f"The loss or the weights are not finite at step {step}. {kept} In a new run, "
        "lower train.learning_rate or set data.standardize: true."
    )
