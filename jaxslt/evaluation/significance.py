"""Confidence intervals and paired significance, by sacrebleu's bootstrap."""

import dataclasses
import logging
import os
from collections.abc import Sequence
from unittest import mock

from sacrebleu.significance import PairedTest

from jaxslt.evaluation.scores import Scorer

RESAMPLES = 1000


@dataclasses.dataclass(frozen=True)
class Estimate:
    """A score, half the width of its 95% interval, and p for "no different from the first"."""

    score: float
    interval: float
    p: float | None


def paired_bootstrap(
    systems: Sequence[Sequence[str]], scorer: Scorer, seed: int
) -> list[dict[str, Estimate]]:
    """BLEU-4 and chrF of each system, tested against the first."""
    logging.getLogger("sacrebleu").setLevel(logging.ERROR)
    metrics = {"bleu4": scorer.bleu, "chrf": scorer.chrf}
    named = [(str(index), system) for index, system in enumerate(systems)]
    # sacrebleu takes its seed from the environment alone, and reads 0 as no seed.
    with mock.patch.dict(os.environ, SACREBLEU_SEED=str(seed + 1)):
        _, table = PairedTest(named, metrics, None, "bs", RESAMPLES)()
    columns = [column for name, column in table.items() if name != "System"]
    results = []
    for index in range(len(systems)):
        estimates = {}
        for name, column in zip(metrics, columns, strict=True):
            result, first = column[index], column[0]
            assert not isinstance(result, str) and not isinstance(first, str)
            # sacrebleu counts resamples that differ by more than the systems do. With no
            # difference at all none does, and it reports its smallest p instead of 1.
            p = 1.0 if index and result.score == first.score else result.p_value
            estimates[name] = Estimate(float(result.score), float(result.ci or 0), p and float(p))
        results.append(estimates)
    return results
