"""Checks the arguments of the public functions by their annotations.

A limit stands in the signature, as `Annotated[int, Meta(ge=1)]` or as a `Literal`, and msgspec
checks it. A `description` in the `Meta` is added to the error as advice.
"""

import contextlib
import dataclasses
import functools
import inspect
import numbers
import os
import types
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import (
    Annotated,
    Any,
    Literal,
    ParamSpec,
    TypeVar,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

import msgspec
import numpy as np

from jaxslt import files, guard
from jaxslt.api.suffixes import MODEL, Format, require_honest_suffix
from jaxslt.config.conversion import refusal
from jaxslt.errors import JaxsltError
from jaxslt.storage.layout import run_that_owns

AnyPath = str | os.PathLike[str]
Paths = AnyPath | Sequence[AnyPath]
P = ParamSpec("P")
R = TypeVar("R")


@dataclasses.dataclass(frozen=True)
class _Accepted:
    """One kind of value that a parameter accepts. A union has one for each of its members."""

    name: str  # What an error calls it.
    classes: Any
    convert: Callable[[Any], Any] = lambda value: value
    excluded: Any = ()
    limits: Any = None  # The annotation that msgspec checks the converted value against.


def _reusable(items: Iterable[Any]) -> Iterable[Any]:
    """Turn an iterator into a list. An array or a data set can be read twice as it is."""
    return list(items) if isinstance(items, Iterator) else items


# The items of a list or a dict are checked by the code that reads them, which can name the item.
_LIST = _Accepted("a list", Iterable, _reusable, excluded=str | bytes | Mapping)
_ACCEPTED: dict[Any, _Accepted] = {
    bool: _Accepted("True or False", numbers.Integral | np.bool_, bool),
    int: _Accepted("a whole number", numbers.Integral, int),
    float: _Accepted("a number", numbers.Real, float),
    str: _Accepted("a string", str),
    os.PathLike: _Accepted("a path", os.PathLike),
    Mapping: _Accepted("a dict", Mapping),
    Sequence: _LIST,
    Iterable: _LIST,
    types.NoneType: _Accepted("None", types.NoneType),
    Any: _Accepted("anything", object),
}


def public(function: Callable[P, R]) -> Callable[P, R]:
    """Make a function check its arguments, and receive numbers as plain Python values.

    The function runs as one command of `guard`, so it cannot replace a file that it reads. An
    annotation that cannot be checked raises a TypeError when the function is defined.
    """
    signature = inspect.signature(function)
    accepted = {}
    for name, parameter in signature.parameters.items():
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            if parameter.annotation is not Any:
                raise TypeError(f"{function.__name__} must annotate {name} as Any, and check it.")
        elif name != "self":
            accepted[name] = _accepted_by(parameter.annotation)

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            bound = signature.bind(*args, **kwargs)
        except TypeError as error:
            names = ", ".join(signature.parameters)
            raise JaxsltError(f"{function.__name__}: {error}. It takes {names}.") from None
        for name, kinds in accepted.items():
            if name in bound.arguments:
                bound.arguments[name] = _converted(bound.arguments[name], kinds, name)
        with guard.command():
            return function(*bound.args, **bound.kwargs)

    # help() shows the types without their limits, which are long.
    plain = get_type_hints(function)
    shown = [
        p.replace(annotation=plain.get(p.name, p.empty)) for p in signature.parameters.values()
    ]
    call.__signature__ = signature.replace(parameters=shown)  # type: ignore[attr-defined]
    return call


def _accepted_by(annotation: Any) -> list[_Accepted]:
    origin, inner = get_origin(annotation) or annotation, get_args(annotation)
    if origin in (Union, types.UnionType):
        return [kind for member in inner for kind in _accepted_by(member)]
    if origin is Literal:
        return [dataclasses.replace(_ACCEPTED[type(inner[0])], limits=annotation)]
    if origin is Annotated:
        if inner[0] in (int, float, str):
            return [dataclasses.replace(_ACCEPTED[inner[0]], limits=annotation)]
    elif origin in _ACCEPTED:
        return [_ACCEPTED[origin]]
    elif isinstance(origin, type) and origin is not inspect.Parameter.empty:
        return [_Accepted(f"an instance of {origin.__name__}", origin)]
    raise TypeError(f"@public cannot check the annotation {annotation!r}.")


def _converted(value: Any, kinds: list[_Accepted], name: str) -> Any:
    for kind in kinds:
        if isinstance(value, kind.classes) and not isinstance(value, kind.excluded):
            return _within_limits(kind.convert(value), kind.limits, name)
    wanted = list(dict.fromkeys(kind.name for kind in kinds))
    if "a path" in wanted and "a string" in wanted:
        wanted.remove("a string")
    raise JaxsltError(f"{name} must be {' or '.join(wanted)}, not {type(value).__name__}.")


def _within_limits(value: Any, limits: Any, name: str) -> Any:
    if limits is None:
        return value
    try:
        return msgspec.convert(value, limits)
    except msgspec.ValidationError as error:
        message = f"`{name}=` {refusal(value, msgspec.inspect.type_info(limits), str(error))}."
        for meta in get_args(limits):
            if isinstance(meta, msgspec.Meta) and meta.description:
                message += f" {meta.description}"
        raise JaxsltError(message) from None


def as_path(value: Any, name: str) -> Path:
    """Return an argument as a Path. An empty string is refused, since it would mean this folder."""
    if not isinstance(value, str | os.PathLike):
        raise JaxsltError(f"{name} must be a path, not {type(value).__name__}.")
    if value == "":
        raise JaxsltError(f"{name} is empty. Give a path.")
    return Path(value)


def paths_in(*values: Any) -> list[Path]:
    """Return the paths among arguments that may also be lists, or clips."""
    listed = (x for v in values for x in (v if isinstance(v, list | tuple) else [v]))
    return [Path(each) for each in listed if isinstance(each, str | os.PathLike)]


def new_file(value: Any, name: str, *inputs: Any, writes: Format | None = None) -> Path:
    """Return the path of an output file, and declare it to the guard. Call it before any work.

    Args:
        value: the path that the user gave.
        name: the argument's name.
        inputs: the command's other arguments that may be paths. Models, manifests, their clips and
            text files are also protected when they are read.
        writes: the file's format, which its suffix must not contradict.
    """
    path = as_path(value, name)
    guard.protect(paths_in(*inputs))
    guard.declare([path])
    if run := run_that_owns(path):
        raise JaxsltError(f"{path} is a part of the run {run}. Choose another name.")
    if writes:
        require_honest_suffix(path, writes)
    if writes is MODEL and _holds_a_pretrained_model(path.resolve().parent):
        raise JaxsltError(
            f"{path.parent} holds a pretrained model, whose weights {path.name} could hide or "
            "replace. Choose another folder."
        )
    files.require_writable(path)
    return path


def _holds_a_pretrained_model(folder: Path) -> bool:
    """Tell a folder that Transformers has saved by its config."""
    with contextlib.suppress(OSError):
        return b'"model_type"' in (folder / "config.json").read_bytes()
    return False
