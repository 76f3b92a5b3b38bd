"""What a model sees of the points: hand shapes, the face around its nose, and velocities.

`export` traces these functions too. See `data/namespaces.py`.
"""

import numpy as np
from jaxtyping import Bool, Float32, Inexact

from jaxslt.config.schema import PoseConfig
from jaxslt.data.clips import Kind
from jaxslt.data.namespaces import AnyArray, namespace
from jaxslt.data.poses import layouts
from jaxslt.data.poses.layouts import HAND_BONES, HANDS

Points = Float32[AnyArray, "frames points 2"]  # A missing point is (0, 0).
# NumPy is slow along an axis of two, so there a point is one complex number x + iy. ONNX has no
# complex numbers, so JAX keeps x and y. Sums, differences and scaling mean the same in both forms.
_Packed = Inexact[AnyArray, "frames points one_or_two"]
_JOINT_BEFORE = np.array([start for start, _ in HAND_BONES])  # For the points 1 to 20.


def _packed(points: Points) -> _Packed:
    if isinstance(points, np.ndarray):
        return np.ascontiguousarray(points, np.float32).view(np.complex64)
    return points


def _is_seen(points: _Packed) -> Bool[AnyArray, "frames points 1"]:
    return points != 0 if isinstance(points, np.ndarray) else (points != 0).any(-1, keepdims=True)


def _lengths(vectors: _Packed) -> Float32[AnyArray, "frames points 1"]:
    if isinstance(vectors, np.ndarray):
        return abs(vectors)
    return namespace(vectors).linalg.norm(vectors, axis=-1, keepdims=True)


def seen(points: Points) -> Bool[AnyArray, "frames points 1"]:
    """Say which points are not missing."""
    return _is_seen(_packed(points))


def masked(points: Points, present: Bool[AnyArray, "frames points 1"]) -> Points:
    """Set the points that are not `present` to 0, which marks them as missing."""
    return (_packed(points) * present).view(np.float32)


def centre(points: Points) -> Float32[AnyArray, "frames 1 2"]:
    """Return the mean of the points that are not missing."""
    count = seen(points).sum(1, keepdims=True, dtype=np.float32)
    total = _packed(points).sum(1, keepdims=True).view(np.float32)
    return total / namespace(points).maximum(count, 1)


def has_bare_hands(kind: Kind) -> bool:
    """Tell whether the input has hands but no body by which to tell left from right."""
    return kind == "hands"


def sort_hands(points: Points, left: slice, right: slice) -> Points:
    """Put two bare hands in the image's order in every frame. A lone hand takes both places."""
    xp = namespace(points)
    one, other = points[:, left], points[:, right]
    one = xp.where(seen(one).any(1, keepdims=True), one, other)
    other = xp.where(seen(other).any(1, keepdims=True), other, one)
    crossed = centre(one)[..., :1] > centre(other)[..., :1]
    hands = [xp.where(crossed, other, one), xp.where(crossed, one, other)]
    return xp.concatenate(hands if left.start < right.start else hands[::-1], 1)


def mirror(points: Points, kind: Kind, pose: PoseConfig) -> Points:
    """Mirror the points, as if signed with the other hand. Normalised ones turn about 0."""
    xp = namespace(points)
    axis = 0 if pose.normalize else centre(points.reshape(1, -1, 2))[0, 0, 0]
    turned = xp.concatenate([2 * axis - points[..., :1], points[..., 1:]], -1)
    return xp.where(seen(points), turned, np.float32(0))[:, layouts.mirrored(kind, pose)]


def _vectors(origin: Points, points: Points) -> Points:
    """Return the vector from `origin` to each point, or 0 where either of them is missing."""
    start, end = _packed(origin), _packed(points)
    return ((end - start) * (_is_seen(start) & _is_seen(end))).view(np.float32)


def bones(hand: Float32[AnyArray, "frames 21 2"]) -> Float32[AnyArray, "frames 20 2"]:
    """Return the bones' directions, which do not depend on the size of a hand or a finger."""
    along = _packed(_vectors(hand[:, _JOINT_BEFORE], hand[:, 1:]))
    return (along / namespace(hand).maximum(_lengths(along), np.float32(1e-12))).view(np.float32)


def features(points: Points, kind: Kind, pose: PoseConfig) -> Float32[AnyArray, "frames features"]:
    """Turn points into a frame's features.

    With `relative`, a part that moves as a whole is given as its place and its shape.
    """
    xp, frames = namespace(points), points.shape[0]
    if not (pose.sort_hands or pose.relative or pose.velocities or pose.bones):
        return points.reshape(frames, -1)
    parts = layouts.parts(kind, pose)
    hands = [parts[name] for name in HANDS if name in parts]
    if pose.sort_hands and has_bare_hands(kind) and len(hands) == 2:
        points = sort_hands(points, *hands)
    places, shapes = points, []
    if pose.relative:
        origins = layouts.origins(kind, pose)
        shapes = [
            _vectors(points[:, at : at + 1], points[:, parts[name]]) for name, at in origins.items()
        ]
        whole = [
            centre(points[:, at]) if n in origins else points[:, at] for n, at in parts.items()
        ]
        if len(hands) == 2:
            whole.append(_vectors(*(centre(points[:, hand]) for hand in hands)))
        places = xp.concatenate(whole, 1)
    if pose.bones:
        shapes += [bones(points[:, hand]) for hand in hands]
    motion = (
        [_vectors(xp.concatenate([places[:1], places[:-1]]), places)] if pose.velocities else []
    )
    return xp.concatenate([places, *shapes, *motion], 1).reshape(frames, -1)
