"""Pixels, and shares of the image: the two units in which estimators give a point's x and y.

Shares divide x by the image's width and y by its height. Unless the image is square, that
stretches the signer, and normalising does not undo it. So a model records its training clips'
units, and other input is converted before it is normalised.
"""

import collections
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from jaxslt.config.schema import PoseConfig
from jaxslt.data.clips import Clip, Kind, Units
from jaxslt.data.poses.layouts import HANDS, LAYOUTS
from jaxslt.data.poses.points import Poses
from jaxslt.errors import JaxsltError

_NAMES = {"pixels": "pixels", "shares": "shares of the image's width and height"}


class ModelPose(PoseConfig, frozen=True):
    """A trained model's `data.pose`, with the kind and the units of what it takes.

    `has_other_ratio` says that the user has given an `aspect_ratio` in place of the model's own.
    """

    kind: Kind | None = None
    units: Units | None = None
    has_other_ratio: bool = False

    @property
    def has_read_arrays(self) -> bool:
        """Whether the training clips were plain arrays, as far as the config tells."""
        return self.layout is not None or self.kind == "hands"


def units_of(poses: Poses) -> Units | None:
    """Tell the units from the file or its values. Points that were normalised before have none."""
    if poses.image:
        return "pixels"
    seen = _seen_points(poses)
    if not len(seen):
        return None
    typical = np.median(abs(seen))
    if typical > 10:
        return "pixels"
    # Estimators place hidden points outside the image too, but most points are inside it.
    return "shares" if typical < 1.5 and (seen < 0).mean() <= 0.1 else None


def _seen_points(poses: Poses) -> Float[np.ndarray, "points 2"]:
    points = np.concatenate([each.reshape(-1, 3) for each in poses.components.values()])
    return points[np.isfinite(points).all(1) & (points[:, 2] > 0), :2]


def usual_units(clips: Sequence[Clip]) -> Units | None:
    """Return the units that most of the clips have."""
    counts = collections.Counter(clip.units for clip in clips)
    return counts.most_common(1)[0][0] if counts else None


def mixture_problems(clips: Sequence[Clip]) -> list[str]:
    """Return a message if some clips are in pixels and others in shares."""
    example = {clip.units: clip.id for clip in reversed(clips)}
    if "pixels" in example and "shares" in example:
        return [
            f"{example['pixels']} and others are in pixels, but {example['shares']} and others are "
            f"in {_NAMES['shares']}. Set data.pose.aspect_ratio to the shape of their images, "
            "as in 16:9."
        ]
    return []


def converted(poses: Poses, pose: PoseConfig, what: object) -> tuple[Poses, Units | None]:
    """Return the points as training or a trained model takes them, and their units then.

    `pose.aspect_ratio` is the shape of the images that shares refer to, whether those are the
    input's or the model's. Shares that it has corrected count as pixels.
    """
    found, ratio = units_of(poses), pose.aspect_ratio
    wanted: Units | None = "pixels" if ratio else None
    if isinstance(pose, ModelPose):
        poses = _hands_alone(poses) if pose.kind == "hands" else poses
        if pose.kind != poses.layout.kind:
            return poses, found  # The model will refuse them for their kind.
        wanted = pose.units or _likely_units(poses, found, pose)
        if found == wanted == "shares" and pose.has_other_ratio:
            raise JaxsltError(
                f"{what} and the model's training clips are both in shares, so one shape cannot "
                "convert them. If their images have the same shape, drop `aspect_ratio=`. "
                "Otherwise give the points in pixels, and the shape of the training images."
            )
    if wanted == "pixels" and found != "pixels":
        if ratio:
            return _stretched(poses, ratio), "pixels"
        if len(_seen_points(poses)):
            cause = f"is in {_NAMES['shares']}" if found else "is not in pixels"
            raise _unknown_shape(f"{what} {cause}, but the model takes pixels", "this clip's", pose)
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


def _hands_alone(poses: Poses) -> Poses:
    """Return MediaPipe's hands in the layout `hands`. Other poses are returned as they are."""
    hands = {name: each for name, each in poses.components.items() if name in HANDS}
    if hands and poses.layout.mediapipe:
        return poses._replace(layout=LAYOUTS["hands"], components=hands)
    return poses


def _likely_units(poses: Poses, found: Units | None, pose: ModelPose) -> Units | None:
    """Return the units to convert to, for a model that recorded none.

    Input of the same kind as its training clips is read as it comes, and gives None. For another
    kind, arrays count as shares and files of poses as pixels, so the user must state the shape.
    """
    if pose.has_read_arrays:
        return "shares" if pose.aspect_ratio or poses.image else None
    return "pixels" if pose.aspect_ratio or found == "shares" else None


def _stretched(poses: Poses, factor: float) -> Poses:
    """Multiply every x by a factor."""
    factors = np.array([factor, 1, 1])  # The third value is the confidence.
    return poses._replace(components={n: each * factors for n, each in poses.components.items()})
