"""A split's file as clips, and where each clip's signal is."""

import collections
import dataclasses
import os
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from jaxslt import files, progress
from jaxslt.config.schema import Columns
from jaxslt.data.clips import Clip, Frames, Location, Rows, Span
from jaxslt.data.formats import cues, dialects, pickles, records, tables
from jaxslt.data.formats.dialects import NAMES, SPLIT_NAMES, KnownColumn
from jaxslt.data.formats.finding import SUFFIXES, Finder
from jaxslt.data.formats.skels import read_skels
from jaxslt.data.formats.tables import column_name
from jaxslt.data.poses.video import VIDEOS
from jaxslt.errors import JaxsltError, listing, reading

T = TypeVar("T")

_TABLES = (".tsv", ".csv", ".jsonl", ".json", ".xlsx", ".xls", ".ods", ".parquet", ".skels")


def is_manifest(path: Path) -> bool:
    """Tell a manifest by its suffix or first bytes. Other text files may be tables too."""
    with reading(path, "a manifest"):
        named = path.suffix.lower() in (*_TABLES, *cues.SUFFIXES)
        return named or path.is_dir() or pickles.is_one(path)


@dataclasses.dataclass
class _Choice:
    """The columns that a user named, by role, and the notes on those that a file lacks."""

    required: dict[str, str]
    optional: dict[str, str]
    lacking: dict[str, str] = dataclasses.field(default_factory=dict)

    def among(self, header: Sequence[str]) -> dict[str, str]:
        """Return the required columns, and those optional ones that the header has."""
        chosen = dict(self.required)
        for role, name in self.optional.items():
            if role not in chosen and column_name(name) in header:
                chosen[role] = name
            elif role not in chosen:
                self.lacking[role] = name
        return chosen


def _by_role(columns: Columns) -> dict[str, str]:
    return {role: name for role, name in msgspec.structs.asdict(columns).items() if name}


def read_manifest(
    path: Path,
    root: Path | None,
    columns: Columns,
    suffixes: tuple[str, ...] = SUFFIXES,
    optional_columns: Columns | None = None,
    warn: Callable[[str], None] = progress.warn,
) -> Rows:
    """Return every row of a table, a pickle, or files of subtitles or annotations.

    Args:
        path: the manifest.
        root: where the clips are, if not beside the manifest.
        columns: columns that must exist.
        suffixes: the suffixes to try, in order, on a clip's name that has none.
        optional_columns: a model's own columns, which are used where the table has them.
        warn: is told of each optional column that the table lacks.
    """
    choice = _Choice(_by_role(columns), _by_role(optional_columns or Columns()))
    rows = _read(path, root, choice, suffixes)
    for role, name in choice.lacking.items():
        warn(
            f"{path} has no column {name}, the model's data.columns.{role}. "
            f"Its {role} is looked for under the usual names."
        )
    return rows


def _read(path: Path, root: Path | None, choice: _Choice, suffixes: tuple[str, ...]) -> Rows:
    suffix = path.suffix.lower()
    if suffix == ".skels":
        return list(read_skels(path))
    if suffix in (".pose", ".npz", ".h5", ".hdf5", *VIDEOS):
        raise JaxsltError(f"{path} holds frames, and no labels. List its clips in a manifest.")
    with reading(path, "a manifest"):
        folder = path if path.is_dir() else None
        pickled = not folder and pickles.is_one(path)
    finder = Finder(root or folder or path.parent, root is not None, suffixes)
    if folder or suffix in cues.SUFFIXES:
        every = files.in_natural_order(path.glob("[!.]*")) if folder else [path]
        if not (annotated := [each for each in every if each.suffix.lower() in cues.SUFFIXES]):
            raise JaxsltError(f"{path} is a folder without .srt, .vtt or .eaf files. Name a file.")
        return [row for each in annotated for row in _of_recording(each, choice, finder)]
    return _of_table(path, choice, finder, pickled)


def _of_recording(path: Path, choice: _Choice, finder: Finder) -> Iterator[tuple[Clip, Location]]:
    names, annotations = cues.read_annotations(path, NAMES, choice.among)
    recording = finder.recording(names, Span(0, None, "seconds"))
    for number, (start, end, *words) in enumerate(annotations, 1):
        if end <= start:
            raise JaxsltError(f"{path}: cue {number} does not end after its start. Correct it.")
        text, gloss, signer = (" ".join(tables.tidy(each).split()) for each in words)
        location = recording._replace(span=Span(start, end, "seconds"))
        yield Clip(f"{path.stem}_{number}", text, gloss, signer), location


