"""Measures the hands in a clip of points: where they are, how large, and which is which."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Complex64, Float

from jaxslt.data.inputs import FrameValues, Inputs
from jaxslt.data.poses import layouts

# Points as complex numbers x + iy. A missing point is 0, and y grows downwards.
Plane = Complex64[np.ndarray, "frames points"]

_SAME_HAND = 0.5  # Two hands are one if their points are nearer than this, in radii of a hand.
_TWO_HANDED = 0.4  # The least share of its frames in which a two-handed sign shows both hands.


def as_plane(values: FrameValues) -> Plane:
    """Return a clip's values as complex points. The two arrays share their memory if they can."""
    return np.ascontiguousarray(values, np.float32).view(np.complex64)


def hands_of(inputs: Inputs) -> list[slice]:
    """Return where each hand is among the points. Features have no hands."""
    parts = layouts.parts(inputs.kind, inputs.pose) if inputs.pose else {}
    return [parts[name] for name in layouts.HANDS if name in parts]


def centres(points: Plane, hands: list[slice]) -> Complex64[np.ndarray, "frames hands"]:
    """Return the mean of each hand's points, or 0 where the hand is missing."""
    stacked = np.stack([points[:, hand] for hand in hands], 1)
    return stacked.sum(2) / np.maximum((stacked != 0).sum(2), 1).astype(np.float32)


def radius(points: Plane, hands: list[slice]) -> float:
    """Return the mean distance of a hand's points from their centre."""
    stacked = np.stack([points[:, hand] for hand in hands], 1)
    distances = abs(stacked - centres(points, hands)[..., None])[stacked != 0]
    return float(distances.mean()) if len(distances) else 0.0


def depths(points: Plane, hands: list[slice]) -> Float[np.ndarray, "frames"]:
    """Return the y of the higher hand in each frame. It is infinite where no hand is seen."""
    middles = centres(points, hands)
    return np.where(middles != 0, middles.imag, np.inf).min(1)


def axis(points: Plane, hands: list[slice]) -> float:
    """Return the x of the signer's middle, which is between the hands where both are seen."""
    middles = centres(points, hands)
    both = (middles != 0).all(1)
    return float(np.median((middles[both].mean(1) if both.any() else middles[middles != 0]).real))


def in_order(clips: Sequence[Plane], hands: list[slice]) -> list[Plane]:
    """Give the first place to the hand on the image's left, in clips of two hands without a body.

    Trackers swap such hands, and report one hand twice. A single hand is often in the middle, so
    all one-handed signs are put on the side where most of them are.
    """
    ordered = [_clip_in_order(points, hands) for points in clips]
    single = [points for points in ordered if not points[:, hands[1]].any()]
    if single and axis(np.concatenate(single), hands) > axis(np.concatenate(ordered), hands):
        for points in single:
            points[:, hands[1]], points[:, hands[0]] = points[:, hands[0]], 0
    return ordered


def _clip_in_order(points: Plane, hands: list[slice]) -> Plane:
    """Order the hands of a two-handed sign. The hand of any other sign gets the first place."""
    pair, middles = np.stack([points[:, hand] for hand in hands], 1), centres(points, hands)
    frames = np.arange(len(points))
    apart = abs(pair[:, 0] - pair[:, 1]).mean(1) > _SAME_HAND * radius(points, hands)
    both = (middles != 0).all(1) & apart
    higher = np.where(middles != 0, middles.imag, np.inf).argmin(1)
    ordered, place = np.zeros_like(pair), np.zeros(len(points), int)
    is_two_handed = both.any() and both.sum() >= _TWO_HANDED * middles.any(1).sum()
    if is_two_handed:
        sides = np.argsort(middles.real, 1)
        usual = np.take_along_axis(middles, sides, 1)[both].mean(0)
        place = abs(middles[frames, higher, None] - usual).argmin(1)
    ordered[frames, place] = pair[frames, higher]
    if is_two_handed:
        ordered[both] = np.take_along_axis(pair, sides[..., None], 1)[both]
    points = points.copy()
    points[:, hands[0]], points[:, hands[1]] = ordered[:, 0], ordered[:, 1]
    return points
