"""Reads a manifest as rows: each clip's labels, and where its frames are."""

import collections
import os
import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from jaxslt import progress
from jaxslt.config.schema import Columns
from jaxslt.data.clips import Clip, Frames, Location, Rows, Span
from jaxslt.data.frames import pickles
from jaxslt.data.frames.video import VIDEOS
from jaxslt.data.manifests import (
    columns,
    cues,
    dialects,
    glosses,
    records,
    tables,
    timed_text,
    times,
)
from jaxslt.data.manifests.columns import Choice, ColumnUse
from jaxslt.data.manifests.dialects import SPLIT_NAMES
from jaxslt.data.manifests.finding import SUFFIXES, Finder
from jaxslt.data.manifests.sign_folders import read_sign_folders
from jaxslt.data.manifests.skels import read_skels
from jaxslt.errors import JaxsltError, listing, reading
from jaxslt.progress import Warn

T = TypeVar("T")

_TABLES = (".tsv", ".csv", ".jsonl", ".json", ".xlsx", ".xls", ".ods", ".parquet", ".skels")
_ALL_ROWS = 'To read all rows, add `columns={"split": "none"}`.'


def is_manifest(path: Path) -> bool:
    """Tell a manifest by its suffix or first bytes. Other text files may be tables too."""
    with reading(path, "a manifest"):
        named = path.suffix.lower() in (*_TABLES, *cues.SUFFIXES)
        return named or path.is_dir() or pickles.is_one(path)


class Manifest(NamedTuple):
    """A manifest's rows, and the columns or tiers that they were read from."""

    rows: Rows
    columns: ColumnUse


def read_manifest(
    path: Path,
    root: Path | None,
    columns: Columns,
    suffixes: tuple[str, ...] = SUFFIXES,
    optional_columns: Columns | None = None,
    warn: Warn = progress.warn,
) -> Rows:
    """Return every row of a table, a pickle, files of subtitles or annotations, or sign folders.

    Args:
        path: the manifest.
        root: where the clips are, if not beside the manifest.
        columns: columns that must exist.
        suffixes: the suffixes to try, in order, on a clip's name that has none.
        optional_columns: a model's own columns, which are used where the table has them.
        warn: is told of whatever is left out.
    """
    choice = Choice.of(columns, optional_columns or Columns())
    rows = _read(path, root, choice, suffixes, warn).rows
    for role, name in choice.lacking.items():
        warn(
            f"{path} has no column {name}, the model's data.columns.{role}. "
            f"Its {role} is looked for under the usual names."
        )
    return rows


def columns_to_read(
    path: Path, root: Path | None, columns: Columns, optional_columns: Columns
) -> Columns:
    """Return `columns`, together with those of `optional_columns` that the manifest has."""
    choice = Choice.of(columns, optional_columns)
    _read(path, root, choice, SUFFIXES, lambda warning: None)
    found = {role: name for role, name in choice.optional.items() if role not in choice.lacking}
    return Columns(**found | choice.required)


def column_use(path: Path, root: Path | None, columns: Columns) -> ColumnUse:
    """Return the columns that `read_manifest` uses, and those that it ignores."""
    return _read(path, root, Choice.of(columns, Columns()), SUFFIXES, lambda warning: None).columns


def _read(
    path: Path, root: Path | None, choice: Choice, suffixes: tuple[str, ...], warn: Warn
) -> Manifest:
    suffix = path.suffix.lower()
    if suffix == ".skels":
        return Manifest(list(read_skels(path)), ColumnUse())
    if suffix in (".pose", ".npz", ".h5", ".hdf5", *VIDEOS):
        raise JaxsltError(f"{path} holds frames, and no labels. List its clips in a manifest.")
    with reading(path, "a manifest"):
        folder = path if path.is_dir() else None
        pickled = not folder and pickles.is_one(path)
    if folder and not timed_text.files_in(folder):
        return Manifest(read_sign_folders(folder, suffixes), ColumnUse({"text": "folder's name"}))
    finder = Finder(root or folder or path.parent, root is not None, suffixes)
    if folder or suffix in cues.SUFFIXES:
        return Manifest(*timed_text.read_recordings(path, choice, finder, warn))
    return _TableOfClips(path, choice, finder, pickled).read()


