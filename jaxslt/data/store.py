"""The feature store: a split's frames in one memory-mapped file.

The file is float32 frames, clip after clip, then a JSON index, its length as eight bytes, and a
magic word. One file means that one rename makes it appear whole.
"""

import struct
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec
import numpy as np
from jaxtyping import Float32

from jaxslt.data.clips import Clip, Kind

VERSION = 1
_TRAILER = struct.Struct("<Q12s")
_MAGIC = b"jaxslt-store"


class Index(msgspec.Struct, frozen=True):
    """What a store holds, apart from its frames."""

    version: int
    stamp: str  # Changes when the files that the store was made from do.
    kind: Kind
    width: int
    clips: list[Clip]


class Store(NamedTuple):
    """An open store. Its frames are mapped into memory, and are not read until they are used."""

    contents: Index
    frames: Float32[np.ndarray, "frames width"]


def append(file: BinaryIO, values: Float32[np.ndarray, "frames width"]) -> None:
    """Write the next clip's frames."""
    file.write(np.ascontiguousarray(values, "<f4").data)


def finish(file: BinaryIO, index: Index) -> None:
    """Write the index after the last clip."""
    encoded = msgspec.json.encode(index)
    file.write(encoded + _TRAILER.pack(len(encoded), _MAGIC))


def open_store(path: Path) -> Store | None:
    """Open a store. Return None if it is absent, damaged or of an unknown version."""
    try:
        with path.open("rb") as file:
            end = file.seek(-_TRAILER.size, 2)
            length, magic = _TRAILER.unpack(file.read())
            file.seek(end - length)
            index = msgspec.json.decode(file.read(length), type=Index)
            shape = (sum(clip.frames for clip in index.clips), index.width)
            if (magic, index.version, 4 * shape[0] * shape[1]) != (_MAGIC, VERSION, end - length):
                return None
            return Store(index, np.memmap(file, "<f4", "r", 0, shape))
    except (OSError, ValueError, OverflowError, msgspec.DecodeError):
        return None
