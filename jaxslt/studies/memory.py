"""What lets a study resume: runs that go on where they stopped, and stored measurements."""

import dataclasses
import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import msgspec

from jaxslt import files
from jaxslt.config.schema import Config
from jaxslt.data.corpus import Corpus
from jaxslt.errors import CannotResume, reading
from jaxslt.model.card import Model
from jaxslt.storage import private, runs
from jaxslt.training import loop

_VERSION = 2  # Of the stored measurements. Older ones are made again.


def train(config: Config, run: Path) -> Path:
    """Trains or resumes one run, and returns its last checkpoint."""
    try:
        return run / runs.CHECKPOINTS / str(loop.train(config, run).step)
    except CannotResume as error:
        remedy = "Rename the variant, or delete that run's folder."
        raise CannotResume(error.cause, remedy) from error


@dataclasses.dataclass(frozen=True)
class Memory:
    """Answers by the models and the data, so a run that changed in any way is measured again."""

    folder: Path
    corpora: Sequence[Corpus]

    def __call__(self, models: list[Model], question: object, answer: Callable[[], Any]) -> Any:
        # Where the data lies decides no score.
        cards = [private.separate(model.card)[0] for model in models]
        digest = hashlib.sha256(msgspec.json.encode([_VERSION, question, cards]))
        for corpus in self.corpora:
            digest.update(corpus.fingerprint().encode())
        for array in (array for model in models for array in model.arrays.values()):
            digest.update(array.tobytes())
        path = self.folder / "measurements" / f"{digest.hexdigest()[:32]}.json"
        if not path.exists():
            files.write(path, msgspec.json.encode(answer()))
        with reading(path, "a measurement"):
            return msgspec.json.decode(path.read_bytes())
