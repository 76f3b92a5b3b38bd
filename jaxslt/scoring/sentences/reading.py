"""Tells a file's format by its suffix or its first lines, and reads its sentences."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from jaxslt.config.schema import Columns
from jaxslt.data.manifests import cues, dialects, manifests, tables
from jaxslt.errors import JaxsltError
from jaxslt.scoring.sentences import fields, lines, nist, wmt
from jaxslt.scoring.sentences.matching import as_references
from jaxslt.scoring.sentences.sentence_file import ORDER_ADVICE, Match, SentenceFile, Sentences

Reader = Callable[[SentenceFile], Sentences]


class _NamedFormat(NamedTuple):
    """A file is in this format if it has one of the suffixes, or if it starts like the format."""

    suffixes: tuple[str, ...]
    looks_like: Callable[[SentenceFile], bool]
    read: Reader


def _read_cues(file: SentenceFile) -> Sentences:
    """Read subtitles or an ELAN file. Their ids hold the file's name, so they are left out."""
    if file.suffix not in cues.SUFFIXES:
        raise JaxsltError(
            f"{file.path} looks like subtitles. Give it the suffix .srt or .vtt. {ORDER_ADVICE}"
        )
    rows = manifests.read_manifest(file.path, None, Columns())
    return Sentences.of_rows(str(file.path), rows)._replace(ids=None)


def _looks_like_cues(file: SentenceFile) -> bool:
    return any(map(cues.TIMING.match, file.lines[:10]))


def _looks_like_json(file: SentenceFile) -> bool:
    return bool(re.match(r'\s*[\[{]\s*[\[{"]', "".join(file.lines[:10])))


_FORMATS = (
    _NamedFormat(cues.SUFFIXES, _looks_like_cues, _read_cues),
    _NamedFormat((".xml", ".sgm", ".sgml"), wmt.looks_like_xml, wmt.read_xml),
    _NamedFormat((".json", ".jsonl"), _looks_like_json, fields.read_json),
    _NamedFormat((".stm",), nist.looks_like_stm, nist.read_stm),
    _NamedFormat((".ctm",), nist.looks_like_ctm, nist.read_ctm),
    _NamedFormat((".trn",), lambda file: False, nist.read_trn),
)


def read_sentences(
    path: Path, match: Match = "auto", field: int | None = None, references: Sentences | None = None
) -> Sentences:
    """Read hypotheses for some `references`, or else references. See `SentenceFile`."""
    file = SentenceFile(path, match, field, references)
    if reader := _named_reader(file):
        found = reader(file)
    elif table := fields.table_of(file):
        found = fields.read_table(table, file)
    else:
        found = _read_lines_or_one_column(file)
    if match == "order":
        found = found._replace(ids=None, segments=())
    return found._replace(texts=[" ".join(text.split()) for text in found.texts])


def _named_reader(file: SentenceFile) -> Reader | None:
    """Return the reader of the file's format, if that is one of those with a name."""
    named = [each for each in _FORMATS if file.suffix in each.suffixes]
    if not (named or file.has_whole_lines or tables.is_binary_table(file.path)):
        named = [each for each in _FORMATS if each.looks_like(file)]
    return named[0].read if named else None


def _read_lines_or_one_column(file: SentenceFile) -> Sentences:
    """Read a file's lines, without the first if that is the header of a table with one column."""
    found = lines.read_lines(file)
    name = tables.column_name(found.texts[0]) if len(found.texts) > 1 else ""
    if found.ids or file.has_whole_lines or name not in fields.SENTENCES:
        return found
    if file.suffix not in (".csv", ".tsv") and name not in fields.HYPOTHESES | fields.REFERENCES:
        raise JaxsltError(
            f"{file.path}, line 1: {found.texts[0]!r} may be a header or a sentence. "
            f"If it is a header, delete it. {ORDER_ADVICE}"
        )
    return found._replace(
        texts=found.texts[1:], notes=("line 1 is a header",), are_glosses=fields.names_glosses(name)
    )


def reads_back(lines_with_ids: list[str], ids: list[str]) -> bool:
    """Tell whether hypotheses in these lines are read with these ids, whatever their references."""
    file = SentenceFile(Path(), references=Sentences("", None, []), unwritten=lines_with_ids)
    try:
        if _named_reader(file) or fields.header_of(file):
            return False
        return lines.read_lines(file).ids == ids
    except JaxsltError:
        return False


def read_references(path: Path, match: Match, field: int | None) -> Sentences:
    """Read a file of reference sentences. Empty lines at its end are left out."""
    found = read_sentences(path, match, field)
    while found.ids is None and found.texts and not found.texts[-1]:
        found.texts.pop()
    return as_references(found)


def has_manifest_header(path: Path, match: Match) -> bool:
    """Tell whether a file of references is a table that names its clips and their sentences.

    It is not if a manifest's reader would take another field than the references. Under the header
    id,output,reference, that would be the output.
    """
    if not path.is_file():  # A pipe can be read only once.
        return False
    file = SentenceFile(path, match)
    if reader := _named_reader(file):
        names = set(fields.json_header(file) if reader is fields.read_json else ())
    else:
        table = fields.table_of(file)
        names = set(table.header if table else ())
    texts = names.intersection(dialects.NAMES["text"])
    clips = (*dialects.NAMES["id"], *dialects.NAMES["path"], *dialects.NAMES["gloss"])
    is_multimodalhugs = bool(names & {"signal", "source_signal"})  # Its references are `output`.
    if names & fields.REFERENCES or (texts & fields.HYPOTHESES and not is_multimodalhugs):
        return False
    return bool(texts and names.intersection(clips))
