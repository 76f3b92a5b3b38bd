"""Chooses the columns that say where a clip is in its recording, and reads their cells."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from jaxslt.data.clips import Span
from jaxslt.data.manifests import columns, dialects
from jaxslt.data.manifests.tables import Table, column_name
from jaxslt.errors import JaxsltError, listing

_Units = Mapping[str, dialects.TimeUnit | None]  # By the name of the column.
_NUMBER = r"(\d{1,12}([.,]\d*)?|[.,]\d+)([eE][-+]?0?\d)?"
_TIME = re.compile(rf"-1([.,]0*)?|(\d{{1,3}}:){{0,2}}{_NUMBER}")
_MAY_HAVE_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
# Beside another mark for the fraction, as in 1,234.5 and 1.234,5, a mark can only group thousands.
_GROUPED = re.compile(r"[1-9]\d{0,2}([., '])\d{3}(\1\d{3})*(?!\1)[.,]\d+")
_SHORTEST_CLIP = 0.1  # Seconds.
_SAME_TIME = 0.011  # Seconds. Two columns may be rounded differently.
# A column with such a name is never read as a time. It only makes jaxslt ask.
_NAMES_A_TIME = re.compile(
    r"start|begin|onset|offset|stop|timestamp|(^|_)end|^(from|to|t[012])(_|$)|_(from|to)$"
    r"|(first|last)_?frame"
)
_NAMES_A_LENGTH = re.compile(r"duration|length|(^|_)(len|dur)(_|$)|^n(um)?_?frames")
_ADVICE = (
    'Name the times with `columns={"start": "NAME"}` and `columns={"end": "NAME"}`, as NAME:ms or '
    "NAME:frames unless they are seconds. If the files are cut already, add "
    '`columns={"start": "none"}`.'
)


class TimeColumn(NamedTuple):
    """A column of times. Without a unit, it is in seconds. A length counts from the start."""

    name: str
    unit: dialects.TimeUnit | None
    is_length: bool = False


class TimeColumns(NamedTuple):
    """A table's start and end columns. Either may be absent."""

    start: TimeColumn | None = None
    end: TimeColumn | None = None

    @property
    def names(self) -> dict[str, str]:
        """The columns' names by their role."""
        both = {"start": self.start, "end": self.end}
        return {role: column.name for role, column in both.items() if column}

    @property
    def are_frames(self) -> bool:
        """Whether the columns hold frame numbers."""
        return any(column and column.unit == "frames" for column in (self.start, self.end))

    def described(self) -> dict[str, str]:
        """Return each column's name and unit by its role, as `data check` prints them."""
        found = {}
        for role, column in (("start", self.start), ("end", self.end)):
            if column:
                length = "a length " if column.is_length else ""
                found[role] = f"{column.name} ({length}in {column.unit or 'seconds'})"
        return found

    def span(self, row: Mapping[str, str], where: str) -> Span | None:
        """Return the span of a row, whose cells are given by role, or None for a whole file."""
        start = _value(row.get("start", ""), self.start, where)
        end = _value(row.get("end", ""), self.end, where)
        if start <= 0 and end <= 0:  # How PHOENIX (-1) and MultimodalHugs (0) write "all of it".
            return None
        start, has_end = max(start, 0), end > 0
        if self.end and self.end.is_length and row["end"] and end >= 0:
            end, has_end = round(start + end, 9), True
        # 333.333 may be a fraction of milliseconds, but not if that leaves next to no clip.
        is_tiny = has_end and end - start < _SHORTEST_CLIP
        in_milliseconds = self.end and self.end.unit == "milliseconds"
        if self.end and in_milliseconds and is_tiny and _MAY_HAVE_THOUSANDS.fullmatch(row["end"]):
            raise _ambiguous(row["end"], self.end, where)
        return Span(start, end if has_end else None, "frames" if self.are_frames else "seconds")


def choose(
    table: Table, given: Mapping[str, str], dialect: dialects.Dialect, path: Path
) -> TimeColumns:
    """Return the columns that the user named, or else those that have the manual's names.

    Times are preferred to frame numbers, which do not say whether they count from 0 or from 1. An
    end is preferred to a length. If that leaves several pairs, they must agree.
    """
    header = table.header
    if any(columns.is_none(given.get(role, ""), header) for role in columns.TIME_ROLES):
        return TimeColumns()
    free = [name for name in header if name not in dialect.ignored]
    free = [name for name in free if name not in map(column_name, given.values())]
    units: _Units = dialects.TIMES | dict.fromkeys(dialect.frame_columns, "frames")
    starts, ends = (
        _candidates(role, header, free, given, units, path) for role in columns.TIME_ROLES
    )
    pairs = {}
    for start in starts:
        for end in ends:
            if pair := _pair(start, end, given):
                # If the user named only start_ms, then end_ms is preferred to any other end.
                one_is_named = not given.keys().isdisjoint(columns.TIME_ROLES)
                names_differ = start.name.replace("start", "end") != end.name
                pairs[pair] = (one_is_named and names_differ, pair.are_frames, end.is_length)
    if pairs:
        first, *others = (pair for pair, rank in pairs.items() if rank == min(pairs.values()))
        for other in others:
            _require_same_spans(table, first, other, path)
        return first
    alone = TimeColumns(
        next((each for each in starts if each.name != "offset" or "start" in given), None),
        next((each for each in ends if not each.is_length or "end" in given), None),
    )
    if alone.start and alone.end:
        names = " and ".join(alone.names.values())
        raise JaxsltError(f"{path}: {names} may not have the same unit. {_ADVICE}")
    _refuse_unread_times(table, free, alone, path)
    return alone


