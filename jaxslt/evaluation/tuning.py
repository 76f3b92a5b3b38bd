"""Choosing the beam and α on dev."""

import dataclasses

from jaxslt.data.corpus import Corpus
from jaxslt.evaluation.splits import scorer_for
from jaxslt.inference.engine import Search
from jaxslt.inference.translator import Translator

# The paper's grid. α = 0 gives no penalty, as −1 does, and greedy search has no use for one.
GRID = (Search(1, -1.0), *(Search(b, a) for b in range(2, 7) for a in (-1.0, 1.0, 2.0, 3.0)))


@dataclasses.dataclass(frozen=True)
class Trial:
    beam: int
    alpha: float
    dev_bleu4: float


def tune(translator: Translator, dev: Corpus) -> list[Trial]:
    """The best first. Among equals the cheaper comes first."""
    bleus = map(scorer_for(translator.card, dev).bleu4, translator.translate_each(dev, GRID))
    trials = (Trial(*search, bleu) for search, bleu in zip(GRID, bleus, strict=True))
    return sorted(trials, key=lambda trial: -trial.dev_bleu4)
