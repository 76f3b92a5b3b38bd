"""Turns a token's probability into a confidence: how often such a token is right."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float
from msgspec.structs import replace

from jaxslt.confidence.probabilities import next_token_predictions
from jaxslt.data.corpus import Corpus
from jaxslt.data.namespaces import AnyArray, namespace
from jaxslt.inference.ensemble import Ensemble
from jaxslt.progress import say
from jaxslt.trained.card import Model

# Points (probability, confidence), joined by straight lines.
CalibrationCurve = tuple[tuple[float, float], ...]
_MOST_POINTS = 16
_FEWEST_TOKENS_PER_POINT = 50


def calibrate(ensemble: Ensemble, corpus: Corpus) -> Model:
    """Return the ensemble's one model with a curve that is fitted to the corpus."""
    (model,) = ensemble.models
    curve = fit_curve(*next_token_predictions(ensemble, corpus, range(len(corpus.clips))))
    return dataclasses.replace(model, card=replace(model.card, calibration=curve, threshold=None))


def fit_curve(
    probabilities: Float[np.ndarray, "tokens"], right: Bool[np.ndarray, "tokens"]
) -> CalibrationCurve:
    """Fit how often tokens of each probability are right, by isotonic regression on equal groups.

    A temperature would not do, since label smoothing lowers only the likeliest tokens.
    """
    from scipy.optimize import isotonic_regression  # Slow to import, and only needed here.

    count = max(1, min(_MOST_POINTS, len(right) // _FEWEST_TOKENS_PER_POINT))
    groups = np.array_split(np.argsort(probabilities, kind="stable"), count)
    accuracies = isotonic_regression([right[group].mean() for group in groups]).x
    points = np.column_stack([[probabilities[group].mean() for group in groups], accuracies])
    return ((0.0, 0.0), *((x, y) for x, y in points.round(4).tolist()), (1.0, 1.0))


def curves_of(ensemble: Ensemble) -> list[CalibrationCurve | None]:
    """Return each member's curve, or None for a member that is not calibrated."""
    return [model.card.calibration for model in ensemble.models]


def is_calibrated(ensemble: Ensemble) -> bool:
    """Say whether every member has a curve."""
    return all(curves_of(ensemble))


def note_if_uncalibrated(ensemble: Ensemble) -> None:
    """Tell the user if the confidences are plain probabilities."""
    if not is_calibrated(ensemble):
        say("These confidences are not calibrated. `jaxslt calibrate` fits a model's on dev.")


def calibrated(
    curves: Sequence[CalibrationCurve | None], probabilities: Float[AnyArray, "tokens"]
) -> Float[AnyArray, "tokens"]:
    """Apply each curve to the probabilities, and return the mean. None changes nothing."""
    xp = namespace(probabilities)
    values = [
        xp.interp(probabilities, *np.transpose(curve)) if curve else probabilities
        for curve in curves
    ]
    return xp.stack(values).mean(0)


def sentence_confidence(confidences: Float[np.ndarray, "tokens"]) -> float:
    """Return a sentence's confidence, which is the mean of its tokens' confidences."""
    return float(confidences.mean(dtype=np.float64))
