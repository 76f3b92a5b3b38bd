"""Tests each variant of a study against the first, over both its seeds and its sentences."""

from collections.abc import Mapping
from typing import NamedTuple

from jaxslt.scoring.scores import Scorer
from jaxslt.scoring.significance import multi_bootstrap
from jaxslt.studies.results import Significance


class HeldOutOutput(NamedTuple):
    """A variant's translations of the held-out clips.

    Attributes:
        hypotheses: those of each seed.
        scorer: has their references.
        folds: how many of the clips each fold has, in order.
    """

    hypotheses: list[list[str]]
    scorer: Scorer
    folds: list[int]


def against_first(outputs: Mapping[str, HeldOutOutput]) -> dict[str, Significance]:
    """Return the test of each variant that is scored on the same references as the first.

    One seed cannot show the noise between seeds, and so gives no test.
    """
    first = next(iter(outputs.values()))
    comparable = {
        name: output.hypotheses
        for name, output in outputs.items()
        if (output.scorer.references, output.scorer.signature)
        == (first.scorer.references, first.scorer.signature)
    }
    if len(comparable) < 2 or len(first.hypotheses) < 2:
        return {}
    estimates = multi_bootstrap(list(comparable.values()), first.scorer, first.folds, seed=0)
    return dict(zip(comparable, map(Significance, estimates), strict=True))
