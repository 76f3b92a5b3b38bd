"""The run folder, and opening a model from either a run or a model file."""

import contextlib
import importlib.metadata
import platform
from collections.abc import Iterator
from pathlib import Path

import filelock
import jax
import msgspec

from jaxslt import files, progress
from jaxslt.config.loading import to_yaml
from jaxslt.errors import JaxsltError, reading
from jaxslt.model.card import Card, Model
from jaxslt.storage import checkpoints, model_file

VERSION = 3  # 1 and 2 differ only in the card, whose newer fields have defaults.
RECORD, LOG, CHECKPOINTS, SYNTHETIC = "run.json", "metrics.jsonl", "checkpoints", "synthetic"
DISTILLED, _LOCK = "distilled", ".lock"
_PACKAGES = ("jaxslt", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy", "sacrebleu")


class Environment(msgspec.Struct, frozen=True):
    versions: dict[str, str]
    devices: list[str]


class Record(msgspec.Struct, frozen=True):
    version: int
    fingerprints: dict[str, str]
    environments: list[Environment]  # One more each time that the run resumes in another.
    card: Card


def current_environment() -> Environment:
    versions = {"python": platform.python_version()}
    for name in _PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[name] = importlib.metadata.version(name)
    return Environment(versions, [device.device_kind for device in jax.devices()])


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The right to write in a folder. The system releases it however the process ends."""
    lock, existed = filelock.FileLock(folder / _LOCK), folder.exists()
    try:
        with files.writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
            with contextlib.suppress(filelock.Timeout):
                lock.acquire(blocking=False)
        if not lock.is_locked:
            raise JaxsltError(
                f"Another process is training in {folder}. Wait for it, or choose another --out."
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
    if (folder / RECORD).exists() or not folder.exists():
        return
    if not folder.is_dir() or any(
        path.name not in (SYNTHETIC, DISTILLED) and not path.name.startswith(".")
        for path in folder.iterdir()
    ):
        raise JaxsltError(f"{folder} is in use and is not a run. Choose a new or empty --out.")


def write_record(folder: Path, record: Record) -> None:
    """The YAML and the vocabulary are copies for people; only the record is ever read."""
    files.write(folder / RECORD, msgspec.json.format(msgspec.json.encode(record), indent=1))
    files.write(folder / "config.yaml", to_yaml(record.card.config))
    files.write(folder / "vocabulary.txt", "\n".join(record.card.vocabulary.tokens) + "\n")


def read_record(folder: Path) -> Record:
    path = folder / RECORD
    if not path.exists():
        raise JaxsltError(f"{folder} is not a run: it has no {RECORD}. Name train's --out folder.")
    with reading(path, "a run's record"):
        encoded = path.read_bytes()
        model_file.require_version(encoded, VERSION, path)
        return msgspec.json.decode(encoded, type=Record)


def latest_progress(folder: Path) -> checkpoints.Progress | None:
    steps = checkpoints.steps(folder / CHECKPOINTS)
    return checkpoints.read_progress(folder / CHECKPOINTS, steps[-1]) if steps else None


def load_model(path: Path) -> Model:
    """A model file, a run's best checkpoint, or the checkpoint at RUN/checkpoints/STEP."""
    if not path.exists():
        raise JaxsltError(f"{path} does not exist. Name a run folder or a model file.")
    if not path.is_dir():
        return model_file.load(path)
    run, step = checkpoint_of(path)
    card = read_record(run).card
    return Model(str(path), card, checkpoints.restore(run / CHECKPOINTS, step, "model"))


def checkpoint_of(path: Path) -> tuple[Path, int]:
    """The run and the step that a folder means."""
    if path.name.isdecimal() and path.absolute().parent.name == CHECKPOINTS:
        return path.absolute().parent.parent, int(path.name)
    read_record(path)  # It says if this is no run.
    return path, _best_step(path)


def _best_step(run: Path) -> int:
    if (latest := latest_progress(run)) is None:
        raise JaxsltError(f"{run} has no checkpoint yet. Let it train until its first validation.")
    if latest.best_step in checkpoints.steps(run / CHECKPOINTS):
        return latest.best_step
    progress.say(f"{run} has no validated checkpoint, so this is its latest, step {latest.step}.")
    return latest.step
