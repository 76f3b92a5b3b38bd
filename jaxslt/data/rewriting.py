"""Rewrites a manifest's rows for another folder, as the parts of a split and the folds need."""

import contextlib
import dataclasses
import hashlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec
import numpy as np

from jaxslt import progress
from jaxslt.data.clips import Clip, Frames, Location
from jaxslt.data.formats import dialects, manifests
from jaxslt.data.formats.tables import as_text, column_name, read_table
from jaxslt.data.opening import open_rows
from jaxslt.data.saving import save_array
from jaxslt.data.spec import DataSpec
from jaxslt.errors import JaxsltError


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
        header = [name for name in self.rows[0] if name != "split"]
        cells = ([*(self.rows[index][name] for name in header), part] for index in chosen)
        return as_text([[*header, "split"], *cells])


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
        for row, (_, at) in zip(ours, found, strict=True):
            if content := at.content:
                name = hashlib.sha256(os.fsencode(f"{at.path.resolve()}:{at.key}")).hexdigest()
                at = Location(folder / "clips" / f"{name[:24]}.npy", None, at.span)
                copies[at.path] = content
            row |= _location_cells(at, start)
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


def _location_cells(at: Location, start: Path | None) -> dict[str, str]:
    path = at.path.parent.resolve() / at.path.name
    named = Path(os.path.relpath(path, start) if start else path).as_posix()
    place = {"path": f"{named}:{at.key}" if at.key and not at.key.startswith("?") else named}
    if at.span is None:
        return place | {"start": "", "end": ""}
    if at.span.unit == "frames":  # The table's own columns say so, and ours would mean seconds.
        return place
    first, last = (
        np.format_float_positional(float(x or 0), trim="-") for x in (at.span.start, at.span.end)
    )
    return place | {"start": first, "end": last}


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
    """Our columns come first, and the reader prefers them to any that the table had."""
    columns: dict[str, Sequence[str]] = {}
    for name in dict.fromkeys(name for row in ours for name in row):
        cells = [row.get(name, "") for row in ours]
        if any(cells) or theirs.keys() & set(dialects.NAMES[name]):
            columns[name] = cells
    counts_frames = any(dialects.describe(name).unit == "frames" for name in theirs)
    if counts_frames and not any(columns.get("end", ())):
        columns = {name: cells for name, cells in columns.items() if name not in ("start", "end")}
    for name, given in theirs.items():
        if name not in (*columns, "split"):
            columns[name] = given
        elif name not in ("path", "start", "end") and columns.get(name) != [
            " ".join(cell.split()) for cell in given
        ]:
            columns[f"original_{name}"] = given
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
