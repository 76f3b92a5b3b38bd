"""A sentence with its confidences, as users get it."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from jaxslt.data.vocabulary import Vocabulary
from jaxslt.inference.confidence import Curve, Scored, calibrated


@dataclasses.dataclass(frozen=True)
class Word:
    """`confidence` is the word's probability after those before it, averaged over the draws."""

    text: str
    confidence: float


@dataclasses.dataclass(frozen=True)
class Gloss:
    """A recognised sign, from the frame `start` to the one before `end`, counted from 0."""

    text: str
    start: int
    end: int


@dataclasses.dataclass(frozen=True)
class Translation:
    """A clip's sentence, and how sure the model is of it.

    Attributes:
        text: the sentence; empty if it is withheld.
        confidence: between 0 and 1, the mean of its tokens' probabilities.
        words: its words, each with a confidence.
        alternatives: the search's next best sentences.
        withheld: whether the confidence was under the least that was asked for.
    """

    text: str
    confidence: float
    words: tuple[Word, ...] = ()
    alternatives: tuple["Translation", ...] = ()
    withheld: bool = False


def sentence_confidence(probabilities: Float[np.ndarray, "tokens"]) -> float:
    return float(probabilities.mean(dtype=np.float64))


def translation(
    candidates: Sequence[Scored],
    vocabulary: Vocabulary,
    curves: Sequence[Curve | None],
    min_confidence: float,
) -> Translation:
    """From a clip's candidates, the best first, and each member's calibration."""
    distinct: dict[str, Translation] = {}  # Other subwords can spell the same sentence.
    for scored in candidates:
        given = calibrated(curves, scored.given)
        spelt = vocabulary.words(scored.tokens)
        words = tuple(Word(text, float(given[places].prod())) for text, places in spelt)
        text = vocabulary.decode(scored.tokens)
        distinct.setdefault(text, Translation(text, sentence_confidence(given), words))
    best, *others = distinct.values()
    if best.confidence < min_confidence:
        return Translation("", best.confidence, withheld=True)
    sure = (other for other in others if other.confidence >= min_confidence)
    return dataclasses.replace(best, alternatives=tuple(sure))
