"""Calibrating a model's confidences on one split, and testing them on another."""

import dataclasses

import numpy as np
from jaxtyping import Float
from msgspec.structs import replace

from jaxslt.data.corpus import Corpus
from jaxslt.data.inputs import moments
from jaxslt.data.vocabulary import SPECIALS
from jaxslt.decoding import readings
from jaxslt.decoding.engine import Clips, Search
from jaxslt.decoding.readings import Reading
from jaxslt.decoding.translations import sentence_confidence
from jaxslt.evaluation import scorer_for
from jaxslt.metrics import calibration
from jaxslt.model import Model
from jaxslt.translator import Session

_LOG_TEMPERATURES = np.linspace(-2, 2, 17)  # To the base 2.


@dataclasses.dataclass(frozen=True)
class Assessment:
    calibration_error: float
    reliability: list[calibration.Bin]
    coverage: list[calibration.Kept]
    noise_auroc: float


def calibrate(session: Session, corpus: Corpus) -> Model:
    """The session's one model, with the temperature under which the references are likeliest."""
    (model,) = session.models
    found = _references(session, corpus, 2.0 ** _LOG_TEMPERATURES[:, None])
    given = np.concatenate([reading.given for reading in found])
    losses = -np.log(np.maximum(given, np.finfo(np.float32).tiny), dtype=np.float64).mean(0)
    temperature = round(2 ** _least(_LOG_TEMPERATURES, losses), 3)
    return dataclasses.replace(model, card=replace(model.card, temperature=temperature))


def _least(x: Float[np.ndarray, "points"], y: Float[np.ndarray, "points"]) -> float:
    """Where the parabola through the lowest of evenly spaced points and its neighbours is least."""
    best = int(y.argmin())
    if best in (0, len(x) - 1):
        return float(x[best])
    before, at, after = y[best - 1 : best + 2]
    return float(x[best] + (x[1] - x[0]) * (before - after) / (2 * (before - 2 * at + after)))


def assess(
    session: Session, corpus: Corpus, search: Search
) -> tuple[list[str], dict[str, Assessment]]:
    """The translations, and how good their confidences are: "plain", and "calibrated" if so."""
    kinds = {"plain": np.ones(len(session.models))}
    if any(model.card.temperature for model in session.models):
        kinds["calibrated"] = session.temperatures
    temperatures = np.stack(list(kinds.values()))

    def translated(clips: Clips) -> tuple[list[str], list[list[float]]]:
        found = {
            index: (
                session.card.vocabulary.decode(best.tokens),
                list(map(sentence_confidence, best.given.T)),
            )
            for index, (best,) in readings.of_search(session.engine, clips, search, 1, temperatures)
        }
        texts, confidences = zip(*(found[index] for index in sorted(found)), strict=True)
        return list(texts), np.transpose(confidences).tolist()

    hypotheses, real = translated(session.clips(corpus))
    _, noise = translated(noise_like(session, corpus))
    references = _references(session, corpus, temperatures)
    top = np.concatenate([reading.top for reading in references])
    right = np.concatenate([reading.right for reading in references])

    def assessment(column: int) -> Assessment:
        bins = calibration.reliability(top[:, column], right[:, column])
        return Assessment(
            calibration.calibration_error(bins),
            bins,
            calibration.coverage(real[column], hypotheses, scorer_for(session.card, corpus)),
            calibration.auroc(real[column], noise[column]),
        )

    return hypotheses, {kind: assessment(column) for column, kind in enumerate(kinds)}


def _references(
    session: Session, corpus: Corpus, temperatures: readings.Temperatures
) -> list[Reading]:
    sentences = [session.card.vocabulary.encode(clip.text) for clip in corpus.clips]
    found = readings.of_references(session.engine, session.clips(corpus), sentences, temperatures)
    return [reading._replace(attention=np.empty((0, 0))) for _, reading in found]


def noise_like(session: Session, corpus: Corpus) -> Clips:
    """Clips as long as the corpus's: Gaussian frames with its moments, or random glosses."""
    inputs = session.card.inputs
    if inputs.glosses is None:
        mean, deviation = moments(corpus, range(len(corpus.clips)))

    def read(index: int) -> np.ndarray:
        random, frames = np.random.RandomState(index), corpus.clips[index].frames
        if inputs.glosses is not None:
            return random.randint(len(SPECIALS), len(inputs.glosses), frames, np.int32)
        values = random.normal(mean, deviation, (frames, corpus.width))
        return inputs.of_frames(values.astype(np.float32))

    return Clips(session.clips(corpus).lengths, read)
