"""Checks of the arguments that several functions of the interface share."""

import functools
import inspect
import numbers
import os
import types
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, ParamSpec, TypeVar, Union, get_args, get_origin

import numpy as np

from jaxslt.errors import JaxsltError

AnyPath = str | os.PathLike[str]
Paths = AnyPath | Sequence[AnyPath]
P = ParamSpec("P")
R = TypeVar("R")

# For an annotation: what it takes, and what to call that.
_KINDS: dict[Any, tuple[Any, str]] = {
    bool: (numbers.Integral | np.bool_, "True or False"),
    int: (numbers.Integral, "a whole number"),
    float: (numbers.Real, "a number"),
    str: (str, "a string"),
    Literal: (str, "a string"),
    os.PathLike: (os.PathLike, "a path"),
    Mapping: (Mapping, "a dict"),
    Sequence: (Iterable, "a list"),  # Arrays and data sets serve as well.
    type(None): (type(None), "None"),
}


def public(function: Callable[P, R]) -> Callable[P, R]:
    """Refuses an unknown argument, or one of the wrong kind. Values are the function's job."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            given = signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            names = ", ".join(signature.parameters)
            raise JaxsltError(f"{function.__name__}: {error}. It takes {names}.") from None
        for name, value in given.items():
            _require(value, signature.parameters[name].annotation, name)
        return function(*args, **kwargs)

    return call


def _require(value: Any, annotation: Any, name: str) -> None:
    several = get_origin(annotation) in (Union, types.UnionType)
    kinds = [get_origin(x) or x for x in (get_args(annotation) if several else [annotation])]
    if not all(kind in _KINDS for kind in kinds):
        return
    listless = isinstance(value, str | bytes | Mapping)
    if not any(isinstance(value, _KINDS[k][0]) for k in kinds if not (k is Sequence and listless)):
        named = (_KINDS[k][1] for k in kinds if not (k is str and os.PathLike in kinds))
        wanted = " or ".join(dict.fromkeys(named))
        raise JaxsltError(f"{name} must be {wanted}, not {type(value).__name__}.")


def as_path(value: Any, name: str) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise JaxsltError(f"{name} must be a path, not {type(value).__name__}.")
    if value == "":
        raise JaxsltError(f"{name} is empty. Give a path.")
    return Path(value)


def paths_in(*values: Any) -> list[Path]:
    """The paths among arguments that may also be lists, or clips."""
    listed = (x for v in values for x in (v if isinstance(v, list | tuple) else [v]))
    return [Path(each) for each in listed if isinstance(each, str | os.PathLike)]


def new_file(value: Any, name: str, *inputs: Any) -> Path:
    """Checks an output's place before the work, and that it would not replace an input."""
    if (path := as_path(value, name)).is_dir():
        raise JaxsltError(f"{path} is a folder. Name a file to write.")
    if path.exists() and any(os.path.exists(p) and path.samefile(p) for p in paths_in(*inputs)):
        raise JaxsltError(f"{path} is also an input, and would be lost. Choose another name.")
    return path
