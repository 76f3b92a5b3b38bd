"""Keeps a command from replacing a file that it reads.

Every public function runs inside `command()`. Code that reads a file calls `protect`, and
`files.atomic` calls `check_write` before it replaces any file. A command also calls `declare` with
its outputs before it starts work. It is then refused as soon as one turns out to be an input, while
nothing has been changed.

Files are compared as the file system sees them, so a link or another spelling makes no difference.
"""

import contextlib
import contextvars
import dataclasses
import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from jaxslt.errors import JaxsltError

_Identity = tuple[int, int]  # A file's device and its number on that device.


class WouldBeLost(JaxsltError):
    """An output is one of the command's inputs."""


class _Input(NamedTuple):
    path: Path
    role: str
    suffixes: Collection[str]  # For a folder, the kinds of files in it that are read.


@dataclasses.dataclass
class _Command:
    """The files of the command that is running.

    Attributes:
        to_replace: the declared outputs that exist already and have not been written yet.
        inputs: the inputs that exist, by their identity.
        pending: inputs that have not been looked up. Most commands replace nothing, and so never
            need to ask the file system about every clip.
    """

    to_replace: set[Path] = dataclasses.field(default_factory=set)
    inputs: dict[_Identity, list[_Input]] = dataclasses.field(default_factory=dict)
    pending: list[_Input] = dataclasses.field(default_factory=list)

    def refuse_if_input(self, output: Path) -> None:
        for each in self.pending:
            if identity := _identity(each.path):
                self.inputs.setdefault(identity, []).append(each)
        self.pending.clear()
        found = self._inputs_at(output)
        in_folder = self._inputs_at(output.resolve().parent)
        found += [each for each in in_folder if output.suffix.lower() in each.suffixes]
        if found:
            raise WouldBeLost(
                f"{output} is {found[0].role}, and would be lost. Choose another name."
            )

    def _inputs_at(self, path: Path) -> list[_Input]:
        if (identity := _identity(path)) is None:
            return []
        # A deleted input's number may have been given to another file since.
        return [each for each in self.inputs.get(identity, ()) if _identity(each.path) == identity]


_running: contextvars.ContextVar[_Command | None] = contextvars.ContextVar("command", default=None)


def _identity(path: Path) -> _Identity | None:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


@contextlib.contextmanager
def command() -> Iterator[None]:
    """Guard the writes of one command. A command that another one calls is a part of that one."""
    token = _running.set(_running.get() or _Command())
    try:
        yield
    finally:
        _running.reset(token)


def protect(
    paths: Iterable[Path], role: str = "also an input", suffixes: Collection[str] = ()
) -> None:
    """Forbid the running command to replace these files.

    Args:
        paths: the files, which need not exist.
        role: what they are. It completes the error "FILE is ...".
        suffixes: a folder among the paths stands for its files with these suffixes.
    """
    if running := _running.get():
        running.pending += (_Input(path, role, suffixes) for path in paths)
        for output in running.to_replace:
            running.refuse_if_input(output)


def declare(outputs: Iterable[Path]) -> None:
    """Announce the files that the running command will write, and refuse any that is an input."""
    running = _running.get()
    for output in outputs:
        if os.path.isdir(output):  # noqa: PTH112
            raise JaxsltError(f"{output} is a folder. Name a file to write.")
        if running and os.path.isfile(output):
            running.refuse_if_input(output)
            running.to_replace.add(output)


def will_replace_a_file() -> bool:
    """Tell whether a declared output exists. If none does, no input can be lost to one."""
    running = _running.get()
    return bool(running and running.to_replace)


def check_write(output: Path) -> None:
    """Refuse to replace an input. The command may read this file after it has written it."""
    if (running := _running.get()) and os.path.isfile(output):
        running.refuse_if_input(output)
        running.to_replace.discard(output)
