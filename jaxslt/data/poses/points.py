"""Prepares an estimator's points: chooses the signer, masks what is unsure, and normalises."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxslt.config.schema import PoseConfig
from jaxslt.data.clips import Units
from jaxslt.data.namespaces import AnyArray, namespace
from jaxslt.data.poses import layouts
from jaxslt.data.poses.layouts import LAYOUTS, Layout, stored_components
from jaxslt.errors import JaxsltError, listing

Detections = Float[np.ndarray, "frames people points 3"]  # x, y and confidence.


class Poses(NamedTuple):
    """The points of a clip or a recording, as its file holds them."""

    layout: Layout
    components: dict[str, Detections]  # Those that the file has.
    fps: float | None = None  # None for a plain array, and 0 for a pose file that states no rate.
    units: Units | None = None  # None unless the file states them.


class Seen(NamedTuple):
    """One person's points, and which of them are not missing."""

    xy: Float[AnyArray, "frames points 2"]
    seen: Bool[AnyArray, "frames points"]


class NobodyFound(JaxsltError):
    """No frame of a clip shows a person."""


def nobody_in(what: object) -> NobodyFound:
    return NobodyFound(f"Nobody was found in {what}. The signer's upper body must be in view.")


def signer_points(
    poses: Poses, config: PoseConfig, what: object
) -> Float[np.ndarray, "frames points 2"]:
    """Return the chosen components of the signer. Missing points are 0."""
    layout = poses.layout
    if not (names := stored_components(layout.kind, config)):
        raise JaxsltError(
            f"{what} has only {listing(layout.components)}. Name those in data.pose.components."
        )
    if absent := [name for name in names if not _has(poses, name, config)]:
        size = LAYOUTS[layout.kind].components[absent[0]].size
        raise JaxsltError(
            f"{what} lacks the {size} points of {absent[0]}. "
            f"Extract it again with them, or train without {absent[0]} in data.pose.components."
        )
    points = np.concatenate([_masked(poses.components[name], config) for name in names], 2)
    has_body = "body" in poses.components
    body = _masked(poses.components["body"], config) if has_body else points
    # Estimators find people by their bodies, but a plain array may hold hands without one.
    guide = np.concatenate([body, points], 2) if poses.fps is None else body
    if not guide[..., 2].any():
        raise nobody_in(what)
    person, present = _signer(guide)
    frames = np.arange(len(points))
    points, body = points[frames, person], body[frames, person]
    xy, body_xy = (np.ascontiguousarray(each[..., :2]) for each in (points, body))
    seen, body_seen = ((each[..., 2] > 0) & present[:, None] for each in (points, body))
    return normalized(
        Seen(xy, seen), Seen(body_xy, body_seen) if has_body else None, layout, config
    )


def normalized(
    points: Seen, body: Seen | None, layout: Layout, config: PoseConfig
) -> Float[AnyArray, "frames points 2"]:
    """Centre and scale one person's stored points, if the config asks for it. Missing ones are 0.

    The body's shoulders give the origin and the unit. Without them, the points' spread does.
    """
    xy, seen = points
    xp, shoulders = namespace(xy), layout.shoulders
    if config.parts:  # A video then gives the same points as the arrays, and no more.
        seen = seen & _listed_points(layout, config)[None]
        if not set(shoulders or ()) <= set(layouts.points_of("body", config.parts)):
            shoulders = None
    if config.normalize:
        origin, unit = by_spread(xy, seen)
        if body and shoulders:
            middle, width = _by_shoulders(body, shoulders)
            origin, unit = xp.where(width > 0, middle, origin), xp.where(width > 0, width, unit)
        xy = (xy - origin[None, None]) / unit
    return xp.where(seen[..., None], xy, 0)


def _has(poses: Poses, component: str, config: PoseConfig) -> bool:
    is_listed = not config.parts or any(part.name == component for part in config.parts)
    return is_listed and component in poses.components


def _listed_points(layout: Layout, config: PoseConfig) -> Bool[np.ndarray, "points"]:
    """Say which of the stored points `data.pose.parts` lists."""
    listed = np.concatenate(
        [
            np.isin(np.arange(at.stop - at.start), layouts.points_of(name, config.parts))
            for name, at in layouts.parts(layout.kind, config).items()
        ]
    )
    for name, origin in layouts.origins(layout.kind, config).items():
        if config.relative and not listed[origin]:
            raise JaxsltError(
                "data.pose.relative measures a hand from its wrist and a face from its nose, but "
                f"data.pose.parts lacks that point for {name}. Set data.pose.relative to false."
            )
    return listed


def _masked(points: Detections, config: PoseConfig) -> Detections:
    confidence = points[..., 2]
    usable = np.isfinite(points).all(-1) & (confidence > 0) & (confidence >= config.min_confidence)
    return np.where(usable[..., None], points, 0).astype(np.float64)


def _by_shoulders(
    body: Seen, indices: tuple[int, int]
) -> tuple[Float[AnyArray, "2"], Float[AnyArray, ""]]:
    """Return the shoulders' usual middle and width. The width is 0 if they are never seen."""
    xp, (one, other) = namespace(body.xy), indices
    left, right, both = body.xy[:, one], body.xy[:, other], body.seen[:, one] & body.seen[:, other]
    widths = xp.linalg.norm(left - right, axis=-1, keepdims=True)
    medians = _median(xp.concatenate([(left + right) / 2, widths], 1), both)
    return medians[:2], medians[2]


def _median(
    values: Float[AnyArray, "frames width"], counted: Bool[AnyArray, "frames"]
) -> Float[AnyArray, "width"]:
    """Return the median over the frames that count, or 0 if none does."""
    xp, count = namespace(values), counted.sum()
    ordered = xp.sort(xp.where(counted[:, None], values, np.inf), axis=0)
    return xp.where(count > 0, (ordered[(count - 1) // 2] + ordered[count // 2]) / 2, 0)


def by_spread(
    points: Float[AnyArray, "*leading 2"], seen: Bool[AnyArray, "*leading"] | None = None
) -> tuple[Float[AnyArray, "2"], Float[AnyArray, ""]]:
    """Return the origin and the unit of points that come without shoulders."""
    xp, points = namespace(points), points.reshape(-1, 2)
    counted = xp.ones((points.shape[0], 1), bool) if seen is None else seen.reshape(-1, 1)
    count = xp.maximum(counted.sum(), 1).astype(points.dtype)
    origin = xp.where(counted, points, 0).sum(0) / count
    variances = (xp.where(counted, points - origin[None], 0) ** 2).sum(0) / count
    unit = xp.sqrt(variances.mean())
    return origin, xp.where(unit > 0, unit, 1)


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
