"""Writes sentences with their ids, in forms that `read_sentences` reads back."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from jaxslt.data.manifests.tables import as_text
from jaxslt.scoring.sentences.reading import reads_back


def format_for(path: Path, ids: Sequence[str], texts: Sequence[str]) -> str:
    """Return the text of a file of sentences. A name that a spreadsheet opens gets a table.

    So do lines that could be taken for another format, such as `a|rain|snow`. The table's header
    and quotes leave no doubt.
    """
    delimiter = {".csv": ",", ".tsv": "\t"}.get(path.suffix.lower())
    if not delimiter:
        plain = format_lines(ids, texts)
        can_be_scored = 0 < len(set(ids)) == len(ids)
        if not can_be_scored or reads_back(plain.split("\n")[:-1], list(ids)):
            return plain
    rows = zip(ids, map(_on_one_line, texts), strict=True)
    return as_text([("id", "text"), *rows], delimiter or "|")


def format_lines(ids: Iterable[str], texts: Iterable[str]) -> str:
    """Return the text of a file with `id|sentence` on each line."""
    rows = zip(ids, map(_on_one_line, texts), strict=True)
    return "".join(f"{name}|{text}\n" for name, text in rows)


def _on_one_line(text: str) -> str:
    return re.sub(r"[\n\r\0]", " ", text)