def _of_table(path: Path, choice: _Choice, finder: Finder, pickled: bool) -> Rows:
    names = NAMES | {role: (column_name(name),) for role, name in choice.required.items()}
    known = {name for each in names.values() for name in each}
    known |= {column_name(name) for name in choice.optional.values()}
    labels = records.records_in(pickles.load(path), path) if pickled else []
    is_signjoey = bool(labels) and labels[0].keys() >= dialects.SIGNJOEY_KEYS
    if is_signjoey:
        known |= dialects.ALL_NAMES
    header, lines = (
        tables.of_records(labels, known, path) if pickled else tables.read_table(path, known)
    )
    if is_signjoey:
        # SignJoey's files are read alike whatever a config says of its other splits' columns.
        named = choice.optional | choice.required
        given = {"id": "name"} | {role: name for role, name in named.items() if name in labels[0]}
    else:
        given = choice.among(header)
    found = _columns(header, {role: column_name(name) for role, name in given.items()}, path)
    path_column, text_column, end_column = (
        dialects.describe(found.get(role)) for role in ("path", "text", "end")
    )
    places = {role: header.index(name) for role, name in found.items()}
    rows = [{role: cells[place] for role, place in places.items()} for _, cells in lines]
    glosses = _glosses([row.get("gloss", "") for row in rows])
    clips = []
    for number, ((line, _), row) in enumerate(zip(lines, rows, strict=True), 1):
        where = f"{path}, {'record' if pickled else 'line'} {line}"
        if role := next((role for role, cell in row.items() if cell in tables.FAULTS), None):
            raise JaxsltError(f"{where}: {found[role]} is {tables.FAULTS[row[role]]}")
        if "id" in found and not row["id"]:
            raise JaxsltError(f"{where}: the id is empty. Fill it in or delete the row.")
        record = labels[line - 1] if pickled else {}
        key = records.frames_key(record, given.get("path"))
        written = "" if key else row.get("path", "").replace("\\", "/")
        span = None if key else _span(row, found, where)
        name = row.get("id") or _default_id(written, span) or str(number)
        if key:
            location = _record_location(record, key, name, path, finder)
        else:
            location = _file_location(written, name, span, path_column, finder)
        if location.span and end_column.counts_from and not given.keys() & {"start", "end"}:
            location = location._replace(span_columns=(end_column.counts_from, end_column.name))
        text, signer = (" ".join(row.get(role, "").split()) for role in ("text", "signer"))
        if text_column.spaces_characters:
            text = text.replace(" ", "")
        clip = Clip(name, text, glosses[number - 1], signer, split=row.get("split", ""))
        clips.append((clip, location))
    return clips


def _columns(header: list[str], chosen: dict[str, str], path: Path) -> dict[str, str]:
    """Return the name of the column for each role that has one."""
    if missing := [name for name in chosen.values() if name not in header]:
        raise JaxsltError(f"{path} has no column {missing[0]}. It has {listing(header, 20)}.")
    found = {}
    for role, usual in NAMES.items():
        free = (name for name in usual if name in header and name not in chosen.values())
        if name := chosen.get(role) or next(free, None):
            if header.count(name) > 1:
                raise JaxsltError(f"{path} has two columns named {name}. Rename one.")
            found[role] = name
    has_files = "path" in found and dialects.describe(found["path"]).is_recording != "always"
    if "id" not in chosen and has_files and dialects.describe(found.get("id")).yields_to_path:
        del found["id"]
    if not found.keys() & {"id", "path", "gloss"}:
        raise JaxsltError(
            f"{path} has neither an id nor a path column, only {listing(header, 20)}. "
            "Rename one, or name it with data.columns or `columns=`."
        )
    return found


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
    slashes = sum(cell.count("/") for cell in cells) > sum(cell.count(" ") for cell in cells)
    slashes &= sum("/" in cell for cell in cells) > sum(map(bool, cells)) / 2

    def signs(cell: str) -> list[str]:
        if cell.startswith(("['", '["')) and cell.endswith("]"):
            return [each[1:-1] for each in re.findall(r"'[^']*'|\"[^\"]*\"", cell)]
        return cell.split("/") if slashes else [cell]

    return [" ".join(" ".join(signs(cell)).split()) for cell in cells]


def split_of(clip: Clip) -> str:
    """Our name for the clip's split, or its table's where we have none."""
    return SPLIT_NAMES.get(clip.split.lower(), clip.split)


def of_split(
    rows: list[tuple[Clip, T]],
    split: str | None,
    path: Path,
    warn: Callable[[str], None] = progress.warn,
) -> list[tuple[Clip, T]]:
    """Return the rows of `split` if the table has several splits, and else all rows."""
    counts = collections.Counter(split_of(clip) for clip, _ in rows)
    if len(counts) < 2:
        return rows
    found = listing(f"{count:,} of {name or 'none'}" for name, count in counts.items())
    if split is None or not counts.keys() & SPLIT_NAMES:
        warn(f"{path} has several splits ({found}), and all are read as one.")
        return rows
    if split not in counts:
        raise JaxsltError(f"{path} has no clip of the split {split}, only {found}.")
    if counts.keys() - SPLIT_NAMES:
        warn(f"{path} has {found}. Only train, dev and test are ever read.")
    return [row for row in rows if split_of(row[0]) == split]


def _default_id(path: str, span: Span | None) -> str:
    name = re.sub(r"\.\w+$", "", path)
    return f"{name}_{span.start:g}-{span.end or 0:g}" if span else name


def _span(row: dict[str, str], columns: dict[str, str], where: str) -> Span | None:
    start, end = (_time(row.get(role, ""), f"{where}: {role}") for role in ("start", "end"))
    if start <= 0 and end <= 0:  # How PHOENIX (-1) and MultimodalHugs (0) write "all of it".
        return None
    column = dialects.describe(columns.get("end", columns.get("start")))
    if column.counts_from:
        end += start
    if column.unit == "frames":
        return Span(start, end, "frames")
    scale = 1000 if column.unit == "milliseconds" else 1
    return Span(max(start, 0) / scale, end / scale if end > 0 else None, "seconds")


def _time(cell: str, where: str) -> float:
    cell = unicodedata.normalize("NFKC", cell)
    number = r"(\d{1,12}([.,]\d*)?|[.,]\d+)([eE][-+]?0?\d)?"
    if not re.fullmatch(rf"-1([.,]0*)?|(\d{{1,3}}:){{0,2}}{number}|", cell):
        raise JaxsltError(f"{where} is {cell!r}. Write seconds (12.5) or a time (0:00:12.5).")
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell):
        raise JaxsltError(f"{where} is {cell!r}, where the comma may mean two things. Use a dot.")
    parts = (cell or "0").replace(",", ".").split(":")
    return sum(float(part) * 60**power for power, part in enumerate(reversed(parts)))
