"""Chooses which of a table's columns has each role, such as the path or the sentence."""

import dataclasses
from collections.abc import Collection, Sequence
from pathlib import Path

import msgspec

from jaxslt.config.schema import Columns
from jaxslt.data.manifests import dialects, glosses
from jaxslt.data.manifests.tables import Table, column_name
from jaxslt.errors import JaxsltError, listing

JOINER = " + "  # Stands between several names for one role, as in "GlossR + GlossL".
NONE = "none"  # In place of a name, it says that no column has the role.
SET_ASIDE = "original_"  # `data split` puts this before a column that must no longer be read.
TIME_ROLES = ("start", "end")
# The words for each unit, after a colon or at the end of a column's name.
UNIT_WORDS: dict[str, dialects.TimeUnit] = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), "seconds"),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), "milliseconds"),
    **dict.fromkeys(("frame", "frames"), "frames"),
}


@dataclasses.dataclass(frozen=True)
class ColumnUse:
    """The columns or tiers of a manifest that were `used`, by role, and those `ignored`."""

    used: dict[str, str] = dataclasses.field(default_factory=dict)
    ignored: list[str] = dataclasses.field(default_factory=list)


@dataclasses.dataclass
class Choice:
    """The columns that a user named, by role, and those optional ones that a file lacks."""

    required: dict[str, str]
    optional: dict[str, str]
    lacking: dict[str, str] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(cls, required: Columns, optional: Columns) -> "Choice":
        return cls(_by_role(required), _by_role(optional))

    def known_names(self) -> set[str]:
        """Return the names by which a table's header is found."""
        usual = (names for role, names in dialects.NAMES.items() if role not in self.required)
        named = (*self.required.values(), *self.optional.values())
        of_dialects = (dialect.header for dialect in dialects.DIALECTS.values())
        return set().union(*usual, *of_dialects, *map(_columns_in, named))

    def among(self, header: Sequence[str]) -> dict[str, str]:
        """Return the required columns, and those optional ones that the header has."""
        chosen = dict(self.required)
        for role, name in self.optional.items():
            if role in chosen:
                continue
            if column_name(name) == NONE or _columns_in(name).intersection(header):
                chosen[role] = name
            else:
                self.lacking[role] = name
        return chosen


def _by_role(columns: Columns) -> dict[str, str]:
    return {role: name for role, name in msgspec.structs.asdict(columns).items() if name}


def _columns_in(given: str) -> set[str]:
    """Return every column that a user may mean by `given`."""
    bare, _ = split_option(given, (*UNIT_WORDS, *glosses.SEPARATORS))
    return {column_name(name) for name in (given, bare, *given.split(JOINER))}


def split_option(given: str, options: Collection[str]) -> tuple[str, str | None]:
    """Split a name such as "t0:ms" into the column's name and one of `options`, if it has one."""
    name, _, word = given.rpartition(":")
    word = word.strip().lower()
    return (name, word) if name and word in options else (given, None)


def require(header: Sequence[str], given: str, path: Path) -> str:
    """Return the column that a user named, and refuse a name that is not exactly one column's."""
    name = column_name(given)
    if name not in header and JOINER in given:
        raise JaxsltError(
            f"{path} is a table, in which each role has one column, but {given} names several. "
            "Name one."
        )
    if name not in header:
        raise JaxsltError(f"{path} has no column {name}. It has {listing(header, 20)}.")
    if header.count(name) > 1:
        raise JaxsltError(f"{path} has two columns named {name}. Rename one.")
    return name


def choose(
    table: Table, given: dict[str, str], dialect: dialects.Dialect, path: Path
) -> dict[str, str]:
    """Return the column of each role that has one. `times.py` chooses the start and the end."""
    header = table.header
    taken = {column_name(name) for name in given.values()} | {*dialect.ignored}
    fitting = {}
    for role, usual in dialects.NAMES.items():
        if role in TIME_ROLES or is_none(given.get(role, ""), header):
            continue
        free = [name for name in usual if name in header and name not in taken]
        named = [given[role]] if role in given else free
        fitting[role] = [require(header, name, path) for name in named]
    if "id" not in given:
        has_path = any(name != dialect.recording for name in fitting.get("path", ()))
        proper = [name for name in fitting["id"] if name not in dialects.FALLBACK_IDS]
        fitting["id"] = proper if proper or has_path else fitting["id"][:1]
    if dialect.label and fitting.get("text") == []:
        fitting["text"] = [dialect.label]
    found = _without_doubt(table, fitting, path)
    if not found.keys() & {"id", "path", "gloss"}:
        raise no_clip_column(header, path)
    return found


def _without_doubt(table: Table, fitting: dict[str, list[str]], path: Path) -> dict[str, str]:
    """Return one column for each role, and ask about every role whose columns disagree."""
    found, questions = {}, []
    for role, names in fitting.items():
        cells = {name: table.column(name) for name in names}
        filled = [name for name in names if any(cells[name])] or names
        if any(cells[name] != cells[filled[0]] for name in filled):
            options = " or ".join(f'`columns={{"{role}": "{name}"}}`' for name in filled)
            questions.append(
                f"The columns {listing(filled)} may each hold the {role}, and they disagree. "
                f"Choose one with {options}."
            )
        elif filled:
            found[role] = filled[0]
    if questions:
        raise JaxsltError(f"{path}: {' '.join(questions)}")
    return found


class NoClipColumn(JaxsltError):
    """A table does not say which clip a row is about."""


def no_clip_column(header: Sequence[str], path: Path) -> NoClipColumn:
    return NoClipColumn(
        f"{path} has neither an id nor a path column, only {listing(header, 20)}. Name the column "
        'of the clips\' files with `columns={"path": "NAME"}`. If a record holds a list of clips, '
        "write one record for each clip."
    )


def is_none(given: str, header: Sequence[str]) -> bool:
    """Tell whether a user asked for a role to be left without a column."""
    return column_name(given) == NONE and NONE not in header