class _TableOfClips:
    """A table or a pickle of records, with a column chosen for each role."""

    def __init__(self, path: Path, choice: Choice, finder: Finder, pickled: bool) -> None:
        self.path, self.finder = path, finder
        self.records = records.records_in(pickles.load(path), path) if pickled else []
        known = choice.known_names()
        is_signjoey = pickled and self.records[0].keys() >= dialects.SIGNJOEY_KEYS
        if is_signjoey:
            known |= dialects.ALL_NAMES
        if pickled:
            self.table = tables.of_records(self.records, known, path)
        else:
            self.table = tables.read_table(path, known)
        header = self.table.header
        if is_signjoey:
            # SignJoey's files are read alike whatever a config says of its other splits' columns.
            named = (choice.optional | choice.required).items()
            self.given = {"id": "name"} | {
                role: name
                for role, name in named
                if name in self.records[0] or columns.JOINER in name  # Several are refused.
            }
        else:
            self.given = choice.among(header)
        self.dialect = dialects.dialect_of(header)
        self.gloss_separator: str | None = self.dialect.gloss_separator
        if "gloss" in self.given:
            self.given["gloss"], stated = columns.split_option(
                self.given["gloss"], glosses.SEPARATORS
            )
            self.gloss_separator = stated or self.gloss_separator
        self.found = columns.choose(self.table, self.given, self.dialect, path)
        self.times = times.choose(self.table, self.given, self.dialect, path)
        self.found |= self.times.names
        self.frames_key: str | None = None  # Where records hold their frames.

    def read(self) -> Manifest:
        header = self.table.header
        places = {role: header.index(name) for role, name in self.found.items()}
        clips, without_times = [], []
        for number, (line, cells) in enumerate(self.table.rows, 1):
            row = {role: cells[place] for role, place in places.items()}
            clips.append(self._read_row(row, number, line))
            if not (row.get("start") or row.get("end")):
                without_times.append(clips[-1])
        self._refuse_forgotten_times(clips, without_times)
        used = self.found | self.times.described()
        if self.frames_key:
            used["path"] = tables.column_name(self.frames_key)
        read = {"", *self.found.values(), used.get("path")}
        return Manifest(clips, ColumnUse(used, [name for name in header if name not in read]))

    def _read_row(self, row: dict[str, str], number: int, line: int) -> tuple[Clip, Location]:
        """Return the clip of a row, whose cells are given by role, and where its frames are."""
        where = f"{self.path}, {'record' if self.records else 'line'} {line}"
        if role := next((role for role, cell in row.items() if cell in tables.FAULTS), None):
            raise JaxsltError(f"{where}: {self.found[role]} is {tables.FAULTS[row[role]]}")
        if "id" in self.found and not row["id"]:
            raise JaxsltError(f"{where}: the id is empty. Fill it in or delete the row.")
        record = self.records[line - 1] if self.records else {}
        if key := records.frames_key(record, self.given.get("path")):
            self.frames_key, name = key, row.get("id") or str(number)
            location = _record_location(record, key, name, self.path, self.finder)
        else:
            written, span = row.get("path", "").replace("\\", "/"), self.times.span(row, where)
            name = row.get("id") or (_default_id(written, span) if written else str(number))
            location = self._file_location(written, name, span, where)
        text, signer = (" ".join(row.get(role, "").split()) for role in ("text", "signer"))
        if self.found.get("text") == "label_char":  # CSL-Daily lists a sentence's characters.
            text = text.replace(" ", "")
        column = self.found.get("gloss", "")
        gloss = glosses.read_cell(row.get("gloss", ""), self.gloss_separator, column, where)
        return Clip(name, text, gloss, signer, split=row.get("split", "")), location

    def _file_location(self, written: str, name: str, span: Span | None, where: str) -> Location:
        """Return the location of the clip `name`, whose row has the path `written`, or none."""

        def refuse() -> Frames:
            if "path" in self.found:
                raise JaxsltError(f"{where}: the path is empty. Fill it in or delete the row.")
            raise columns.no_clip_column(self.table.header, self.path)

        if not written and "id" not in self.found:  # Its labels can still be read.
            return Location(self.path, name, None, refuse)
        if not written:
            return self.finder.by_id(name, span)
        location = self.finder.by_path(written, name, span)
        is_clips_own_file = not span and location.key is None and os.path.isfile(location.path)
        if self.found["path"] != self.dialect.recording or is_clips_own_file:
            return location
        cut = self.finder.by_id(name, None)
        is_elsewhere = (cut.path, cut.key) != (location.path, location.key)
        return cut if "*" in written or (is_elsewhere and os.path.exists(cut.path)) else location

    def _refuse_forgotten_times(self, clips: Rows, without_times: Rows) -> None:
        """Refuse empty times in a row whose file is a recording, which other rows cut."""
        recordings = {(at.path, at.key) for _, at in clips if at.span}
        if names := [clip.id for clip, at in without_times if (at.path, at.key) in recordings]:
            raise JaxsltError(
                f"{self.path} has no times for {listing(names, 3)}, but other rows cut the same "
                f"file. Fill in {' and '.join(self.times.names.values())}. To read the whole file, "
                "write 0 in both."
            )


