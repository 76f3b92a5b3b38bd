"""The records that describe a clip: its row, where it is, and the frames that were read."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Float32
from msgspec import Struct

Kind = Literal[
    "features", "holistic", "holistic_reduced", "openpose", "wholebody", "hands", "gloss"
]
Units = Literal["pixels", "shares"]  # The units of a point's x and y. See `poses.units`.
# The start and the end of each of a clip's glosses, as shares of the clip's length.
SignTimes = tuple[tuple[float, float], ...]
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
    split: str = ""  # The split's name, as the clip's table writes it.
    fps: float | None = None
    units: Units | None = None
    sign_times: SignTimes = ()  # Empty unless they are known.


class Span(NamedTuple):
    """A part of a recording. If `end` is None, it runs to the end of the recording."""

    start: float
    end: float | None
    unit: Literal["seconds", "frames"]


class Frames(NamedTuple):
    """An array as a file holds it.

    Attributes:
        values: the array, with the frames along its first axis.
        are_points: whether the file says that the values are points.
        point_order: for named columns, the order that puts each point's values together.
    """

    values: np.ndarray
    are_points: bool = False
    point_order: tuple[int, ...] | None = None


class Location(NamedTuple):
    """Where a clip's signal is: a file or folder, a key inside it, and a part of that."""

    path: Path
    key: str | None = None
    span: Span | None = None
    content: Callable[[], Frames] | None = None  # Gives frames that are already in memory.


Rows = list[tuple[Clip, Location]]  # The rows of a manifest: each clip, and where it is.


class Signal(NamedTuple):
    """A clip's frames once they are read, cut and normalised, with their rate and their units."""

    kind: Kind
    values: Float32[np.ndarray, "frames width"]
    fps: float | None = None
    units: Units | None = None
