"""Checks of the arguments that several functions of the interface share."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jaxslt.errors import JaxsltError

AnyPath = str | os.PathLike[str]
Paths = AnyPath | Sequence[AnyPath]


def as_path(value: Any, name: str) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise JaxsltError(f"{name} must be a path, not {type(value).__name__}.")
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
