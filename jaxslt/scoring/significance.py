"""Computes confidence intervals and significance, for single systems and over training seeds."""

import dataclasses
import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.significance import estimate_ci

from jaxslt.scoring.scores import Scorer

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
    """Return each system's estimates by the metric's name, tested against the first system.

    This is the bootstrap that sacrebleu uses.
    """
    size = len(scorer.references)
    # These are the resamples that sacrebleu draws when SACREBLEU_SEED is seed + 1.
    resamples = np.random.default_rng(seed + 1).choice(size, (RESAMPLES, size))
    draws = [np.arange(size), *resamples]  # The first gives the score itself.
    found = [
        {name: _scores(each, draws) for name, each in _statistics(hypotheses, scorer).items()}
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


def multi_bootstrap(
    variants: Sequence[Sequence[Sequence[str]]], scorer: Scorer, folds: Sequence[int], seed: int
) -> list[dict[str, Estimate]]:
    """Return each variant's estimates over its seeds, tested against the first variant.

    This is the Multi-Bootstrap of Sellam et al. (2022): each resample draws the sentences, which
    the variants share, and each variant's seeds. The plain form understates the noise between few
    seeds. So it draws one seed fewer than there are, which makes the variance unbiased, and takes
    intervals and p-values from Student's t.

    Args:
        variants: for each variant, the hypotheses of each of its two or more seeds.
        scorer: has the references.
        folds: the number of sentences in each fold, in order. A score is the mean over the folds.
        seed: fixes the resamples.
    """
    random = np.random.default_rng(seed)
    ends = np.cumsum([0, *folds])
    draws = [
        start + np.vstack([np.arange(size), random.choice(size, (RESAMPLES, size))])
        for start, size in zip(ends, folds, strict=False)
    ]

    def scores(statistics: _Statistics) -> Float[np.ndarray, "scores"]:
        return np.mean([_scores(statistics, indices) for indices in draws], 0)

    found = []
    for by_seed in variants:
        runs = [_statistics(hypotheses, scorer) for hypotheses in by_seed]
        chosen = random.choice(len(runs), (RESAMPLES, len(runs) - 1))
        tables = {name: np.array([scores(run[name]) for run in runs]).T for name in runs[0]}
        found.append({name: _OverSeeds.of(table, chosen) for name, table in tables.items()})
    return [
        {name: each.estimate(found[0][name] if index else None) for name, each in variant.items()}
        for index, variant in enumerate(found)
    ]


class _OverSeeds(NamedTuple):
    """A variant's score for each seed, and its mean over the seeds in each resample."""

    by_seed: Float[np.ndarray, "seeds"]
    resampled: Float[np.ndarray, "resamples"]

    @classmethod
    def of(
        cls, table: Float[np.ndarray, "scores seeds"], chosen: Int[np.ndarray, "resamples drawn"]
    ) -> "_OverSeeds":
        return cls(table[0], np.take_along_axis(table[1:], chosen, 1).mean(1))

    def estimate(self, first: "_OverSeeds | None") -> Estimate:
        from scipy import stats  # Slow to import, and only needed here.

        score, error = float(self.by_seed.mean()), float(self.resampled.std())
        interval = error * float(stats.t.ppf(0.975, _degrees_of_freedom(error, self)))
        if first is None:
            return Estimate(score, interval, None)
        gap = abs(score - first.by_seed.mean())
        error = max(float((self.resampled - first.resampled).std()), 1e-9)
        p = 2 * stats.t.sf(gap / error, _degrees_of_freedom(error, self, first))
        return Estimate(score, interval, float(p))


def _degrees_of_freedom(error: float, *variants: _OverSeeds) -> float:
    """Return Satterthwaite's degrees of freedom for a standard error.

    The more of it that comes from a few seeds, the less well it is known.
    """
    seeds = np.array([len(each.by_seed) for each in variants])
    variances = np.array([each.by_seed.var(ddof=1) for each in variants]) / seeds
    of_seeds = (variances**2 / (seeds - 1)).sum()
    return max(error**2, variances.sum()) ** 2 / of_seeds if of_seeds else math.inf


def _scores(
    statistics: _Statistics, draws: Iterable[Int[np.ndarray, "sentences"]]
) -> Float[np.ndarray, "scores"]:
    """Return the score of each draw of sentences."""
    table = np.array(statistics.rows)
    return np.array([statistics.score(table[indices].sum(0).tolist()) for indices in draws])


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
