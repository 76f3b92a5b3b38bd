"""The records that readers pass on."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Float32
from msgspec import Struct

Kind = Literal[
    "features", "holistic", "holistic_reduced", "openpose", "wholebody", "hands", "gloss"
]
Units = Literal["pixels", "shares"]  # Of a point's x and y; see `poses.units`.
KIND_NAMES = {
    "features": "feature arrays",
    "holistic": "MediaPipe Holistic poses",
    "openpose": "OpenPose poses",
    "holistic_reduced": "reduced MediaPipe Holistic poses",
    "wholebody": "COCO-WholeBody poses",
    "hands": "hand poses",
    "gloss": "glosses",
}


class Clip(Struct, frozen=True):
    """A row of a corpus. `frames`, `digest`, `fps` and `units` come from reading its signal."""

    id: str
    text: str = ""
    gloss: str = ""
    signer: str = ""
    frames: int = 0
    digest: str = ""
    split: str = ""  # As its table writes it.
    fps: float | None = None
    units: Units | None = None


class Span(NamedTuple):
    """A part of a recording. An end of None is the recording's."""

    start: float
    end: float | None
    unit: Literal["seconds", "frames"]


class Frames(NamedTuple):
    """An array as a file holds it."""

    values: np.ndarray
    are_points: bool = False  # The file says so.
    point_order: tuple[int, ...] | None = None  # Named columns, with each point's values together.


class Location(NamedTuple):
    """Where a clip's signal is: a file or folder, a key inside it, and a part of that."""

    path: Path
    key: str | None = None
    span: Span | None = None
    content: Callable[[], Frames] | None = None  # Where the file is a whole split's.


Rows = list[tuple[Clip, Location]]  # The rows of a manifest: each clip, and where it is.


class Signal(NamedTuple):
    kind: Kind
    values: Float32[np.ndarray, "frames width"]
    fps: float | None = None
    units: Units | None = None
