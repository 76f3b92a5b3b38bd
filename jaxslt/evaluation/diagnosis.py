"""Shows where a score comes from, by scoring groups of clips and by shuffling the clips."""

import dataclasses
import statistics
from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Int

from jaxslt.scoring.scores import Scorer, word_error_rate

SHUFFLES = 10
# Scores the outputs of the clips at the first indices against the references at the second.
_Measure = Callable[[Sequence[int], Sequence[int]], float]


@dataclasses.dataclass(frozen=True)
class GroupScore:
    """The scores of a group of so many `clips`. `score` is in the diagnosis's `metric`."""

    name: str
    clips: int
    bleu4: float
    score: float


@dataclasses.dataclass(frozen=True)
class Diagnosis:
    """The scores of groups of a corpus's clips.

    Attributes:
        signers: one group for each signer. It is empty if no clip names its signer.
        lengths: the four quarters of the clips by length.
        sentences: the clips whose reference is seen in training, and the others. It is empty if
            the training sentences are not known.
        shuffled_bleu4: the score when each sentence gets the wrong clip. It is None for one clip.
        metric: that of the groups' `score`, such as "wer". It is the one that chose the model.
        shuffled_score: as `shuffled_bleu4`, in that metric.
    """

    signers: list[GroupScore]
    lengths: list[GroupScore]
    sentences: list[GroupScore]
    shuffled_bleu4: float | None
    metric: str = "bleu4"
    shuffled_score: float | None = None


def diagnose(
    hypotheses: Sequence[str],
    scorer: Scorer,
    *,
    signers: Sequence[str],
    lengths: Sequence[int],
    seen: Sequence[bool] | None,
    metric: str = "bleu4",
    glosses: Sequence[tuple[str, str]] | None = None,
) -> Diagnosis:
    """Score groups of the clips.

    Args:
        hypotheses: a sentence for each clip.
        scorer: has the clips' references.
        signers: each clip's signer, or "".
        lengths: each clip's length.
        seen: whether each reference is a training sentence, if that is known.
        metric: the metric to give beside BLEU-4.
        glosses: each clip's recognised and reference glosses. The metric gloss_wer becomes wer
            unless every clip has both.
    """
    if metric == "gloss_wer" and not (glosses and all(reference for _, reference in glosses)):
        metric = "wer"

    def bleu4(outputs: Sequence[int], references: Sequence[int]) -> float:
        return scorer.bleu4_of([hypotheses[index] for index in outputs], references)

    def other_metric(outputs: Sequence[int], references: Sequence[int]) -> float:
        if glosses and metric == "gloss_wer":
            recognized = [glosses[index][0] for index in outputs]
            return word_error_rate(recognized, [glosses[index][1] for index in references])
        return getattr(scorer.subset(references)([hypotheses[index] for index in outputs]), metric)

    measure = bleu4 if metric == "bleu4" else other_metric

    def scores(groups: dict[str, list[int]]) -> list[GroupScore]:
        return [
            GroupScore(name, len(indices), bleu4(indices, indices), measure(indices, indices))
            for name, indices in groups.items()
            if indices
        ]

    by_signer: dict[str, list[int]] = {}
    if any(signers):
        for index, signer in enumerate(signers):
            by_signer.setdefault(signer or "(none)", []).append(index)
    by_novelty: dict[str, list[int]] = {"seen": [], "unseen": []}
    for index, is_seen in enumerate(seen or ()):
        by_novelty["seen" if is_seen else "unseen"].append(index)
    return Diagnosis(
        scores(dict(sorted(by_signer.items()))),
        scores(_quarters(np.array(lengths))),
        scores(by_novelty),
        _shuffled(bleu4, len(hypotheses)),
        metric,
        _shuffled(measure, len(hypotheses)),
    )


def _quarters(lengths: Int[np.ndarray, "clips"]) -> dict[str, list[int]]:
    """Group the clips by length. Equal lengths stay together, so groups may be uneven or fewer."""
    quarters = np.searchsorted(np.quantile(lengths, [0.25, 0.5, 0.75]), lengths)
    groups = (np.flatnonzero(quarters == quarter) for quarter in np.unique(quarters))
    return {f"{lengths[at].min()}-{lengths[at].max()}": at.tolist() for at in groups}


def _shuffled(measure: _Measure, clips: int) -> float | None:
    """Return the mean score when each reference is paired with another clip, if there is one.

    A translation depends on its clip alone, so it is enough to shuffle the translations.
    """
    scores = [measure(order, range(clips)) for order in shuffles(clips)]
    return statistics.fmean(scores) if scores else None


def shuffles(clips: int) -> list[list[int]]:
    """Return random orders of the clips, in which none keeps its place. One clip has none."""
    random = np.random.RandomState(0)  # NumPy keeps its stream fixed across versions.
    cycles = [random.permutation(clips) for _ in range(SHUFFLES if clips > 1 else 0)]
    return [np.roll(cycle, 1)[np.argsort(cycle)].tolist() for cycle in cycles]
