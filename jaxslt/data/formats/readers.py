"""One clip's signal from wherever it is, whatever its format."""

import os

import numpy as np
from numpy.typing import ArrayLike

from jaxslt.config.schema import PoseConfig
from jaxslt.data.clips import Location, Signal, Span
from jaxslt.data.formats import arrays, poses
from jaxslt.data.poses import points, video
from jaxslt.errors import JaxsltError

SUFFIXES = (".npy", ".pose", *arrays.CONTAINERS, *arrays.TEXTS, *video.VIDEOS)


def read_signal(location: Location, pose: PoseConfig) -> Signal:
    path, key, span = location
    suffix = path.suffix.lower()
    what = f"{path}:{key.removeprefix('?')}" if key else str(path)
    if not os.path.exists(path):
        raise JaxsltError(f"{path} is missing. Check the path, and data.root or --root.")
    if path.is_dir():
        found = poses.read_openpose_folder(path)
    elif suffix == ".pose" or suffix in video.VIDEOS:
        found = poses.read_pose_file(path if suffix == ".pose" else video.estimate(path))
    elif suffix in SUFFIXES:
        array = arrays.read_array(path, key)
        if span and array.ndim:
            array = array[frames_of(span, len(array), None, what)]
        return signal_of_array(array, pose, what)
    else:
        raise JaxsltError(f"{path} is no kind of clip that jaxslt reads: {' '.join(SUFFIXES)}.")
    if span:
        cut = {
            name: each[frames_of(span, len(each), found.fps, what)]
            for name, each in found.components.items()
        }
        found = found._replace(components=cut)
    return _signal_of_poses(found, pose, what)


def signal_of_array(array: ArrayLike, pose: PoseConfig, what: object) -> Signal:
    """Points where `pose` names a layout, and otherwise features."""
    try:
        values = np.asarray(array)
        if values.dtype == object or np.ma.isMaskedArray(array):  # None and masks are gaps.
            values = np.ma.filled(np.ma.asarray(array).astype(float), np.nan)
    except (TypeError, ValueError, RuntimeError) as error:
        raise JaxsltError(f"{what} is not an array of (frames, features): {error}") from error
    if pose.layout is None:
        return Signal("features", arrays.as_frames(values, what))
    found = points.of_array(arrays.as_numbers(values, what), pose.layout, what)
    return _signal_of_poses(found, pose, what)


def _signal_of_poses(found: points.Poses, pose: PoseConfig, what: object) -> Signal:
    return Signal(
        found.layout.kind, arrays.as_frames(points.signer_points(found, pose, what), what)
    )


def frames_of(span: Span | None, frames: int, fps: float | None, what: object) -> slice:
    if span is None:
        return slice(None)
    rate = 1 if span.unit == "frames" else fps
    if rate is None or not 0 < rate < 1e6:
        raise JaxsltError(
            f"{what} has no frame rate, so start and end times cannot cut it. "
            "Leave them empty, or name a .pose file or a video."
        )
    start = round(span.start * rate)
    end = frames if span.end is None else round(span.end * rate)
    slack = 0 if span.unit == "frames" else rate  # Subtitles often outlast a video by a moment.
    if not start < min(end, frames) or end > frames + slack:
        raise JaxsltError(
            f"{what} has {frames} frames, so frames {start} to {end} are no part of it. "
            f"Check the start and end, which are in {span.unit}."
        )
    return slice(start, end)
