"""The part of `translate` that lists the least sure clips, for a person to translate."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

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


def choose(texts: Sequence[str], scores: Sequence[float], count: int) -> list[int]:
    """Return the indices of the lowest scores. A translation comes twice only if it has to."""
    ranked = sorted(range(len(texts)), key=lambda index: scores[index])
    firsts = {texts[index]: index for index in reversed(ranked)}
    return sorted(ranked, key=lambda index: firsts[texts[index]] != index)[:count]


def table(
    card: Card, rows: Rows, notes: Mapping[str, list[str]], output: Path | None
) -> str | None:
    """Return the table for a person to fill in, or None if no path can name one of the clips."""
    if card.inputs.glosses or any(location.content for _, location in rows):
        return None
    # Glosses that only repeat the sentence need not be typed.
    with_glosses = bool(card.labels and card.labels.source == "gloss" and not card.labels.joint)
    return table_to_fill_in(rows, notes, output, with_glosses=with_glosses)
