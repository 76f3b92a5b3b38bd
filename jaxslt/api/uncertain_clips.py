"""The part of `translate` that lists the least sure clips, for a person to translate."""

import collections
import itertools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from jaxslt.confidence.translations import Word
from jaxslt.data.clips import Rows
from jaxslt.errors import JaxsltError
from jaxslt.preparation.manifest_copies import table_to_fill_in
from jaxslt.trained.card import Card

NOT_IN_FILES = "The table names each clip by its file, and these have none. Drop `output=`."


def require_new_table(output: Path) -> None:
    """Refuse a file that is no table, or that someone may have filled in."""
    if output.suffix.lower() not in (".tsv", ".csv"):
        raise JaxsltError(f"`least_sure=` writes a table. Name it {output.with_suffix('.tsv')}.")
    if os.path.exists(output):
        raise JaxsltError(f"{output} is there, and may be filled in. Choose another `output=`.")


def choose(sentences: Sequence[Sequence[Word]], count: int) -> list[int]:
    """Return the indices of the sentences that are most worth a correction, the best first.

    A clip in which much is doubtful is often badly filmed or tracked, and teaches little. So a
    sentence is worth most if just one word is doubtful, and if the model often doubts that word.
    Each choice lowers the worth of its word and of its sentence.
    """
    doubts: dict[str, float] = collections.defaultdict(float)
    for word in itertools.chain(*sentences):
        doubts[word.text] += (1 - word.confidence) ** 2
    by_confidence = [sorted(words, key=lambda word: word.confidence) for words in sentences]
    texts = [tuple(word.text for word in words) for words in sentences]
    taken: collections.Counter[object] = collections.Counter()

    def worth(index: int) -> float:
        if not by_confidence[index]:
            return 0.0
        weakest, *others = by_confidence[index]
        of_others = others[0].confidence if others else 1.0
        of_word = (1 - weakest.confidence) * doubts[weakest.text] / (1 + taken[weakest.text])
        return of_word * (of_others / (1 + taken[texts[index]])) ** 2

    left, chosen = list(range(len(sentences))), list[int]()
    while left and len(chosen) < count:
        chosen.append(best := max(left, key=worth))
        left.remove(best)
        taken.update([texts[best], *(word.text for word in by_confidence[best][:1])])
    return chosen


def table(
    card: Card, rows: Rows, notes: Mapping[str, list[str]], output: Path | None
) -> str | None:
    """Return the table for a person to fill in, or None if no path can name one of the clips."""
    if card.inputs.glosses or any(location.content for _, location in rows):
        return None
    # Glosses that only repeat the sentence need not be typed.
    with_glosses = bool(card.labels and card.labels.source == "gloss" and not card.labels.joint)
    return table_to_fill_in(rows, notes, output, with_glosses=with_glosses)