def _candidates(
    role: str,
    header: Sequence[str],
    free: Sequence[str],
    given: Mapping[str, str],
    units: _Units,
    path: Path,
) -> list[TimeColumn]:
    """Return the column that the user named for a role, or else the `free` ones that fit it."""
    if role not in given:
        usual = [columns.require(header, x, path) for x in dialects.NAMES[role] if x in free]
        return [TimeColumn(x, units[x], x in dialects.LENGTHS) for x in usual]
    name, word = columns.split_option(given[role], columns.UNIT_WORDS)
    name = columns.require(header, name, path)
    words = [word] if word else [each for each in name.split("_") if len(each) > 1]
    stated = next((columns.UNIT_WORDS[each] for each in words if each in columns.UNIT_WORDS), None)
    is_length = role == "end" and bool(_NAMES_A_LENGTH.search(name))
    return [TimeColumn(name, stated or units.get(name), is_length)]


def _pair(start: TimeColumn, end: TimeColumn, given: Mapping[str, str]) -> TimeColumns | None:
    """Return two columns as a pair, or None if their units do not go together.

    A time without a unit takes that of a column which the user named. A length never does.
    """
    if "start" in given and not end.is_length:
        end = end._replace(unit=end.unit or start.unit)
    if "end" in given:
        start = start._replace(unit=start.unit or end.unit)
    are_alike = (start.unit or "seconds") == (end.unit or "seconds")
    are_convertible = {start.unit, end.unit} == {"seconds", "milliseconds"}
    return TimeColumns(start, end) if are_alike or are_convertible else None


def _require_same_spans(table: Table, first: TimeColumns, other: TimeColumns, path: Path) -> None:
    def bounds(pair: TimeColumns, cells: Sequence[str], where: str) -> tuple[float, float]:
        row = {role: cells[table.header.index(name)] for role, name in pair.names.items()}
        span = pair.span(row, where)
        return (span.start, span.end or 0) if span else (0, 0)

    for line, cells in table.rows:
        where = f"{path}, row {line}"
        both = zip(bounds(first, cells, where), bounds(other, cells, where), strict=True)
        if any(abs(one - another) > _SAME_TIME for one, another in both):
            names = [name for name in table.header if name in dialects.TIMES]
            raise JaxsltError(
                f"{where}: the columns {listing(names)} may each say where the clip is, and they "
                f"disagree. {_ADVICE}"
            )


def _refuse_unread_times(table: Table, free: Sequence[str], read: TimeColumns, path: Path) -> None:
    """Refuse a table without a pair of time columns, if other columns look like times."""
    unread = []
    for name in free:
        is_length = read.start and _NAMES_A_LENGTH.search(name)
        if name in read.names.values() or name.startswith(columns.SET_ASIDE):
            continue
        filled = [cell for cell in table.column(name) if cell]
        are_numbers = filled and all(re.fullmatch(r"-?[\d:.,;]+", cell) for cell in filled)
        if are_numbers and (_NAMES_A_TIME.search(name) or is_length):
            unread.append(name)
    if unread:
        raise JaxsltError(
            f"{path}: {listing(unread)} may say where each clip is in its file, but jaxslt cannot "
            f"tell how. {_ADVICE}"
        )


def may_be_time(name: str) -> bool:
    """Tell whether a column with this name may be read as a time, or be asked about."""
    return name in dialects.TIMES or bool(_NAMES_A_TIME.search(name))


def _value(cell: str, column: TimeColumn | None, where: str) -> float:
    """Return a cell in seconds, or in frames if its column counts those. An empty one is 0."""
    cell = unicodedata.normalize("NFKC", cell)
    if column is None or not cell:
        return 0.0
    what = f"{where}: {column.name} is {cell!r}"
    if grouped := _GROUPED.fullmatch(cell):
        cell = cell.replace(grouped[1], "")
    if not _TIME.fullmatch(cell):
        raise JaxsltError(f"{what}. Write a number (12) or a time (0:00:12.5). {_ADVICE}")
    if _MAY_HAVE_THOUSANDS.fullmatch(cell) and ("," in cell or column.unit == "frames"):
        raise _ambiguous(cell, column, where)
    parts = cell.replace(",", ".").split(":")
    value = sum(float(part) * 60**power for power, part in enumerate(reversed(parts)))
    is_clock = len(parts) > 1
    if column.unit == "frames" and (is_clock or value % 1):
        raise JaxsltError(f"{what}, which is no number of frames. {_ADVICE}")
    return value / 1000 if column.unit == "milliseconds" and not is_clock else value


def _ambiguous(cell: str, column: TimeColumn, where: str) -> JaxsltError:
    mark = "comma" if "," in cell else "dot"
    remedy = "Use a dot for a fraction, and only digits for thousands."
    if column.unit in ("milliseconds", "frames"):
        remedy = "Write a whole number, with only digits."
    return JaxsltError(
        f"{where}: {column.name} is {cell!r}, where the {mark} may mean two things. {remedy}"
    )
