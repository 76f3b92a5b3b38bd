"""Reads a plain array as points, in a named layout or in the parts that the user describes."""

import math
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from jaxslt.config.schema import ArrayPart
from jaxslt.data.poses.layouts import LAYOUTS, Layout, points_of
from jaxslt.data.poses.points import Detections, Poses
from jaxslt.errors import JaxsltError, listing

_DESCRIBE = "describe your array in data.pose.parts (see docs/reference/clips.md)"


def fitting_layouts(shape: tuple[int, ...]) -> list[str]:
    """Return the layouts that an array of this shape may have."""
    return [name for name, layout in LAYOUTS.items() if _usual_parts(shape, layout)]


def frame_width(parts: Sequence[ArrayPart]) -> int:
    """Count the values that these parts have in one frame."""
    return sum(part.size * part.values for part in parts)


def of_array(
    array: Float[np.ndarray, "frames *points"],
    name: str,
    what: object,
    parts: Sequence[ArrayPart] = (),
) -> Poses:
    """Read an array as points of the layout `name`.

    A point is x and y, and then perhaps depth, a score, or both. (0, 0) is a missing point.
    `parts` says how the array stores the points, if that is not the layout's usual way.
    """
    layout = LAYOUTS[name]
    if parts:
        _require_parts_of_layout(parts, name)
        if not _people(array.shape, parts):
            raise JaxsltError(
                f"{what} has shape {array.shape}, but data.pose.parts describes frames of "
                f"{frame_width(parts):,} values. Correct the parts, or save it in that shape."
            )
    elif not (parts := _usual_parts(array.shape, layout)):
        fits = listing(fitting_layouts(array.shape))
        advice = f"Set data.pose.layout to {fits}" if fits else "Save it in that shape"
        raise JaxsltError(
            f"{what} has shape {array.shape}, but the layout {name} is (frames, {layout.size}, 2 "
            f"to 4 values). {advice}, or {_DESCRIBE}."
        )
    array = array.reshape(len(array), _people(array.shape, parts), frame_width(parts))
    blocks, start = [], 0
    for part in parts:
        block = array[..., start : (start := start + part.size * part.values)]
        if part.name != "skip":
            blocks.append((part, block.reshape(*array.shape[:2], part.size, part.values)))
    scores = [score for _, block in blocks if (score := _scores(block, layout)) is not None]
    # -1 marks a missing point in some toolkits.
    negative = sum(np.count_nonzero((score < 0) & (score != -1)) for score in scores)
    if negative > 0.1 * sum(score.size for score in scores):
        raise JaxsltError(
            f"{what} has negative values where the layout {name} has a score. If they are depth, "
            f"save x and y alone. If its parts have another order, {_DESCRIBE}."
        )
    components: dict[str, Detections] = {}
    for part, block in blocks:
        found = _detections(block, layout, is_body=part.name == "body")
        if isinstance(part.points, int):
            components[part.name] = found
        else:
            shape = (*array.shape[:2], layout.components[part.name].size, 3)
            whole = components.setdefault(part.name, np.zeros(shape, found.dtype))
            whole[:, :, part.points] = found
    return Poses(layout, components)


def _usual_parts(shape: tuple[int, ...], layout: Layout) -> list[ArrayPart]:
    """Return the parts of an array in the layout's own order, or none if the shape does not fit."""
    choices = [(2, 2), (3, 3), (4, 4)]  # The values of a body's point, and of any other point.
    if layout.kind == "holistic":
        choices.append((4, 3))  # MediaPipe gives a visibility to the body's points alone.
    for of_body, of_others in choices:
        parts = [
            ArrayPart(name, component.size, of_body if name == "body" else of_others)
            for name, component in layout.components.items()
        ]
        if _people(shape, parts):
            return parts
    return []


def _people(shape: tuple[int, ...], parts: Sequence[ArrayPart]) -> int:
    """Count the people in a frame of an array with these parts. 0 means that it does not fit."""
    if len(shape) < 2:
        return 0
    if len(shape) == 2:
        return int(shape[1] == frame_width(parts))
    if any(part.values != shape[-1] for part in parts):
        return 0
    points = sum(part.size for part in parts)
    if len(shape) == 4 and shape[2] == points:
        return shape[1]
    return int(math.prod(shape[1:-1]) == points)


def _require_parts_of_layout(parts: Sequence[ArrayPart], name: str) -> None:
    """Refuse parts that name a point twice, or one that the layout does not have."""
    components = LAYOUTS[name].components
    for part in parts:
        if part.name == "skip":
            continue
        if part.name not in components:
            raise JaxsltError(
                f"data.pose.parts has {part.name}, but the layout {name} has only "
                f"{listing(components)}. Set another data.pose.layout, or name the part skip."
            )
        size, listed = components[part.name].size, points_of(part.name, parts)
        if part.points != size and (isinstance(part.points, int) or max(listed) >= size):
            raise JaxsltError(
                f"data.pose.parts does not fit the layout {name}, whose {part.name} has {size} "
                "points. For fewer, list their numbers from 0, as in `points: [11, 12]`. For "
                "more, add a part named skip."
            )
        if len(set(listed)) < len(listed):
            raise JaxsltError(f"data.pose.parts has a point of {part.name} twice. Skip one.")


def _scores(
    block: Float[np.ndarray, "frames people points values"], layout: Layout
) -> Float[np.ndarray, "frames people points 1"] | None:
    """Return the points' scores, if they have any. MediaPipe's third value is depth."""
    if block.shape[-1] >= 4:
        return block[..., 3:4]
    return block[..., 2:] if block.shape[-1] == 3 and not layout.mediapipe else None


def _detections(
    block: Float[np.ndarray, "frames people points values"], layout: Layout, *, is_body: bool
) -> Detections:
    xy, scores = block[..., :2], _scores(block, layout)
    # MediaPipe leaves the visibility of a hand's or a face's points at 0.
    if scores is None or (layout.mediapipe and not is_body and not (scores > 0).any()):
        scores = np.ones_like(xy[..., :1])
    return np.concatenate([xy, np.where(xy.any(-1, keepdims=True), scores, 0)], -1)
