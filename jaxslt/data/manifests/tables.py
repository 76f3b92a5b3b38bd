"""Reads delimited text, JSON, xlsx and Parquet as rows of cells. Every cell stays text."""

import csv
import datetime
import io
import json
import re
import unicodedata
import zipfile
from collections.abc import Container, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxslt import files
from jaxslt.data import limits
from jaxslt.data.frames import parquet
from jaxslt.data.manifests import records
from jaxslt.errors import JaxsltError, listing, reading

Lines = list[tuple[int, list[str]]]  # Each row's cells with the number of its line.
_DELIMITERS = "\t,;|"
TITLE_LINES = 50  # A header is looked for in so many lines.
_OLD_WORKBOOK, _PARQUET, _ZIP = b"\xd0\xcf\x11\xe0", b"PAR1\x15", b"PK\3\4"  # First bytes.
_FORMULA = re.compile(r"'*\s*[-=+@]")  # A spreadsheet would compute it, but for an apostrophe.
_FENCE = re.compile(r"\s*```\w*\s*")
_RULE = re.compile(r"(:?-{3,}:?)?")  # An empty cell, or one of a Markdown table's dividing line.
_TOTAL = re.compile(r"(grand )?(totals?|sum|average|avg|mean|overall):?", re.IGNORECASE)
_NUMBER_OR_EMPTY = re.compile(r"[-+\d.,:% ]*")
_RETYPE = "Format the column as text, and type it again."
# What a spreadsheet leaves in place of a value, and our own marks of that kind.
FAULTS = {
    **{
        f"#{name}": f"the spreadsheet's error #{name}. {_RETYPE}"
        for name in ("NAME?", "REF!", "VALUE!", "DIV/0!", "N/A", "NUM!", "NULL!", "SPILL!", "CALC!")
    },
    "#FORMULA!": "a formula with no stored value. Open the file in a spreadsheet, and save it.",
    "#DATE!": f"a date, into which the spreadsheet may have turned what was typed. {_RETYPE}",
    "#TIME!": "a time that the spreadsheet took for hours and minutes. Type seconds, as in 62.5.",
}


class Table(NamedTuple):
    """A table's column names, in the spelling of `column_name`, and its rows."""

    header: list[str]
    rows: Lines

    def column(self, name: str) -> list[str]:
        """Return the cells of the column with this name."""
        place = self.header.index(name)
        return [cells[place] for _, cells in self.rows]


def column_name(cell: str) -> str:
    """Return the spelling in which columns are compared: "Start (ms)" becomes start_ms."""
    name = re.sub(r"(?<=[\w ])[(\[](\w+)[)\]]$", r" \1", cell.strip().strip("\"'#").strip())
    return re.sub(r"[\s_-]+", "_", name.lower())


def as_text(rows: Iterable[Sequence[str]], delimiter: str = "\t") -> str:
    """Write a table whose cells stay text in a spreadsheet, and which reads back unchanged."""
    table = io.StringIO()
    # A spreadsheet may cut a CSV file at semicolons too, unless the cell is quoted.
    quoting: Any = csv.QUOTE_ALL if delimiter == "," else csv.QUOTE_MINIMAL
    csv.writer(table, delimiter=delimiter, lineterminator="\n", quoting=quoting).writerows(
        [_escaped(cell) for cell in row] for row in rows
    )
    return table.getvalue()


def _escaped(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) else cell


def _unescaped(cell: str) -> str:
    """Remove the apostrophe that keeps a cell from being a formula."""
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def is_binary_table(path: Path) -> bool:
    """Tell a workbook or a Parquet file by its first bytes. A pipe is left unread."""
    with reading(path, "a table"):
        return path.is_file() and _head(path).startswith((_OLD_WORKBOOK, _PARQUET, _ZIP))


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(128)


def read_table(path: Path, known: Container[str]) -> Table:
    """Return the rows below the header, which is the first line with the most `known` names."""
    with reading(path, "a table"):
        head = _head(path)
        if head.startswith(_OLD_WORKBOOK) or b"vnd.oasis.opendocument" in head:
            raise JaxsltError(
                f"{path} is an .xls, .ods or encrypted workbook. Save it as plain xlsx or as CSV."
            )
        if head.startswith(_PARQUET):
            return of_records(parquet.read_records(path), known, path)
        if head.startswith(_ZIP):
            return _below_header(_workbook(path, known), known, path)
        if _is_json(text := files.read_text(path), path):
            return _json(text, known, path)
    return read_delimited(text, known, path)


def read_delimited(text: str, known: Container[str], path: Path) -> Table:
    """Return the table in the text of the file `path`, as `read_table` does."""
    refuse_fence(text.split("\n"), path)
    with reading(path, "a table"):
        return _below_header(_delimited(text, known, path), known, path)


def refuse_fence(lines: Sequence[str], path: Path) -> None:
    """Refuse a file that was copied together with the ``` lines of a Markdown code block."""
    for number, line in enumerate(lines, 1):
        if _FENCE.fullmatch(line):
            raise JaxsltError(
                f"{path}, line {number}: {line.strip()} marks a block of code in Markdown. "
                "Keep only the lines inside the block."
            )


