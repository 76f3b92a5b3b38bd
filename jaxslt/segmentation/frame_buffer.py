"""Reads a long recording in pieces, and keeps the frames that are not yet part of a sentence.

A piece is some consecutive frames as their file holds them. Frames are kept in that form, because
points are normalised anew for each sentence.
"""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from jaxslt.config.schema import DataConfig
from jaxslt.data import frame_rates
from jaxslt.data.clips import Frames, Location
from jaxslt.data.frames import arrays, pose_files, readers, video
from jaxslt.data.inputs import FrameValues, Inputs
from jaxslt.data.poses.layouts import LAYOUTS
from jaxslt.data.poses.point_arrays import frame_width, of_array
from jaxslt.data.poses.points import NobodyFound, Poses
from jaxslt.errors import JaxsltError

Piece = Frames | Poses
_PIECE_FRAMES = 1024
_LARGE_FILE = 2**25  # Bytes.
_IF_NOBODY = "If nobody is in view, give a frame of NaNs."


class Recording(NamedTuple):
    """A recording's frames in pieces, and the second at which each starts and the last ends."""

    pieces: Iterator[Piece]
    times: Float[np.ndarray, "frames_and_one"]

    @property
    def fps(self) -> float:
        """The mean frame rate. A video's frames need not be evenly spaced."""
        return (len(self.times) - 1) / float(self.times[-1] - self.times[0])


def open_recording(location: Location, fps: float | None) -> Recording:
    """Open a file or an array. `fps` applies where it states no frame rate."""
    whole, read = _open(location)
    if not readers.frame_count(whole):
        raise JaxsltError(f"{location.path} has no frames. Name a recording.")
    chosen, _ = readers.clip_frames(location, whole, fps)

    def pieces() -> Iterator[Piece]:
        for frames in np.split(chosen, range(_PIECE_FRAMES, len(chosen), _PIECE_FRAMES)):
            first, last = frames[[0, -1]].tolist()
            yield readers.cut(read(slice(first, last + 1)), frames - first)

    return Recording(pieces(), readers.times_in(location, whole, fps))


def _open(location: Location) -> tuple[Piece, Callable[[slice], Piece]]:
    """Return the whole recording, and a function that reads a part of it.

    Use only the length and frame rate of the whole: for a large .pose file, it repeats one frame.
    A large .npy file is mapped into memory, and so is not read whole either.
    """
    path = location.path
    if not location.content and path.is_file():
        path = video.estimate(path) if video.is_video_file(path) else path
        is_large = path.suffix.lower() == ".pose" and path.stat().st_size > _LARGE_FILE
        if is_large and (outline := pose_files.read_outline(path)):
            return outline, functools.partial(pose_files.read_part, path)
    whole = readers.read_stored(location)
    return whole, functools.partial(readers.cut, whole)


def with_surroundings(
    location: Location, before: int, after: int, inputs: Inputs, config: DataConfig
) -> tuple[FrameValues, int]:
    """Read a clip with up to `before` and `after` more frames of its recording around it.

    Returns the values as the model takes them, and the frame among them at which the clip starts.
    """
    whole, read = _open(location)
    part = readers.clip_part(location, whole, config.fps)
    first, end = max(0, part.start - before), min(part.stop + after, readers.frame_count(whole))
    piece = _with_zeros_for_nobody(read(slice(first, end)))
    signal = readers.signal_of(piece, config.pose, location.path, inputs.target(config))
    return signal.values, part.start - first


def piece_of_array(array: ArrayLike, inputs: Inputs, what: str) -> Piece:
    """Return a copy of one frame or of several, with the frames along the first axis.

    A model that was trained on videos or pose files takes points in the layout of their kind.
    """
    values = np.array(readers.as_array(array, what))
    if not values.ndim:
        raise JaxsltError(f"{what} got {array!r} for a frame. {_IF_NOBODY}")
    if not len(values):
        return Frames(values)
    if not values.size:
        raise JaxsltError(f"{what} got frames without values. {_IF_NOBODY}")
    if inputs.pose and inputs.pose.parts:
        is_one_frame = values.size == frame_width(inputs.pose.parts)
    elif inputs.pose:
        points = LAYOUTS[inputs.pose.layout or inputs.kind].size
        is_one_frame = math.prod(values.shape[:-1]) == points and values.shape[-1] <= 4
    else:
        is_one_frame = values.size == inputs.width
    if values.ndim == 1 or (is_one_frame and len(values) > 1):
        values = values[None]
    if inputs.pose and not inputs.pose.layout:
        pieces = [values[at : at + _PIECE_FRAMES] for at in range(0, len(values), _PIECE_FRAMES)]
        return _joined([of_array(arrays.as_numbers(x, what), inputs.kind, what) for x in pieces])
    return Frames(values)


