"""Delimited text, JSON Lines and xlsx as rows of text cells. No cell is ever given a type."""

import csv
import datetime
import io
import json
import re
import unicodedata
import zipfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from jaxslt.data import limits
from jaxslt.errors import JaxsltError, listing, reading
from jaxslt.files import read_text

Lines = list[tuple[int, list[str]]]  # Each row's cells with the number of its line.
_DELIMITERS = "\t,;|"
_TITLE_LINES = 50


class Table(NamedTuple):
    header: list[str]
    rows: Lines


def column_name(cell: str) -> str:
    return re.sub(r"[\s_-]+", "_", cell.strip().strip("\"'#").strip().lower())


def read_table(path: Path, known: Collection[str]) -> Table:
    """The rows below the header, which is the first line with the most `known` column names."""
    with reading(path, "a table"):
        with path.open("rb") as file:
            is_workbook = file.read(2) == b"PK"
        if is_workbook:
            lines = _workbook(path, known)
        elif (text := read_text(path)).lstrip()[:1] in ("{", "["):
            lines = _json(text, path)
        else:
            lines = _delimited(text, known, path)
    lines = [(number, [_tidy(cell) for cell in cells]) for number, cells in lines]
    lines = [line for line in lines if any(line[1])]
    if not lines:
        raise JaxsltError(f"{path} is empty. It needs a header and a row for each clip.")
    score, top = _header(lines, known)
    if not score:
        raise JaxsltError(
            f"{path} has no header that names its columns (it starts with "
            f"{listing(cell[:30] for cell in lines[0][1])}). Add one with id, path and text, "
            "or name yours with data.columns or --column."
        )
    header = [column_name(cell) for cell in lines[top][1]]
    rows = []
    for number, cells in lines[top + 1 :]:
        if any(cells[len(header) :]):
            raise JaxsltError(
                f"{path}, line {number}: {len(cells)} cells under {len(header)} columns. "
                "Put quotes around a cell that holds the separator."
            )
        if cells != lines[top][1]:  # Files that were joined repeat the header.
            rows.append((number, cells + [""] * (len(header) - len(cells))))
    return Table(header, rows)


def _tidy(cell: str) -> str:
    return unicodedata.normalize("NFC", cell).replace("\u200b", "").strip()


def _header(lines: Lines, known: Collection[str]) -> tuple[int, int]:
    """The number of known names in the header, and its index."""
    scores = [sum(column_name(c) in known for c in cells) for _, cells in lines[:_TITLE_LINES]]
    best = max(scores, default=0)
    return best, scores.index(best) if scores else 0


def _delimited(text: str, known: Collection[str], path: Path) -> Lines:
    def split(delimiter: str, lines: list[str]) -> Lines:
        return [(number, line.split(delimiter)) for number, line in enumerate(lines, 1)]

    lines = text.split("\n")
    first = lines[:_TITLE_LINES]
    delimiter = max(_DELIMITERS, key=lambda each: _header(split(each, first), known)[0])
    bare = split(delimiter, lines)
    top = _header(bare, known)[1]
    bare = [line for line in bare[top:] if any(cell.strip() for cell in line[1])]
    if '"' not in text:
        return bare
    # Some writers quote cells, and others leave a sentence's own quotes as they are.
    bare_fits = len({len(cells) for _, cells in bare}) == 1 and '"' not in "".join(bare[0][1])
    body = io.StringIO("\n".join(line.rstrip(" ") for line in lines[top:]))
    reader = csv.reader(body, delimiter=delimiter, strict=True, skipinitialspace=True)
    try:
        quoted = [(top + reader.line_num, row) for row in reader if any(c.strip() for c in row)]
    except csv.Error as error:
        if bare_fits:
            return bare
        raise JaxsltError(
            f"{path}, line {top + reader.line_num}: a quote is not closed properly ({error}). "
            'Inside a quoted cell, write a quote as "".'
        ) from error
    return bare if bare_fits and len(quoted) < len(bare) else quoted


def _json(text: str, path: Path) -> Lines:
    def parse(number: int, source: str) -> Any:
        try:
            return json.loads(source, parse_int=str, parse_float=str, parse_constant=str)
        except json.JSONDecodeError as error:
            line = number + error.lineno - 1
            raise JaxsltError(f"{path}, line {line}: {error.msg}. Correct the JSON.") from error

    if text.lstrip().startswith("["):
        records = list(enumerate(parse(1, text), 1))
    else:
        numbered = enumerate(text.split("\n"), 1)
        records = [(number, parse(number, line)) for number, line in numbered if line.strip()]
    rows = [(n, {column_name(k): v for k, v in record.items()}) for n, record in records]
    header = list(dict.fromkeys(key for _, row in rows for key in row))
    return [(0, header), *((n, [_cell(row.get(key)) for key in header]) for n, row in rows)]


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return " ".join(map(_cell, value))
    if isinstance(value, datetime.timedelta):
        return str(value.total_seconds())
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)


def _workbook(path: Path, known: Collection[str]) -> Lines:
    """The one sheet that has a header."""
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    if size > limits.unpacked_bytes(path.stat().st_size):
        raise JaxsltError(f"{path} unpacks to {size:,} bytes, over the limit. Save it as CSV.")
    with path.open("rb") as file:
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        sheets = {sheet.title: list(_sheet(sheet)) for sheet in book.worksheets}
    scores = {title: _header(lines, known)[0] for title, lines in sheets.items()}
    best = [title for title, score in scores.items() if score == max(scores.values())]
    if len(best) > 1 and scores[best[0]]:
        raise JaxsltError(f"{path} has clips on several sheets ({listing(best)}). Keep one a file.")
    return sheets[best[0]]


def _sheet(sheet: Any) -> Iterator[tuple[int, list[str]]]:
    sheet.reset_dimensions()  # The stated size is often wrong.
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells = [_cell(cell.value) for cell in row]
        for index, cell in enumerate(row):  # A spreadsheet keeps 007 as 7 in the format 000.
            if cells[index].isdecimal() and re.fullmatch("0+", cell.number_format or ""):
                cells[index] = cells[index].zfill(len(cell.number_format))
        yield number, cells
