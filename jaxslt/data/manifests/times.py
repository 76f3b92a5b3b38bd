"""The columns that say where a clip is in its recording, and their cells as a span."""

import itertools
import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from jaxslt.data.clips import Span
from jaxslt.data.manifests import columns, dialects
from jaxslt.data.manifests.dialects import KnownColumn
from jaxslt.data.manifests.tables import column_name
from jaxslt.errors import JaxsltError

_NUMBER = r"(\d{1,12}([.,]\d*)?|[.,]\d+)([eE][-+]?0?\d)?"
_TIME = re.compile(rf"-1([.,]0*)?|(\d{{1,3}}:){{0,2}}{_NUMBER}")
_NO_TIME = re.compile(r"\D+|\d{4}-\d\d-\d\d.*")
_MAY_HAVE_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_SHORTEST_CLIP = 0.1  # Seconds.
_NAMES_A_TIME = re.compile(
    r"start|begin|onset|offset|stop|timestamp|(^|_)end|end$|^(from|to|t[012])(_|$)|_(from|to)$"
    r"|(first|last)_?frame"
)
_NAMES_A_LENGTH = re.compile(r"duration|length|(^|_)(len|dur)(_|$)|^n(um)?_?frames")
ADVICE = (
    'Name the times with `columns={"start": "NAME"}` and `columns={"end": "NAME"}`, as NAME:ms or '
    "NAME:frames unless they are seconds. If the files are cut already, add "
    '`columns={"start": "none"}`.'
)


class TimeColumns(NamedTuple):
    """A table's start and end columns. Either may be absent.

    Attributes:
        start, end: the columns, each with the unit in which it is read.
        are_named: the user said which columns hold the times, or that none does.
    """

    start: KnownColumn | None = None
    end: KnownColumn | None = None
    are_named: bool = False

    @property
    def names(self) -> dict[str, str]:
        """The columns' names by their role."""
        both = {"start": self.start, "end": self.end}
        return {role: column.name for role, column in both.items() if column}

    @property
    def are_settled(self) -> bool:
        """Whether no further column is needed: both are there, or the user wants none."""
        return bool(self.start and self.end) or (self.are_named and not self.names)

    @property
    def may_describe_cut_files(self) -> bool:
        """Whether the columns have names that tables also keep beside clips which are cut."""
        return not self.are_named and bool(self.start and self.start.dialect == dialects.COMMON)

    @property
    def leave_it_to_the_lengths(self) -> bool:
        """Whether the files' lengths decide if they are cut already, as `cut_files.py` does."""
        both = {column.dialect for column in (self.start, self.end) if column}
        return both == {dialects.FAIRSEQ} or (dialects.COMMON in both and not self.are_named)

    def are_unknown(self, row: Mapping[str, str]) -> bool:
        """Tell whether a row has a word such as NA, or a date, in place of a time."""
        return any(_NO_TIME.fullmatch(row[role]) for role in self.names)

    def described(self) -> dict[str, str]:
        """Return each column's name and unit by its role, as `data check` prints them."""
        found = {}
        for role, column in (("start", self.start), ("end", self.end)):
            if column:
                length = "a length " if column.is_length else ""
                found[role] = f"{column.name} ({length}in {column.unit})"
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
        in_frames = any(column and column.unit == "frames" for column in (self.start, self.end))
        return Span(start, end if has_end else None, "frames" if in_frames else "seconds")


def choose(header: Sequence[str], given: Mapping[str, str], path: Path) -> TimeColumns:
    """Return the columns that the user named, or else the first usual pair that has one unit."""
    are_named = any(role in given for role in columns.TIME_ROLES)
    if any(columns.is_none(given.get(role, ""), header) for role in columns.TIME_ROLES):
        return TimeColumns(are_named=True)
    starts, ends = (_candidates(role, header, given, path) for role in columns.TIME_ROLES)
    pairs = list(itertools.product(starts, ends))
    alike = [pair for pair in pairs if len({each.unit or "seconds" for each in pair}) == 1]
    start: KnownColumn | None
    end: KnownColumn | None
    if usable := alike or [pair for pair in pairs if _go_together(*pair)]:
        start, end = usable[0]
    elif pairs and are_named:
        raise JaxsltError(
            f"{path}: {starts[0].name} and {ends[0].name} may not have the same unit. {ADVICE}"
        )
    else:
        start, end = _alone(starts), _alone(ends)
        if end and (start or end.is_length):
            end = None
    for column in filter(None, (start, end)):
        columns.require(header, column.name, path)
    return TimeColumns(_with_unit(start, end), _with_unit(end, start), are_named)


