"""Scores of parts of a split, and of its clips shuffled among the sentences."""

import dataclasses
import statistics
from collections.abc import Sequence

import numpy as np

from jaxslt.evaluation.scores import Scorer

SHUFFLES = 10


@dataclasses.dataclass(frozen=True)
class Part:
    name: str
    clips: int
    bleu4: float


@dataclasses.dataclass(frozen=True)
class Diagnosis:
    """A list is empty where the data lacks what it takes, and one clip cannot be shuffled."""

    signers: list[Part]
    lengths: list[Part]
    sentences: list[Part]
    shuffled_bleu4: float | None


def diagnose(
    hypotheses: Sequence[str],
    scorer: Scorer,
    *,
    signers: Sequence[str],
    lengths: Sequence[int],
    seen: Sequence[bool] | None,
) -> Diagnosis:
    def parts(groups: dict[str, list[int]]) -> list[Part]:
        filled = ((name, chosen) for name, chosen in groups.items() if chosen)
        return [Part(name, len(at), scorer.bleu4_of(hypotheses, at)) for name, at in filled]

    by_signer: dict[str, list[int]] = {}
    for index, signer in enumerate(signers if any(signers) else ()):
        by_signer.setdefault(signer or "(none)", []).append(index)
    by_novelty = {
        name: [index for index, flag in enumerate(seen or ()) if flag == wanted]
        for name, wanted in (("seen", True), ("unseen", False))
    }
    return Diagnosis(
        parts(dict(sorted(by_signer.items()))),
        parts(_quarters(np.array(lengths))),
        parts(by_novelty),
        _shuffled(hypotheses, scorer) if len(hypotheses) > 1 else None,
    )


def _quarters(lengths: np.ndarray) -> dict[str, list[int]]:
    """Equal lengths stay together, so the parts may be uneven or fewer."""
    places = np.searchsorted(np.quantile(lengths, [0.25, 0.5, 0.75]), lengths)
    groups = (np.flatnonzero(places == place) for place in np.unique(places))
    return {f"{lengths[at].min()}-{lengths[at].max()}": at.tolist() for at in groups}


def _shuffled(hypotheses: Sequence[str], scorer: Scorer) -> float:
    """A translation depends on its clip alone, so shuffling the one is shuffling the other."""
    random = np.random.RandomState(0)  # NumPy keeps its stream fixed across versions.

    def once() -> float:
        order = random.permutation(len(hypotheses))
        taken = np.roll(order, 1)[np.argsort(order)]  # One cycle: no clip keeps its sentence.
        return scorer.bleu4([hypotheses[index] for index in taken])

    return statistics.fmean(once() for _ in range(SHUFFLES))
