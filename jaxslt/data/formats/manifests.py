"""A table's rows as clips, and where each clip's signal is."""

import collections
import functools
import os
import re
import unicodedata
from pathlib import Path
from typing import TypeVar

import msgspec

from jaxslt import progress
from jaxslt.config.schema import Columns
from jaxslt.data.clips import Clip, Location, Span
from jaxslt.data.formats.arrays import CONTAINERS
from jaxslt.data.formats.tables import column_name, read_table
from jaxslt.data.poses.video import VIDEOS
from jaxslt.errors import JaxsltError, listing

T = TypeVar("T")
# Ours first, then the names in PHOENIX, How2Sign, fairseq and MultimodalHugs. The first found wins.
_NAMES = {
    "id": ("id", "sentence_name", "name", "clip_id", "sentence_id"),
    "path": (
        *("path", "file", "filename", "file_name", "signal", "source_signal", "signs_file"),
        *("audio", "video", "video_name"),
    ),
    "text": ("text", "translation", "sentence", "tgt_text", "output", "output_text"),
    "gloss": ("gloss", "orth", "glosses"),
    "signer": ("signer", "speaker", "signer_id"),
    "start": ("start", "start_realigned", "signal_start", "source_start", "signs_offset"),
    "end": ("end", "end_realigned", "signal_end", "source_end", "signs_length"),
    "split": ("split", "subset", "partition"),
}
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "development", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_WORDS = ("text", "gloss", "signer")
_MILLISECONDS = ("signal_start", "signal_end", "source_start", "source_end")
_RECORDINGS = ("video", "video_name")  # Published tables, whose clips users keep under their ids.
_SUFFIXES = (".npy", ".pose", ".npz", ".h5", ".hdf5", *VIDEOS, "", ".txt")
_IN_CONTAINER = re.compile(rf"(.*(?:{'|'.join(map(re.escape, CONTAINERS))})):(.+)", re.IGNORECASE)


def read_manifest(
    path: Path, root: Path | None, columns: Columns, suffixes: tuple[str, ...] = _SUFFIXES
) -> list[tuple[Clip, Location]]:
    """`suffixes` are tried, in their order, on a name that is written without one."""
    chosen = {role: column_name(n) for role, n in msgspec.structs.asdict(columns).items() if n}
    names = _NAMES | {role: (name,) for role, name in chosen.items()}
    header, rows = read_table(path, {name for each in names.values() for name in each})
    if missing := [name for name in chosen.values() if name not in header]:
        raise JaxsltError(f"{path} has no column {missing[0]}. It has {listing(header, 20)}.")
    found = {}
    for role, candidates in names.items():
        free = (
            n for n in candidates if n in header and (role in chosen or n not in chosen.values())
        )
        if name := next(free, None):
            if header.count(name) > 1:
                raise JaxsltError(f"{path} has two columns named {name}. Rename one.")
            found[role] = name
    if not found.keys() & {"id", "path", "gloss"}:
        raise JaxsltError(
            f"{path} has neither an id nor a path column, only {listing(header, 20)}. "
            "Rename one, or name it with data.columns or --column."
        )
    finder = _Finder(root or path.parent, suffixes)
    clips = []
    for number, (line, cells) in enumerate(rows, 1):
        row = {role: cells[header.index(name)] for role, name in found.items()}
        span = _span(row, found, f"{path}, line {line}")
        written = row.get("path", "").replace("\\", "/")
        if "id" in found and not row["id"]:
            raise JaxsltError(
                f"{path}, line {line}: the id is empty. Fill it in or delete the row."
            )
        name = row.get("id") or _default_id(written, span) or str(number)
        location = finder.by_path(written, name, span) if written else finder.by_id(name, span)
        if found.get("path") in _RECORDINGS and (span or not os.path.isfile(location.path)):
            own = finder.by_id(name, None)
            if "*" in written or (own.path != location.path and os.path.exists(own.path)):
                location = own
        text, gloss, signer = (" ".join(row.get(role, "").split()) for role in _WORDS)
        clips.append((Clip(name, text, gloss, signer, split=row.get("split", "")), location))
    return clips


def split_of(clip: Clip) -> str:
    """Our name for the clip's split, or its table's where we have none."""
    return _SPLITS.get(clip.split.lower(), clip.split)


