"""A split's file as clips, and where each clip's signal is."""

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
from jaxslt.data.manifests import columns, cues, dialects, records, tables, timed_text, times
from jaxslt.data.manifests.columns import Choice, ColumnUse
from jaxslt.data.manifests.dialects import SPLIT_NAMES, KnownColumn
from jaxslt.data.manifests.finding import SUFFIXES, Finder, is_named_after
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
    """Return every row of a table, a pickle, or files of subtitles or annotations.

    Args:
        path: the manifest.
        root: where the clips are, if not beside the manifest.
        columns: columns that must exist.
        suffixes: the suffixes to try, in order, on a clip's name that has none.
        optional_columns: a model's own columns, which are used where the table has them.
        warn: is told of whatever is left out, or may have been meant otherwise.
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
    finder = Finder(root or folder or path.parent, root is not None, suffixes)
    if folder or suffix in cues.SUFFIXES:
        return Manifest(*timed_text.read_recordings(path, choice, finder, warn))
    return _TableOfClips(path, choice, finder, pickled).read(warn)


class _TableOfClips:
    """A table or a pickle of records, with a column chosen for each role."""

    def __init__(self, path: Path, choice: Choice, finder: Finder, pickled: bool) -> None:
        self.path, self.finder = path, finder
        self.records = records.records_in(pickles.load(path), path) if pickled else []
        known = choice.known_names()
        is_signjoey = pickled and self.records[0].keys() >= dialects.SIGNJOEY_KEYS
        if is_signjoey:
            known |= dialects.ALL_NAMES
        self.header, self.lines = (
            tables.of_records(self.records, known, path)
            if pickled
            else tables.read_table(path, known)
        )
        if is_signjoey:
            # SignJoey's files are read alike whatever a config says of its other splits' columns.
            named = (choice.optional | choice.required).items()
            self.given = {"id": "name"} | {
                role: name
                for role, name in named
                if name in self.records[0] or columns.JOINER in name  # Several are refused.
            }
        else:
            self.given = choice.among(self.header)
        self.times = times.choose(self.header, self.given, path)
        self.found = columns.choose(self.header, self.given, path) | self.times.names
        places = {role: self.header.index(name) for role, name in self.found.items()}
        self.rows = [{role: cells[at] for role, at in places.items()} for _, cells in self.lines]
        self.uses = collections.Counter(row.get("path") for row in self.rows)
        self.left_whole: list[str] = []  # The clips whose times are not applied.
        self.frames_key: str | None = None  # Where records hold their frames.

    def read(self, warn: Warn) -> Manifest:
        glosses = _glosses([row.get("gloss", "") for row in self.rows])
        spaces_characters = dialects.describe(self.found.get("text")).spaces_characters
        clips = []
        for index, row in enumerate(self.rows):
            name, location = self._locate(index)
            text, signer = (" ".join(row.get(role, "").split()) for role in ("text", "signer"))
            if spaces_characters:
                text = text.replace(" ", "")
            clip = Clip(name, text, glosses[index], signer, split=row.get("split", ""))
            clips.append((clip, location))
        if self.left_whole:
            start, end = self.times.names.values()
            warn(
                f"{self.path}: {len(self.left_whole):,} files are named after their clips "
                f"({listing(self.left_whole, 3)}), so they are read whole, as if already cut. To "
                f'cut them by {start} and {end}, add `columns={{"start": "{start}"}}`.'
            )
        used = self.found | self.times.described()
        if self.frames_key:
            used["path"] = tables.column_name(self.frames_key)
        read = {"", *self.found.values(), used.get("path")}
        ignored = [name for name in self.header if name not in read]
        self._report_unread_times(ignored, [at for _, at in clips], warn)
        self._report_missing_times(clips, warn)
        return Manifest(clips, ColumnUse(used, ignored))

    def _locate(self, index: int) -> tuple[str, Location]:
        """Return the id of a row's clip, and where its frames are."""
        row, line = self.rows[index], self.lines[index][0]
        where = f"{self.path}, {'record' if self.records else 'line'} {line}"
        if role := next((role for role, cell in row.items() if cell in tables.FAULTS), None):
            raise JaxsltError(f"{where}: {self.found[role]} is {tables.FAULTS[row[role]]}")
        if "id" in self.found and not row["id"]:
            raise JaxsltError(f"{where}: the id is empty. Fill it in or delete the row.")
        record = self.records[line - 1] if self.records else {}
        if key := records.frames_key(record, self.given.get("path")):
            self.frames_key, name = key, row.get("id") or str(index + 1)
            return name, _record_location(record, key, name, self.path, self.finder)
        written = row.get("path", "").replace("\\", "/")
        has_own_file = not written or self.uses[row["path"]] == 1
        may_be_cut = self.times.may_describe_cut_files and has_own_file
        if may_be_cut and "id" in row and (not written or is_named_after(written, row["id"])):
            self.left_whole.append(row["id"])
            span = None
        elif may_be_cut and written and self.times.are_unknown(row):
            span = None
        else:
            span = self.times.span(row, where)
        name = row.get("id") or _default_id(written, None if may_be_cut else span) or str(index + 1)
        path_column = dialects.describe(self.found.get("path"))
        location = _file_location(written, name, span, path_column, self.finder)
        start, end = self.times.start, self.times.end
        if location.span and start and end and self.times.leave_it_to_the_lengths:
            location = location._replace(span_columns=(start.name, end.name))
        return name, location

    def _report_missing_times(self, clips: Rows, warn: Warn) -> None:
        """Name the clips that are whole files because their cells hold no times."""
        recordings = {(at.path, at.key) for _, at in clips if at.span}
        whole = [
            clip.id
            for (clip, at), row in zip(clips, self.rows, strict=True)
            if not at.span and ((at.path, at.key) in recordings or self.times.are_unknown(row))
        ]
        if whole:
            warn(
                f"{self.path} has no times for {listing(whole, 3)}, so the whole file is read. "
                f"If it is a longer recording, fill in {' and '.join(self.times.names.values())}."
            )

    def _report_unread_times(
        self, ignored: list[str], locations: list[Location], warn: Warn
    ) -> None:
        """Name the ignored columns that seem to hold times. Refuse them if rows share a file."""
        if self.times.are_settled or "path" not in self.found:
            return
        unread = {}
        for name in ignored:
            place = self.header.index(name)
            cells = [cells[place] for _, cells in self.lines]
            if times.may_hold_times(name, cells, self.times.start is not None):
                unread[name] = cells
        if not unread:
            return
        cause = f"{self.path}: {listing(unread)} may say where each clip is, but jaxslt"
        first_times: dict[tuple[Path, str | None], tuple[str, ...]] = {}
        for at, values in zip(locations, zip(*unread.values(), strict=True), strict=True):
            is_shared = first_times.setdefault((at.path, at.key), values) != values
            if is_shared and os.path.exists(at.path):
                raise JaxsltError(
                    f"{cause} cannot tell how, and several rows name {at.path.name}. {times.ADVICE}"
                )
        warn(f"{cause} does not cut the files by that. {times.ADVICE}")


