"""The smallest file that keeps a model's BLEU-4 on dev."""

import dataclasses
import math

from jaxslt.data.corpus import Corpus
from jaxslt.errors import JaxsltError
from jaxslt.evaluation.splits import scorer_for
from jaxslt.inference.translator import Translator
from jaxslt.model.card import Model
from jaxslt.progress import say
from jaxslt.storage import model_file, quantization

# In bits a weight over a step of one standard deviation. The last few all but keep the means.
LADDER = (*(quarter / 4 for quarter in range(-4, 12)), 3.0, 3.5, 4.0, 5.0, 6.0, 8.0, 12.0)


@dataclasses.dataclass(frozen=True)
class Trial:
    bytes: int
    dev_bleu4: float


@dataclasses.dataclass(frozen=True)
class Search:
    """The model's own score, and the files from the smallest up. The last one was chosen."""

    dev_bleu4: float
    trials: list[Trial]


def bleu4(model: Model, corpus: Corpus) -> float:
    """With the model's own decoding, as `evaluate` gives it."""
    translator = Translator([model], model.extensions)
    return scorer_for(model.card, corpus).bleu4(translator.translate(corpus))


def smallest(model: Model, dev: Corpus, max_loss: float) -> tuple[Model, Search]:
    """Tries every size in turn: BLEU does not rise steadily, so bisection could miss it."""
    trials, own = [], bleu4(model, dev)
    say(f"Uncompressed: dev BLEU-4 {own:.2f}.")
    if own <= max_loss:
        say("The model's dev BLEU-4 is within --max-loss of 0, so even a useless file will pass.")
    for precision in LADDER:
        reduced = quantization.quantize(model, precision)
        trials.append(trial := Trial(model_file.size(reduced), bleu4(reduced, dev)))
        say(f"{trial.bytes:,} bytes: dev BLEU-4 {trial.dev_bleu4:.2f}.")
        if own - trial.dev_bleu4 <= max_loss:
            return reduced, Search(own, trials)
    least = math.ceil(100 * (own - max(trial.dev_bleu4 for trial in trials))) / 100
    raise JaxsltError(
        f"No file loses as little as {max_loss:g}. Raise --max-loss to {least:g}. A compressed "
        "model decodes with mean weights, which may score less than drawn ones."
    )
