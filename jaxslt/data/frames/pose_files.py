"""Files that name their points: .pose files and OpenPose's JSON."""

import functools
import json
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxslt.data import limits
from jaxslt.data.poses.layouts import LAYOUTS
from jaxslt.data.poses.points import Detections, Poses
from jaxslt.errors import JaxsltError, listing, reading
from jaxslt.files import read_text
from jaxslt.progress import warn

_HOLISTIC = {
    "body": "POSE_LANDMARKS",
    "face": "FACE_LANDMARKS",
    "left_hand": "LEFT_HAND_LANDMARKS",
    "right_hand": "RIGHT_HAND_LANDMARKS",
}
_OPENPOSE = {
    "body": "pose_keypoints_2d",
    "face": "face_keypoints_2d",
    "left_hand": "hand_left_keypoints_2d",
    "right_hand": "hand_right_keypoints_2d",
}
_ESTIMATORS = {"holistic": _HOLISTIC, "holistic_reduced": _HOLISTIC, "openpose": _OPENPOSE}
_IRISES = 10  # Points that a refined face has after the others.
_ONE_AT_A_TIME = threading.Lock()  # pose-format keeps the last header in a global.


def _recognized(components: dict[str, Detections], fps: float, what: object) -> Poses:
    """Return the layout that has this file's body, and the components under our names."""
    sizes = {name: points.shape[2] for name, points in components.items()}
    for layout_name, names in _ESTIMATORS.items():
        layout = LAYOUTS[layout_name]
        found = {}
        for ours, part in layout.components.items():
            surplus = sizes.get(names[ours], 0) - part.size
            if surplus == 0 or (ours == "face" and surplus == _IRISES):
                found[ours] = components[names[ours]][:, :, : part.size]
        if "body" in found:
            return Poses(layout, found, fps)
    raise JaxsltError(
        f"{what} has {listing(f'{size} points of {name}' for name, size in sizes.items())}, with "
        "no body from MediaPipe Holistic (33 or 8 points) or OpenPose (25). Save its points as an "
        "array instead."
    )


def open_pose_file(path: Path, **part: Any) -> Any:
    """Read a file with pose-format. `part` are its options that choose what to read."""
    try:
        from pose_format import Pose
    except ImportError as error:
        raise JaxsltError(
            f'Reading {path} needs pose-format. Run pip install ".[pose]" in jaxslt\'s folder.'
        ) from error
    with (
        reading(path, "a .pose file"),
        np.errstate(all="ignore"),
        _ONE_AT_A_TIME,
        path.open("rb") as file,
    ):
        return Pose.read(file, **part)


def read_pose_file(path: Path) -> Poses:
    """Read all frames of a .pose file."""
    return _poses_of(open_pose_file(path), path)


def read_part(path: Path, part: slice) -> Poses:
    """Read some frames of a .pose file, and none of the others."""
    return _poses_of(open_pose_file(path, start_frame=part.start, end_frame=part.stop), path)


def read_outline(path: Path) -> Poses | None:
    """Return poses with a .pose file's shape and frame rate, which take no memory.

    The oldest version of the format can only be read whole, and gives None.
    """
    first = open_pose_file(path, end_frame=1)
    if not first.header.version:
        return None
    from pose_format.pose_body import EmptyPoseBody

    poses = _poses_of(first, path)
    frames = len(open_pose_file(path, pose_body=EmptyPoseBody).body.data)
    stretched = {n: np.broadcast_to(x, (frames, *x.shape[1:])) for n, x in poses.components.items()}
    return poses._replace(components=stretched)


def _poses_of(pose: Any, path: Path) -> Poses:
    with reading(path, "a .pose file"):
        coordinates = np.ma.getdata(pose.body.data)[..., :2]
        points = np.concatenate([coordinates, pose.body.confidence[..., None]], -1)
        components, start = {}, 0
        for component in pose.header.components:
            components[component.name] = points[:, :, start : start + len(component.points)]
            start += len(component.points)
        found = _recognized(components, float(pose.body.fps), path)
        size = int(pose.header.dimensions.width), int(pose.header.dimensions.height)
        return found._replace(units="pixels" if min(size) > 1 else None)


def read_openpose_files(folder: Path, files: Sequence[Path]) -> Poses:
    """Read a folder's JSON files from OpenPose, which are one frame each."""
    sizes = {_OPENPOSE[name]: part.size for name, part in LAYOUTS["openpose"].components.items()}
    frames = []
    for file in files:
        with reading(file, "OpenPose's JSON with the BODY_25 points"):
            people = json.loads(read_text(file))["people"]
            frames.append([{name: _points(p, name, sizes[name]) for name in sizes} for p in people])
    most = max(1, *map(len, frames))
    limits.check_values((len(frames), most, sum(sizes.values()), 3), folder)
    components = {name: np.zeros((len(frames), most, size, 3)) for name, size in sizes.items()}
    for frame, people in enumerate(frames):
        for index, person in enumerate(people):
            for name, points in person.items():
                components[name][frame, index] = points
    if not any(components[_OPENPOSE[hand]].any() for hand in ("left_hand", "right_hand")):
        _warn_of_no_hands(folder.absolute().parent)
    return _recognized(components, 0.0, folder)


@functools.cache
def _warn_of_no_hands(corpus: Path) -> None:
    warn(f"OpenPose's output in {corpus} has a clip without hands. Run it with --hand.")


def _points(person: dict[str, Any], name: str, size: int) -> Float[np.ndarray, "points 3"]:
    return np.array(person.get(name) or [0] * 3 * size, float).reshape(size, 3)
