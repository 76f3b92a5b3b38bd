"""Keeps the recordings that were read last, so that one is not read again for each of its clips."""

import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from jaxslt.data.clips import Frames
from jaxslt.data.poses.points import Poses
from jaxslt.errors import reading

BYTES = 2**29  # The latest recording is kept even if it is larger.


class _Kept(NamedTuple):
    stamp: list[tuple[int, int, int]]
    frames: Frames | Poses
    size: int


class RecentRecordings:
    """Recordings by their path and key. The one that was used least recently is dropped first."""

    def __init__(self) -> None:
        self._kept: dict[tuple[Path, str | None], _Kept] = {}
        self._size, self._lock = 0, threading.Lock()

    def get(
        self, path: Path, key: str | None, read: Callable[[], Frames | Poses]
    ) -> Frames | Poses:
        """Return a recording, and call `read` only if it is not kept or its file has changed."""
        name, stamp = (path.absolute(), key), _stamp(path)
        with self._lock:
            if kept := self._kept.pop(name, None):
                self._size -= kept.size
            if kept is None or kept.stamp != stamp:
                frames = read()
                kept = _Kept(stamp, frames, _bytes_of(frames))
            while self._kept and self._size + kept.size > BYTES:
                self._size -= self._kept.pop(next(iter(self._kept))).size
            self._kept[name] = kept
            self._size += kept.size
        return kept.frames


def _bytes_of(frames: Frames | Poses) -> int:
    if isinstance(frames, Frames):
        return frames.values.nbytes
    return sum(component.nbytes for component in frames.components.values())


def _stamp(path: Path) -> list[tuple[int, int, int]]:
    """Return what changes when a file does, or any file of a folder."""
    with reading(path, "a recording"):
        found = [entry.stat() for entry in os.scandir(path)] if path.is_dir() else [path.stat()]
    return [(each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in found]
