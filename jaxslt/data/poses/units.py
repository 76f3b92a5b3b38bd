"""Pixels, and shares of the image: the two units in which estimators give a point's x and y.

Shares divide x by the image's width and y by its height. Unless the image is square, that
stretches the signer, and normalising does not undo it. So a model records its training clips'
units, and other input is converted before it is normalised.
"""

import collections
import functools
from collections.abc import Sequence

import numpy as np

from jaxslt.config.schema import PoseConfig
from jaxslt.data.clips import Clip, Kind, Units
from jaxslt.data.poses.layouts import HANDS, LAYOUTS
from jaxslt.data.poses.points import Poses
from jaxslt.errors import JaxsltError
from jaxslt.progress import warn

_NAMES = {"pixels": "pixels", "shares": "shares of the image's width and height"}


class ModelPose(PoseConfig, frozen=True):
    """A trained model's `data.pose`, with the kind, units and frame rate of what it takes."""

    kind: Kind | None = None
    units: Units | None = None
    fps: float | None = None

    @property
    def has_read_arrays(self) -> bool:
        """Whether the training clips were plain arrays, as far as the config tells."""
        return self.layout is not None or self.kind == "hands"


def units_of(poses: Poses) -> Units | None:
    """Tell the units from the file or its values. Points that were normalised before have none."""
    if poses.image:
        return "pixels"
    points = np.concatenate([each.reshape(-1, 3) for each in poses.components.values()])
    seen = points[np.isfinite(points).all(1) & (points[:, 2] > 0), :2]
    # Estimators place hidden points outside the image too, but most points are inside it.
    if not len(seen) or (seen < 0).mean() > 0.1:
        return None
    typical = np.median(seen)
    if typical < 1.5:
        return "shares"
    return "pixels" if typical > 10 else None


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
        wanted = pose.units or _assumed_units(poses, found, pose)
        if poses.fps and pose.has_read_arrays and not pose.fps:
            _warn_once(
                f"The model does not know its frame rate, so clips at {poses.fps:.0f} fps are not "
                "resampled. Set data.fps when you train on arrays."
            )
    if wanted == "pixels" and found != "pixels" and ratio:
        return _scaled(poses, ratio, 1), "pixels"
    if (found, wanted) == ("pixels", "shares") and ratio:
        return _scaled(poses, 1 / ratio, 1), "shares"
    if (found, wanted) == ("pixels", "shares") and poses.image:
        width, height = poses.image
        _warn_once(
            f"The model takes {_NAMES['shares']}, and does not know its training images' shape. "
            f"Unless that was like {width}:{height}, give it with `aspect_ratio=`."
        )
        return _scaled(poses, 1 / width, 1 / height), "shares"
    if found and wanted and found != wanted:
        whose = "this clip's" if found == "shares" else "the model's training"
        remedy = f'Give the shape of {whose} images, as in `aspect_ratio="16:9"`.'
        raise JaxsltError(
            f"{what} is in {_NAMES[found]}, but the model takes {_NAMES[wanted]}. "
            + (remedy if pose.normalize else "Convert its points.")
        )
    if found == wanted == "shares" and ratio:
        _warn_once("The model and its input are both in shares, so `aspect_ratio=` has no effect.")
    return poses, found


def _hands_alone(poses: Poses) -> Poses:
    """Return MediaPipe's hands in the layout `hands`. Other poses are returned as they are."""
    hands = {name: each for name, each in poses.components.items() if name in HANDS}
    if hands and poses.layout.mediapipe:
        return poses._replace(layout=LAYOUTS["hands"], components=hands)
    return poses


def _assumed_units(poses: Poses, found: Units | None, pose: ModelPose) -> Units | None:
    """Return the units to convert to, for a model that recorded none. Mostly there are none.

    Such a model has always read its input as it comes, which is right for its own kind of input.
    """
    likely: Units = "shares" if pose.has_read_arrays else "pixels"
    if pose.aspect_ratio or (pose.kind == "hands" and poses.image):
        return likely
    is_another_kind = poses.image is not None if pose.has_read_arrays else found == "shares"
    if is_another_kind and poses.layout.mediapipe:
        _warn_once(
            f"The model does not record its units. If it was trained on {_NAMES[likely]}, it reads "
            "these points distorted. Then give `aspect_ratio=`, the shape of the images that the "
            "shares refer to."
        )
    return None


def _scaled(poses: Poses, x: float, y: float) -> Poses:
    factors = np.array([x, y, 1])  # The third value is the confidence.
    return poses._replace(components={n: each * factors for n, each in poses.components.items()})


_warn_once = functools.cache(warn)