def _file_location(
    written: str, name: str, span: Span | None, column: KnownColumn, finder: Finder
) -> Location:
    """Return the location of the clip `name`, whose row has the path `written`, or none."""
    location = finder.by_path(written, name, span) if written else finder.by_id(name, span)
    if column.is_recording == "never":
        return location
    is_in_root_file = location.key is not None and location.path == finder.root
    names_the_clip = not (span or is_in_root_file) and os.path.isfile(location.path)
    if column.is_recording == "sometimes" and names_the_clip:
        return location
    own = finder.by_id(name, None)  # A file of the clip's own is already cut.
    is_elsewhere = (own.path, own.key) != (location.path, location.key)
    if "*" in written or (is_elsewhere and os.path.exists(own.path)):
        return own
    return location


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


def _glosses(cells: list[str]) -> list[str]:
    """Separated by spaces, where a table has them as lists or, in most rows, between slashes."""
    # The protocols of the DGS Corpus give each gloss its first and last frame, as in MEIN/5/18.
    if all(re.fullmatch(r"[^/]+/-?\d+/-?\d+", sign) for cell in cells for sign in cell.split()):
        return [" ".join(sign.partition("/")[0] for sign in cell.split()) for cell in cells]
    slashes = sum(cell.count("/") for cell in cells) > sum(cell.count(" ") for cell in cells)
    slashes &= sum("/" in cell for cell in cells) > sum(map(bool, cells)) / 2

    def signs(cell: str) -> list[str]:
        if cell.startswith(("['", '["')) and cell.endswith("]"):
            return [each[1:-1] for each in re.findall(r"'[^']*'|\"[^\"]*\"", cell)]
        return cell.split("/") if slashes else [cell]

    return [" ".join(" ".join(signs(cell)).split()) for cell in cells]


def gloss_cells(glosses: list[str]) -> list[str]:
    """Return a column that reads back as these glosses. Lists keep a sign such as AND/OR whole."""
    if _glosses(glosses) == glosses:
        return glosses

    def as_list(gloss: str) -> str:
        signs = (f'"{sign}"' if "'" in sign else f"'{sign}'" for sign in gloss.split())
        return f"[{', '.join(signs)}]" if gloss else ""

    return [as_list(gloss) for gloss in glosses]


def split_of(clip: Clip) -> str:
    """Our name for the clip's split, or its table's where we have none."""
    return SPLIT_NAMES.get(clip.split.lower(), clip.split)


def of_split(
    rows: list[tuple[Clip, T]],
    split: str | None,
    path: Path,
    warn: Warn = progress.warn,
) -> list[tuple[Clip, T]]:
    """Return the rows of `split`. Without one, or if the table has only one, return all rows."""
    counts = collections.Counter(split_of(clip) for clip, _ in rows)
    if split is None or len(counts) < 2:
        return rows
    found = _described(counts)
    if not counts.keys() & SPLIT_NAMES or "" in counts:
        raise JaxsltError(
            f"{path} has {found} as its splits. Name each row's train, dev or test. {_ALL_ROWS}"
        )
    if split not in counts:
        raise JaxsltError(f"{path} has no clip of the split {split}, only {found}.")
    if counts.keys() - SPLIT_NAMES:
        warn(f"{path} has {found}. Only train, dev and test are ever read.")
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