def refuse_totals(rows: Lines, path: Path) -> None:
    """Refuse a last row such as `Total,,1.5`, which has no words where all other rows have some."""
    if len(rows) < 2:
        return
    *others, (number, cells) = rows
    is_number = _NUMBER_OR_EMPTY.fullmatch
    words = [cell.strip('" ') for cell in cells if not is_number(cell.strip('" '))]
    if len(words) != 1 or not _TOTAL.fullmatch(words[0]) or not re.search(r"\d", "".join(cells)):
        return
    for place, cell in enumerate(cells):
        column = [row[place] for _, row in others if place < len(row)]
        if is_number(cell.strip('" ')) and not any(map(is_number, column)):
            raise JaxsltError(f"{path}, line {number} is a row of totals, and no clip. Delete it.")


def _below_header(lines: Lines, known: Container[str], path: Path) -> Table:
    lines = [(number, [_unescaped(tidy(cell)) for cell in cells]) for number, cells in lines]
    lines = [line for line in lines if not all(map(_RULE.fullmatch, line[1]))]
    if not lines:
        raise JaxsltError(f"{path} is empty. It needs a header and a row for each clip.")
    score, top = _header(lines, known)
    if not score:
        raise JaxsltError(
            f"{path} has no header that names its columns (it starts with "
            f"{listing(cell[:30] for cell in lines[0][1])}). Add one with id, path and text, "
            "or name yours with data.columns or `columns=`."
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
    refuse_totals(rows, path)
    return Table(header, rows)


def tidy(cell: str) -> str:
    """Compose accents, and remove invisible spaces and the spaces at both ends."""
    return unicodedata.normalize("NFC", cell).replace("\u200b", "").strip()


def _header(lines: Lines, known: Container[str]) -> tuple[int, int]:
    """Return the number of known names in the header, and the header's index."""
    scores = [sum(column_name(c) in known for c in cells) for _, cells in lines[:TITLE_LINES]]
    best = max(scores, default=0)
    return best, scores.index(best) if scores else 0


def _delimited(text: str, known: Container[str], path: Path) -> Lines:
    """Cut the lines from the header on into cells, at the separator that gives the best header."""

    def split(delimiter: str, lines: list[str]) -> Lines:
        return [(number, line.split(delimiter)) for number, line in enumerate(lines, 1)]

    lines = text.split("\n")
    first = lines[:TITLE_LINES]
    delimiter = max(_DELIMITERS, key=lambda each: _header(split(each, first), known)[0])
    bare = split(delimiter, lines)
    top = _header(bare, known)[1]
    bare = [line for line in bare[top:] if any(cell.strip() for cell in line[1])]
    if '"' not in text or not bare:
        return bare
    # Some writers quote cells, and others leave a sentence's own quotes as they are.
    sizes, width = {len(cells) for _, cells in bare}, len(bare[0][1])
    fewest = 2 if delimiter == "\t" else width  # No sentence holds a tab, so a row may be short.
    bare_fits = fewest <= min(sizes) and max(sizes) == width and '"' not in "".join(bare[0][1])
    pattern = re.escape(delimiter)
    if delimiter in ",;" and f"{delimiter} " not in lines[top]:
        pattern += r"(?!\s|$)"  # One that a space follows is a sentence's punctuation.
    separates = re.compile(pattern).search
    body = io.StringIO("\n".join(line.rstrip(" ") for line in lines[top:]))
    reader = csv.reader(body, delimiter=delimiter, strict=True, skipinitialspace=True)
    quoted, number = [], top + 1
    try:
        for row in reader:
            if any("\n" in cell and separates(cell) for cell in row):
                raise csv.Error("it would swallow the next row")
            quoted.append((number, row))
            number = top + reader.line_num + 1
    except csv.Error as error:
        if bare_fits:
            return bare
        raise JaxsltError(
            f"{path}, line {number}: a quote is not closed properly ({error}). Put quotes around "
            'the cell, keep it on one line, and write a quote inside it as "".'
        ) from error
    return quoted


def _is_json(text: str, path: Path) -> bool:
    named = path.suffix.lower() in (".json", ".jsonl") and "{" in text
    return named or bool(re.match(r'\s*(\{\s*["}]|\[\s*[{\]])', text))


def json_values(text: str, path: Path) -> tuple[list[Any], list[int]]:
    """Return the JSON values in a text, with numbers as they are written, and each one's line."""
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=float)
    values, numbers, start, place = [], [1], 0, 0
    while found := re.compile(r"\S").search(text, place):
        numbers.append(numbers[-1] + text.count("\n", start, start := found.start()))
        try:
            value, place = decoder.raw_decode(text, start)
        except RecursionError as error:
            raise JaxsltError(f"{path} is nested too deeply. Correct the JSON.") from error
        except json.JSONDecodeError as error:
            cause = f"line {error.lineno}: {error.msg}"
            raise JaxsltError(f"{path}, {cause}. Correct the JSON.") from error
        values.append(value)
    return values, numbers[1:]


