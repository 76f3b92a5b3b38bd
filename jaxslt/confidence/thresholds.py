"""Finds and applies a threshold: the confidence under which a sentence is withheld."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from jaxslt.confidence import risk
from jaxslt.confidence.calibration import calibrated, fit_curve, sentence_confidence
from jaxslt.confidence.probabilities import best_sentences, next_token_predictions
from jaxslt.config.schema import DecodeConfig
from jaxslt.data.corpus import Corpus
from jaxslt.errors import JaxsltError
from jaxslt.inference.ensemble import Ensemble
from jaxslt.trained.card import Model, Threshold

_FIT_ONE_IN = 4  # One sentence in so many fits the curve. The others test the thresholds.


class ThresholdFit(NamedTuple):
    """A model with a curve and a threshold, the share of sentences kept, and their mean error."""

    model: Model
    min_confidence: float
    kept: float
    error: float


def holds_for(threshold: Threshold, options: DecodeConfig) -> bool:
    """Say whether a threshold was found with these options.

    The batch size changes no result, and a higher limit on the length only completes a sentence.
    """
    found_with = threshold.decoding
    if (options.max_length or 0) < (found_with.max_length or 0):
        return False
    same = {"batch_size": found_with.batch_size, "max_length": found_with.max_length}
    return replace(options, **same) == found_with


def threshold_in_force(ensemble: Ensemble, given: float | None) -> float:
    """Return the least confidence that the user gave, or else the model's own, or else 0."""
    if given is not None:
        return given
    for model in ensemble.models:
        if (threshold := model.card.threshold) is None:
            continue
        if len(ensemble.models) > 1 or not holds_for(threshold, ensemble.options):
            raise JaxsltError(
                f"{model.name} withholds doubtful sentences, but its threshold holds only for that "
                "model alone, with its own decoding options. Use it so, or choose a threshold "
                "with `min_confidence=`. 0 withholds nothing."
            )
        return threshold.min_confidence
    return 0.0


def calibrate_with_threshold(
    ensemble: Ensemble,
    corpus: Corpus,
    max_error: float,
    error_rates: Callable[[Sequence[str]], Sequence[float]],
) -> ThresholdFit:
    """Calibrate the ensemble's one model, and find the lowest threshold that holds `max_error`.

    `error_rates` takes a sentence for each clip, and gives each one's error as a share.

    The curve and the candidate thresholds come from some sentences, and are tested on the others.
    A test on the sentences that chose the candidates would promise nothing.
    """
    (model,) = ensemble.models
    count = len(corpus.clips)
    fewest = math.ceil(risk.fewest_sentences(max_error) * _FIT_ONE_IN / (_FIT_ONE_IN - 1))
    if count < fewest:
        raise JaxsltError(
            f"{corpus.name} is too small to promise an error of {max_error:g}: it has {count} "
            f"sentences, and even flawless ones would have to number {fewest}. "
            "Give more with `data=`, or raise `max_error=`."
        )
    fitting, tested = np.split(np.random.RandomState(0).permutation(count), [count // _FIT_ONE_IN])
    curve = fit_curve(*next_token_predictions(ensemble, corpus, fitting.tolist()))
    hypotheses, tokens = best_sentences(ensemble, ensemble.sources(corpus))
    confidences = np.array([sentence_confidence(calibrated([curve], each)) for each in tokens])
    errors = np.minimum(error_rates(hypotheses), 1)
    candidates = risk.candidates(confidences[fitting], len(tested), max_error)
    least = risk.lowest_safe(candidates, confidences[tested], errors[tested], max_error)
    if least is None:
        surest = errors[confidences >= candidates[0]]
        remedy = "More sentences may prove it" if surest.mean() < max_error else "Improve the model"
        raise JaxsltError(
            f"No threshold can promise an error of {max_error:g}. The surest {len(surest)} of "
            f"{count} sentences have {surest.mean():.3f}, and all have {errors.mean():.3f}. "
            f"{remedy}, or raise `max_error=`."
        )
    threshold = Threshold(least, max_error, ensemble.options)
    card = replace(model.card, calibration=curve, threshold=threshold)
    kept = confidences >= least
    return ThresholdFit(
        dataclasses.replace(model, card=card), least, float(kept.mean()), float(errors[kept].mean())
    )
