"""Writes sentences with their ids, in forms that `read_sentences` reads back."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from jaxslt.data.manifests.tables import as_text


def format_for(path: Path, ids: Sequence[str], texts: Sequence[str]) -> str:
    """Return the text of a file of sentences. A name that a spreadsheet opens gets a table."""
    if delimiter := {".csv": ",", ".tsv": "\t"}.get(path.suffix.lower()):
        return as_text([("id", "text"), *zip(ids, texts, strict=True)], delimiter)
    return format_lines(ids, texts)


def format_lines(ids: Iterable[str], texts: Iterable[str]) -> str:
    """Return the text of a file with `id|sentence` on each line."""
    one_line_each = (re.sub(r"[\n\r\0]", " ", text) for text in texts)
    return "".join(f"{name}|{text}\n" for name, text in zip(ids, one_line_each, strict=True))
