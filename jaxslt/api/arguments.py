"""Checks the arguments of the public functions by their annotations.

A limit stands in the signature, as `Annotated[int, Meta(ge=1)]` or as a `Literal`, and msgspec
checks it. A `description` in the `Meta` is added to the error as advice.
"""

import contextlib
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
from jaxslt.files import AnyPath
from jaxslt.storage.layout import run_that_owns

Paths = AnyPath | Sequence[AnyPath]
P = ParamSpec("P")
R = TypeVar("R")

# For a class in an annotation: what an error calls it, and the classes whose values it accepts.
# The items of a list or a dict are checked by the code that reads them, which can name the item.
_KINDS: dict[Any, tuple[str, Any]] = {
    bool: ("True or False", numbers.Integral | np.bool_),
    int: ("a whole number", numbers.Integral),
    float: ("a number", numbers.Real),
    str: ("a string", str),
    os.PathLike: ("a path", os.PathLike),
    Mapping: ("a dict", Mapping),
    Sequence: ("a list", Iterable),
    Iterable: ("a list", Iterable),
    types.NoneType: ("None", types.NoneType),
    Any: ("anything", object),
}


def public(function: Callable[P, R]) -> Callable[P, R]:
    """Make a function check its arguments, and receive numbers as plain Python values.

    The function runs as one command of `guard`, so it cannot replace a file that it reads.
    """
    signature = inspect.signature(function)

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            bound = signature.bind(*args, **kwargs)
        except TypeError as error:
            names = ", ".join(signature.parameters)
            raise JaxsltError(f"{function.__name__}: {error}. It takes {names}.") from None
        for name, value in bound.arguments.items():
            bound.arguments[name] = _checked(value, function.__annotations__.get(name, Any), name)
        with guard.command():
            return function(*bound.args, **bound.kwargs)

    # help() shows the types without their limits, which are long.
    plain = get_type_hints(function)
    shown = [
        p.replace(annotation=plain.get(p.name, p.empty)) for p in signature.parameters.values()
    ]
    call.__signature__ = signature.replace(parameters=shown)  # type: ignore[attr-defined]
    return call


def _checked(value: Any, annotation: Any, name: str) -> Any:
    """Return an argument as the first member of its annotation's union that accepts it."""
    is_union = get_origin(annotation) in (Union, types.UnionType)
    wanted = []
    for member in get_args(annotation) if is_union else [annotation]:
        kind = _class_of(member)
        description, accepted = _KINDS.get(kind, (f"an instance of {kind.__name__}", kind))
        is_no_list = accepted is Iterable and isinstance(value, str | bytes | Mapping)
        if isinstance(value, accepted) and not is_no_list:
            if kind in (bool, int, float):
                value = kind(value)
            if accepted is Iterable and isinstance(value, Iterator):
                value = list(value)  # It could be read only once, unlike an array or a data set.
            if get_origin(member) in (Annotated, Literal):
                value = _within_limits(value, member, name)
            return value
        if description not in wanted:
            wanted.append(description)
    if "a path" in wanted and "a string" in wanted:
        wanted.remove("a string")
    raise JaxsltError(f"{name} must be {' or '.join(wanted)}, not {type(value).__name__}.")


def _class_of(annotation: Any) -> type:
    origin = get_origin(annotation)
    if origin is Literal:
        return type(get_args(annotation)[0])
    if origin is Annotated:
        return get_args(annotation)[0]
    return origin or annotation


def _within_limits(value: Any, limits: Any, name: str) -> Any:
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
    """Tell whether a folder has the config.json of a model that Transformers has saved."""
    with contextlib.suppress(OSError):
        return b'"model_type"' in (folder / "config.json").read_bytes()
    return False
