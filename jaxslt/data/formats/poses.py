"""Poses from .pose files and OpenPose's JSON, as x and y of the chosen components' points."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from jaxslt.config.schema import PoseConfig
from jaxslt.data import limits
from jaxslt.data.clips import Kind
from jaxslt.errors import JaxsltError, listing, reading
from jaxslt.files import read_text

Points = Float[np.ndarray, "frames people points 3"]  # x, y and confidence.


class Layout(NamedTuple):
    components: dict[str, tuple[str, int]]  # Ours: (the estimator's name, the points that we keep).
    shoulders: tuple[int, int]


_LAYOUTS: dict[Kind, Layout] = {
    "holistic": Layout(
        {
            "body": ("POSE_LANDMARKS", 33),
            "face": ("FACE_LANDMARKS", 468),  # A refined face adds ten iris points after these.
            "left_hand": ("LEFT_HAND_LANDMARKS", 21),
            "right_hand": ("RIGHT_HAND_LANDMARKS", 21),
        },
        (11, 12),
    ),
    "openpose": Layout(
        {
            "body": ("pose_keypoints_2d", 25),
            "face": ("face_keypoints_2d", 70),
            "left_hand": ("hand_left_keypoints_2d", 21),
            "right_hand": ("hand_right_keypoints_2d", 21),
        },
        (2, 5),
    ),
}


class Poses(NamedTuple):
    components: dict[str, Points]
    fps: float | None


def nobody_in(what: object) -> JaxsltError:
    return JaxsltError(f"Nobody was found in {what}. The signer's upper body must be in view.")


def open_pose_file(path: Path) -> Any:
    try:
        from pose_format import Pose
    except ImportError as error:
        raise JaxsltError(
            f'Reading {path} needs pose-format. Run pip install ".[pose]" in jaxslt\'s folder.'
        ) from error
    with reading(path, "a .pose file"), np.errstate(all="ignore"):
        return Pose.read(path.read_bytes())


def read_pose_file(path: Path) -> Poses:
    pose = open_pose_file(path)
    with reading(path, "a .pose file"):
        coordinates = np.ma.getdata(pose.body.data)[..., :2]
        points = np.concatenate([coordinates, pose.body.confidence[..., None]], -1)
        components, start = {}, 0
        for component in pose.header.components:
            components[component.name] = points[:, :, start : start + len(component.points)]
            start += len(component.points)
        return Poses(components, float(pose.body.fps))


def read_openpose_folder(folder: Path) -> Poses:
    def natural(path: Path) -> list[Any]:
        return [int(p) if i % 2 else p for i, p in enumerate(re.split(r"(\d+)", path.name))]

    files = sorted((f for f in folder.glob("*.json") if not f.name.startswith(".")), key=natural)
    if not 0 < len(files) <= limits.FRAMES:
        raise JaxsltError(
            f"{folder} is a folder with {len(files):,} JSON files. A clip from OpenPose has one "
            f"a frame, and at most {limits.FRAMES:,}."
        )
    sizes = dict(_LAYOUTS["openpose"].components.values())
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
    return Poses(components, None)


def _points(person: dict[str, Any], name: str, size: int) -> Float[np.ndarray, "points 3"]:
    return np.array(person.get(name) or [0] * 3 * size, float).reshape(size, 3)


def pose_features(
    components: dict[str, Points], config: PoseConfig, what: object
) -> tuple[Kind, Float[np.ndarray, "frames points 2"]]:
    """The signer's points. Missing ones, and so all of an empty frame, are 0."""
    kinds = (k for k, each in _LAYOUTS.items() if each.components["body"][0] in components)
    if (kind := next(kinds, None)) is None:
        raise JaxsltError(
            f"{what} has the components {listing(components)}, with no body from MediaPipe "
            "Holistic or OpenPose. Save its points as an array instead."
        )
    layout = _LAYOUTS[kind]

    def component(ours: str) -> Points:
        name, size = layout.components[ours]
        if name not in components or components[name].shape[2] < size:
            raise JaxsltError(
                f"{what} lacks the {size} points of {name}. Extract it again with them, or "
                f"train without {ours} in data.pose.components."
            )
        points = components[name][:, :, :size]
        usable = np.isfinite(points).all(-1) & (points[..., 2] > 0)
        return np.where(usable[..., None], points, 0).astype(np.float64)

    body = component("body")
    if not body[..., 2].any():
        raise nobody_in(what)
    person, present = _signer(body)
    frames = np.arange(len(body))
    points = np.concatenate([component(name) for name in config.components], 2)[frames, person]
    seen, xy = (points[..., 2:] > 0) & present[:, None, None], points[..., :2]
    if config.normalize:
        shoulders = body[frames, person][present][:, layout.shoulders]
        shoulders = shoulders[(shoulders[..., 2] > 0).all(1), :, :2]
        widths = np.linalg.norm(shoulders[:, 0] - shoulders[:, 1], axis=-1)
        if not len(widths) or np.median(widths) == 0:
            raise JaxsltError(
                f"{what} never shows both shoulders, by which poses are normalised. "
                "Remove the clip, or train with data.pose.normalize: false."
            )
        xy = (xy - np.median(shoulders.mean(1), 0)) / np.median(widths)
    return kind, np.where(seen, xy, 0)


def _signer(body: Points) -> tuple[np.ndarray, Bool[np.ndarray, "frames"]]:
    """Which person signs in each frame, and whether they are in it.

    Estimators list people in any order. The signer is whoever is mostly the largest and clearest,
    and in each frame the person nearest to that one's usual place.
    """
    frames, weight = np.arange(len(body)), body[..., 2:]
    total = weight.sum(2)
    found = total[..., 0] > 0
    if found.sum(1).max() == 1:
        return found.argmax(1), found.any(1)
    centre = (body[..., :2] * weight).sum(2) / np.maximum(total, 1e-9)
    spread = np.linalg.norm(body[..., :2] - centre[:, :, None], axis=-1, keepdims=True)
    prominence = (spread * weight).sum(2)[..., 0]
    largest = (frames[found.any(1)], prominence.argmax(1)[found.any(1)])
    size = np.median(prominence[largest] / np.maximum(total[largest][:, 0], 1e-9))
    distance = np.linalg.norm(centre - np.median(centre[largest], 0), axis=-1)
    distance = np.where(found, distance, np.inf)
    return distance.argmin(1), distance.min(1) <= 1.5 * size
