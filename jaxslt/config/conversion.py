"""Converts dotted keys to a msgspec struct, with errors that a user can act on.

msgspec does the checking. This module adds the spellings that people use in YAML, a guess at a
misspelt key, and the list of allowed choices.
"""

import contextlib
import difflib
import functools
import re
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

import msgspec
from msgspec import inspect as types

from jaxslt.errors import JaxsltError, listing

S = TypeVar("S", bound=msgspec.Struct)

_TRUTH_WORDS = {"yes": True, "on": True, "no": False, "off": False}


def build(kind: type[S], flat: Mapping[str, Any], where: str) -> S:
    """Convert dotted keys to a struct. An error names the key, its value and what is allowed."""
    known = key_types(kind)
    tree: dict[str, Any] = {}
    for key, value in flat.items():
        if key not in known:
            raise JaxsltError(f"{where}: unknown key {key}. {_suggestion(key, known)}")
        if isinstance(known[key], types.StructType):
            if value is not None:
                raise JaxsltError(f"{where}: {key} is a section. Set the keys inside it.")
            continue
        *sections, name = key.split(".")
        branch = tree
        for section in sections:
            branch = branch.setdefault(section, {})
        branch[name] = _respelled(value, known[key])
    try:
        return msgspec.convert(tree, kind, strict=False)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$.")
        key = re.split(r"[\[`]", place)[0]
        if key in flat and not isinstance(known[key], types.StructType):
            value = _respelled(flat[key], known[key])
            problem = f"{key} {refusal(value, known[key], problem)}"
        raise JaxsltError(f"{where}: {problem}.") from error


def refusal(value: Any, kind: types.Type, problem: str) -> str:
    """Word msgspec's complaint about a value, as in "cannot be 0. Expected int >= 1"."""
    literals = (part for part in parts_of(kind) if isinstance(part, types.LiteralType))
    choices = [str(choice) for literal in literals for choice in literal.values]
    if choices and "length" not in problem:
        advice = f"Use one of {', '.join(choices)}"
    else:
        advice = problem.split(", got")[0].replace("`", "")
    return f"cannot be {value!r:.60}. {advice}"


@functools.cache
def key_types(kind: type[msgspec.Struct]) -> dict[str, types.Type]:
    """Return the type of every dotted key of a struct, and of every section."""
    return dict(_fields(types.type_info(kind), ""))


def _fields(kind: types.Type, prefix: str) -> Iterator[tuple[str, types.Type]]:
    if isinstance(kind, types.StructType):
        for field in kind.fields:
            yield prefix + field.encode_name, field.type
            yield from _fields(field.type, f"{prefix}{field.encode_name}.")


def parts_of(kind: types.Type) -> Iterator[types.Type]:
    """Yield a type and the types inside it: the members of a union, and the items of a tuple."""
    yield kind
    match kind:
        case types.Metadata(type=inner) | types.CollectionType(item_type=inner):
            yield from parts_of(inner)
        case types.UnionType(types=members) | types.TupleType(item_types=members):
            for member in members:
                yield from parts_of(member)


def has_mark(kind: types.Type, name: str) -> bool:
    """Tell whether a type, or one inside it, has `name` among its `Meta(extra=...)`."""
    marks = (part.extra for part in parts_of(kind) if isinstance(part, types.Metadata))
    return any(mark and mark.get(name) for mark in marks)


def _respelled(value: Any, kind: types.Type) -> Any:
    """Read the spellings that msgspec does not know: yes, no, on, off, .5, +5, 4_000 and 16:9."""
    if isinstance(value, list | tuple):
        return [_respelled(item, kind) for item in value]
    if not isinstance(value, str):
        return value
    if any(isinstance(part, types.BoolType) for part in parts_of(kind)):
        return _TRUTH_WORDS.get(value.lower(), value)
    if has_mark(kind, "ratio"):
        with contextlib.suppress(ValueError, ZeroDivisionError):
            width, height = re.split("[:/xX×]", value)
            return float(width) / float(height)
    if any(isinstance(part, types.IntType | types.FloatType) for part in parts_of(kind)):
        for number in (int, float):
            with contextlib.suppress(ValueError):
                return number(value)
    return value


def _suggestion(key: str, known: Mapping[str, types.Type]) -> str:
    """Guess what an unknown key meant, among the keys of the deepest section that exists."""
    section = key
    while section and section not in known:
        section = section.rpartition(".")[0]
    prefix = f"{section}." if section else ""
    names = [each.removeprefix(prefix) for each in known if each.rpartition(".")[0] == section]
    if not names:
        return f"{section} takes a value, and has no keys inside it."
    wrong_name = key.removeprefix(prefix).split(".")[0]
    if guesses := difflib.get_close_matches(wrong_name.lower(), names, 1):
        return f"Did you mean {prefix}{guesses[0]}?"
    return f"Use {listing(names, 30)}."
