"""Finds where each sign of a clip is, from the CTC head's output and the clip's glosses."""

import itertools
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from jaxslt.data.clips import SignTimes
from jaxslt.data.corpus import Corpus
from jaxslt.inference.ensemble import Ensemble
from jaxslt.stitching import hands, signs

_EVENNESS = 1.0  # The weight of the squared logarithm of a gap's length over the usual length.
_FLOOR = 0.01  # Is added to a label's probability, so that an unrecognised sign is placed evenly.


def sign_times(ensemble: Ensemble, corpus: Corpus) -> list[SignTimes]:
    """Return the times of each clip's glosses. They are empty for a clip that has too many."""
    card, found = ensemble.card, {}
    assert card.labels is not None
    read, places = card.inputs.reader_of(corpus), hands.hands_of(card.inputs)
    for indices, encoded in ensemble.engine.encode(ensemble.sources(corpus), 1, labels=True):
        for index, log_probs in zip(indices, np.asarray(encoded.labels)[:, 0, 0], strict=False):
            values, labels = read(index), card.labels.vocabulary.encode(corpus.clips[index].gloss)
            start, end = (x / card.frames_per_position for x in signs.raised_part(values, places))
            positions = len(values) / card.frames_per_position
            edges = sign_edges(np.exp(log_probs[: int(np.ceil(positions)), labels]).T, start, end)
            shares = (np.array(edges) / positions).clip(0, 1).round(3).tolist()
            found[index] = tuple(itertools.pairwise(shares))
    return [found[index] for index in sorted(found)]


def sign_edges(
    probabilities: Float[np.ndarray, "signs positions"], start: float, end: float
) -> Sequence[float]:
    """Return the position at which each sign begins, and that at which the last one ends.

    A CTC head marks a moment in each sign, and not its whole length. So the signs' middles are put
    where their labels are likely and their gaps are even, and edges lie halfway between them.
    """
    count, positions = probabilities.shape
    if not 0 < count <= positions:
        return []
    usual, middles = (end - start) / count, np.arange(positions) + 0.5
    gaps = middles - middles[:, None]
    nearby = np.exp(-0.5 * (4 * gaps / usual) ** 2)
    scores = np.log(probabilities @ nearby + _FLOOR)

    def cost(gap: np.ndarray) -> np.ndarray:
        return _EVENNESS * np.log(np.maximum(gap / usual, 1e-30)) ** 2

    best, before = scores[0] - cost(np.maximum(middles - start, -usual / 4) + usual / 2), []
    for of_sign in scores[1:]:
        totals = best[:, None] - cost(gaps)
        before.append(totals.argmax(0))
        best = totals.max(0) + of_sign
    path = [int((best - cost(np.maximum(end - middles, -usual / 4) + usual / 2)).argmax())]
    for pointers in reversed(before):
        path.append(int(pointers[path[-1]]))
    chosen = middles[path[::-1]]
    first = max(chosen[0] - usual, min(start, chosen[0] - usual / 3))
    last = min(chosen[-1] + usual, max(end, chosen[-1] + usual / 3))
    return [first, *((chosen[:-1] + chosen[1:]) / 2), last]
