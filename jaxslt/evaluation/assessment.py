"""Measures how far a model's confidences can be trusted."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float

from jaxslt.confidence import probabilities
from jaxslt.confidence.calibration import (
    CalibrationCurve,
    calibrated,
    curves_of,
    sentence_confidence,
)
from jaxslt.data.corpus import Corpus
from jaxslt.data.inputs import moments
from jaxslt.data.vocabulary import SPECIALS
from jaxslt.evaluation.hypotheses import scorer_for
from jaxslt.inference.engine import Sources
from jaxslt.inference.ensemble import Ensemble
from jaxslt.scoring.scores import Scorer

BINS = 15


@dataclasses.dataclass(frozen=True)
class ReliabilityBin:
    """Tokens of similar confidence: their number, their mean confidence, and the share right."""

    tokens: int
    confidence: float
    accuracy: float


@dataclasses.dataclass(frozen=True)
class CoveragePoint:
    """The most confident share of the sentences, the least confidence in it, and its BLEU-4."""

    coverage: float
    min_confidence: float
    bleu4: float


@dataclasses.dataclass(frozen=True)
class Assessment:
    """The quality of a model's confidences on one corpus.

    `noise_auroc` is the chance that a real clip gets more confidence than a clip of noise.
    """

    calibration_error: float
    reliability: list[ReliabilityBin]
    coverage: list[CoveragePoint]
    noise_auroc: float


def assess(ensemble: Ensemble, corpus: Corpus) -> tuple[list[str], dict[str, Assessment]]:
    """Return the translations, and assessments of the "plain" and any "calibrated" confidences."""
    hypotheses, real = probabilities.best_sentences(ensemble, ensemble.sources(corpus))
    _, noise = probabilities.best_sentences(ensemble, noise_like(ensemble, corpus))
    top, right = probabilities.next_token_predictions(ensemble, corpus, range(len(corpus.clips)))
    scorer = scorer_for(ensemble.card, corpus.clips)

    def assessment(curves: Sequence[CalibrationCurve | None]) -> Assessment:
        bins = reliability(calibrated(curves, top), right)
        of_real = [sentence_confidence(calibrated(curves, tokens)) for tokens in real]
        of_noise = [sentence_confidence(calibrated(curves, tokens)) for tokens in noise]
        points = coverage(of_real, hypotheses, scorer)
        return Assessment(calibration_error(bins), bins, points, auroc(of_real, of_noise))

    found = {"plain": assessment([None])}
    if any(curves_of(ensemble)):
        found["calibrated"] = assessment(curves_of(ensemble))
    return hypotheses, found


def reliability(
    confidences: Float[np.ndarray, "tokens"], right: Bool[np.ndarray, "tokens"]
) -> list[ReliabilityBin]:
    """Sort the tokens into `BINS` equal ranges of confidence. Empty ranges are left out."""
    places = np.minimum(confidences * BINS, BINS - 1).astype(int)
    bins = []
    for place in np.unique(places):
        inside = places == place
        confidence, accuracy = float(confidences[inside].mean()), float(right[inside].mean())
        bins.append(ReliabilityBin(int(inside.sum()), confidence, accuracy))
    return bins


def calibration_error(bins: Sequence[ReliabilityBin]) -> float:
    """Return the expected gap between confidence and accuracy."""
    gaps = [abs(each.confidence - each.accuracy) for each in bins]
    return float(np.average(gaps, weights=[each.tokens for each in bins]))


def coverage(
    confidences: Sequence[float], hypotheses: Sequence[str], scorer: Scorer
) -> list[CoveragePoint]:
    """Score the most confident tenth of the sentences, then two tenths, and so on up to all."""
    order = np.argsort(np.negative(confidences), kind="stable").tolist()
    points = []
    for tenths in range(1, 11):
        kept = order[: math.ceil(len(order) * tenths / 10)]
        bleu4 = scorer.bleu4_of([hypotheses[index] for index in kept], kept)
        points.append(CoveragePoint(tenths / 10, confidences[kept[-1]], bleu4))
    return points


def auroc(higher: Sequence[float], lower: Sequence[float]) -> float:
    """Return the chance that a value of `higher` exceeds one of `lower`. A tie counts half."""
    ranked = np.sort(lower)
    below, up_to = np.searchsorted(ranked, higher), np.searchsorted(ranked, higher, "right")
    return float((below + up_to).mean() / (2 * len(ranked)))


def noise_like(ensemble: Ensemble, corpus: Corpus) -> Sources:
    """Make clips of noise with the lengths of the corpus's clips.

    Frames are Gaussian, with the corpus's mean and deviation. Glosses are drawn uniformly.
    """
    inputs, lengths = ensemble.card.inputs, ensemble.sources(corpus).lengths
    if inputs.glosses is None:
        mean, deviation = moments(corpus, range(len(corpus.clips)))

    def read(index: int) -> np.ndarray:
        random, clip = np.random.RandomState(index), corpus.clips[index]
        if inputs.glosses is not None:
            return random.randint(len(SPECIALS), len(inputs.glosses), lengths[index], np.int32)
        values = random.normal(mean, deviation, (clip.frames, corpus.width))
        return inputs.of_frames(inputs.resampled(values.astype(np.float32), clip.fps))

    return Sources(lengths, read)