def of_split(rows: list[tuple[Clip, T]], split: str | None, path: Path) -> list[tuple[Clip, T]]:
    """The rows of `split`, where the table has several. Otherwise all of them."""
    counts = collections.Counter(split_of(clip) for clip, _ in rows)
    if len(counts) < 2:
        return rows
    found = listing(f"{count:,} of {name or 'none'}" for name, count in counts.items())
    if split is None or not counts.keys() & _SPLITS:
        progress.say(f"Warning: {path} has several splits ({found}), and all are read as one.")
        return rows
    if split not in counts:
        raise JaxsltError(f"{path} has no clip of the split {split}, only {found}.")
    if counts.keys() - _SPLITS:
        progress.say(f"Warning: {path} has {found}. Only train, dev and test are ever read.")
    return [row for row in rows if split_of(row[0]) == split]


def locate(argument: str) -> Location:
    """A clip named on its own: a path, or FILE:KEY for an array in a container."""
    match = _IN_CONTAINER.fullmatch(argument)
    return Location(Path(match[1]), match[2]) if match else Location(Path(argument))


def _default_id(path: str, span: Span | None) -> str:
    name = re.sub(r"\.\w+$", "", path)
    return f"{name}_{span.start:g}-{span.end or 0:g}" if span else name


def _span(row: dict[str, str], columns: dict[str, str], where: str) -> Span | None:
    start, end = (_time(row.get(role, ""), f"{where}: {role}") for role in ("start", "end"))
    if start <= 0 and end <= 0:  # How PHOENIX (-1) and MultimodalHugs (0) write "all of it".
        return None
    if columns.get("end") == "signs_length":
        return Span(start, start + end, "frames")
    scale = 1000 if columns.get("end", columns.get("start")) in _MILLISECONDS else 1
    return Span(max(start, 0) / scale, end / scale if end > 0 else None, "seconds")


def _time(cell: str, where: str) -> float:
    number = r"(\d{1,12}([.,]\d*)?|[.,]\d+)([eE][-+]?0?\d)?"
    if not re.fullmatch(rf"-1([.,]0*)?|(\d{{1,3}}:){{0,2}}{number}|", cell):
        raise JaxsltError(f"{where} is {cell!r}. Write seconds (12.5) or a time (0:00:12.5).")
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell):
        raise JaxsltError(f"{where} is {cell!r}, where the comma may mean two things. Use a dot.")
    parts = (cell or "0").replace(",", ".").split(":")
    return sum(float(part) * 60**power for power, part in enumerate(reversed(parts)))


class _Finder:
    """Finds files under a root, which may itself be one .npz or HDF5 file."""

    def __init__(self, root: Path, suffixes: tuple[str, ...]) -> None:
        self.root, self.suffixes = root, suffixes

    def by_path(self, written: str, name: str, span: Span | None) -> Location:
        if self.root.suffix.lower() in CONTAINERS:
            return Location(self.root, locate(written).key or written, span)
        if match := _IN_CONTAINER.fullmatch(written):
            return Location(self._find(match[1]) or self.root / match[1], match[2], span)
        path = self._find(written) or self.root / written
        return Location(path, f"?{name}" if path.suffix.lower() in CONTAINERS else None, span)

    def by_id(self, name: str, span: Span | None) -> Location:
        if self.root.suffix.lower() in CONTAINERS:
            return Location(self.root, name, span)
        if not name.startswith(("/", "~")) and ".." not in name.split("/"):
            if self._find(name):
                return self.by_path(name, name, span)
            if self._only_container:
                return Location(self._only_container, name, span)
        return Location(self.root / f"{name.replace('/', '_')}{self.suffixes[0]}", None, span)

    def _find(self, written: str) -> Path | None:
        """The file with either form of accents, and with a suffix if it was written without."""
        forms = dict.fromkeys(unicodedata.normalize(form, written) for form in ("NFC", "NFD"))
        suffixes = ("", *self.suffixes) if Path(written).suffix else self.suffixes
        for suffix in suffixes:
            for form in forms:
                path = self.root / os.path.expanduser(form + suffix)
                if os.path.exists(path):
                    return path
        return None

    @functools.cached_property
    def _only_container(self) -> Path | None:
        files = [file for suffix in CONTAINERS for file in self.root.glob(f"*{suffix}")]
        return files[0] if len(files) == 1 and files[0].suffix != ".zip" else None
