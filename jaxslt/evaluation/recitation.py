"""Whether a model composes its sentences, or only repeats those that it was trained on."""

import dataclasses
import hashlib
from collections.abc import Iterable, Sequence

from jaxslt.data.vocabulary import Vocabulary

_BYTES = 6  # Of a hash. A false match among a million sentences has a chance of 4 in 10⁹.
_ENOUGH = 10  # New references, to judge by.


@dataclasses.dataclass(frozen=True)
class Recitation:
    """How many outputs, and how many references, of so many `sentences` occur in training.

    A model `recites` if it answers most clips of new sentences with a training sentence.
    """

    outputs: int
    references: int
    sentences: int
    recites: bool


def _hash(sentence: str, vocabulary: Vocabulary) -> bytes:
    tokens = " ".join(vocabulary.split(sentence)).encode()
    return hashlib.blake2s(tokens, digest_size=_BYTES).digest()


def hashes(sentences: Iterable[str], vocabulary: Vocabulary) -> bytes:
    """What a model keeps of its training sentences."""
    return b"".join(sorted({_hash(sentence, vocabulary) for sentence in sentences}))


def seen(sentences: Iterable[str], known: bytes, vocabulary: Vocabulary) -> list[bool]:
    each = {known[at : at + _BYTES] for at in range(0, len(known), _BYTES)}
    return [_hash(sentence, vocabulary) in each for sentence in sentences]


def count(outputs: Sequence[bool], references: Sequence[bool]) -> Recitation:
    """From whether each was seen in training."""
    to_new = [output for output, old in zip(outputs, references, strict=True) if not old]
    recites = len(to_new) >= _ENOUGH and sum(to_new) > len(to_new) / 2
    return Recitation(sum(outputs), sum(references), len(outputs), recites)
