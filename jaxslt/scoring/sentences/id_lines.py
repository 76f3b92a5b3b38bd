"""jaxslt's own format, `id|sentence`, in which all after a line's first bar is the sentence."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from jaxslt.data.manifests.tables import as_text
from jaxslt.errors import listing
from jaxslt.scoring.sentences import headers
from jaxslt.scoring.sentences.sentence_file import (
    Sentences,
    Source,
    ends_in_note,
    has_bar,
    looks_like_words,
    most,
    of_lines,
)

# Ends every line of a file that would otherwise look like a table. It is a no-break space.
_NO_MORE_FIELDS = "\u00a0"
_NOT_AN_ID = re.compile(r'^$|^\s|\s$|^"|\t|[:,;] ')
_LABELLED = re.compile(r"\w+=[^|]*\|\w+=")  # As in "id=7|hyp=rain".


def format_for(path: Path, ids: Sequence[str], texts: Sequence[str]) -> str:
    """Return the text of a file of sentences. A name that a spreadsheet opens gets a table."""
    if delimiter := {".csv": ",", ".tsv": "\t"}.get(path.suffix.lower()):
        return as_text([("id", "text"), *zip(ids, texts, strict=True)], delimiter)
    return format_lines(ids, texts)


def format_lines(ids: Iterable[str], texts: Iterable[str]) -> str:
    """Return the text of a file that `read_own_format` reads back unchanged."""
    texts = [re.sub(r"[\n\r\0]", " ", text) for text in texts]
    end = _NO_MORE_FIELDS if _look_like_fields(texts) else ""
    return "".join(f"{name}|{text}{end}\n" for name, text in zip(ids, texts, strict=True))


def _look_like_fields(texts: Sequence[str]) -> bool:
    """Tell whether all texts have the same number of bars that are not set off as a word."""
    counts = {len(re.findall(r"(?<! )\||\|(?=\S)", text.strip())) for text in texts}
    return len(counts) == 1 and counts != {0}


def read_own_format(source: Source) -> Sentences | None:
    """Return the ids and the unchanged sentences if every line is `id|sentence`, or else None."""
    lines = [line.strip(" ") for line in source.lines if line.strip()]
    if source.match == "order" or source.field or not lines or not all(map(has_bar, lines)):
        return None
    ids, texts = ([line.split("|", 1)[side] for line in lines] for side in (0, 1))
    if len(set(ids)) < len(ids):
        return None
    if not all(line.endswith(_NO_MORE_FIELDS) for line in lines):
        may_have_bars = not source.is_guessing or most(has_bar, source.known.texts)
        if not _are_ids(ids, lines, source) or (_look_like_fields(texts) and not may_have_bars):
            return None
    return of_lines(source, ids, texts, _doubts(texts, source))


def _are_ids(ids: list[str], lines: list[str], source: Source) -> bool:
    """Tell whether what precedes the bars are the references' ids, or else look like ids."""
    if source.known.ids:
        return set(ids) <= set(source.known.ids)
    if any(map(_NOT_AN_ID.search, ids)) or most(_LABELLED.match, lines) or headers.header_of(lines):
        return False
    if any(" " in name or looks_like_words(name) for name in ids):
        # In Hindi, a bar may be a full stop.
        return not (most(re.compile(r"\|$").search, lines) or most(has_bar, source.known.texts))
    return True


def _doubts(texts: list[str], source: Source) -> tuple[str, ...]:
    """Return a note on each thing in the sentences that another program may have put there."""
    if len(texts) < 2 or not source.is_guessing:
        return ()
    notes = []
    if labels := source.own_labels(texts):
        notes.append(f"what may be labels ({listing(labels)}) stay in the sentences")
    if most(ends_in_note, texts, 0.9) and not most(ends_in_note, source.known.texts):
        notes.append("what may be a score stays at the end of each sentence")
    if most(has_bar, texts) and not most(has_bar, source.known.texts):
        notes.append("every | after the first stays in its sentence")
    return tuple(notes)
