"""Reads sentences from fields that have names: tables with a header, workbooks and JSON."""

import re
from typing import Any

from jaxslt.data.manifests import dialects, records, tables
from jaxslt.errors import JaxsltError, listing
from jaxslt.scoring.sentences.sentence_file import ORDER_ADVICE, SentenceFile, Sentences


def _with_text_or_gloss(*names: str) -> frozenset[str]:
    return frozenset(name + ending for name in names for ending in ("", "_text", "_gloss"))


# The names of fields, as `tables.column_name` spells them. The manual lists them.
HYPOTHESES = _with_text_or_gloss(
    *("hypothesis", "hypotheses", "hyp", "hyps", "prediction", "predictions", "predicted"),
    *("pred", "preds", "output"),
)
REFERENCES = _with_text_or_gloss(
    "reference", "references", "ref", "refs", "ground_truth", "truth", "gt", "gold"
)
_EITHER_SIDE = {*dialects.NAMES["text"], *dialects.NAMES["gloss"], "caption", "target"} - HYPOTHESES
SENTENCES = HYPOTHESES | REFERENCES | _EITHER_SIDE
_IDS = (*dialects.NAMES["id"], "clip", "sample", "key", "video_id", *dialects.NAMES["path"])
KNOWN_NAMES = SENTENCES.union(_IDS, *dialects.NAMES.values())
# `translate` writes JSON with these keys. Its records have glosses and more beside the sentence.
_KEYS_OF_TRANSLATE = {"translations", "calibrated"}


def header_of(file: SentenceFile) -> list[str] | None:
    """Return the names in a text file's header, or None if it has no header with several names.

    A line with two known names is a header, also below a title. In the first line one known name
    is enough, if it is `id` or a name that only a header has, such as `prediction`.
    """
    for place, line in enumerate(list(file.filled_lines.values())[: tables.TITLE_LINES]):
        if line.partition("|")[0] in (file.known.ids or ()) and line != "id|text":
            return None  # In a dictionary, `gold|gold` is a clip and its sign.
        if not (separator := re.search(r"[|\t,;]", line)):
            continue
        names = [tables.column_name(cell) for cell in line.split(separator[0])]
        known, filled = KNOWN_NAMES.intersection(names), [name for name in names if name]
        may_be_prose = re.search(r"[,;] ", line) and len(known) < len(filled)
        if len(known) > 1 and not may_be_prose:
            return names
        has_telling_name = names[0] == "id" or known & (HYPOTHESES | REFERENCES)
        is_from_pandas = names[0] == "" and known  # Its index has no name.
        may_be_header = place == 0 and not may_be_prose and not re.search(r"\d", names[0])
        if may_be_header and (is_from_pandas or (has_telling_name and len(filled) > 1)):
            return names
        if separator[0] in "|\t" and len(filled) > 1:  # This is a row, and no title.
            return None
    return None


def table_of(file: SentenceFile) -> tables.Table | None:
    """Return the table in a workbook or in a text file with a header, or else None."""
    if tables.is_binary_table(file.path):
        return tables.read_table(file.path, KNOWN_NAMES)
    if names := header_of(file):
        return tables.read_delimited("\n".join(file.lines), {*names} - {""}, file.path)
    return None


def read_json(file: SentenceFile) -> Sentences:
    """Read JSON that holds records, a list of sentences, or a dict of sentences by id."""
    value = _json_value(file)
    if _is_sentences_by_id(value):
        return Sentences(str(file.path), list(value), list(map(tables.tidy, value.values())))
    if _is_list_of_texts(value):
        return Sentences(str(file.path), None, list(map(tables.tidy, value)))
    found = _records(value, file)
    table = tables.of_records(found, None, file.path)
    name = table.header[_sentence_field(table, file)]
    for number, record in enumerate(found, 1):
        cells = [cell for key, cell in record.items() if tables.column_name(key) == name]
        if len(cells) != 1 or not _is_one_sentence(cells[0]):
            raise JaxsltError(
                f"{file.path}, record {number}: {name} is missing, or is not one sentence. "
                "Give each record exactly one."
            )
    return read_table(table, file)


def json_header(file: SentenceFile) -> list[str]:
    """Return the names of the fields of a JSON file's records, if it has records."""
    value = _json_value(file)
    if _is_sentences_by_id(value) or _is_list_of_texts(value):
        return []
    return tables.of_records(_records(value, file), (), file.path).header


