"""Pixels, and shares of the image: the two units in which estimators give a point's x and y.

Shares divide x by the image's width and y by its height. Unless the image is square, that
stretches the signer, and normalising does not undo it. So all clips of a corpus must have the same
units, and points in other units are converted before they are normalised.
"""

from collections.abc import Sequence

import numpy as np

from jaxslt.data.clips import Clip, Units
from jaxslt.data.poses.points import Poses

# Shares and normalised points stay far below this, and no image of a signer is as small.
LARGEST_SHARE = 32


def units_of(poses: Poses, stated: Units | None) -> Units | None:
    """Return the units that the file gives, or else the `stated` ones, or else those that fit.

    Without a statement, points are pixels if any x or y is over `LARGEST_SHARE`. Poses in which
    no point is seen have no units.
    """
    points = np.concatenate([each.reshape(-1, 3) for each in poses.components.values()])
    seen = points[np.isfinite(points).all(1) & (points[:, 2] > 0), :2]
    if not len(seen):
        return None
    return poses.units or stated or ("pixels" if seen.max() > LARGEST_SHARE else "shares")


def usual_units(clips: Sequence[Clip]) -> Units | None:
    """Return the units of a corpus. `mixture_problems` refuses one whose clips differ in them."""
    return next((clip.units for clip in clips if clip.units), None)


def mixture_problems(clips: Sequence[Clip]) -> list[str]:
    """Return a message if some clips are in pixels and others in shares."""
    example = {clip.units: clip.id for clip in reversed(clips)}
    if "pixels" in example and "shares" in example:
        return [
            f"{example['pixels']} and others are in pixels, but {example['shares']} and others are "
            "in shares of the image's width and height. Set data.pose.aspect_ratio to the shape "
            "of their images, as in 16:9. If all have the same units, name those in "
            "data.pose.units."
        ]
    return []