def _record_location(
    record: records.Record, key: Any, name: str, path: Path, finder: Finder
) -> Location:
    """Return where a record's frames are. If it has a placeholder, they are under the root."""
    read = partial(records.frames_of_record, record, key, f"{path}:{name}")
    if not isinstance(record[key], pickles.Array) or record[key].objects is not None:
        return Location(path, name, content=read)
    with reading(f"{path}:{name}", "an array"):
        values = record[key].numpy()
    if values.size > 1 and (len(values) > 1 or values.any()):
        return Location(path, name, content=read)

    def refuse() -> Frames:
        raise JaxsltError(
            f"{path}:{name} is empty but for a placeholder of shape {values.shape}. Name the "
            "frames' folder with `root=` or data.root, or read glosses with data.source: gloss."
        )

    outside = finder.by_id(name, None)
    return outside if finder.named or outside.path.exists() else Location(path, name, None, refuse)


def split_of(clip: Clip) -> str:
    """Return train, dev or test. A split of any other name is returned as its table has it."""
    return SPLIT_NAMES.get(clip.split.lower(), clip.split)


def of_split(rows: list[tuple[Clip, T]], split: str | None, path: Path) -> list[tuple[Clip, T]]:
    """Return the rows of `split`. Without one, or if the table has only one, return all rows."""
    counts = collections.Counter(split_of(clip) for clip, _ in rows)
    if split is None or len(counts) < 2:
        return rows
    found = _described(counts)
    if counts.keys() - SPLIT_NAMES:
        raise JaxsltError(
            f"{path} has {found} as its splits. Name each row's train, dev or test, or delete the "
            f"row. {_ALL_ROWS}"
        )
    if split not in counts:
        raise JaxsltError(f"{path} has no clip of the split {split}, only {found}.")
    return [row for row in rows if split_of(row[0]) == split]


def require_one_split(clips: Iterable[Clip], split: str | None, name: object) -> None:
    """Refuse to score several splits as one, or training rows that were not asked for."""
    counts = collections.Counter(map(split_of, clips))
    if len(counts) > 1:
        raise JaxsltError(
            f"{name} has several splits ({_described(counts)}). Choose one with `split=`. "
            f"{_ALL_ROWS}"
        )
    if "train" in counts and split != "train":
        raise JaxsltError(
            f"{name} has no held-out clip: all its rows say train. Name another table, or ask for "
            'the training clips with `split="train"`.'
        )


def _described(counts: collections.Counter[str]) -> str:
    return listing(f"{count:,} of {name or 'none'}" for name, count in counts.items())


def _default_id(path: str, span: Span | None) -> str:
    name = re.sub(r"\.\w+$", "", path)
    return f"{name}_{span.start:g}-{span.end or 0:g}" if span else name
