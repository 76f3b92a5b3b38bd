"""Calibrating a model's confidences on one split, and testing them on another."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float
from msgspec.structs import replace

from jaxslt.data.corpus import Corpus
from jaxslt.data.inputs import moments
from jaxslt.data.vocabulary import SPECIALS
from jaxslt.errors import JaxsltError
from jaxslt.evaluation import calibration, risk
from jaxslt.evaluation.splits import scorer_for
from jaxslt.inference.confidence import Curve, calibrated, of_references, of_search
from jaxslt.inference.engine import Sources
from jaxslt.inference.translations import sentence_confidence
from jaxslt.inference.translator import Translator
from jaxslt.model.card import Model, Threshold

_FITTING = 4  # With a threshold to find, one sentence in so many fits the curve.


@dataclasses.dataclass(frozen=True)
class Assessment:
    calibration_error: float
    reliability: list[calibration.Bin]
    coverage: list[calibration.Kept]
    noise_auroc: float


def calibrate(translator: Translator, corpus: Corpus) -> Model:
    """The translator's one model, with the curve from a token's probability to its accuracy."""
    (model,) = translator.models
    curve = calibration.fit(*_predictions(translator, corpus, range(len(corpus.clips))))
    return dataclasses.replace(model, card=replace(model.card, calibration=curve, threshold=None))


def calibrate_with_threshold(
    translator: Translator, corpus: Corpus, max_error: float
) -> tuple[Model, float, float]:
    """Also a threshold that holds `max_error`, with the share that it keeps and their error.

    The curve and the candidates come from some sentences, and are tested on the others: a test on
    sentences that shaped its hypothesis would promise nothing.
    """
    (model,), count = translator.models, len(corpus.clips)
    fewest = math.ceil(risk.fewest_sentences(max_error) * _FITTING / (_FITTING - 1))
    if count < fewest:
        raise JaxsltError(
            f"{corpus.name} is too small to promise an error of {max_error:g}: it has {count} "
            f"sentences, and even flawless ones would have to number {fewest}. "
            "Give more with --data, or raise --max-error."
        )
    fitting, tested = np.split(np.random.RandomState(0).permutation(count), [count // _FITTING])
    curve = calibration.fit(*_predictions(translator, corpus, fitting.tolist()))
    hypotheses, given = _translated(translator, translator.sources(corpus))
    confidences = np.array([sentence_confidence(calibrated([curve], each)) for each in given])
    errors = np.minimum(scorer_for(model.card, corpus).sentence_error_rates(hypotheses), 1)
    candidates = risk.candidates(confidences[fitting], len(tested), max_error)
    least = risk.lowest_safe(candidates, confidences[tested], errors[tested], max_error)
    if least is None:
        surest = errors[confidences >= candidates[0]]
        remedy = "More sentences may prove it" if surest.mean() < max_error else "Improve the model"
        raise JaxsltError(
            f"No threshold can promise an error of {max_error:g}. The surest {len(surest)} of "
            f"{count} sentences have {surest.mean():.3f}, and all have {errors.mean():.3f}. "
            f"{remedy}, or raise --max-error."
        )
    threshold, kept = Threshold(least, max_error, translator.options), confidences >= least
    card = replace(model.card, calibration=curve, threshold=threshold)
    return dataclasses.replace(model, card=card), float(kept.mean()), float(errors[kept].mean())


def assess(translator: Translator, corpus: Corpus) -> tuple[list[str], dict[str, Assessment]]:
    """The translations, and how good their confidences are: "plain", and "calibrated" if so."""
    hypotheses, real = _translated(translator, translator.sources(corpus))
    _, noise = _translated(translator, noise_like(translator, corpus))
    top, right = _predictions(translator, corpus, range(len(corpus.clips)))

    def assessment(curves: Sequence[Curve | None]) -> Assessment:
        bins = calibration.reliability(calibrated(curves, top), right)
        of_real, of_noise = (
            [sentence_confidence(calibrated(curves, given)) for given in each]
            for each in (real, noise)
        )
        return Assessment(
            calibration.calibration_error(bins),
            bins,
            calibration.coverage(of_real, hypotheses, scorer_for(translator.card, corpus)),
            calibration.auroc(of_real, of_noise),
        )

    fitted = {"calibrated": assessment(translator.curves)} if any(translator.curves) else {}
    return hypotheses, {"plain": assessment([None])} | fitted


def _translated(
    translator: Translator, clips: Sources
) -> tuple[list[str], list[Float[np.ndarray, "tokens"]]]:
    """Each clip's sentence, and its tokens' probabilities."""
    read = of_search(translator.engine, clips, translator.search, 1)
    found = {at: (translator.card.vocabulary.decode(x.tokens), x.given) for at, (x,) in read}
    return [found[at][0] for at in sorted(found)], [found[at][1] for at in sorted(found)]


def _predictions(
    translator: Translator, corpus: Corpus, used: Sequence[int]
) -> tuple[Float[np.ndarray, "tokens"], Bool[np.ndarray, "tokens"]]:
    """Along the references: the likeliest next token's probability, and whether it is right."""
    sentences = [translator.card.vocabulary.encode(clip.text) for clip in corpus.clips]
    found = of_references(translator.engine, translator.sources(corpus), sentences)
    chosen = set(used)
    top, right = zip(*((x.top, x.right) for at, x in found if at in chosen), strict=True)
    return np.concatenate(top), np.concatenate(right)


def noise_like(translator: Translator, corpus: Corpus) -> Sources:
    """Clips as long as the corpus's: Gaussian frames with its moments, or random glosses."""
    inputs = translator.card.inputs
    if inputs.glosses is None:
        mean, deviation = moments(corpus, range(len(corpus.clips)))

    def read(index: int) -> np.ndarray:
        random, frames = np.random.RandomState(index), corpus.clips[index].frames
        if inputs.glosses is not None:
            return random.randint(len(SPECIALS), len(inputs.glosses), frames, np.int32)
        values = random.normal(mean, deviation, (frames, corpus.width))
        return inputs.of_frames(values.astype(np.float32))

    return Sources(translator.sources(corpus).lengths, read)
