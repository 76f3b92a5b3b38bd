"""Rewrites a manifest's rows for another folder, as the parts of a split and the folds need.

Each row is written under jaxslt's own column names, so that the new manifests need no options.
"""

import contextlib
import dataclasses
import hashlib
import os
import pickle
from collections.abc import Callable, Container, Mapping, Sequence
from pathlib import Path

import msgspec
import numpy as np

from jaxslt import files, progress
from jaxslt.data.clips import Clip, Frames, Location, Rows, Span
from jaxslt.data.frames import arrays
from jaxslt.data.manifests import dialects, glosses, manifests, times
from jaxslt.data.manifests.columns import SET_ASIDE
from jaxslt.data.manifests.tables import as_text, column_name, read_table
from jaxslt.data.opening import open_rows
from jaxslt.data.saved_clips import save_array
from jaxslt.data.spec import DataSpec
from jaxslt.errors import JaxsltError

# Our start and end columns for each unit.
_TIME_COLUMNS = {"seconds": ("start", "end"), "frames": ("clip_start_frame", "clip_end_frame")}


@dataclasses.dataclass(frozen=True)
class RewrittenManifest:
    """A manifest's rows under our column names, with paths that hold in another folder.

    Attributes:
        clips: the clip of each row.
        rows: each row's cells, by column.
        copies: the files that the rows name in place of clips inside a pickle or a .skels file,
            which no path can name. Each comes with a function that reads its frames.
        rivals: the table's own columns that a reader could take in place of ours.
    """

    clips: list[Clip]
    rows: list[dict[str, str]]
    copies: dict[Path, Callable[[], Frames]]
    rivals: set[str]

    def write_copies(self) -> None:
        """Write the files of `copies`. Points go into a dict, whose key says that they are."""
        for path, read in progress.track(self.copies.items(), "Copying clips", len(self.copies)):
            if path.suffix == ".npy":
                save_array(path, read().values)
                continue
            content = pickle.dumps({"keypoints": read().values}, protocol=4)
            if not path.exists() or path.read_bytes() != content:
                files.write(path, content)

    def text(self, chosen: Sequence[int], part: str) -> str:
        """Return a TSV table of the rows with the indices `chosen`, whose split is `part`."""
        columns = {}
        for name in self.rows[0]:
            written = _set_aside(name, self.rows[0]) if name in self.rivals else name
            columns[written] = [self.rows[index][name] for index in chosen]
        if "gloss" in columns:
            columns["gloss"] = list(map(glosses.as_cell, columns["gloss"]))
        columns["split"] = [part] * len(chosen)
        return as_text([list(columns), *zip(*columns.values(), strict=True)])


def rewrite(spec: DataSpec, folder: Path) -> list[RewrittenManifest]:
    """Return each of a spec's manifests, with paths that lead from `folder` to the clips.

    If the spec names no split, all rows are kept. Under a root the paths are absolute, so that they
    also hold while data.root is still set.
    """
    return [_rewrite_one(dataclasses.replace(spec, paths=(path,)), folder) for path in spec.paths]


def _rewrite_one(spec: DataSpec, folder: Path) -> RewrittenManifest:
    (path,), config = spec.paths, spec.config
    found = open_rows(spec, all_splits=True)
    labels = ("id", "text", "gloss", "signer")
    ours = {role: [getattr(clip, role) for clip, _ in found] for role in labels}
    copies = {}
    if config.source != "gloss" and any(_is_there(at) for _, at in found):
        start = None if config.root else folder.resolve()
        ours["path"] = []
        for clip, at in found:
            if content := at.content:
                name = hashlib.sha256(os.fsencode(f"{at.path.resolve()}:{at.key}")).hexdigest()
                suffix = ".pkl" if content().are_points else ".npy"
                at = Location(folder / "clips" / f"{name[:24]}{suffix}")
                copies[at.path] = content
            ours["path"].append(_path_cell(at, clip, start))
    elif config.source != "gloss":
        if config.root:
            raise JaxsltError(f"No clip of {path} is in {config.root}. Check `root=` or data.root.")
        progress.warn(f"no clip of {path} has a file. If they have frames, say where with `root=`.")
    ours |= _time_columns(found)
    columns, rivals = _merged(ours, _original_columns(spec, len(found)))
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    pairs = [(clip, row) for (clip, _), row in zip(found, rows, strict=True)]
    if spec.split:
        pairs = manifests.of_split(pairs, spec.split, path)
    return RewrittenManifest([clip for clip, _ in pairs], [row for _, row in pairs], copies, rivals)


