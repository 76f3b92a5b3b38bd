"""Computes confidence intervals and paired significance, by the bootstrap that sacrebleu uses."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.significance import estimate_ci

from jaxslt.evaluation.scores import Scorer

RESAMPLES = 1000


@dataclasses.dataclass(frozen=True)
class Estimate:
    """A system's score and its uncertainty.

    Attributes:
        score: the score on all the sentences.
        interval: half the width of its 95% confidence interval.
        p: the p-value of its difference from the first system. It is None for the first system.
    """

    score: float
    interval: float
    p: float | None


class _Statistics(NamedTuple):
    """A row of counts for each sentence, and a function that scores any sum of such rows."""

    rows: Sequence[Sequence[int]]
    score: Callable[[list[int]], float]


def paired_bootstrap(
    systems: Sequence[Sequence[str]], scorer: Scorer, seed: int
) -> list[dict[str, Estimate]]:
    """Return each system's estimates by the metric's name, tested against the first system."""
    size = len(scorer.references)
    # These are the resamples that sacrebleu draws when SACREBLEU_SEED is seed + 1.
    resamples = np.random.default_rng(seed + 1).choice(size, (RESAMPLES, size))

    def scores(statistics: _Statistics) -> Float[np.ndarray, "scores"]:
        """Return the score of the sentences as they are, and then that of each resample."""
        table = np.array(statistics.rows)
        totals = [table.sum(0), *(table[indices].sum(0) for indices in resamples)]
        return np.array([statistics.score(total.tolist()) for total in totals])

    found = [
        {name: scores(each) for name, each in _statistics(hypotheses, scorer).items()}
        for hypotheses in systems
    ]
    return [
        {
            name: Estimate(
                float(values[0]),
                float(estimate_ci(values[1:])[1]),
                _p_value(values, found[0][name]) if index > 0 else None,
            )
            for name, values in system.items()
        }
        for index, system in enumerate(found)
    ]


def _statistics(hypotheses: Sequence[str], scorer: Scorer) -> dict[str, _Statistics]:
    def of_sacrebleu(metric: BLEU | CHRF) -> _Statistics:
        rows = metric._extract_corpus_statistics(hypotheses, None)
        return _Statistics(rows, lambda total: metric._compute_score_from_stats(total).score)

    def percent(total: list[int]) -> float:
        return 100 * total[0] / max(total[1], 1)

    edits = scorer.edits(hypotheses)
    return {
        "bleu4": of_sacrebleu(scorer.bleu),
        "chrf": of_sacrebleu(scorer.chrf),
        "wer": _Statistics(edits, percent),
        "sentence_accuracy": _Statistics([(errors == 0, 1) for errors, _ in edits], percent),
    }


def _p_value(scores: Float[np.ndarray, "scores"], first: Float[np.ndarray, "scores"]) -> float:
    """Return how often a resample's difference, less the mean of all, exceeds the real one."""
    gaps = np.abs(scores - first)
    real, resampled = gaps[0], gaps[1:]
    if real == 0:  # Identical systems never differ by more, and would get the smallest p.
        return 1.0
    return (int(np.sum(resampled - resampled.mean() > real)) + 1) / (RESAMPLES + 1)
