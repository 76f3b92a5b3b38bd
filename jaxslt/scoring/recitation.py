"""Tells whether a model composes its sentences, or only repeats those that it was trained on.

A sentence is *seen* if it is a training sentence, apart from case, spacing and punctuation. This is
the rule by which data is split by sentence. An output that is seen is *recited*.
"""

import dataclasses
import hashlib
from collections.abc import Iterable, Sequence

from jaxslt.data.vocabulary import Vocabulary
from jaxslt.preparation.splitting import sentence_key

_HASH_BYTES = 6  # A false match among a million sentences has a chance of 4 in 10⁹.
_FEWEST_NEW_REFERENCES = 10  # Fewer are too few to say that a model recites.


@dataclasses.dataclass(frozen=True)
class Recitation:
    """How many outputs, and how many references, of so many `sentences` occur in training.

    A model `recites` if it answers most clips of new sentences with a training sentence.
    """

    outputs: int
    references: int
    sentences: int
    recites: bool


def hashes(sentences: Iterable[str]) -> bytes:
    """Return the joined hashes of training sentences, which a model keeps in their place."""
    return b"".join(sorted({_hash(sentence_key(sentence)) for sentence in sentences}))


def seen(sentences: Iterable[str], training_hashes: bytes, vocabulary: Vocabulary) -> list[bool]:
    """Say for each sentence whether it is a training sentence.

    A model may also hold hashes of its sentences' exact tokens, its own or a parent's. A hash
    cannot be converted, so both kinds are looked up.
    """
    starts = range(0, len(training_hashes), _HASH_BYTES)
    known = {training_hashes[start : start + _HASH_BYTES] for start in starts}
    return [
        _hash(sentence_key(text)) in known or _hash(" ".join(vocabulary.split(text))) in known
        for text in sentences
    ]


def count(outputs_seen: Sequence[bool], references_seen: Sequence[bool]) -> Recitation:
    """Count the seen outputs and references, and judge whether the model recites."""
    pairs = zip(outputs_seen, references_seen, strict=True)
    answers_to_new = [output for output, reference in pairs if not reference]
    enough = len(answers_to_new) >= _FEWEST_NEW_REFERENCES
    recites = enough and sum(answers_to_new) > len(answers_to_new) / 2
    return Recitation(sum(outputs_seen), sum(references_seen), len(outputs_seen), recites)


def _hash(text: str) -> bytes:
    return hashlib.blake2s(text.encode(), digest_size=_HASH_BYTES).digest()
