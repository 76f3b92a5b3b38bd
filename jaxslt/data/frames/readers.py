"""Reads a clip from any kind of file, cuts it from its recording, and prepares its points."""

import os
from collections.abc import Iterable

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from jaxslt.config.schema import PoseConfig
from jaxslt.data import limits
from jaxslt.data.clips import Frames, Location, Signal
from jaxslt.data.frames import arrays, numbering, open_files, parquet, pose_files, spans, video
from jaxslt.data.frames.text_files import FROM_PYTHON, KALDI
from jaxslt.data.poses import point_arrays, points, targets
from jaxslt.data.poses.targets import Target
from jaxslt.data.poses.units import units_of
from jaxslt.errors import JaxsltError, listing

_ARRAYS = (".npy", *arrays.CONTAINERS, *arrays.PICKLES, *arrays.TEXTS)
SUFFIXES = (*_ARRAYS, ".pose", ".parquet", *video.VIDEOS)
_OTHERS = {".ark": KALDI, ".mat": "a MATLAB file, which jaxslt does not read"}
_HIGHEST_RATE = 500  # A file that states more has the ticks of a clock in place of its rate.


def read_signal(
    location: Location, pose: PoseConfig, fps: float | None = None, target: Target | None = None
) -> Signal:
    """Read a clip's frames. `fps` applies to a file that states no frame rate."""
    found = read_stored(location)
    if location.span or video.is_video_file(location.path):
        chosen, rate = clip_frames(location, found, fps)
        found = cut(found, chosen)
    else:
        rate = _rate(location, found, fps)
    return signal_of(found, pose, _name(location), target)._replace(fps=rate)


def signal_of(
    found: Frames | points.Poses, pose: PoseConfig, what: object, target: Target | None = None
) -> Signal:
    """Turn frames as a file holds them into one clip's signal.

    Points are converted to the `target`, if there is one. Then the signer's are normalised.
    """
    if isinstance(found, Frames):
        values = as_array(found.values, what)
        if not (layout := pose.layout or _only_layout(found)):
            return Signal("features", arrays.as_frames(values, what))
        if found.point_order:
            values = values[:, list(found.point_order)]
        found = point_arrays.of_array(arrays.as_numbers(values, what), layout, what, pose.parts)
    if target:
        found = targets.in_kind(found, target.kind)
    found, units = targets.in_units(found, units_of(found, pose.units), pose, target, what)
    values = arrays.as_frames(points.signer_points(found, pose, what), what)
    return Signal(found.layout.kind, values, units=units)


def _only_layout(found: Frames) -> str | None:
    """Return the layout of an array whose file says that it holds points, if only one fits."""
    if not (found.are_points and found.values.ndim > 2):
        return None
    fitting = point_arrays.fitting_layouts(found.values.shape)
    # Toolkits put the 75 points of the body and the hands in several orders.
    return fitting[0] if len(fitting) == 1 and fitting != ["body_hands"] else None


def times_of(location: Location, fps: float | None = None) -> Float[np.ndarray, "frames_and_one"]:
    """Return the second at which each of a clip's frames starts, and at which the last ends."""
    return times_in(location, read_stored(location), fps)


def times_in(
    location: Location, found: Frames | points.Poses, fps: float | None
) -> Float[np.ndarray, "frames_and_one"]:
    """Return the times of a clip's frames and of its end, from a file that has been read."""
    part = clip_part(location, found, fps)
    if (times := _clock(location, found, fps)) is None:
        raise JaxsltError(f"{_name(location)} has no frame rate, so no times. Give it with `fps=`.")
    if video.is_video_file(location.path):  # `clip_frames` spaces a video's frames evenly.
        return np.linspace(times[part.start], times[part.stop], part.stop - part.start + 1)
    return times[part.start : part.stop + 1]


def _name(location: Location) -> str:
    path, key = location.path, location.key
    return f"{path}:{key.removeprefix('?')}" if key else str(path)


def _require_file(location: Location) -> None:
    """Refuse a clip whose file is missing. A clip in memory needs none."""
    if not (location.content or os.path.exists(location.path)):
        raise JaxsltError(f"{location.path} is missing. Check the path, and data.root or `root=`.")


def require_openable(locations: Iterable[Location]) -> None:
    """Refuse a missing file or a damaged video, before the poses of any video are estimated."""
    for location in locations:
        _require_file(location)
        if video.is_video_file(location.path):
            video.require_playable(location.path)


def read_stored(location: Location) -> Frames | points.Poses:
    """Return all frames of a clip's file, as it holds them."""
    path, suffix = location.path, location.path.suffix.lower()
    if location.content:
        return location.content()
    _require_file(location)
    if location.span and suffix != ".npy":  # A long .npy file is mapped, and not read.
        key = location.key
        if suffix in arrays.CONTAINERS and key and key.startswith("?"):
            key = arrays.array_name(path, key)  # Each clip's guess may lead to the same array.
        return open_files.cached(path, ("recording", key), lambda: _read_file(location), _bytes_of)
    return _read_file(location)


