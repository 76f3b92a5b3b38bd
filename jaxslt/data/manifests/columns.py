"""Which of a table's columns, or of an ELAN file's tiers, plays each role."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import msgspec

from jaxslt.config.schema import Columns
from jaxslt.data.manifests import dialects
from jaxslt.data.manifests.tables import column_name
from jaxslt.errors import JaxsltError, listing

JOINER = " + "  # Stands between several names for one role, as in "GlossR + GlossL".
NONE = "none"  # In place of a name, it says that no column has the role.
TIME_ROLES = ("start", "end")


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
        return set().union(*usual, *map(_columns_in, named))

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
    return {column_name(name) for name in (given, without_unit(given)[0], *given.split(JOINER))}


def without_unit(given: str) -> tuple[str, dialects.Unit | None]:
    """Split a name such as "t0:ms" into the column's name and its unit, if it has one."""
    name, _, word = given.rpartition(":")
    unit = dialects.UNIT_WORDS.get(word.strip().lower())
    return (name, unit) if name and unit else (given, None)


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


def choose(header: Sequence[str], given: dict[str, str], path: Path) -> dict[str, str]:
    """Return the column of each role that has one. `times.py` chooses the start and the end."""
    taken = {column_name(name) for name in given.values()}
    found = {}
    for role, usual in dialects.NAMES.items():
        free = (name for name in usual if name in header and name not in taken)
        name = given.get(role) or next(free, None)
        if name and role not in TIME_ROLES and not is_none(name, header):
            found[role] = require(header, name, path)
    has_files = "path" in found and dialects.describe(found["path"]).is_recording != "always"
    if "id" not in given and has_files and dialects.describe(found.get("id")).yields_to_path:
        del found["id"]
    if not found.keys() & {"id", "path", "gloss"}:
        raise JaxsltError(
            f"{path} has neither an id nor a path column, only {listing(header, 20)}. "
            "Rename one, or name it with data.columns or `columns=`."
        )
    return found


def is_none(given: str, header: Sequence[str]) -> bool:
    """Tell whether a user asked for a role to be left without a column."""
    return column_name(given) == NONE and NONE not in header
