"""Parquet: a table of clips, or one clip's MediaPipe landmarks as Kaggle's corpora have them."""

from pathlib import Path
from typing import Any

import numpy as np

from jaxslt.data import limits
from jaxslt.data.poses.layouts import LAYOUTS
from jaxslt.data.poses.point_arrays import of_array
from jaxslt.data.poses.points import Poses
from jaxslt.errors import JaxsltError, listing, reading

_LAYOUT = "holistic"
_POINTS = [
    ("pose" if name == "body" else name, index)
    for name, component in LAYOUTS[_LAYOUT].components.items()
    for index in range(component.size)
]
_LONG = ["frame", "type", "landmark_index", "x", "y"]  # A row a point.
_WIDE = [f"{axis}_{name}_{index}" for name, index in _POINTS for axis in "xy"]  # A row a frame.


def _open(path: Path) -> Any:
    try:
        from pyarrow.parquet import ParquetFile
    except ImportError as error:
        raise JaxsltError(f"Reading {path} needs pyarrow. Run pip install pyarrow.") from error
    file = ParquetFile(path)
    limits.check_values((file.metadata.num_rows, file.metadata.num_columns), path)
    return file


def read_records(path: Path) -> list[dict[str, Any]]:
    with reading(path, "a Parquet file"), _open(path) as file:
        limits.check_cells(file.metadata.num_rows * file.metadata.num_columns, path)
        return list(file.read().to_pylist())


def read_landmarks(path: Path) -> Poses:
    """Read landmarks, placing each point by its name. A null or absent point is missing."""
    with reading(path, "a Parquet file"), _open(path) as file:
        names = file.schema_arrow.names
        if set(_LONG) <= set(names):
            points = _of_long(file.read(_LONG), path)
        elif set(_WIDE) <= set(names):
            if "sequence_id" in names and len(file.read(["sequence_id"])[0].unique()) > 1:
                raise JaxsltError(f"{path} holds several sequences. Save each in its own file.")
            table = file.read(_WIDE)
            points = np.stack([table[name].to_numpy() for name in _WIDE], 1)
        else:
            raise JaxsltError(
                f"{path} has the columns {listing(names)}. Landmarks have {listing(_LONG)}, or "
                f"{_WIDE[0]} and so on. Save other features as .npy."
            )
        points = points.astype(np.float32).reshape(-1, len(_POINTS), 2)
        return of_array(points, _LAYOUT, path)


def _of_long(table: Any, path: Path) -> np.ndarray:
    numbers, frames = np.unique(table["frame"].to_numpy(), return_inverse=True)
    limits.check_values((len(numbers), len(_POINTS), 2), path)
    types, indices = table["type"].to_numpy(), table["landmark_index"].to_numpy()
    places = np.full(len(frames), -1)
    for name, size in dict(_POINTS).items():
        rows = (types == name) & (indices >= 0) & (indices <= size)
        places[rows] = _POINTS.index((name, 0)) + indices[rows]
    kept = (places >= 0) | (types != "face")  # A refined face has ten iris points more.
    frames, places = frames[kept], places[kept]
    if (places < 0).any() or len(np.unique(frames * len(_POINTS) + places)) < len(places):
        raise JaxsltError(
            f"{path} has a landmark twice in a frame, or one that is not MediaPipe Holistic's "
            f"({listing(dict(_POINTS))}). Save one clip a file, with those alone."
        )
    points = np.full((len(numbers), len(_POINTS), 2), np.nan, np.float32)
    points[frames, places] = np.stack([table[axis].to_numpy() for axis in "xy"], 1)[kept]
    return points
