"""Searches for the smallest compressed file that keeps a model's score on dev."""

import dataclasses
import math

from jaxslt.data.corpus import Corpus
from jaxslt.errors import JaxsltError
from jaxslt.evaluation.evaluate import Evaluation, evaluate
from jaxslt.evaluation.hypotheses import can_score_glosses
from jaxslt.inference.ensemble import Ensemble
from jaxslt.progress import say
from jaxslt.scoring.metrics import METRICS, label, search_metric, signed
from jaxslt.storage import model_file
from jaxslt.storage.compression import quantization
from jaxslt.trained.card import Model

# The precisions to try. At p, weights are rounded to steps of about 2^-p standard deviations.
PRECISIONS = (*(quarter / 4 for quarter in range(-4, 12)), 3.0, 3.5, 4.0, 5.0, 6.0, 8.0, 12.0)


@dataclasses.dataclass(frozen=True)
class SizeTrial:
    """A compressed file's size, and its scores on dev. `dev_score` is in the search's metric."""

    bytes: int
    dev_bleu4: float
    dev_score: float


@dataclasses.dataclass(frozen=True)
class SizeSearch:
    """The model's own scores, and the files from the smallest up. The last one was chosen."""

    dev_bleu4: float
    dev_score: float
    metric: str
    trials: list[SizeTrial]


def smallest(model: Model, dev: Corpus, max_loss: float) -> tuple[Model, SizeSearch]:
    """Return the smallest compressed model that loses at most `max_loss` of its score on dev.

    The score is the one that `train.select_by` names. Every size is tried in turn: a score does not
    rise steadily, so bisection could miss the smallest.
    """
    metric: str = model.card.config.train.select_by
    if not can_score_glosses(model.card, dev.clips):
        metric = search_metric(metric)

    def scores(of: Model) -> Evaluation:
        return evaluate(Ensemble([of], of.extensions), dev, recognize=metric == "gloss_wer")

    own = scores(model)
    own_score, name = getattr(own, metric), label(metric, own.signature)
    say(f"Uncompressed: dev {name} {own_score:.2f}.")
    of_empty_output = 0 if METRICS[metric].higher_is_better else 100
    if signed(own_score - of_empty_output, metric) <= max_loss:
        raise JaxsltError(
            f"The model's dev {name} is {own_score:.2f}, so even a file that writes nothing would "
            f"lose at most {max_loss:g}. Lower `max_loss=`, or compress without it."
        )
    trials, losses = [], []
    for precision in PRECISIONS:
        reduced = quantization.quantize(model, precision)
        found = scores(reduced)
        trials.append(SizeTrial(model_file.size(reduced), found.bleu4, getattr(found, metric)))
        losses.append(signed(own_score - trials[-1].dev_score, metric))
        say(f"{trials[-1].bytes:,} bytes: dev {name} {trials[-1].dev_score:.2f}.")
        if losses[-1] <= max_loss:
            return reduced, SizeSearch(own.bleu4, own_score, metric, trials)
    raise JaxsltError(
        f"No file loses as little as {max_loss:g}. Raise `max_loss=` to "
        f"{math.ceil(100 * min(losses)) / 100:g}. A compressed model decodes with mean weights, "
        "which may score less than drawn ones."
    )