def _candidates(
    role: str, header: Sequence[str], given: Mapping[str, str], path: Path
) -> list[KnownColumn]:
    if role not in given:
        taken = {column_name(columns.without_unit(name)[0]) for name in given.values()}
        free = set(header) - taken
        return [column for column in dialects.COLUMNS[role] if column.name in free]
    name, unit = columns.without_unit(given[role])
    name = columns.require(header, name, path)
    words = [word for word in name.split("_") if len(word) > 1]
    stated = next((dialects.UNIT_WORDS[w] for w in words if w in dialects.UNIT_WORDS), None)
    known = dialects.describe(name)
    is_length = role == "end" and (known.is_length or bool(_NAMES_A_LENGTH.search(name)))
    return [KnownColumn(name, dialects.OWN, unit=unit or known.unit or stated, is_length=is_length)]


def _go_together(start: KnownColumn, end: KnownColumn) -> bool:
    """Tell whether two columns whose names state different units can still be read as a pair.

    One that states no unit takes the other's, but only if that is the user's or a toolkit's.
    """
    if start.unit and end.unit:
        return "frames" not in (start.unit, end.unit)
    with_unit, without = (start, end) if start.unit else (end, start)
    return with_unit.dialect != dialects.COMMON and not without.is_length


def _alone(candidates: list[KnownColumn]) -> KnownColumn | None:
    """Return a column that is read even without a partner, which one of a common name is not."""
    return next((each for each in candidates if each.dialect != dialects.COMMON), None)


def _with_unit(column: KnownColumn | None, partner: KnownColumn | None) -> KnownColumn | None:
    if column is None:
        return None
    return column._replace(unit=column.unit or (partner and partner.unit) or "seconds")


def may_hold_times(name: str, cells: Sequence[str], has_start: bool) -> bool:
    """Tell by its name and its cells whether a column that is not read may hold clips' times."""
    is_named_so = _NAMES_A_TIME.search(name) or (has_start and _NAMES_A_LENGTH.search(name))
    filled = [cell for cell in cells if cell]
    return bool(is_named_so and filled) and all(re.fullmatch(r"-?[\d:.,;]+", x) for x in filled)


def _value(cell: str, column: KnownColumn | None, where: str) -> float:
    """Return a cell in seconds, or in frames if its column counts those. An empty one is 0."""
    cell = unicodedata.normalize("NFKC", cell)
    if column is None or not cell:
        return 0.0
    what = f"{where}: {column.name} is {cell!r}"
    remedy = f" {ADVICE}" if column.dialect == dialects.COMMON else ""
    if not _TIME.fullmatch(cell):
        raise JaxsltError(f"{what}. Write {column.unit} (12) or a time (0:00:12.5).{remedy}")
    if _MAY_HAVE_THOUSANDS.fullmatch(cell) and ("," in cell or column.unit == "frames"):
        raise _ambiguous(cell, column, where)
    parts = cell.replace(",", ".").split(":")
    value = sum(float(part) * 60**power for power, part in enumerate(reversed(parts)))
    is_clock = len(parts) > 1
    if column.unit == "frames" and (is_clock or value % 1):
        raise JaxsltError(f"{what}, which is no number of frames. {ADVICE}")
    return value / 1000 if column.unit == "milliseconds" and not is_clock else value


def _ambiguous(cell: str, column: KnownColumn, where: str) -> JaxsltError:
    mark = "comma" if "," in cell else "dot"
    remedy = "Use a dot for a fraction, and only digits for thousands."
    return JaxsltError(
        f"{where}: {column.name} is {cell!r}, where the {mark} may mean two things. "
        + (remedy if column.unit == "seconds" else "Write a whole number, with only digits.")
    )
