"""Writes and reads a run's checkpoints. No other module uses Orbax.

A checkpoint is a folder named after its step. It is written under another name, synced and then
renamed, so it exists whole or not at all. `model` and `optimizer` in it are Orbax checkpoints.
Where `model` is a moving average, `latest` has the weights that training goes on from.
Where the prior comes from a parent model, `prior` has its means and precisions.
"""

import contextlib
import hashlib
import importlib
import logging
import os
import shutil
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import msgspec
import numpy as np
from flax.traverse_util import unflatten_dict

from jaxslt import files
from jaxslt.errors import JaxsltError
from jaxslt.model.variables import flatten
from jaxslt.storage import migrations

_RECORD = "checkpoint.json"


class Progress(msgspec.Struct, frozen=True):
    """How far a run has come: its step, its learning rate and its best validation."""

    step: int
    learning_rate: float
    best_step: int | None = None
    # These two are scores of train.select_by, negated if it counts errors.
    best_score: float | None = None
    plateau_score: float | None = None
    bad_validations: int = 0
    log_bytes: int = 0  # How much of metrics.jsonl belongs to these steps.


class Removed(JaxsltError):
    """A checkpoint was deleted while it was read, as a run that is training does with old ones."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"The checkpoint {path} was removed while it was read. A run that is training keeps "
            "only its best and its latest. Name the run's folder, and try again."
        )


class _Record(msgspec.Struct):
    version: int
    progress: Progress
    sha256: dict[str, str]


@contextlib.contextmanager
def _logging_left_alone() -> Iterator[None]:
    """Keep Orbax from configuring Python's logging, as it does if the root logger has no handler.

    Our messages would otherwise change their form, as would those of a host program.
    """
    handler = logging.NullHandler()
    logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)


@_logging_left_alone()
def import_orbax() -> Any:
    """Import Orbax, which is slow to import and which only writing needs.

    Call this on the main thread before a worker thread saves. Python 3.11 can fail when two
    threads compile modules at once.
    """
    return importlib.import_module("orbax.checkpoint")


def _checkpointer() -> Any:
    """Return a checkpointer that involves no other process: the first one saves for all."""
    ocp = import_orbax()
    me = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(me, {me}, barrier_sync_key_prefix=f"jaxslt{me}")
    handler = ocp.PyTreeCheckpointHandler(
        multiprocessing_options=alone, use_ocdbt=True, use_zarr3=False, use_compression=False
    )
    return ocp.Checkpointer(handler, multiprocessing_options=alone)


def checksum(tree: Any) -> str:
    """Return a hash of a tree's paths and values."""
    digest = hashlib.sha256()
    for name, array in flatten(tree).items():
        digest.update(name.encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def steps(folder: Path) -> list[int]:
    """Return the steps that have a checkpoint, the earliest first."""
    return sorted(int(path.name) for path in folder.glob("*") if path.name.isdecimal())


def require_usable_path(run: Path) -> None:
    """Refuse a path at which a checkpoint would be written and could then not be read.

    Orbax takes "[" for the start of a pattern. TensorStore takes a backslash for a slash, and
    refuses a name that is not UTF-8, which Python holds as surrogates.
    """
    path = run.resolve().as_posix()
    if unusable := [x for x in path if x in "[\\" or unicodedata.category(x) == "Cs"]:
        raise JaxsltError(
            f"Checkpoints cannot be kept in {path}, because that path has {unusable[0]!r}. "
            "Choose another `out=`, or rename the folder."
        )


@_logging_left_alone()
def save(folder: Path, progress: Progress, trees: dict[str, Any]) -> None:
    """Add a checkpoint, and only then remove those that are neither the latest nor the best."""
    final = folder.resolve() / str(progress.step)
    partial = final.with_suffix(".partial")
    checksums = {name: checksum(tree) for name, tree in trees.items()}
    record = _Record(migrations.CHECKPOINT_VERSION, progress, checksums)
    try:
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        for name, tree in trees.items():
            _checkpointer().save(partial / name, tree)
        (partial / _RECORD).write_bytes(msgspec.json.encode(record))
        for path in (*partial.rglob("*"), partial):
            files.sync(path)
        partial.rename(final)
        files.sync(final.parent)
    except (OSError, ValueError) as error:  # TensorStore reports a full disk as a ValueError.
        raise JaxsltError(
            f"Could not write {final}. Earlier checkpoints are intact, so mend the cause and run "
            f"the command again to resume. The cause: {_one_line(error)}"
        ) from error
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    for step in set(steps(folder)) - {progress.step, progress.best_step}:
        (folder / str(step)).rename(folder / f"{step}.partial")
    for path in folder.glob("*.partial"):
        shutil.rmtree(path, ignore_errors=True)


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split()) or type(error).__name__


def _unreadable(path: Path, error: Exception) -> JaxsltError:
    """Return the error for a checkpoint that could not be read."""
    # `save` renames a checkpoint before it deletes any of its files.
    if not os.path.exists(path):
        return Removed(path)
    return JaxsltError(
        f"The checkpoint {path} is damaged or cannot be read. If it is damaged, restore it from a "
        f"copy, or move it away to use the run's other checkpoint. The cause: {_one_line(error)}"
    )


def _record(folder: Path, step: int) -> _Record:
    path = folder / str(step)
    try:
        encoded = migrations.upgrade_checkpoint((path / _RECORD).read_bytes(), path)
        return msgspec.json.decode(encoded, type=_Record)
    except (OSError, ValueError, msgspec.DecodeError) as error:
        raise _unreadable(path, error) from error


def read_progress(folder: Path, step: int) -> Progress:
    """Return the progress that the checkpoint of a step holds."""
    return _record(folder, step).progress


def restore(folder: Path, step: int, name: str) -> Any:
    """Read one of a checkpoint's trees, as NumPy arrays."""
    # TensorStore refuses a path that has "..".
    path, record = folder.resolve() / str(step), _record(folder, step)
    try:
        tree = _read_arrays(path / name)
        intact = checksum(tree) == record.sha256[name]
    except Exception as error:  # TensorStore raises many kinds.
        raise _unreadable(path, error) from error
    if not intact:
        raise _unreadable(path, ValueError("its checksum is wrong"))
    return tree


def _read_arrays(folder: Path) -> dict[str, Any]:
    """Read what Orbax wrote, through its storage library. Importing Orbax would take longer."""
    import tensorstore

    place = {"driver": "ocdbt", "base": {"driver": "file", "path": folder.as_posix()}}
    store = tensorstore.KvStore.open(place).result()
    leaves = msgspec.json.decode((folder / "_METADATA").read_bytes())["tree_metadata"].values()
    opening, empty = {}, dict[tuple[str, ...], Any]()
    for leaf in leaves:
        path = tuple(level["key"] for level in leaf["key_metadata"])
        if leaf["value_metadata"]["skip_deserialize"]:  # A dict with nothing in it.
            empty[path] = {}
        else:
            array = store / (".".join(path) + "/")
            opening[path] = tensorstore.open({"driver": "zarr"}, kvstore=array, read=True)
    reading = {path: array.result().read() for path, array in opening.items()}
    return unflatten_dict(empty | {path: values.result() for path, values in reading.items()})