def _json_value(file: SentenceFile) -> Any:
    """Return a file's one JSON value, or the list of the values on its lines."""
    try:
        values, _ = tables.json_values("\n".join(file.lines), file.path)
    except JaxsltError as error:
        raise JaxsltError(f"{error} {ORDER_ADVICE}") from error
    if len(values) != 1:
        return values
    is_one_record = isinstance(values[0], dict) and any(
        tables.column_name(key) in SENTENCES and _is_one_sentence(cell)
        for key, cell in values[0].items()
    )
    return values if is_one_record else values[0]


def _is_list_of_texts(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, str) for each in value)


def _is_sentences_by_id(value: Any) -> bool:
    return isinstance(value, dict) and _is_list_of_texts(list(value.values()))


def _is_one_sentence(value: Any) -> bool:
    """Tell text or a list of its words from other values, such as a list of several sentences."""
    if _is_list_of_texts(value):
        return len(value) < 2 or not any(" " in each.strip() for each in value)
    return value is None or isinstance(value, str)


def _records(value: Any, file: SentenceFile) -> list[records.Record]:
    """Return the records of a JSON value, which may be {"preds": [...], "refs": [...]}."""
    if isinstance(value, dict):
        if value.keys() == _KEYS_OF_TRANSLATE and not file.field:
            clips = records.records_in(value, file.path)
            return [{"id": clip.get("id"), "text": clip.get("text")} for clip in clips]
        lists = {key: cells for key, cells in value.items() if _is_list_of_texts(cells)}
        has_sentences = not SENTENCES.isdisjoint(map(tables.column_name, lists))
        if has_sentences and len(set(map(len, lists.values()))) == 1:
            return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    try:
        return records.records_in(value, file.path)
    except JaxsltError as error:
        raise JaxsltError(
            f"{file.path} is JSON without one list of records. Write a line such as "
            f'{{"id": "clip1", "text": "It rains."}} for each sentence. {ORDER_ADVICE}'
        ) from error


def read_table(table: tables.Table, file: SentenceFile) -> Sentences:
    """Return the sentences and the ids of a table, by the names of its fields."""
    field = _sentence_field(table, file)
    name, texts = table.header[field], _column(table, field)
    if fault := next((text for text in texts if text in tables.FAULTS), None):
        raise JaxsltError(f"{file.path}: a cell of {name} is {tables.FAULTS[fault]}")
    ids = None if file.match == "order" else _ids(table, field, file)
    notes = (f"the sentences are the field {name or field + 1}",)
    return Sentences(str(file.path), ids, texts, notes, are_glosses=names_glosses(name))


def names_glosses(name: str) -> bool:
    """Tell whether a field of this name holds glosses."""
    return name in dialects.NAMES["gloss"] or name.endswith("_gloss")


def _column(table: tables.Table, field: int) -> list[str]:
    return [cells[field] for _, cells in table.rows]


def _sentence_field(table: tables.Table, file: SentenceFile) -> int:
    """Return the index of the field that holds the sentences. Ask for it unless one field fits."""
    if file.field and file.field <= len(table.header):
        return file.field - 1
    own, other = (HYPOTHESES, REFERENCES) if file.references else (REFERENCES, HYPOTHESES)

    def named(names: set[str] | frozenset[str]) -> list[int]:
        return [index for index, name in enumerate(table.header) if name in names]

    found = named(own) or named(_EITHER_SIDE) or named(other)
    # Under the header id,text,my_model, the text is more likely a copy of the references.
    has_rival = not named(own) and any(
        name not in KNOWN_NAMES and any(re.search(r"\S \S", x) for x in _column(table, index))
        for index, name in enumerate(table.header)
    )
    if file.field or len(found) != 1 or has_rival:
        numbered = (f"{number} ({name})" for number, name in enumerate(table.header, 1))
        raise JaxsltError(
            f"{file.path} has the fields {listing(numbered, 20)}. "
            f"Give the number of the sentence's with `{file.field_option}=N`."
        )
    return found[0]


def _ids(table: tables.Table, sentence_field: int, file: SentenceFile) -> list[str] | None:
    """Return the field that has exactly the references' ids, or else the one named as an id."""
    columns = {
        name: _column(table, index)
        for index, name in enumerate(table.header)
        if index != sentence_field and name not in SENTENCES
    }
    found = [name for name in _IDS if name in columns]
    if len(table.header) == 2 and sentence_field == 1:  # As in `id|sentence`, under any name.
        found += filter(None, columns)
    if wanted := sorted(file.known.ids or ()):
        found = [name for name in (*found, *columns) if sorted(columns[name]) == wanted] or found
    if found and not all(columns[found[0]]):
        raise JaxsltError(f'{file.path}: an id is empty. Fill it in, or add `match="order"`.')
    return columns[found[0]] if found else None
