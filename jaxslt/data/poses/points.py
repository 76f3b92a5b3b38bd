"""Prepares an estimator's points: chooses the signer, masks what is unsure, and normalises."""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxslt.config.schema import PoseConfig
from jaxslt.data.poses.layouts import LAYOUTS, Layout, stored_components
from jaxslt.errors import JaxsltError, listing

Detections = Float[np.ndarray, "frames people points 3"]  # x, y and confidence.


class Poses(NamedTuple):
    layout: Layout
    components: dict[str, Detections]  # Those that the file has.
    fps: float | None = None  # None for a plain array, and 0 where a file does not say.
    image: tuple[int, int] | None = None  # The width and height in pixels, if the file says.


class NobodyFound(JaxsltError):
    """No frame of a clip shows a person."""


def nobody_in(what: object) -> NobodyFound:
    return NobodyFound(f"Nobody was found in {what}. The signer's upper body must be in view.")


def fitting_layouts(shape: tuple[int, ...]) -> list[str]:
    """Return the layouts that an array of this shape may have."""
    return [name for name, layout in LAYOUTS.items() if _arranged(shape, layout.size)]


def _arranged(shape: tuple[int, ...], points: int) -> tuple[int, int, int, int] | None:
    """Return the shape as (frames, people, points, values), if it fits that many points."""
    if len(shape) == 2:
        people, values = 1, shape[1] // points if shape[1] % points == 0 else 0
    elif len(shape) == 4 and shape[2] == points:
        people, values = shape[1], shape[3]
    else:
        people, values = 1, shape[-1] if len(shape) > 2 and math.prod(shape[1:-1]) == points else 0
    return (shape[0], people, points, values) if values in (2, 3, 4) else None


def of_array(array: Float[np.ndarray, "frames *points"], name: str, what: object) -> Poses:
    """Read an array of points in a layout.

    A point is x and y, and then perhaps depth, a score, or both. (0, 0) is a missing point.
    """
    layout = LAYOUTS[name]
    if (shape := _arranged(array.shape, layout.size)) is None:
        fits = listing(fitting_layouts(array.shape))
        advice = f"Set data.pose.layout to {fits}." if fits else "Save it in that shape."
        raise JaxsltError(
            f"{what} has shape {array.shape}, but the layout {name} is (frames, {layout.size}, 2 "
            f"to 4 values). {advice}"
        )
    array = array.reshape(shape)
    scored = shape[3] == 4 or (shape[3] == 3 and not layout.mediapipe)
    scores = array[..., -1:] if scored else np.ones_like(array[..., :1])
    if ((scores < 0) & (scores != -1)).mean() > 0.1:  # -1 marks a missing point in some toolkits.
        raise JaxsltError(
            f"{what} has negative values where the layout {name} has a score. "
            "If they are depth, save x and y alone."
        )
    components, start = {}, 0
    for part, component in layout.components.items():
        place = np.s_[:, :, start : start + component.size]
        xy, score = array[place][..., :2], scores[place]
        if layout.mediapipe and part != "body" and not (score > 0).any():
            score = np.ones_like(score)  # MediaPipe gives a visibility to the body's points alone.
        components[part] = np.concatenate([xy, np.where(xy.any(-1, keepdims=True), score, 0)], -1)
        start += component.size
    return Poses(layout, components)


def signer_points(
    poses: Poses, config: PoseConfig, what: object
) -> Float[np.ndarray, "frames points 2"]:
    """Return the chosen components of the signer. Missing points are 0."""
    layout = poses.layout
    if not (names := stored_components(layout.kind, config)):
        raise JaxsltError(
            f"{what} has only {listing(layout.components)}. Name those in data.pose.components."
        )
    if absent := [name for name in names if name not in poses.components]:
        size = LAYOUTS[layout.kind].components[absent[0]].size
        raise JaxsltError(
            f"{what} lacks the {size} points of {absent[0]}. "
            f"Extract it again with them, or train without {absent[0]} in data.pose.components."
        )
    points = np.concatenate([_masked(poses.components[name], config) for name in names], 2)
    body = _masked(poses.components["body"], config) if layout.shoulders else points
    # Estimators find people by their bodies, but a plain array may hold hands without one.
    guide = np.concatenate([body, points], 2) if poses.fps is None else body
    if not guide[..., 2].any():
        raise nobody_in(what)
    person, present = _signer(guide)
    frames = np.arange(len(points))
    points, body = points[frames, person], body[frames, person][present]
    seen, xy = (points[..., 2] > 0) & present[:, None], points[..., :2]
    if config.normalize:
        origin, unit = _by_shoulders(body, layout) or by_spread(xy[seen])
        xy = (xy - origin) / unit
    return np.where(seen[..., None], xy, 0)


def _masked(points: Detections, config: PoseConfig) -> Detections:
    confidence = points[..., 2]
    usable = np.isfinite(points).all(-1) & (confidence > 0) & (confidence >= config.min_confidence)
    return np.where(usable[..., None], points, 0).astype(np.float64)


def _by_shoulders(
    body: Float[np.ndarray, "frames points 3"], layout: Layout
) -> tuple[Float[np.ndarray, "2"], float] | None:
    if layout.shoulders is None:
        return None
    shoulders = body[:, layout.shoulders]
    shoulders = shoulders[(shoulders[..., 2] > 0).all(1), :, :2]
    widths = np.linalg.norm(shoulders[:, 0] - shoulders[:, 1], axis=-1)
    if not len(widths) or np.median(widths) == 0:
        return None
    return np.median(shoulders.mean(1), 0), float(np.median(widths))


def by_spread(seen: Float[np.ndarray, "points 2"]) -> tuple[Float[np.ndarray, "2"], float]:
    """Return the origin and the unit of points that come without shoulders."""
    if not len(seen):
        return np.zeros(2), 1.0
    return seen.mean(0), float(np.sqrt(seen.var(0).mean())) or 1.0


def _signer(body: Detections) -> tuple[Int[np.ndarray, "frames"], Bool[np.ndarray, "frames"]]:
    """Return the index of the signer in each frame, and whether the frame shows the signer.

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