def _bytes_of(found: Frames | points.Poses) -> int:
    if isinstance(found, Frames):
        return found.values.nbytes
    return sum(component.nbytes for component in found.components.values())


def _read_file(location: Location) -> Frames | points.Poses:
    path, suffix = location.path, location.path.suffix.lower()
    if video.is_video(path):
        found = pose_files.read_pose_file(video.estimate(path))
        return found._replace(fps=0.0) if path.is_dir() else found
    if path.is_dir():
        files = numbering.frame_files(path)
        if files[0].suffix.lower() == ".json":
            return pose_files.read_openpose_files(path, files)
        return arrays.read_frame_files(path, files)
    if suffix == ".pose":
        return pose_files.read_pose_file(path)
    if suffix == ".parquet":
        return parquet.read_landmarks(path)
    if suffix in _ARRAYS:
        return arrays.read_frames(path, location.key)
    if suffix in _OTHERS:
        raise JaxsltError(f"{path} is {_OTHERS[suffix]}. {FROM_PYTHON}")
    raise JaxsltError(
        f"{path} is no kind of clip that jaxslt reads: {' '.join(SUFFIXES)}. {FROM_PYTHON}"
    )


def as_array(array: ArrayLike, what: object) -> np.ndarray:
    """Return a plain NumPy array, with NaN for each value that is masked or None."""
    try:
        values = np.asarray(array)
        # A list of frames may hold masked arrays, too.
        parts = array if isinstance(array, list | tuple) else [array]
        if values.dtype == object or any(map(np.ma.isMaskedArray, parts)):
            values = np.ma.filled(np.ma.asarray(array).astype(float), np.nan)
    except (TypeError, ValueError, RuntimeError) as error:
        raise JaxsltError(f"{what} is not an array of (frames, features): {error}") from error
    return values


def _rate(location: Location, found: Frames | points.Poses, fps: float | None) -> float | None:
    """Return the frame rate that the file states, or else `fps`."""
    stated = found.fps if isinstance(found, points.Poses) else None
    if stated and stated > _HIGHEST_RATE:
        raise JaxsltError(
            f"{_name(location)} states {stated:,.0f} frames a second, which is likely a video's "
            "clock and no frame rate. Make it again with `jaxslt extract`, or correct its rate."
        )
    return stated if stated and stated > 0 else fps


def cut(
    found: Frames | points.Poses, part: slice | Int[np.ndarray, "chosen"]
) -> Frames | points.Poses:
    """Return some of a file's frames."""
    if isinstance(found, Frames):
        return found._replace(values=found.values[part])
    return found._replace(components={name: x[part] for name, x in found.components.items()})


def frame_count(found: Frames | points.Poses) -> int:
    """Count the frames of an array or of poses."""
    values = found.values if isinstance(found, Frames) else next(iter(found.components.values()))
    return len(values) if values.ndim else 0


def _clock(
    location: Location, found: Frames | points.Poses, fps: float | None
) -> Float[np.ndarray, "frames_and_one"] | None:
    if (times := video.timestamps(location.path, frame_count(found))) is not None:
        return times
    if not (rate := _rate(location, found, fps)):
        return None
    if gaps := numbering.numbering_with_gaps(location.path):
        return np.append(gaps.positions, gaps.positions[-1] + 1) / rate
    return video.regular_times(frame_count(found), rate)


def clip_frames(
    location: Location, found: Frames | points.Poses, fps: float | None
) -> tuple[Int[np.ndarray, "chosen"], float | None]:
    """Return the frames of a file that make the clip, and their rate.

    A video's frames are chosen by their timestamps, so that they are evenly spaced in time.
    """
    part = clip_part(location, found, fps)
    times = video.timestamps(location.path, frame_count(found))
    if times is None or not isinstance(found, points.Poses):
        return np.arange(part.start, part.stop), _rate(location, found, fps)
    nearest, rate = video.evenly_spaced(times[part.start : part.stop + 1], found.fps)
    return part.start + nearest, rate


def clip_part(location: Location, found: Frames | points.Poses, fps: float | None) -> slice:
    """Return which of a file's frames are the clip's. Missing frame files shift no others."""
    timed = location.span is not None and location.span.unit == "seconds"
    times = _clock(location, found, fps) if timed else None
    gaps = numbering.numbering_with_gaps(location.path) if location.span else None
    if gaps is None:
        return spans.frames_of(location.span, frame_count(found), times, _name(location))
    positions = gaps.positions
    limits.check_cells(whole := positions[-1] + 1, location.path)
    clock = None if times is None else np.linspace(0, times[-1], whole + 1)
    part = spans.frames_of(location.span, whole, clock, location.path)
    start, stop = np.searchsorted(positions, [part.start, part.stop]).tolist()
    if start == stop:
        raise JaxsltError(
            f"{location.path}: the clip's frames {listing(gaps.missing(part.start, part.stop))} "
            "are missing. Restore their files, or remove the clip."
        )
    return slice(start, stop)
