"""Files that hold a whole split: SignJoey's pickles and Progressive Transformers' .skels."""

import unicodedata
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from jaxslt.config.schema import PoseConfig
from jaxslt.data.clips import Clip, Signal
from jaxslt.data.formats import pickles
from jaxslt.data.formats.arrays import as_frames
from jaxslt.data.formats.readers import signal_of_array
from jaxslt.errors import JaxsltError, reading
from jaxslt.files import read_lines

Entries = list[tuple[Clip, Callable[[], Signal]]]
_SKELETON = 150  # Values a frame, before its counter.


def is_bundle(path: Path) -> bool:
    with reading(path, "a manifest or a SignJoey file"), path.open("rb") as file:
        return path.suffix == ".skels" or pickles.looks_like_one(file.read(2))


def bundle_files(path: Path) -> list[Path]:
    """Every file that the bundle's content depends on."""
    if path.suffix != ".skels":
        return [path]
    return [
        path,
        *(p for s in (".files", ".text", ".gloss") if (p := path.with_suffix(s)).exists()),
    ]


def read_bundle(path: Path, pose: PoseConfig | None = None) -> Entries:
    return (
        _read_skels(path) if path.suffix == ".skels" else _read_signjoey(path, pose or PoseConfig())
    )


def words(value: Any) -> str:
    if isinstance(value, list | tuple) and all(isinstance(each, str) for each in value):
        value = " ".join(value)
    if not isinstance(value, str | int | np.integer | None):
        raise ValueError(f"a {type(value).__name__} stands where text belongs")
    text = "" if value is None else str(value).encode().decode()
    return unicodedata.normalize("NFC", " ".join(text.split()))


def _read_signjoey(path: Path, pose: PoseConfig) -> Entries:
    def signal(sign: Any, name: str) -> Signal:
        with reading(f"{name} in {path}", "an array"):
            array = sign.numpy() if isinstance(sign, pickles.Array) else None
        return signal_of_array(np.empty(0) if array is None else array, pose, path)

    records = pickles.load(path)
    if not isinstance(records, list) or not all(isinstance(r, dict) for r in records):
        raise JaxsltError(f"{path} is not SignJoey's list of clips with name, sign and text.")
    entries: Entries = []
    with reading(path, "a SignJoey file whose clips have names"):
        for record in records:
            text, gloss, signer = (words(record.get(key)) for key in ("text", "gloss", "signer"))
            clip = Clip(words(record["name"]), text, gloss, signer)
            entries.append((clip, partial(signal, record.get("sign"), clip.id)))
    return entries


def _read_skels(path: Path) -> Entries:
    def signal(start: int, size: int, number: int) -> Signal:
        what = f"{path}, line {number}"
        with reading(what, "a line of numbers"), path.open("rb") as file:
            file.seek(start)
            values = np.array(file.read(size).decode("utf-8-sig").split(), float)
        counter = values[_SKELETON :: _SKELETON + 1]
        if len(values) % (_SKELETON + 1) or (np.diff(counter) < 0).any():
            raise JaxsltError(f"{what} is not frames of {_SKELETON} values and a rising counter.")
        return Signal("features", as_frames(values.reshape(-1, _SKELETON + 1)[:, :-1], what))

    readers, start = [], 0
    with reading(path, "a .skels file"), path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if line.strip():
                readers.append(partial(signal, start, len(line), number))
            start += len(line)
    columns = {".files": [str(number) for number in range(1, len(readers) + 1)]}
    for side in bundle_files(path)[1:]:
        lines = read_lines(side)
        if len(lines) < len(readers) or any(line.strip() for line in lines[len(readers) :]):
            raise JaxsltError(
                f"{side} has {len(lines)} lines for the {len(readers)} clips of {path.name}."
            )
        columns[side.suffix] = [words(line) for line in lines]
    blank = [""] * len(readers)
    fields = zip(*(columns.get(key, blank) for key in (".files", ".text", ".gloss")), strict=False)
    return [(Clip(*row), read) for row, read in zip(fields, readers, strict=False)]
