"""Stores a study's measurements, so that a resumed study repeats none of them."""

import contextlib
import dataclasses
import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import msgspec

from jaxslt import files
from jaxslt.data.corpus import Corpus
from jaxslt.storage import private_part
from jaxslt.trained.card import Model

T = TypeVar("T")
_VERSION = 4  # It is part of every key, so a measurement in an older format is made again.


@dataclasses.dataclass(frozen=True)
class ResultCache:
    """Caches measurements in a study's folder, keyed by the models and the data.

    A run whose weights, config or data have changed is therefore measured again.
    """

    study: Path
    corpora: Sequence[Corpus]

    def get(
        self, models: Sequence[Model], key: object, kind: type[T], measure: Callable[[], T]
    ) -> T:
        """Return the stored result, or measure and store it if it is missing or damaged.

        Args:
            models: the models that are measured.
            key: whatever else decides the result. It must be convertible to JSON.
            kind: the type of the result.
            measure: the function that makes the measurement.
        """
        path = self.study / "measurements" / f"{self._digest(models, key)}.json"
        with contextlib.suppress(FileNotFoundError, msgspec.DecodeError):
            return msgspec.json.decode(path.read_bytes(), type=kind)
        result = measure()
        files.write(path, msgspec.json.encode(result))
        return result

    def _digest(self, models: Sequence[Model], key: object) -> str:
        # The cards' paths are left out, because moving the data changes no score.
        cards = [private_part.separate(model.card)[0] for model in models]
        digest = hashlib.sha256(msgspec.json.encode([_VERSION, key, cards]))
        for corpus in self.corpora:
            digest.update(corpus.fingerprint().encode())
        for model in models:
            for array in model.arrays.values():
                digest.update(array.tobytes())
        return digest.hexdigest()[:32]
