"""Reading text as people save it, and writing files whole or not at all."""

import codecs
import contextlib
import os
import unicodedata
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from jaxslt.errors import JaxsltError, reading

MAX_TEXT_BYTES = 2**30
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)


def cache_folder() -> Path:
    """Per user, because compiled programs in it are executable code."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "jaxslt"
    return Path(os.environ.get("JAXSLT_CACHE") or default).absolute()


def read_text(path: Path) -> str:
    """UTF-8, UTF-16 or Windows-1252 text, with composed accents and \\n for every line end."""
    with reading(path, "a text file"), path.open("rb") as file:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise JaxsltError(f"{path} is over the limit of 1 GiB for a text file. Split it.")
        text = _decode(file.read(MAX_TEXT_BYTES), path)
        if "\0" in text:
            raise ValueError("it holds binary data")
    text = text.replace("\ufeff", "").rstrip("\x1a")
    for ending in ("\r\r\n", "\r\n", "\r"):
        text = text.replace(ending, "\n")
    return unicodedata.normalize("NFC", text)


def _decode(raw: bytes, path: Path) -> str:
    for mark, encoding in _MARKS:
        if raw.startswith(mark):
            return raw.decode(encoding)
    even, odd = raw[0:400:2].count(0), raw[1:400:2].count(0)
    if max(even, odd) > len(raw[:400]) / 4:
        return raw.decode("utf-16-be" if even > odd else "utf-16-le")
    try:
        return raw.decode("utf-8")
    except UnicodeDecodeError as error:
        stray = len(raw) - len(raw.decode("utf-8", "ignore").encode())
        if sum(byte > 127 for byte in raw) - stray < stray:
            return raw.decode("cp1252")
        line = raw.count(b"\n", 0, error.start) + 1
        raise JaxsltError(
            f"{path} mixes UTF-8 with another encoding at line {line}. Save all of it as UTF-8."
        ) from error


def read_lines(path: Path) -> list[str]:
    """Lines without their ends. Unlike `splitlines`, only a line end ends a line."""
    text = read_text(path)
    return text.removesuffix("\n").split("\n") if text else []


def sync(path: Path) -> None:
    """Waits until a file, or a folder's list of names, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise JaxsltError(
            f"Could not write {path}: {error.strerror or error}. "
            "Free some space or choose another place, then run the command again."
        ) from error


@contextlib.contextmanager
def atomic(path: Path) -> Iterator[BinaryIO]:
    """A file that replaces `path` once it is complete. After a fault, `path` is as it was."""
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
                yield file
            sync(partial)
            partial.replace(path)
            sync(path.parent)
        finally:
            partial.unlink(missing_ok=True)


def write(path: Path, content: str | bytes) -> None:
    with atomic(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)
