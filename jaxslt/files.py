"""Reading text as people save it, and writing files whole or not at all."""

import contextlib
import os
import re
import shutil
import tempfile
import time
import unicodedata
import uuid
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import BinaryIO, NamedTuple

from jaxslt import guard
from jaxslt.errors import JaxsltError, reading
from jaxslt.progress import say

AnyPath = str | os.PathLike[str]
MAX_TEXT_BYTES = 2**30


class FileState(NamedTuple):
    """A file's size, and the times in nanoseconds at which its content and its status changed."""

    size: int
    modified: int
    status_changed: int  # It also changes when a copy keeps the time of its original.


Stamp = tuple[FileState, ...]


def stamp(path: Path) -> Stamp:
    """Return a value that changes when a file does, or any file in a folder or its subfolders."""
    with reading(path, "a file"):
        paths = sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]
        return tuple(
            FileState(status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            for status in map(Path.stat, paths)
        )


def cache_folder() -> Path:
    """Return the cache's folder. Each user has one, because it holds executable code."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "jaxslt"
    return Path(os.environ.get("JAXSLT_CACHE") or default).absolute()


def data_folder() -> Path:
    """Return the folder for what must outlast the cache. Each user has one."""
    home = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share"
    return Path(home).absolute() / "jaxslt"


def trim(folder: Path, limit: float | None = None) -> None:
    """Delete a cache's least recently used files beyond `limit` bytes, but never the latest."""
    if limit is None:
        setting = os.environ.get("JAXSLT_CACHE_GB") or "50"
        if not re.fullmatch(r"\d+\.?\d*", setting):
            raise JaxsltError(f"JAXSLT_CACHE_GB is {setting!r}. Set it to a number of gigabytes.")
        limit = float(setting) * 1e9
    found = []
    for path in folder.glob("*"):
        with contextlib.suppress(OSError):  # Another process may be trimming too.
            status = path.stat()
            if path.suffix != ".partial" or time.time() - status.st_mtime > 24 * 3600:
                found.append((status.st_mtime, status.st_size, path))
    total = 0
    for _, size, path in sorted(found, reverse=True):
        if total and total + size > limit:
            with contextlib.suppress(OSError):
                path.unlink()
        total += size


def mark_used(path: Path) -> None:
    """Note that a cached file was used just now, so that `trim` deletes it last."""
    with contextlib.suppress(OSError):  # A cache may be read-only.
        os.utime(path)


def _encoding_of(raw: bytes) -> str:
    """Return the encoding that an XML file declares. For any other text, chardet detects it."""
    import chardet

    if declared := re.match(rb"""\s*<\?xml[^>]*encoding=["'](?!utf-16)([\w-]+)""", raw, re.I):
        return declared[1].decode()
    # All of it, because a table's first accent may come late.
    found = chardet.detect(
        raw,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=True,
        max_bytes=len(raw) + 1,
    )
    return found["encoding"] or "utf-8"  # chardet names none for text with a control character.


def read_text(path: Path) -> str:
    """Read text in any common encoding, with composed accents and \\n for every line end."""
    guard.protect([path])
    with reading(path, "a text file"), path.open("rb") as file:
        if (size := path.stat().st_size) > MAX_TEXT_BYTES:
            raise JaxsltError(f"{path} is over the limit of 1 GiB for a text file. Split it.")
        raw = file.read(size if path.is_file() else MAX_TEXT_BYTES)  # A pipe has no size.
        encoding = _encoding_of(raw)
        if "\0" in (text := raw.decode(encoding)):
            raise ValueError("it holds binary data")
    if not (raw.isascii() or encoding.lower().startswith("utf")):
        example = re.search(r"[^\s,;|]{0,20}[^\0-\x7f][^\s,;|]{0,20}", text)
        say(
            f"Reading {path} as {encoding}. If {example and example[0]!r} is misspelt, "
            "save the file as UTF-8."
        )
    text = text.replace("\ufeff", "").rstrip("\x1a")
    for ending in ("\r\r\n", "\r\n", "\r"):
        text = text.replace(ending, "\n")
    return unicodedata.normalize("NFC", text)


def read_lines(path: Path) -> list[str]:
    """Read a file's lines without their ends. Unlike in `splitlines`, a form feed ends none."""
    text = read_text(path)
    return text.removesuffix("\n").split("\n") if text else []


def in_natural_order(paths: Iterable[Path]) -> list[Path]:
    """Sort paths by the value of the numbers in them, so that frame9 comes before frame10."""

    def key(path: Path) -> list[str | int]:
        parts = re.split(r"([0-9]+)", path.as_posix())
        return [int(part) if index % 2 else part for index, part in enumerate(parts)]

    return sorted(sorted(paths), key=key)


def sync(path: Path) -> None:
    """Wait until a file, or a folder's list of names, is on the disk."""
    # Windows and some network drives sync no folder, and Windows only a file open for writing.
    with contextlib.suppress(OSError) if path.is_dir() else contextlib.nullcontext():
        descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a failure to write into an error that names the path."""
    try:
        yield
    except OSError as error:
        raise JaxsltError(
            f"Could not write {path}: {error.strerror or error}. "
            "Free some space or choose another place, then run the command again."
        ) from error


def require_writable(path: Path) -> None:
    """Refuse an output that could not be written, before any work is done for it."""
    with writing(path):
        if path.exists() and not os.access(path, os.W_OK):
            raise PermissionError("it is read-only")
        if path.is_file() or not path.exists():  # A pipe or a device is written where it is.
            folder = next(parent for parent in path.resolve().parents if parent.exists())
            tempfile.TemporaryFile(dir=folder).close()


def _copy_permissions(source: Path, target: Path) -> None:
    """Give a file the mode and, where the system allows it, the owner and group of another."""
    status = source.stat()
    for owner in (-1, status.st_uid):  # Only root may change the owner.
        with contextlib.suppress(OSError, AttributeError):  # Windows has no chown.
            os.chown(target, owner, status.st_gid)
    with contextlib.suppress(OSError):  # Some file systems have no modes.
        shutil.copymode(source, target)


@contextlib.contextmanager
def atomic(path: Path, *, even_if_read: bool = False) -> Iterator[BinaryIO]:
    """Open a file that replaces `path` once it is complete. After a fault, `path` is unchanged.

    A file that the running command has read is refused, unless `even_if_read` is set.
    """
    if not even_if_read:
        guard.check_write(path)
    with writing(path):
        if path.exists() and not path.is_file():  # A pipe or device must not be replaced.
            with path.open("wb") as stream:
                yield stream
            return
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{uuid.uuid4().hex}.partial")
        try:
            with partial.open("wb") as file:
                if path.exists():
                    _copy_permissions(path, partial)
                yield file
            sync(partial)
            partial.replace(path)
            sync(path.parent)
        finally:
            partial.unlink(missing_ok=True)


def write(path: Path, content: str | bytes, *, even_if_read: bool = False) -> None:
    """Write a whole file, as `atomic` does. Text is written as UTF-8."""
    with atomic(path, even_if_read=even_if_read) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def write_all(contents: Mapping[Path, str | bytes]) -> None:
    """Write several files. If the guard refuses one of them, none is written."""
    guard.declare(contents)
    for path, content in contents.items():
        write(path, content)
