"""Tells a file's format, and reads its sentences."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from jaxslt.config.schema import Columns
from jaxslt.data.manifests import cues, dialects, manifests, tables
from jaxslt.errors import JaxsltError
from jaxslt.scoring.sentences import fields, headers, lines, nist, wmt
from jaxslt.scoring.sentences.id_lines import read_own_format
from jaxslt.scoring.sentences.matching import as_references
from jaxslt.scoring.sentences.sentence_file import ORDER_ADVICE, Match, Sentences, Source


class _Format(NamedTuple):
    """A format that has a name. A file is in it if it has one of the suffixes, or looks like it."""

    suffixes: tuple[str, ...]
    looks_like: Callable[[Source], object]
    read: Callable[[Source], Sentences]


def _read_cues(source: Source) -> Sentences:
    """Read subtitles or an ELAN file. Their ids hold the file's name, so they are left out."""
    if source.suffix not in cues.SUFFIXES:
        raise JaxsltError(
            f"{source.path} looks like subtitles. Give it the suffix .srt or .vtt. {ORDER_ADVICE}"
        )
    rows = manifests.read_manifest(source.path, None, Columns())
    return Sentences.of_rows(str(source.path), rows)._replace(ids=None)


def _looks_like_cues(source: Source) -> bool:
    return any(map(cues.TIMING.match, source.lines[:10]))


def _looks_like_json(source: Source) -> object:
    return re.match(r'\s*[\[{]\s*[\[{"]', "".join(source.lines))


_FORMATS = (
    _Format(cues.SUFFIXES, _looks_like_cues, _read_cues),
    _Format((".xml", ".sgm", ".sgml"), wmt.looks_like_xml, wmt.read_xml),
    _Format((".json", ".jsonl"), _looks_like_json, fields.read_json),
    _Format((".stm",), nist.looks_like_stm, nist.read_stm),
    _Format((".ctm",), nist.looks_like_ctm, nist.read_ctm),
    _Format((".trn",), lambda source: False, nist.read_trn),
)


def read_sentences(
    path: Path, match: Match = "auto", field: int | None = None, references: Sentences | None = None
) -> Sentences:
    """Read hypotheses for some `references`, or else references. See `Source` for the arguments."""
    source = Source(path, match, field, references)
    if tables.is_binary_table(path):
        found = fields.read_workbook(source)
    else:
        found = read_own_format(source) or _reader_of(source)(source)
    if match == "order":
        found = found._replace(ids=None, segments=())
    return found._replace(texts=[" ".join(text.split()) for text in found.texts])


def _reader_of(source: Source) -> Callable[[Source], Sentences]:
    named = [each for each in _FORMATS if source.suffix in each.suffixes]
    if not (named or source.has_whole_lines):
        named = [each for each in _FORMATS if each.looks_like(source)]
    return named[0].read if named else lines.read_other_lines


def read_references(path: Path, match: Match, field: int | None) -> Sentences:
    """Read a file of reference sentences. Empty lines at its end are left out."""
    found = read_sentences(path, match, field)
    while found.ids is None and found.texts and not found.texts[-1]:
        found.texts.pop()
    return as_references(found)


def may_be_manifest(path: Path) -> bool:
    """Tell whether a file of references may be read as a manifest.

    It may not if it has a format for sentences, or if a manifest's reader would take another field
    than the references. In a table of id, output and reference, that would be the output.
    """
    source = Source(path)
    if source.suffix in (*cues.SUFFIXES, ".skels") or path.is_dir():
        return True
    if not path.is_file():  # A pipe can be read only once.
        return False
    try:
        names = _field_names(source)
    except JaxsltError:  # Reading the file's sentences reports it.
        return False
    if names is None:
        return False
    best = [names[index] for index in headers.sentence_fields(names, of_references=True)]
    usual = next((name for name in dialects.NAMES["text"] if name in names), None)
    if not best:  # A manifest's reader looks further down for a header.
        return True
    clips = (*dialects.NAMES["id"], *dialects.NAMES["path"], *dialects.NAMES["gloss"])
    if usual is None or set(clips).isdisjoint(names):
        return False
    if headers.kind_of(usual) == "hypothesis":  # MultimodalHugs calls its references the output.
        dialect = dialects.describe(usual).dialect
        return any(dialects.describe(name).dialect == dialect for name in {*names} - {usual})
    return usual in best or all(map(headers.holds_glosses, best))


def _field_names(source: Source) -> list[str] | None:
    """Return the names of a file's fields if it has some, or None if it cannot be a table."""
    if tables.is_binary_table(source.path):
        return fields.workbook_table(source).header
    if read_own_format(source):
        return None
    reader = _reader_of(source)
    if reader is fields.read_json:
        return fields.json_names(source)
    if reader is not lines.read_other_lines:
        return None
    filled = [line for line in source.lines if line.strip()]
    header = headers.header_of(filled[headers.title_length(filled) :]) if filled else None
    return header.names if header else []
