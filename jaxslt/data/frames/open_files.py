"""Caches open archives and whole recordings, so that a file is not read again for each clip."""

import threading
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import cachetools

from jaxslt import files

T = TypeVar("T")
BYTES = 2**29
ARCHIVE_BYTES = BYTES // 8  # What an open archive counts as, so that at most eight stay open.
# A larger recording counts as this much. It is then cached too, and its archive fits beside it.
_LARGEST = BYTES - 2 * ARCHIVE_BYTES


class _Entry(NamedTuple):
    stamp: files.Stamp
    content: Any
    size: int


_cache = cachetools.LRUCache[Hashable, _Entry](BYTES, getsizeof=lambda entry: entry.size)
_lock = threading.RLock()  # Reading a recording may open its archive.


def cached(path: Path, part: Hashable, read: Callable[[], T], size_of: Callable[[T], int]) -> T:
    """Return what `read` gives, and call it again only if the file or folder has changed.

    Args:
        path: the file or folder.
        part: tells apart the things that are read from one path.
        read: reads that part.
        size_of: counts the bytes of what `read` gives.
    """
    key, stamp = (path.absolute(), part), files.stamp(path)
    with _lock:
        entry = _cache.get(key)
        if entry is None or entry.stamp != stamp:
            content = read()
            entry = _cache[key] = _Entry(stamp, content, min(size_of(content), _LARGEST))
    return entry.content
