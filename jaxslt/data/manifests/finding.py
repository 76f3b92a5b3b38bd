"""Finds the file, or the array in a file, that a row's path or id names."""

import collections
import contextlib
import functools
import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jaxslt.data.clips import Frames, Location, Span
from jaxslt.data.frames import pickles
from jaxslt.data.frames.arrays import CONTAINERS, PICKLES
from jaxslt.data.frames.video import VIDEOS
from jaxslt.data.manifests import records
from jaxslt.errors import JaxsltError, listing

# Tried in this order on a name that is written without one. "" is a folder.
SUFFIXES = (".npy", ".pose", ".npz", ".h5", ".hdf5", *VIDEOS, *PICKLES, ".parquet", "", ".txt")
_TIMED = (".pose", *VIDEOS)  # These state their frame rate.
_DEPTH = 2  # The most folders between the root and a clip, as in dev/signer/.
_IN_CONTAINER = re.compile(rf"(.*(?:{'|'.join(map(re.escape, CONTAINERS))})):(.+)", re.IGNORECASE)


def locate(argument: str) -> Location:
    """Find a clip that is named by a path, or by FILE:KEY for an array in a container."""
    match = _IN_CONTAINER.fullmatch(argument)
    return Location(Path(match[1]), match[2]) if match else Location(Path(argument))


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _without_video_suffix(name: str) -> str:
    stem, suffix = os.path.splitext(name)  # noqa: PTH122
    return stem if suffix.lower() in VIDEOS else name


class Finder:
    """Finds clips under a root, which may itself be one file that holds them all.

    Only a root that the user `named` is searched below its top.
    """

    def __init__(self, root: Path, named: bool, suffixes: tuple[str, ...]) -> None:
        self.root, self.named, self.suffixes = root, named, suffixes
        self._is_file = os.path.isfile(root)
        self._entries = functools.cache(self._list)

    def by_path(self, written: str, name: str, span: Span | None) -> Location:
        """Find the clip with the id `name`, whose row has the path `written`."""
        if self._is_file or self.root.suffix.lower() in CONTAINERS:
            return self._inside(locate(written).key or written, span)
        if match := _IN_CONTAINER.fullmatch(written):
            return Location(self._find(match[1]) or self.root / match[1], match[2], span)
        if "*" in written.rpartition("/")[2]:  # A pattern for a folder's frames.
            written = written.rpartition("/")[0] or written
        return self._at(self._find(written, span) or self.root / written, name, span)

    def by_id(self, name: str, span: Span | None) -> Location:
        """Find the file that is named after an id. An id never leads out of the root."""
        if self._is_file or self.root.suffix.lower() in CONTAINERS:
            return self._inside(name, span)
        if not name.startswith(("/", "~")) and ".." not in name.split("/"):
            if _IN_CONTAINER.fullmatch(name):
                return self.by_path(name, name, span)
            if path := self._find(name, span):
                return self._at(path, name, span)
            if self._only_container:
                return Location(self._only_container, name, span)
        flat = _without_video_suffix(name).replace("/", "_")
        return Location(self.root / f"{flat}{self.suffixes[0]}", None, span)

    @property
    def root_is_recording(self) -> bool:
        """Whether the root is one file, which subtitles or annotations then describe."""
        return self._is_file and self.root.suffix.lower() not in CONTAINERS

    def recording(self, names: Sequence[str], span: Span) -> Location:
        """Find the first of `names` that exists. A root that is a file is the recording."""
        if self.root_is_recording:
            return Location(self.root, None, span)
        found = [self.by_path(name, _without_video_suffix(name), span) for name in names]
        return next((each for each in found if os.path.exists(each.path)), found[0])

    def _at(self, path: Path, name: str, span: Span | None) -> Location:
        """Return a file's location. The key ?NAME means that array, or else the only one."""
        return Location(path, f"?{name}" if path.suffix.lower() in CONTAINERS else None, span)

    def _inside(self, key: str, span: Span | None) -> Location:
        if self.root.suffix.lower() in CONTAINERS:
            return Location(self.root, key, span)
        return Location(self.root, key, span, functools.partial(self._frames_in_root, key))

    def _frames_in_root(self, key: str) -> Frames:
        if isinstance(held := self._records, JaxsltError):
            raise JaxsltError(str(held))
        record = held.get(key) or held.get(_without_video_suffix(key))
        if record is None or (field := records.frames_key(record)) is None:
            raise JaxsltError(f"{self.root} has no frames for {key}. It has {listing(held, 3)}.")
        return records.frames_of_record(record, field, f"{self.root}:{key}")

    @functools.cached_property
    def _records(self) -> dict[str, Any] | JaxsltError:
        """The root's records by id. An error is kept too, so that the file is read only once."""
        try:
            found = records.records_in(pickles.load(self.root), self.root)
        except JaxsltError as error:
            return error
        named = ((each.get(key), each) for each in found for key in ("clip_key", "id", "name"))
        return {name: each for name, each in named if isinstance(name, str)}

    def _find(self, written: str, span: Span | None = None) -> Path | None:
        """Find a file whose name may differ in its form of accents or in its suffix."""
        suffixes = self.suffixes
        if span and span.unit == "seconds":
            suffixes = tuple(sorted(suffixes, key=lambda suffix: suffix not in _TIMED))
        folder, last = os.path.split(_composed(os.path.expanduser(written)))
        names = [last] if "." in last else []
        names += [last + end for end in suffixes]
        if (bare := _without_video_suffix(last)) != last:
            names += [bare + end for end in suffixes]
        entries = self._entries(folder)
        if name := next((name for name in names if name in entries), None):
            return Path(entries[name])
        if not self.named or os.path.isabs(folder):  # noqa: PTH117
            return None
        for name in names:
            ending = f"/{folder}/{name}".replace("//", "/")
            found = [
                p for p in self._below.get(name, ()) if _composed(p.as_posix()).endswith(ending)
            ]
            if len(found) > 1:
                raise JaxsltError(
                    f"{written} may be {listing(found, 2)}. Name one folder as the root, or "
                    "write each clip's path."
                )
            if found:
                return found[0]
        return None

    def _list(self, folder: str) -> dict[str, str]:
        """Return a folder's paths by name, and also by that name with a lower-case suffix."""
        for form in ("NFC", "NFD"):
            path = self.root / unicodedata.normalize(form, folder)
            with contextlib.suppress(OSError, ValueError), os.scandir(path) as entries:
                found = {_composed(entry.name): entry.path for entry in entries}
                parts = (name.rpartition(".") for name in found)
                return {a + dot + b.lower(): found[a + dot + b] for a, dot, b in parts if a} | found
        return {}

    @functools.cached_property
    def _below(self) -> dict[str, list[Path]]:
        """The absolute paths of the clips under the root, by their names."""
        found, root = collections.defaultdict(list), self.root.absolute()
        ends = tuple(filter(None, self.suffixes))
        for folder, folders, names in os.walk(root):
            for name in (*folders, *(n for n in names if n.endswith(ends))):
                found[_composed(name)].append(Path(folder, name))
            if len(Path(folder).parts) - len(root.parts) >= _DEPTH:
                folders.clear()
        return found

    @functools.cached_property
    def _only_container(self) -> Path | None:
        if ".npz" not in self.suffixes:  # Only videos are looked for.
            return None
        files = [file for suffix in CONTAINERS for file in self.root.glob(f"*{suffix}")]
        return files[0] if len(files) == 1 and files[0].suffix != ".zip" else None