class Resampler:
    """Brings a recording to a model's frame rate piece by piece, taking one frame every `step`."""

    def __init__(self, step: float) -> None:
        self._step, self._received, self._given = step, 0, 0

    def __call__(self, piece: Piece) -> Piece:
        """Take the recording's next frames, and return those of them that are kept."""
        first = self._received
        self._received += readers.frame_count(piece)
        most = math.ceil(self._received / self._step) + 1
        sources = frame_rates.source_frames(self._given, most, self._step)
        sources = sources[sources < self._received]
        self._given += len(sources)
        return readers.cut(piece, sources - first)

    def original_span(self, start: int, end: int) -> tuple[int, int]:
        """Return the recording's frames that resampled frames from `start` to `end` came from."""
        sources = frame_rates.source_frames(start, end + 1, self._step).tolist()
        # Where frames are repeated, the last one may belong to the next sentence too.
        return sources[0], max(sources[0] + 1, min(sources[-1], sources[-2] + 1))


class Pending:
    """Holds the frames that are not yet part of a sentence.

    They are those from `first` to before `end`, counted from the start of their recording.
    """

    def __init__(self, inputs: Inputs, config: DataConfig, name: str) -> None:
        self._inputs, self._name = inputs, name
        self._pose, self._target = inputs.pose or config.pose, inputs.target(config)
        self._pieces: list[Piece] = []
        self._shape: tuple[int, ...] | None = None
        self.first = self.end = 0

    def require_readable(self, piece: Piece) -> None:
        """Refuse frames that the model cannot read, or that differ in shape from earlier ones."""
        if not (count := readers.frame_count(piece)):
            return
        for at in range(0, count, _PIECE_FRAMES):
            part = _with_zeros_for_nobody(readers.cut(piece, slice(at, at + _PIECE_FRAMES)))
            self._read(part, f"{self._name}'s new input")
        shape = _frame_shape(piece)
        if self._shape not in (None, shape):
            raise JaxsltError(
                f"{self._name} has a frame of the shape {shape} after frames of the shape "
                f"{self._shape}. Give all frames the same shape."
            )
        self._shape = shape

    def add(self, piece: Piece) -> None:
        """Keep the recording's next frames."""
        self._pieces.append(_with_zeros_for_nobody(piece))
        self.end += readers.frame_count(piece)

    def drop(self, count: int) -> None:
        """Forget the first `count` frames."""
        self._pieces = [readers.cut(_joined(self._pieces), slice(count, None))]
        self.first += count

    def values(self, start: int = 0, end: int | None = None) -> FrameValues:
        """Read some of the frames as a clip of their own. `start` and `end` count from `first`."""
        self._pieces = [_joined(self._pieces)]
        piece = readers.cut(self._pieces[0], slice(start, end))
        return self._read(piece, f"{self._name} (from frame {self.first + start} on)")

    def _read(self, piece: Piece, what: str) -> FrameValues:
        try:
            signal = readers.signal_of(piece, self._pose, what, self._target)
        except NobodyFound:
            return np.zeros((readers.frame_count(piece), self._inputs.width), np.float32)
        self._inputs.require(signal.kind, signal.values.shape[1], self._name)
        return signal.values


def _frame_shape(piece: Piece) -> tuple[int, ...]:
    """Return the shape of one frame. For poses, that is the number of people and of points."""
    if isinstance(piece, Frames):
        return piece.values.shape[1:]
    people = next(iter(piece.components.values())).shape[1]
    return people, piece.layout.size


def _with_zeros_for_nobody(piece: Piece) -> Piece:
    """Set an array's frames that are all NaN to 0. Both mean that nobody is in view."""
    if not isinstance(piece, Frames) or piece.values.dtype.kind != "f":
        return piece
    values = piece.values
    empty = np.isnan(values).all(tuple(range(1, values.ndim)), keepdims=True)
    return piece._replace(values=np.where(empty, 0, values)) if empty.any() else piece


def _joined(pieces: Sequence[Piece]) -> Piece:
    if len(pieces) == 1:
        return pieces[0]
    values = [piece.values for piece in pieces if isinstance(piece, Frames)]
    poses = [piece.components for piece in pieces if isinstance(piece, Poses)]
    if isinstance(first := pieces[0], Frames):
        return first._replace(values=np.concatenate(values))
    joined = {name: np.concatenate([each[name] for each in poses]) for name in first.components}
    return first._replace(components=joined)
