"""Calibrating a model's confidences on one split, and testing them on another."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float
from msgspec.structs import replace

from jaxslt.data.corpus import Corpus
from jaxslt.data.inputs import moments
from jaxslt.data.vocabulary import SPECIALS
from jaxslt.evaluation import calibration
from jaxslt.evaluation.splits import scorer_for
from jaxslt.inference.confidence import Curve, calibrated, of_references, of_search
from jaxslt.inference.engine import Sources
from jaxslt.inference.translations import sentence_confidence
from jaxslt.inference.translator import Translator
from jaxslt.model.card import Model


@dataclasses.dataclass(frozen=True)
class Assessment:
    calibration_error: float
    reliability: list[calibration.Bin]
    coverage: list[calibration.Kept]
    noise_auroc: float


def calibrate(translator: Translator, corpus: Corpus) -> Model:
    """The translator's one model, with the curve from a token's probability to its accuracy."""
    (model,) = translator.models
    curve = calibration.fit(*_predictions(translator, corpus))
    return dataclasses.replace(model, card=replace(model.card, calibration=curve))


def assess(translator: Translator, corpus: Corpus) -> tuple[list[str], dict[str, Assessment]]:
    """The translations, and how good their confidences are: "plain", and "calibrated" if so."""

    def translated(clips: Sources) -> list[tuple[list[int], np.ndarray]]:
        read = of_search(translator.engine, clips, translator.search, 1)
        found = {index: (best.tokens, best.given) for index, (best,) in read}
        return [found[index] for index in sorted(found)]

    real, noise = translated(translator.sources(corpus)), translated(noise_like(translator, corpus))
    hypotheses = [translator.card.vocabulary.decode(tokens) for tokens, _ in real]
    top, right = _predictions(translator, corpus)

    def assessment(curves: Sequence[Curve | None]) -> Assessment:
        bins = calibration.reliability(calibrated(curves, top), right)
        of_real, of_noise = (
            [sentence_confidence(calibrated(curves, given)) for _, given in each]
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


def _predictions(
    translator: Translator, corpus: Corpus
) -> tuple[Float[np.ndarray, "tokens"], Bool[np.ndarray, "tokens"]]:
    """Along the references: the likeliest next token's probability, and whether it is right."""
    sentences = [translator.card.vocabulary.encode(clip.text) for clip in corpus.clips]
    found = of_references(translator.engine, translator.sources(corpus), sentences)
    top, right = zip(*((reading.top, reading.right) for _, reading in found), strict=True)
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
