"""Tests each variant of a study against the first, by the paired bootstrap that `compare` uses."""

from collections.abc import Mapping
from typing import NamedTuple

from jaxslt.evaluation.scores import Scorer
from jaxslt.evaluation.significance import paired_bootstrap
from jaxslt.studies.results import Significance


class HeldOutOutput(NamedTuple):
    """One seed's translations of the held-out clips, and the scorer that has their references."""

    seed: int
    hypotheses: list[str]
    scorer: Scorer


def against_first(outputs: Mapping[str, HeldOutOutput]) -> dict[str, Significance]:
    """Return the test of each variant that is scored on the same references as the first."""
    first = next(iter(outputs.values())).scorer
    comparable = {
        name: output
        for name, output in outputs.items()
        if (output.scorer.references, output.scorer.signature)
        == (first.references, first.signature)
    }
    if len(comparable) < 2:
        return {}
    estimates = paired_bootstrap([each.hypotheses for each in comparable.values()], first, seed=0)
    return {
        name: Significance(output.seed, estimate)
        for (name, output), estimate in zip(comparable.items(), estimates, strict=True)
    }
