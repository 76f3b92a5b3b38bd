"""What a model sees of the points: hand shapes, the face around its nose, and velocities."""

import numpy as np
from jaxtyping import Bool, Complex64, Float32

from jaxslt.config.schema import PoseConfig
from jaxslt.data.clips import Kind
from jaxslt.data.poses import layouts
from jaxslt.data.poses.layouts import HAND_BONES, HANDS

Points = Float32[np.ndarray, "frames points 2"]  # A missing point is (0, 0).
_JOINT_BEFORE = [start for start, _ in HAND_BONES]  # For the points 1 to 20.


def _as_complex(points: Points) -> Complex64[np.ndarray, "frames points 1"]:
    """Return the points as complex numbers x + iy, since NumPy is slow along an axis of two."""
    return np.ascontiguousarray(points, np.float32).view(np.complex64)


def seen(points: Points) -> Bool[np.ndarray, "frames points 1"]:
    """Say which points are not missing."""
    return _as_complex(points) != 0


def masked(points: Points, present: Bool[np.ndarray, "frames points 1"]) -> Points:
    """Set the points that are not `present` to 0, which marks them as missing."""
    return (_as_complex(points) * present).view(np.float32)


def centre(points: Points) -> Float32[np.ndarray, "frames 1 2"]:
    """Return the mean of the points that are not missing."""
    count = seen(points).sum(1, keepdims=True, dtype=np.float32)
    return _as_complex(points).sum(1, keepdims=True).view(np.float32) / np.maximum(count, 1)


def has_bare_hands(kind: Kind) -> bool:
    """Tell whether the input has hands but no body by which to tell left from right."""
    return kind == "hands"


def sort_hands(points: Points, left: slice, right: slice) -> Points:
    """Put the hands in the image's order in every frame. A lone hand takes both places."""
    one, other = points[:, left], points[:, right]
    one = np.where(seen(one).any(1, keepdims=True), one, other)
    other = np.where(seen(other).any(1, keepdims=True), other, one)
    crossed = centre(one)[..., :1] > centre(other)[..., :1]
    points = points.copy()
    points[:, left], points[:, right] = np.where(crossed, other, one), np.where(crossed, one, other)
    return points


def mirror(points: Points, kind: Kind, pose: PoseConfig) -> Points:
    """Mirror the points, as if signed with the other hand. Normalised ones turn about 0."""
    axis = 0 if pose.normalize else centre(points.reshape(1, -1, 2))[0, 0, 0]
    turned = np.concatenate([2 * axis - points[..., :1], points[..., 1:]], -1)
    return np.where(seen(points), turned, np.float32(0))[:, layouts.mirrored(kind, pose)]


def _vectors(origin: Points, points: Points) -> Points:
    """Return the vector from `origin` to each point, or 0 where either of them is missing."""
    start, end = _as_complex(origin), _as_complex(points)
    return ((end - start) * ((start != 0) & (end != 0))).view(np.float32)


def bones(hand: Float32[np.ndarray, "frames 21 2"]) -> Float32[np.ndarray, "frames 20 2"]:
    """Return the bones' directions, which do not depend on the size of a hand or a finger."""
    along = _as_complex(_vectors(hand[:, _JOINT_BEFORE], hand[:, 1:]))
    return (along / np.maximum(abs(along), np.float32(1e-12))).view(np.float32)


def features(
    points: Points, kind: Kind, pose: PoseConfig
) -> Float32[np.ndarray, "frames features"]:
    """Turn points into a frame's features.

    With `relative`, a part that moves as a whole is given as its place and its shape.
    """
    if not (pose.sort_hands or pose.relative or pose.velocities or pose.bones):
        return points.reshape(len(points), -1)
    parts = layouts.parts(kind, pose)
    hands = [parts[name] for name in HANDS if name in parts]
    if pose.sort_hands and has_bare_hands(kind) and len(hands) == 2:
        points = sort_hands(points, *hands)
    places, shapes = points, []
    if pose.relative:
        origins = layouts.origins(kind, pose)
        shapes = [_vectors(points[:, [at]], points[:, parts[name]]) for name, at in origins.items()]
        whole = [
            centre(points[:, at]) if n in origins else points[:, at] for n, at in parts.items()
        ]
        if len(hands) == 2:
            whole.append(_vectors(*(centre(points[:, hand]) for hand in hands)))
        places = np.concatenate(whole, 1)
    if pose.bones:
        shapes += [bones(points[:, hand]) for hand in hands]
    motion = (
        [_vectors(np.concatenate([places[:1], places[:-1]]), places)] if pose.velocities else []
    )
    return np.concatenate([places, *shapes, *motion], 1).reshape(len(points), -1)