def _json(text: str, known: Container[str], path: Path) -> Table:
    """Read JSON that has a record on each line, or one list or dict of records."""
    values, numbers = json_values(text, path)
    first = values[0]
    is_row = isinstance(first, dict) and any(column_name(key) in known for key in first)
    if len(values) == 1 and not is_row:
        return of_records(records.records_in(first, path), None, path)
    header, rows = of_records(values, None, path)
    return Table(header, [(numbers[index - 1], cells) for index, cells in rows])


def of_records(given: Sequence[records.Record], known: Container[str] | None, path: Path) -> Table:
    """Return records as a table, whose rows are numbered from 1.

    If `known` is given, the cells of all other columns are left empty, and their values unread.
    """
    with reading(path, "a list of records with text in them"):
        keys = dict.fromkeys(key for record in given for key in record)
        names = {key: column_name(key[:200]) for key in keys if isinstance(key, str)}
        header = list(dict.fromkeys(names.values()))
        limits.check_cells(len(header) * len(given), path)
        names = {key: name for key, name in names.items() if known is None or name in known}
        rows, left = [], limits.unpacked_bytes(path.stat().st_size) / 16
        for number, record in enumerate(given, 1):
            row = {names[k]: _cell(v) for k, v in record.items() if k in names}
            # A pickle may use one long text for every cell.
            if (left := left - sum(map(len, row.values()))) < 0:
                raise JaxsltError(f"{path} is too large once its text is unpacked. Split it.")
            rows.append((number, [tidy(row.get(name, "")) for name in header]))
    return Table(header, rows)


def _cell(value: Any, nested: bool = False) -> str:
    """Turn a value into a cell's text. A list of words is joined, and an array has no text."""
    value = records.opened(value)
    if isinstance(value, np.ndarray) and value.size <= limits.CHARACTERS:
        value = value.tolist()
    if isinstance(value, list | tuple) and not nested:
        words = value[: limits.CHARACTERS + 1]
        return " ".join(_cell(each, True)[: limits.CHARACTERS + 1] for each in words)
    if isinstance(value, datetime.timedelta):
        return str(value.total_seconds())
    if isinstance(value, float) and (value.is_integer() or value != value):  # pandas' empty cell.
        return f"{value:.0f}".replace("nan", "")
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, str | int | float | datetime.time | datetime.date):
        return str(value).encode().decode()
    return ""


def _workbook(path: Path, known: Container[str]) -> Lines:
    """Read the one sheet of a workbook that has a header."""
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    if size > limits.unpacked_bytes(path.stat().st_size):
        raise JaxsltError(f"{path} unpacks to {size:,} bytes, over the limit. Save it as CSV.")
    with path.open("rb") as file:
        book, formulas = (
            openpyxl.load_workbook(file, read_only=True, data_only=only) for only in (True, False)
        )
        sheets = {s.title: _sheet(s, formulas[s.title], path) for s in book.worksheets}
    scores = {title: _header(lines, known)[0] for title, lines in sheets.items()}
    best = [title for title, score in scores.items() if score == max(scores.values())]
    if len(best) > 1 and scores[best[0]]:
        raise JaxsltError(f"{path} has clips on several sheets ({listing(best)}). Keep one a file.")
    return sheets[best[0]]


def _sheet(sheet: Any, formulas: Any, path: Path) -> Lines:
    for each in (sheet, formulas):
        each.reset_dimensions()  # The stated size is often wrong.
    lines, count = [], 0
    for number, rows in enumerate(zip(sheet.iter_rows(), formulas.iter_rows(), strict=True), 1):
        limits.check_cells(count := count + len(rows[0]) + 1, path)
        lines.append((number, list(map(_shown, *rows))))
    # Some programs show a typed 0:01 as 00:01:00.
    times = [
        cell for _, cells in lines for cell in cells if re.fullmatch(r"\d\d:\d\d:[\d.]+", cell)
    ]
    doubtful = set(times) - {"00:00:00"} if all(t.endswith(":00") for t in times) else set()
    return [(n, ["#TIME!" if cell in doubtful else cell for cell in cells]) for n, cells in lines]


def _shown(cell: Any, formula: Any) -> str:
    """Return the text that a workbook shows in a cell, or a key of `FAULTS`."""
    from openpyxl.utils.escape import unescape

    value, form = cell.value, (cell.number_format or "").lower()
    if formula.data_type == "f" and cell.data_type == "n" and value is None:
        return "#FORMULA!"
    if isinstance(value, datetime.date):
        return "#DATE!"
    text = str(unescape(_cell(value)))
    if isinstance(value, datetime.time | datetime.timedelta):
        return "#TIME!" if "s" not in form and text.strip("0:.") else text
    # A spreadsheet keeps 007 as 7 in the format 000.
    return text.zfill(len(form)) if text.isdecimal() and re.fullmatch("0+", form) else text
