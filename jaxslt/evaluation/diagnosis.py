"""Shows where a score comes from, by scoring groups of clips and by shuffling the clips."""

import dataclasses
import statistics
from collections.abc import Sequence

import numpy as np
from jaxtyping import Int

from jaxslt.evaluation.scores import Scorer

SHUFFLES = 10


@dataclasses.dataclass(frozen=True)
class GroupScore:
    """The BLEU-4 of a group of so many `clips`."""

    name: str
    clips: int
    bleu4: float


@dataclasses.dataclass(frozen=True)
class Diagnosis:
    """The scores of groups of a corpus's clips.

    Attributes:
        signers: one group for each signer. It is empty if no clip names its signer.
        lengths: the four quarters of the clips by length.
        sentences: the clips whose reference is seen in training, and the others. It is empty if
            the training sentences are not known.
        shuffled_bleu4: the score when each sentence gets the wrong clip. It is None for one clip.
    """

    signers: list[GroupScore]
    lengths: list[GroupScore]
    sentences: list[GroupScore]
    shuffled_bleu4: float | None


def diagnose(
    hypotheses: Sequence[str],
    scorer: Scorer,
    *,
    signers: Sequence[str],
    lengths: Sequence[int],
    seen: Sequence[bool] | None,
) -> Diagnosis:
    """Score groups of the clips. `seen` says whether each reference is a training sentence."""

    def scores(groups: dict[str, list[int]]) -> list[GroupScore]:
        return [
            GroupScore(name, len(indices), scorer.bleu4_of(hypotheses, indices))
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
        _shuffled_bleu4(hypotheses, scorer) if len(hypotheses) > 1 else None,
    )


def _quarters(lengths: Int[np.ndarray, "clips"]) -> dict[str, list[int]]:
    """Group the clips by length. Equal lengths stay together, so groups may be uneven or fewer."""
    quarters = np.searchsorted(np.quantile(lengths, [0.25, 0.5, 0.75]), lengths)
    groups = (np.flatnonzero(quarters == quarter) for quarter in np.unique(quarters))
    return {f"{lengths[at].min()}-{lengths[at].max()}": at.tolist() for at in groups}


def _shuffled_bleu4(hypotheses: Sequence[str], scorer: Scorer) -> float:
    """Return the mean BLEU-4 when each reference is paired with another clip.

    A translation depends on its clip alone, so it is enough to shuffle the translations.
    """
    random = np.random.RandomState(0)  # NumPy keeps its stream fixed across versions.

    def once() -> float:
        order = random.permutation(len(hypotheses))
        taken = np.roll(order, 1)[np.argsort(order)]  # One cycle: no clip keeps its sentence.
        return scorer.bleu4([hypotheses[index] for index in taken])

    return statistics.fmean(once() for _ in range(SHUFFLES))
