"""Converts points to a target: the kind of input and the units that a trained model takes."""

import numpy as np
from msgspec import Struct

from jaxslt.config.schema import PoseConfig
from jaxslt.data.clips import Kind, Units
from jaxslt.data.poses.layouts import HANDS, LAYOUTS
from jaxslt.data.poses.points import Poses
from jaxslt.errors import JaxsltError


class Target(Struct, frozen=True):
    """What points are converted to.

    Attributes:
        kind: the kind of input.
        units: the units, or None if all that is known is that the model was trained on arrays.
        has_other_ratio: the user gave an `aspect_ratio` in place of the model's own.
    """

    kind: Kind
    units: Units | None
    has_other_ratio: bool = False


def in_kind(poses: Poses, kind: Kind) -> Poses:
    """Return MediaPipe's hands alone if the kind is `hands`. Other poses stay as they are."""
    hands = {name: each for name, each in poses.components.items() if name in HANDS}
    if kind == "hands" and hands and poses.layout.mediapipe:
        return poses._replace(layout=LAYOUTS["hands"], components=hands)
    return poses


def in_units(
    poses: Poses, found: Units | None, pose: PoseConfig, target: Target | None, what: object
) -> tuple[Poses, Units | None]:
    """Convert points from the units `found` to the target's, and return them with those units.

    `pose.aspect_ratio` is the shape of the images that shares refer to, whether those are the
    input's or the target's. Without a target, it turns shares into pixels.
    """
    ratio = pose.aspect_ratio
    if target is None:
        wanted = "pixels" if ratio else None
    elif target.kind != poses.layout.kind:
        wanted = None  # The model will refuse these points for their kind.
    else:
        # A file that states its pixels is no array, and arrays are mostly in shares.
        wanted = target.units or ("shares" if poses.units else None)
        if found == wanted == "shares" and target.has_other_ratio:
            raise JaxsltError(
                f"{what} and the model's training clips are both in shares, so one shape cannot "
                "convert them. If their images have the same shape, drop `aspect_ratio=`. "
                "Otherwise give the points in pixels, and the shape of the training images."
            )
    if (found, wanted) == ("shares", "pixels"):
        if ratio:
            return _stretched(poses, ratio), "pixels"
        cause = f"{what} is in shares of the image's width and height, but the model takes pixels"
        raise _unknown_shape(cause, "this clip's", pose)
    if (found, wanted) == ("pixels", "shares"):
        if ratio:
            return _stretched(poses, 1 / ratio), "shares"
        cause = f"{what} is in pixels, but the model was not trained on pixels"
        raise _unknown_shape(cause, "the model's training", pose)
    return poses, found


def _unknown_shape(cause: str, whose: str, pose: PoseConfig) -> JaxsltError:
    if not pose.normalize:
        return JaxsltError(f"{cause}. Convert its points.")
    return JaxsltError(
        f'{cause}. Give the shape of {whose} images, as in `aspect_ratio="16:9"`. '
        "If x and y have the same unit there, give 1:1."
    )


def _stretched(poses: Poses, factor: float) -> Poses:
    """Multiply every x by a factor."""
    factors = np.array([factor, 1, 1])  # The third value is the confidence.
    return poses._replace(components={n: each * factors for n, each in poses.components.items()})
