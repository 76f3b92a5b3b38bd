"""Translates clips into sentences that carry their own and their words' confidences."""

import dataclasses
from collections.abc import Sequence

from jaxslt.confidence.calibration import (
    CalibrationCurve,
    calibrated,
    curves_of,
    sentence_confidence,
)
from jaxslt.confidence.probabilities import TokenProbabilities, of_search
from jaxslt.data.corpus import Corpus
from jaxslt.data.vocabulary import Vocabulary
from jaxslt.errors import JaxsltError
from jaxslt.inference.ensemble import Ensemble


@dataclasses.dataclass(frozen=True)
class Word:
    """A word of a translation.

    `confidence` is the word's probability after the words before it, averaged over the samples.
    """

    text: str
    confidence: float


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


def translate_with_confidence(
    ensemble: Ensemble, corpus: Corpus, n_best: int = 1, min_confidence: float = 0.0
) -> list[Translation]:
    """Translate each clip into up to `n_best` sentences, and withhold the unsure ones."""
    beam = ensemble.search.beam
    if not 1 <= n_best <= beam:
        raise JaxsltError(
            f"A beam of {beam} cannot give the {n_best} best sentences. "
            f"Ask for 1 to {beam}, or widen the beam."
        )
    vocabulary, curves = ensemble.card.vocabulary, curves_of(ensemble)
    found = {
        index: translation(candidates, vocabulary, curves, min_confidence)
        for index, candidates in of_search(ensemble, ensemble.sources(corpus), n_best)
    }
    return [found[index] for index in sorted(found)]


def translation(
    candidates: Sequence[TokenProbabilities],
    vocabulary: Vocabulary,
    curves: Sequence[CalibrationCurve | None],
    min_confidence: float,
) -> Translation:
    """Make one clip's translation from its candidates, the best first, and the members' curves."""
    distinct: dict[str, Translation] = {}  # Other subwords can spell the same sentence.
    for candidate in candidates:
        confidences = calibrated(curves, candidate.given)
        words = tuple(
            Word(text, float(confidences[places].prod()))
            for text, places in vocabulary.words(candidate.tokens)
        )
        text = vocabulary.decode(candidate.tokens)
        distinct.setdefault(text, Translation(text, sentence_confidence(confidences), words))
    best, *others = distinct.values()
    if best.confidence < min_confidence:
        return Translation("", best.confidence, withheld=True)
    alternatives = tuple(other for other in others if other.confidence >= min_confidence)
    return dataclasses.replace(best, alternatives=alternatives)
