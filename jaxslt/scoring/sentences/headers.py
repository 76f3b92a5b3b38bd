"""The names that programs give to the fields of their output, and the choice among them."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from jaxslt.data.manifests import dialects
from jaxslt.data.manifests.tables import Table, column_name
from jaxslt.errors import JaxsltError, listing
from jaxslt.scoring.sentences.sentence_file import Source, has_digit, most

Kind = Literal["hypothesis", "reference", "sentence"]

# A field holds sentences if its name has only these words, as pred_gloss and ground_truth do.
_HYPOTHESIS = re.compile(
    r"hyps?|hypothes[ie]s|preds?|predict(ions?|ed)|generat(ion|ed)|outputs?|candidate|decoded"
    r"|recogni[sz]ed"
)
_REFERENCE = re.compile(r"refs?|references?|gt|(ground)?truth|ground|gold|true|expected|actual")
_GLOSS = re.compile(r"gloss(es)?|gls|orth|annotation")
_SENTENCE = re.compile(
    r"texts?|txt|sentences?|translations?|captions?|transcript(ion)?|labels?|targets?|tgt|words"
)
_ID = re.compile(
    r"(\w+_)?(id|name|key)|(video|clip|sample|file|seq|utt|u)(id|name)|clip|sample|utt(erance)?"
    r"|folder|index|idx"
)
# Alone on the first line, the former are a header. The latter may be a sentence of one word too.
_LONE_HEADER = re.compile(r"hyps?|hypothes[ie]s|pred|predictions?|refs?|references?|ground_truth")
MAY_BE_LONE_HEADER = re.compile(r"(text|sentence|translation|output|label|caption|gloss(e?))s?")
_MOST_TITLE_LINES = 10


class Header(NamedTuple):
    """The names in a file's first line, and the character between them if there are several."""

    names: list[str]
    separator: str | None


def kind_of(name: str) -> Kind | None:
    """Return which sentences a field of this name holds, or None if it holds something else."""
    words = name.split("_")
    patterns = (_HYPOTHESIS, _REFERENCE, _GLOSS, _SENTENCE)
    if all(any(pattern.fullmatch(word) for pattern in patterns) for word in words):
        if any(map(_HYPOTHESIS.fullmatch, words)):
            return "hypothesis"
        return "reference" if any(map(_REFERENCE.fullmatch, words)) else "sentence"
    return "sentence" if name in (*dialects.NAMES["text"], *dialects.NAMES["gloss"]) else None


def holds_glosses(name: str) -> bool:
    return any(map(_GLOSS.fullmatch, name.split("_")))


def is_id(name: str) -> bool:
    """Tell whether a field of this name may tell the sentences apart."""
    if name in dialects.NAMES["signer"] or name.startswith(("model", "system", "run")):
        return False
    return bool(_ID.fullmatch(name)) or name in (*dialects.NAMES["id"], *dialects.NAMES["path"])


def header_of(lines: Sequence[str]) -> Header | None:
    """Return the header, if the first of these filled lines is one."""
    separator = next((character for character in lines[0] if character in "|\t,;"), None)
    if separator is None:
        name = column_name(lines[0])
        is_compound = "_" in lines[0] and kind_of(name)
        return Header([name], None) if is_compound or _LONE_HEADER.fullmatch(name) else None
    names = [column_name(cell) for cell in lines[0].rstrip(separator).split(separator)]
    known = [x for x in names if is_id(x) or kind_of(x) or x in dialects.ALL_NAMES]
    has_sentences = any(map(kind_of, names))
    is_prose = separator in ",;" and f"{separator} " in lines[0]
    if len(names) == 1:
        is_header = bool(_LONE_HEADER.fullmatch(names[0]))
    elif len(known) > 1 or not names[0]:
        is_header = has_sentences or (len(known) > 1 and not is_prose)
    else:
        # One known name is enough where the lines below start with ids of another look.
        below = [line.partition(separator)[0] for line in lines[1:]]
        differs = bool(below) and all(map(has_digit, below)) and not has_digit(names[0])
        is_header = not is_prose and (names[0] == "id" or (bool(known) and differs))
    return Header(names, separator) if is_header else None


def title_length(lines: Sequence[str]) -> int:
    """Return how many of these filled lines stand above a header, as a title or `sep=,` does.

    Such a header needs two known names, so that no sentence is taken for one.
    """
    for count in range(min(len(lines), _MOST_TITLE_LINES + 1)):
        header = header_of(lines[count : count + 1])
        names = header.names if header else []
        known = [name for name in names if is_id(name) or kind_of(name)]
        if len(known) > 1 and any(map(kind_of, known)):
            is_prose = re.search(r"[,;] ", lines[count]) and len(known) < len(names)
            return 0 if is_prose else count
        if len(names) > 1 and count == 0:
            return 0
    return 0


def sentence_fields(names: Sequence[str], *, of_references: bool) -> list[int]:
    """Return the indices of the fields that fit best as the hypotheses, or as the references."""
    order = ("hypothesis", "sentence", "reference")
    for kind in reversed(order) if of_references else order:
        if found := [index for index, name in enumerate(names) if kind_of(name) == kind]:
            return found
    return []


def sentence_field(table: Table, source: Source) -> int:
    """Return the index of the one field that holds the sentences, and refuse if that is unclear."""
    names = table.header
    if source.field:
        found = [source.field - 1] if source.field <= len(names) else []
    else:
        found = sentence_fields(names, of_references=source.references is None)
        found = found or [index for index, name in enumerate(names) if name and not is_id(name)]
    if len(found) != 1 or not (source.field or _has_no_rival(found[0], table, source)):
        numbered = (f"{number} ({name})" for number, name in enumerate(names, 1))
        raise JaxsltError(
            f"{source.path} has the fields {listing(numbered, 20)}. "
            f"Give the number of the sentence's with `{source.field_option}=N`."
        )
    return found[0]


def _has_no_rival(field: int, table: Table, source: Source) -> bool:
    """Tell whether a field is surely the wanted one, and no field of an unknown name may be.

    In a table of id, text and my_model, the text is more likely a copy of the references.
    """
    kind = kind_of(table.header[field])
    if kind == ("hypothesis" if source.references else "reference"):
        return True
    # Against a field that is named as the other side, one word is enough. Else it takes several.
    is_other_side = kind in ("hypothesis", "reference")
    is_text = re.compile(r"[^\W\d]{2}" if is_other_side else r"[^\W\d] \w").search
    for index, name in enumerate(table.header):
        is_known = index == field or kind_of(name) or is_id(name) or name in dialects.ALL_NAMES
        if not is_known and most(is_text, (cells[index] for _, cells in table.rows)):
            return False
    return True
