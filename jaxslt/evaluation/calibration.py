"""Whether confidences can be trusted: reliability, quality against coverage, and separation."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float

from jaxslt.evaluation.scores import Scorer
from jaxslt.inference.confidence import Curve

BINS = 15
_POINTS, _TOKENS_A_POINT = 16, 50  # The most points of a curve, and the least behind each.


@dataclasses.dataclass(frozen=True)
class Bin:
    tokens: int
    confidence: float
    accuracy: float


@dataclasses.dataclass(frozen=True)
class Kept:
    """The most confident share of the sentences, and the least confidence among them."""

    coverage: float
    min_confidence: float
    bleu4: float


def reliability(
    confidences: Float[np.ndarray, "tokens"], right: Bool[np.ndarray, "tokens"]
) -> list[Bin]:
    """Those of `BINS` equal parts of [0, 1] that hold a token."""
    places = np.minimum(confidences * BINS, BINS - 1).astype(int)
    return [
        Bin(int(inside.sum()), float(confidences[inside].mean()), float(right[inside].mean()))
        for inside in (places == place for place in np.unique(places))
    ]


def fit(probabilities: Float[np.ndarray, "tokens"], right: Bool[np.ndarray, "tokens"]) -> Curve:
    """How often tokens of each probability are right: isotonic regression over equal groups.

    A temperature would not do, since label smoothing lowers the likeliest tokens alone.
    """
    from scipy.optimize import isotonic_regression  # Slow to import, and only needed here.

    count = max(1, min(_POINTS, len(right) // _TOKENS_A_POINT))
    groups = np.array_split(np.argsort(probabilities, kind="stable"), count)
    accuracies = isotonic_regression([right[group].mean() for group in groups]).x
    points = np.column_stack([[probabilities[group].mean() for group in groups], accuracies])
    return ((0.0, 0.0), *((x, y) for x, y in points.round(4).tolist()), (1.0, 1.0))


def calibration_error(bins: Sequence[Bin]) -> float:
    """The expected gap between confidence and accuracy."""
    gaps = [abs(each.confidence - each.accuracy) for each in bins]
    return float(np.average(gaps, weights=[each.tokens for each in bins]))


def coverage(confidences: Sequence[float], hypotheses: Sequence[str], scorer: Scorer) -> list[Kept]:
    """For each tenth, from one to all ten."""
    order = np.argsort(np.negative(confidences), kind="stable").tolist()

    def kept(tenths: int) -> Kept:
        chosen = order[: -(-len(order) * tenths // 10)]
        return Kept(tenths / 10, confidences[chosen[-1]], scorer.bleu4_of(hypotheses, chosen))

    return [kept(tenths) for tenths in range(1, 11)]


def auroc(higher: Sequence[float], lower: Sequence[float]) -> float:
    """The chance that a value of `higher` exceeds one of `lower`. A tie counts half."""
    ranked = np.sort(lower)
    below, up_to = np.searchsorted(ranked, higher), np.searchsorted(ranked, higher, "right")
    return float((below + up_to).mean() / (2 * len(ranked)))
