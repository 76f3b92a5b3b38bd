"""Sentences in fields that have names: JSON, workbooks, and tables with a header."""

import collections
from collections.abc import Sequence
from typing import Any

from jaxslt.data.manifests import dialects, records, tables
from jaxslt.errors import JaxsltError
from jaxslt.scoring.sentences import headers
from jaxslt.scoring.sentences.sentence_file import ORDER_ADVICE, Sentences, Source


class _KnownNames:
    """The names by which a workbook's header is found."""

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and bool(headers.kind_of(name) or headers.is_id(name))


def read_workbook(source: Source) -> Sentences:
    """Read the sentences of an xlsx or Parquet file."""
    return of_table(workbook_table(source), source)


def workbook_table(source: Source) -> tables.Table:
    return tables.read_table(source.path, _KnownNames())


def read_json(source: Source) -> Sentences:
    """Read JSON Lines, or one list or dict, of records or of sentences."""
    values = _json_values(source)
    if sentences := _without_records(values, source):
        return sentences
    found = _records(values, source)
    table = tables.of_records(found, None, source.path)
    name = table.header[headers.sentence_field(table, source)]
    for number, record in enumerate(found, 1):
        cells = [value for key, value in record.items() if tables.column_name(key) == name]
        if len(cells) != 1 or not _is_one_sentence(cells[0]):
            raise JaxsltError(
                f"{source.path}, record {number}: {name} is missing, or is not one sentence. "
                "Give each record exactly one."
            )
    return of_table(table, source)


def json_names(source: Source) -> list[str] | None:
    """Return the names of the fields of a JSON file's records, or None if it has no records."""
    values = _json_values(source)
    if _without_records(values, source):
        return None
    return tables.of_records(_records(values, source), (), source.path).header


def _without_records(values: list[Any], source: Source) -> Sentences | None:
    """Return the sentences of a list of texts, or of a dict of texts by id."""
    whole = values[0] if len(values) == 1 else values
    if isinstance(whole, list) and all(isinstance(each, str) for each in whole):
        return Sentences(str(source.path), None, list(map(tables.tidy, whole)))
    if not isinstance(whole, dict) or _is_record(whole):
        return None
    if not all(isinstance(each, str) for each in whole.values()):
        return None
    return Sentences(str(source.path), list(whole), list(map(tables.tidy, whole.values())))


def _json_values(source: Source) -> list[Any]:
    try:
        return tables.json_values("\n".join(source.lines), source.path)[0]
    except JaxsltError as error:
        raise JaxsltError(f"{error} {ORDER_ADVICE}") from error


def _is_record(value: Any) -> bool:
    """Tell one sentence's record from a list or a dict of many."""
    return isinstance(value, dict) and any(
        headers.kind_of(tables.column_name(key)) and _is_one_sentence(cell)
        for key, cell in value.items()
    )


def _records(values: list[Any], source: Source) -> list[records.Record]:
    if len(values) == 1 and (transposed := _of_parallel_lists(values[0])):
        return transposed
    holds_all = len(values) == 1 and not _is_record(values[0])
    try:
        return records.records_in(values[0] if holds_all else values, source.path)
    except JaxsltError as error:
        raise JaxsltError(
            f"{source.path} is JSON without one list of records. Write a line such as "
            f'{{"id": "clip1", "text": "It rains."}} for each sentence. {ORDER_ADVICE}'
        ) from error


def _of_parallel_lists(value: Any) -> list[records.Record]:
    """Return the records of a dict such as {"predictions": [...], "references": [...]}, if any."""
    lists = {
        key: cells
        for key, cells in (value.items() if isinstance(value, dict) else ())
        if isinstance(cells, list) and not any(isinstance(cell, dict) for cell in cells)
    }
    has_sentences = any(headers.kind_of(tables.column_name(key)) for key in lists)
    if not has_sentences or len(set(map(len, lists.values()))) > 1:
        return []
    return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]


def _is_one_sentence(value: Any) -> bool:
    """Tell text or a list of its words from other values, such as a list of several sentences."""
    if isinstance(value, list):
        are_texts = all(isinstance(each, str) for each in value)
        return are_texts and (len(value) < 2 or not any(" " in each.strip() for each in value))
    return value is None or isinstance(value, str)


def of_table(table: tables.Table, source: Source) -> Sentences:
    """Return the sentences and the ids of a table, by the names of its fields."""
    field = headers.sentence_field(table, source)
    name, texts = table.header[field], [cells[field] for _, cells in table.rows]
    if fault := next((text for text in texts if text in tables.FAULTS), None):
        raise JaxsltError(f"{source.path}: a cell of {name} is {tables.FAULTS[fault]}")
    ids = None if source.match == "order" else _ids(table, field, source)
    notes = (f"the sentences are the field {name or field + 1}",)
    return Sentences(str(source.path), ids, texts, notes, are_glosses=headers.holds_glosses(name))


def _ids(table: tables.Table, sentence_field: int, source: Source) -> list[str] | None:
    """Return the field that has the references' ids, or else the one that is named as an id."""
    columns = [
        (name, [cells[index] for _, cells in table.rows])
        for index, name in enumerate(table.header)
        if index != sentence_field and not headers.kind_of(name)
    ]
    wanted = set(source.known.ids or ())
    columns.sort(key=_rank)
    fitting = [cells for _, cells in columns if wanted.issuperset(cells)]
    named = [cells for name, cells in columns if headers.is_id(name)]
    # An id may have any name if it is the first of two fields.
    has_two = len(table.header) == 2 and sentence_field == 1
    first = [cells for name, cells in columns if name and has_two]
    if not (candidates := [*fitting, *named, *first]):
        return None
    if unique := [cells for cells in candidates if all(cells) and len(set(cells)) == len(cells)]:
        return unique[0]
    raise JaxsltError(
        f"{source.path}: {_first_fault(candidates[0])}. Give each sentence its own id, or add "
        f'`match="order"` and `{source.field_option}={sentence_field + 1}`.'
    )


def _rank(column: tuple[str, list[str]]) -> int:
    """Rank a manifest's names for the id first, and a mere count of the rows last."""
    usual, name = dialects.NAMES["id"], column[0]
    if name in usual:
        return usual.index(name)
    return len(usual) + (name in ("index", "idx"))


def _first_fault(ids: Sequence[str]) -> str:
    if not all(ids):
        return "an id is empty"
    return f"the id {collections.Counter(ids).most_common(1)[0][0]} appears twice"