def table_to_fill_in(
    rows: Rows, notes: Mapping[str, Sequence[str]], output: Path | None, *, with_glosses: bool
) -> str:
    """Return a manifest of clips in files, with empty cells for their sentences.

    Args:
        rows: the clips.
        notes: further columns, which no reader uses.
        output: the file that it is for. Without one, its paths are absolute.
        with_glosses: whether it has empty cells for the glosses too.
    """
    start = output.parent.resolve() if output else None
    columns: dict[str, Sequence[str]] = {
        "id": [clip.id for clip, _ in rows],
        "path": [_path_cell(at, clip, start) for clip, at in rows],
        **_time_columns(rows),
    }
    if any(signers := [clip.signer for clip, _ in rows]):
        columns["signer"] = signers
    columns["text"] = [""] * len(rows)
    if with_glosses:
        columns["gloss"] = columns["text"]
    columns |= notes
    delimiter = "," if output and output.suffix.lower() == ".csv" else "\t"
    return as_text([list(columns), *zip(*columns.values(), strict=True)], delimiter)


def _time_columns(rows: Rows) -> dict[str, list[str]]:
    """Return the columns of the rows' starts and ends, if any row has a span."""
    if not (unit := next((at.span.unit for _, at in rows if at.span), None)):
        return {}
    cells = zip(*(_time_cells(at.span) for _, at in rows), strict=True)
    return dict(zip(_TIME_COLUMNS[unit], map(list, cells), strict=True))


def _is_there(at: Location) -> bool:
    try:
        return os.path.exists(at.path) and (at.content is None or bool(at.content()))
    except JaxsltError:  # A pickle of labels alone.
        return False


def _path_cell(at: Location, clip: Clip, start: Path | None) -> str:
    path = at.path.parent.resolve() / at.path.name
    named = Path(os.path.relpath(path, start) if start else path).as_posix()
    key = at.key
    if key == f"?{clip.id}":  # This is the key that a path without one gets.
        return named
    if key and key.startswith("?"):
        with contextlib.suppress(JaxsltError):  # Reading the clip reports it.
            key = arrays.array_name(at.path, key)
    return f"{named}:{key}" if key else named


def _time_cells(span: Span | None) -> list[str]:
    bounds = (span.start, span.end) if span else (0, 0)
    return ["" if x is None else np.format_float_positional(float(x), trim="-") for x in bounds]


def _original_columns(spec: DataSpec, count: int) -> dict[str, list[str]]:
    """Return a table's columns as they are. Other kinds of manifest have none to keep."""
    named = (*msgspec.structs.astuple(spec.config.columns), *msgspec.structs.astuple(spec.columns))
    known = dialects.ALL_NAMES | {column_name(name) for name in named if name}
    columns: dict[str, list[str]] = {}
    with contextlib.suppress(JaxsltError):
        header, lines = read_table(spec.paths[0], known)
        for place, name in enumerate(header if len(lines) == count else ()):
            if any(cells := [line[place] for _, line in lines]):
                columns[name if name and name not in columns else f"{name}_{place + 1}"] = cells
    return columns


def _merged(
    ours: dict[str, list[str]], theirs: dict[str, list[str]]
) -> tuple[dict[str, list[str]], set[str]]:
    """Return our columns followed by the table's own, and the rivals among the table's own."""
    columns = {name: cells for name, cells in ours.items() if any(cells)}
    roles = {name: role for role in (*ours, "split") for name in dialects.NAMES.get(role, ())}
    rivals = set()
    for name, cells in theirs.items():
        is_copy = [" ".join(cell.split()) for cell in cells] == ours.get(roles.get(name, name))
        if name not in ours and name != "split":
            columns[name] = cells
            if times.may_be_time(name) or (name in roles and not is_copy):
                rivals.add(name)
        elif not is_copy and name != "path":
            columns[_set_aside(name, theirs.keys() | columns.keys())] = cells
    return columns, {name for name in rivals if not name.startswith(SET_ASIDE)}


def _set_aside(name: str, taken: Container[str]) -> str:
    """Return a new name for a column, under which it is kept and never read."""
    while name in taken or not name.startswith(SET_ASIDE):
        name = SET_ASIDE + name
    return name
