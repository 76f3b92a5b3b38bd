"""Chooses which of its own translations a model goes on to train on."""

import collections
import math
from collections.abc import Sequence

from jaxslt.training.rounds.records import Guess

_FEW_SENTENCES = 5
_MOST_OF_FEW = 0.5  # The largest share of the clips that those few sentences may have.


def surest(guesses: Sequence[Guess], share: float) -> list[Guess]:
    """Keep this share of the translations, those with the highest scores.

    A model is surest of what it reads best, and would learn only more of that. So the translations
    are grouped by their rarest word, and each group keeps the same share.
    """
    guesses = [guess for guess in guesses if guess.text]
    counts = collections.Counter(word for guess in guesses for word in guess.text.split())
    groups = collections.defaultdict(list)
    for guess in guesses:
        rarest = min(guess.text.split(), key=lambda word: (counts[word], word))
        # The words that are too rare for a group of their own share one.
        groups[rarest if counts[rarest] * share >= 1 else ""].append(guess)
    kept = []
    for group in groups.values():
        group.sort(key=lambda guess: -guess.score)
        kept += group[: math.ceil(share * len(group))]
    return sorted(kept, key=lambda guess: guess.index)


def has_collapsed(translations: Sequence[str], written: Sequence[str]) -> bool:
    """Tell whether a model writes the same sentence, or the same few, for most clips.

    That is no fault where as few make up much of the written sentences too, or where there are
    hardly more clips than that.
    """
    return any(
        _share(translations, few) > max(_MOST_OF_FEW, 2 * _share(written, few))
        for few in (1, _FEW_SENTENCES)
        if len(translations) >= 4 * few
    )


def _share(sentences: Sequence[str], few: int) -> float:
    """Return the share of the sentences that are among the `few` commonest."""
    commonest = collections.Counter(sentences).most_common(few)
    return sum(count for _, count in commonest) / len(sentences)
