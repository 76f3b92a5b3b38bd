"""Rewrites a manifest's rows for another folder, as the parts of a split and the folds need.

Whatever was decided when the manifest was read is written out in jaxslt's own columns, which are
read without a guess. So a row means the same clip in every part, whichever rows stand beside it.
"""

import contextlib
import dataclasses
import hashlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec
import numpy as np

from jaxslt import progress
from jaxslt.data.clips import Clip, Frames, Location, Span
from jaxslt.data.frames import arrays
from jaxslt.data.manifests import dialects, manifests, times
from jaxslt.data.manifests.tables import as_text, column_name, read_table
from jaxslt.data.opening import open_rows
from jaxslt.data.saved_clips import save_array
from jaxslt.data.spec import DataSpec
from jaxslt.errors import JaxsltError

# Our start and end columns for each unit.
_TIME_COLUMNS = {"seconds": ("start", "end"), "frames": ("clip_start_frame", "clip_end_frame")}
_OUR_TIMES = (*_TIME_COLUMNS["seconds"], *_TIME_COLUMNS["frames"])


@dataclasses.dataclass(frozen=True)
class RewrittenManifest:
    """A manifest's rows under our column names, with paths that hold in another folder.

    Attributes:
        clips: the clip of each row.
        rows: each row's cells, by column.
        copies: the .npy files that the rows name in place of clips inside a pickle or a .skels
            file, which no path can name. Each comes with a function that reads its frames.
    """

    clips: list[Clip]
    rows: list[dict[str, str]]
    copies: dict[Path, Callable[[], Frames]]

    def write_copies(self) -> None:
        """Write the .npy files of `copies`."""
        has_points = False
        for path, read in progress.track(self.copies.items(), "Copying clips", len(self.copies)):
            frames = read()
            has_points |= frames.are_points
            save_array(path, frames.values)
        if has_points:
            progress.warn("the copied clips are points only where data.pose.layout names them.")

    def text(self, chosen: Sequence[int], part: str) -> str:
        """Return a TSV table of the rows with the indices `chosen`, whose split is `part`."""
        columns = {name: [self.rows[index][name] for index in chosen] for name in self.rows[0]}
        if "gloss" in columns:
            columns["gloss"] = manifests.gloss_cells(columns["gloss"])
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
    ours = [{k: getattr(clip, k) for k in ("id", "text", "gloss", "signer")} for clip, _ in found]
    copies = {}
    if config.source != "gloss" and any(_is_there(at) for _, at in found):
        start = None if config.root else folder.resolve()
        unit = next((at.span.unit for _, at in found if at.span), "seconds")
        for row, (clip, at) in zip(ours, found, strict=True):
            if content := at.content:
                name = hashlib.sha256(os.fsencode(f"{at.path.resolve()}:{at.key}")).hexdigest()
                at = Location(folder / "clips" / f"{name[:24]}.npy", None, at.span)
                copies[at.path] = content
            row["path"] = _path_cell(at, clip, start)
            row |= zip(_TIME_COLUMNS[unit], _time_cells(at.span), strict=True)
    elif config.source != "gloss":
        if config.root:
            raise JaxsltError(f"No clip of {path} is in {config.root}. Check `root=` or data.root.")
        progress.warn(f"no clip of {path} has a file. If they have frames, say where with `root=`.")
    rows = _merged(ours, _original_columns(spec, len(found)))
    pairs = [(clip, row) for (clip, _), row in zip(found, rows, strict=True)]
    if spec.split:
        pairs = manifests.of_split(pairs, spec.split, path)
    return RewrittenManifest([clip for clip, _ in pairs], [row for _, row in pairs], copies)


def _is_there(at: Location) -> bool:
    try:
        return os.path.exists(at.path) and (at.content is None or bool(at.content()))
    except JaxsltError:  # A pickle of labels alone.
        return False


def _path_cell(at: Location, clip: Clip, start: Path | None) -> str:
    path = at.path.parent.resolve() / at.path.name
    named = Path(os.path.relpath(path, start) if start else path).as_posix()
    key = at.key
    if key == f"?{clip.id}":  # A path without a key stands for this guess.
        return named
    if key and key.startswith("?"):
        with contextlib.suppress(JaxsltError):  # Reading the clip reports it.
            key = arrays.array_name(at.path, key)
    return f"{named}:{key}" if key else named


def _time_cells(span: Span | None) -> list[str]:
    bounds = (span.start, span.end) if span else (None, None)
    return ["" if x is None else np.format_float_positional(float(x), trim="-") for x in bounds]


def _original_columns(spec: DataSpec, count: int) -> dict[str, Sequence[str]]:
    """Return a table's columns as they are. Other kinds of manifest have none to keep."""
    named = (*msgspec.structs.astuple(spec.config.columns), *msgspec.structs.astuple(spec.columns))
    known = dialects.ALL_NAMES | {column_name(name) for name in named if name}
    columns: dict[str, Sequence[str]] = {}
    with contextlib.suppress(JaxsltError):
        header, lines = read_table(spec.paths[0], known)
        for place, name in enumerate(header if len(lines) == count else ()):
            if any(cells := [line[place] for _, line in lines]):
                columns[name if name and name not in columns else f"{name}_{place + 1}"] = cells
    return columns


def _merged(ours: list[dict[str, str]], theirs: dict[str, Sequence[str]]) -> list[dict[str, str]]:
    """Our columns come first, and the reader prefers them to any that the table had.

    So an empty column of ours is kept wherever one of theirs would be read in its place.
    """
    has_times = any(row.get(name) for row in ours for name in _OUR_TIMES) or any(
        name in (*dialects.NAMES["start"], *dialects.NAMES["end"])
        or times.may_hold_times(name, cells, has_start=False)
        for name, cells in theirs.items()
    )
    columns: dict[str, Sequence[str]] = {}
    for name in ours[0]:
        cells = [row[name] for row in ours]
        if name in _OUR_TIMES:
            is_needed = has_times
        else:
            is_needed = any(cells) or not theirs.keys().isdisjoint(dialects.NAMES[name])
        if is_needed:
            columns[name] = cells
    reserved = {*columns, "split", *(_OUR_TIMES if "path" in ours[0] else ())}
    replaced = {"path", *_OUR_TIMES} & columns.keys()
    for name, given in theirs.items():
        if name not in reserved:
            columns[name] = given
        elif name not in replaced and columns.get(name) != [" ".join(x.split()) for x in given]:
            while name in theirs or name in columns:
                name = f"original_{name}"
            columns[name] = given
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
