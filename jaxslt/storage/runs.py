"""Reads and writes a run's folder, and opens a model from either a run or a model file."""

import contextlib
import importlib.metadata
import platform
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import filelock
import jax
import msgspec

from jaxslt import files, guard, progress
from jaxslt.config.loading import to_yaml
from jaxslt.data import protection
from jaxslt.errors import JaxsltError, reading
from jaxslt.storage import checkpoints, migrations, model_file
from jaxslt.storage.layout import (
    CHECKPOINTS,
    CONFIG,
    DISTILLED,
    RECORD,
    SYNTHETIC,
    VOCABULARY,
    run_that_owns,
)
from jaxslt.trained.card import Card, Model

_LOCK = ".lock"
_TRIES = 20
T = TypeVar("T")

_PACKAGES = ("jaxslt", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy", "sacrebleu")


class Environment(msgspec.Struct, frozen=True):
    """The versions of the libraries, and the kinds of the devices, that a result came from."""

    versions: dict[str, str]
    devices: list[str]


class Origin(msgspec.Struct, frozen=True):
    """Where a run's config came from.

    Attributes:
        recipe: the name of the shipped recipe that it is based on, if any.
        settings: the dotted keys that the user's files and overrides set, as they were written.
    """

    recipe: str | None
    settings: dict[str, Any]


class RunRecord(msgspec.Struct, frozen=True):
    """The contents of a run's run.json.

    Attributes:
        version: the version of the run folder's format.
        fingerprints: a hash of the clips and sentences of train and of dev.
        environments: the first one, and one more each time that the run resumed in another.
        card: the model's card, which holds the whole config.
        gloss_fingerprints: a hash of each split's glosses, if a CTC head learns from them.
        origin: where the config came from, if that is known.
        segmenter_checkpoint: the step of the checkpoint that the card's segmenter belongs to.
            It is None for a parent's segmenter, which serves every checkpoint.
        parent: the checksum of the weights of `train.init_from`, if the run began with any.
        changed_defaults: the config keys whose default has changed since the run began.
        changed_in_recipes: the keys that have changed in some recipe since then. They are used
            if the run's own recipe is not known. Only `migrations` fills these two.
    """

    version: int
    fingerprints: dict[str, str]
    environments: list[Environment]
    card: Card
    gloss_fingerprints: dict[str, str] = {}
    origin: Origin | None = None
    segmenter_checkpoint: int | None = None
    parent: str | None = None
    changed_defaults: tuple[str, ...] = ()
    changed_in_recipes: tuple[str, ...] = ()


class Checkpoint(NamedTuple):
    """The model that a run had at a step."""

    run: Path
    step: int
    model: Model


def current_environment() -> Environment:
    """Return the library versions and the devices of this process."""
    versions = {"python": platform.python_version()}
    for name in _PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[name] = importlib.metadata.version(name)
    return Environment(versions, [device.device_kind for device in jax.devices()])


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold the right to write in a folder. The system releases it however the process ends."""
    lock, existed = filelock.FileLock(folder / _LOCK), folder.exists()
    try:
        with files.writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
            with contextlib.suppress(filelock.Timeout):
                lock.acquire(blocking=False)
        if not lock.is_locked:
            raise JaxsltError(
                f"Another process is training in {folder}. Wait for it, or choose another `out=`."
            )
        yield
    finally:
        with contextlib.suppress(OSError):  # A run that was refused leaves nothing behind.
            if lock.is_locked:
                (folder / _LOCK).unlink()
            if not existed:
                folder.rmdir()
        lock.release()


def require_run_or_empty(folder: Path) -> None:
    """Refuse a folder that holds other files than a run's, so that none is overwritten."""
    checkpoints.require_usable_path(folder)
    if not (folder / RECORD).exists() and (owner := run_that_owns(folder)):
        raise JaxsltError(f"{folder} is a part of the run {owner}. Choose another `out=`.")
    if (folder / RECORD).exists() or not folder.exists():
        return
    written_before_record = (SYNTHETIC, DISTILLED)
    if not folder.is_dir() or any(
        path.name not in written_before_record and not path.name.startswith(".")
        for path in folder.iterdir()
    ):
        raise JaxsltError(f"{folder} is in use and is not a run. Choose a new or empty `out=`.")


def write_record(folder: Path, record: RunRecord) -> None:
    """Write run.json, and copies of its config and vocabulary for people to read."""
    files.write(folder / RECORD, msgspec.json.format(msgspec.json.encode(record), indent=1))
    # A run may be resumed from these copies.
    files.write(folder / CONFIG, to_yaml(record.card.config), even_if_read=True)
    tokens = "\n".join(record.card.vocabulary.tokens) + "\n"
    files.write(folder / VOCABULARY, tokens, even_if_read=True)


def read_record(folder: Path) -> RunRecord:
    """Read a run's run.json, or say that the folder is not a run."""
    path = folder / RECORD
    if not path.exists():
        raise JaxsltError(f"{folder} is not a run: it has no {RECORD}. Name a run's folder.")
    with reading(path, "a run's record"):
        encoded = migrations.upgrade_run(path.read_bytes(), path)
        return msgspec.json.decode(encoded, type=RunRecord)


def latest_progress(folder: Path) -> checkpoints.Progress | None:
    """Return the progress that the run's latest checkpoint holds, or None if it has none."""

    def read() -> checkpoints.Progress | None:
        steps = checkpoints.steps(folder / CHECKPOINTS)
        return checkpoints.read_progress(folder / CHECKPOINTS, steps[-1]) if steps else None

    return _despite_training(read)


def _despite_training(read: Callable[[], T]) -> T:
    """Call `read` again if a training process replaces the checkpoint that it chose."""
    for _ in range(_TRIES - 1):
        with contextlib.suppress(checkpoints.Removed):
            return read()
    return read()


def load_model(path: Path) -> Model:
    """Load a model file, a run's best checkpoint, or the checkpoint at RUN/checkpoints/STEP."""
    if not path.exists():
        raise JaxsltError(f"{path} does not exist. Name a run folder or a model file.")
    guard.protect([path])
    model = load_checkpoint(path).model if path.is_dir() else model_file.load(path)
    protection.protect_named_files(model.card.config, f"a file that {path} names as its data")
    return model


def load_checkpoint(path: Path) -> Checkpoint:
    """Load RUN/checkpoints/STEP, or the best checkpoint of a run. The run may be training."""
    is_a_step = path.name.isdecimal() and path.absolute().parent.name == CHECKPOINTS
    run = path.absolute().parent.parent if is_a_step else path
    record = read_record(run)

    def load() -> Checkpoint:
        step = (
            int(path.name) if is_a_step else _best_step(run, validates=record.card.config.validates)
        )
        variables = checkpoints.restore(run / CHECKPOINTS, step, "model")
        card = record.card
        if record.segmenter_checkpoint not in (None, step):
            card = msgspec.structs.replace(card, segmenter=None)
        return Checkpoint(run, step, Model(str(path), card, variables))

    return _despite_training(load)


def _best_step(run: Path, *, validates: bool) -> int:
    if (latest := latest_progress(run)) is None:
        raise JaxsltError(f"{run} has no checkpoint yet. Let it train until its first validation.")
    steps = checkpoints.steps(run / CHECKPOINTS)
    if latest.best_step in steps:
        return latest.best_step
    if steps[-1:] != [latest.step]:  # Training has gone on since `latest` was read.
        raise checkpoints.Removed(run / CHECKPOINTS / str(latest.best_step or latest.step))
    if validates:
        progress.say(
            f"{run} has no validated checkpoint, so this is its latest, step {latest.step}."
        )
    return latest.step
