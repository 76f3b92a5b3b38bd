"""Searches for the smallest compressed file that keeps a model's BLEU-4 on dev."""

import dataclasses
import math

from jaxslt.data.corpus import Corpus
from jaxslt.errors import JaxsltError
from jaxslt.evaluation.hypotheses import scorer_for
from jaxslt.inference.ensemble import Ensemble
from jaxslt.model.card import Model
from jaxslt.progress import say
from jaxslt.storage import model_file, quantization

# The precisions to try. At p, weights are rounded to steps of about 2^-p standard deviations.
PRECISIONS = (*(quarter / 4 for quarter in range(-4, 12)), 3.0, 3.5, 4.0, 5.0, 6.0, 8.0, 12.0)


@dataclasses.dataclass(frozen=True)
class SizeTrial:
    """A compressed file's size, and its score on dev."""

    bytes: int
    dev_bleu4: float


@dataclasses.dataclass(frozen=True)
class SizeSearch:
    """The model's own score, and the files from the smallest up. The last one was chosen."""

    dev_bleu4: float
    trials: list[SizeTrial]


def bleu4(model: Model, corpus: Corpus) -> float:
    """Return the BLEU-4 that `evaluate` gives the model with its own decoding options."""
    ensemble = Ensemble([model], model.extensions)
    return scorer_for(model.card, corpus.clips).bleu4(ensemble.translate(corpus))


def smallest(model: Model, dev: Corpus, max_loss: float) -> tuple[Model, SizeSearch]:
    """Return the smallest compressed model that loses at most `max_loss` BLEU-4 on dev.

    Every size is tried in turn: BLEU does not rise steadily, so bisection could miss the smallest.
    """
    trials, own = [], bleu4(model, dev)
    say(f"Uncompressed: dev BLEU-4 {own:.2f}.")
    if own <= max_loss:
        say("The model's dev BLEU-4 is within `max_loss=` of 0, so even a useless file will pass.")
    for precision in PRECISIONS:
        reduced = quantization.quantize(model, precision)
        trial = SizeTrial(model_file.size(reduced), bleu4(reduced, dev))
        trials.append(trial)
        say(f"{trial.bytes:,} bytes: dev BLEU-4 {trial.dev_bleu4:.2f}.")
        if own - trial.dev_bleu4 <= max_loss:
            return reduced, SizeSearch(own, trials)
    least = math.ceil(100 * (own - max(trial.dev_bleu4 for trial in trials))) / 100
    raise JaxsltError(
        f"No file loses as little as {max_loss:g}. Raise `max_loss=` to {least:g}. A compressed "
        "model decodes with mean weights, which may score less than drawn ones."
    )
