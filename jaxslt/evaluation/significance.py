"""Confidence intervals and paired significance, by the bootstrap that sacrebleu uses."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from sacrebleu.metrics.base import Metric
from sacrebleu.significance import estimate_ci

from jaxslt.evaluation.scores import Scorer

RESAMPLES = 1000
# A row of counts for each sentence, and the score of any sum of rows.
_Counts = tuple[Sequence[Sequence[int]], Callable[[list[int]], float]]


@dataclasses.dataclass(frozen=True)
class Estimate:
    """A score, half the width of its 95% interval, and p for "no different from the first"."""

    score: float
    interval: float
    p: float | None


def paired_bootstrap(
    systems: Sequence[Sequence[str]], scorer: Scorer, seed: int
) -> list[dict[str, Estimate]]:
    """Each system's scores by name, tested against the first system's."""
    size = len(scorer.references)
    draws = np.random.default_rng(seed + 1).choice(size, (RESAMPLES, size))  # SACREBLEU_SEED's.

    def resampled(rows: Sequence[Sequence[int]], score: Callable[[list[int]], float]) -> np.ndarray:
        """The score of the sentences as they are, then that of each draw."""
        table = np.array(rows)
        return np.array([score(table[at].sum(0).tolist()) for at in (slice(None), *draws)])

    found = [{name: resampled(*each) for name, each in _counts(s, scorer)} for s in systems]
    return [
        {
            name: Estimate(
                float(scores[0]),
                float(estimate_ci(scores[1:])[1]),
                _p_value(scores, found[0][name]) if index else None,
            )
            for name, scores in system.items()
        }
        for index, system in enumerate(found)
    ]


def _counts(hypotheses: Sequence[str], scorer: Scorer) -> Iterator[tuple[str, _Counts]]:
    def of(metric: Metric) -> _Counts:
        rows = metric._extract_corpus_statistics(hypotheses, None)
        return rows, lambda total: metric._compute_score_from_stats(total).score

    def percent(total: list[int]) -> float:
        return 100 * total[0] / max(total[1], 1)

    edits = scorer.edits(hypotheses)
    yield "bleu4", of(scorer.bleu)
    yield "chrf", of(scorer.chrf)
    yield "wer", (edits, percent)
    yield "sentence_accuracy", ([(errors == 0, 1) for errors, _ in edits], percent)


def _p_value(scores: np.ndarray, first: np.ndarray) -> float:
    """How often a draw's difference, less the draws' mean, is more than the real one."""
    gaps = np.abs(scores - first)
    if not gaps[0]:  # Identical systems never differ by more, and would get the smallest p.
        return 1.0
    return (int(np.sum(gaps[1:] - gaps[1:].mean() > gaps[0])) + 1) / (RESAMPLES + 1)
