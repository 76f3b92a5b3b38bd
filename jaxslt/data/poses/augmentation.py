"""Changes a clip at random, as if it had been signed, filmed or tracked in another way.

Each change is a pure function of its input and a random generator. In training, that generator
depends only on the seed, the step and the clip.
"""

import math

import numpy as np
from jaxtyping import Bool, Complex64, Float32

from jaxslt.config.schema import AugmentConfig, PoseConfig
from jaxslt.data.clips import Kind
from jaxslt.data.poses import layouts
from jaxslt.data.poses.features import Points, centre, has_bare_hands, masked, mirror, seen
from jaxslt.data.poses.layouts import HANDS

Random = np.random.RandomState  # NumPy keeps its stream fixed across versions.
_RESTING = 0.7  # How far below the other a hand rests, in the unit of normalised points.
_FLICKER = 0.2  # The share of further frames that lose the lower hand.


def retime(
    frames: Float32[np.ndarray, "frames width"], tempo: float, most: int, random: Random
) -> Float32[np.ndarray, "other_frames width"]:
    """Play a clip at another, slightly uneven speed, by repeating and dropping frames."""
    count = min(most, max(1, round(len(frames) * math.exp(random.uniform(-tempo, tempo)))))
    times = np.linspace(0, len(frames) - 1, count) + random.uniform(-0.5, 0.5, count)
    return frames[np.rint(times).astype(int).clip(0, len(frames) - 1)]


def _turn_and_stretch(degrees: float, scale: float, random: Random) -> Float32[np.ndarray, "2 2"]:
    angle = math.radians(random.uniform(-degrees, degrees))
    turn = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    return (turn * np.exp(random.uniform(-scale, scale, 2))).astype(np.float32)


def _both_seen(points: Points, hands: list[slice]) -> Bool[np.ndarray, "frames"]:
    return np.all([seen(points[:, hand]).any((1, 2)) for hand in hands], 0)


def _lose_hands(points: Points, hands: list[slice], config: AugmentConfig, random: Random) -> bool:
    """Blank at most one hand a frame, in place. Return whether the resting hand left the view."""
    both = _both_seen(points, hands)
    lost = random.random(len(points)) < 2 * config.hand_dropout * random.random()
    which = random.randint(2, size=len(points))
    if out_of_view := random.random() < config.resting_hand:
        first, second = (centre(points[:, hand])[:, 0, 1] for hand in hands)  # y points down.
        resting = (abs(first - second) > _RESTING) | (random.random(len(points)) < _FLICKER)
        which, lost = np.where(resting & ~lost, second > first, which), lost | resting
    for index, hand in enumerate(hands):
        points[both & lost & (which == index), hand] = 0
    return out_of_view


def _normalized(points: Points, hands: list[slice]) -> Points:
    """Scale the points by their spread. A hand that is alone in its frame counts for both."""
    alone = ~_both_seen(points, hands)
    counted = np.concatenate([points, points[alone]]).view(np.complex64)
    return standardized(points.view(np.complex64), counted[counted != 0]).view(np.float32)


def standardized(
    points: Complex64[np.ndarray, "*shape"], by: Complex64[np.ndarray, "seen"]
) -> Complex64[np.ndarray, "*shape"]:
    """Measure points x + iy from the mean of the points `by`, in units of their spread."""
    if not len(by):
        return points
    return (points - by.mean()) / (np.sqrt(by.var() / 2) or np.float32(1))


def augment(
    points: Points, kind: Kind, pose: PoseConfig, config: AugmentConfig, random: Random
) -> Points:
    """Mirror, turn, stretch and move the points at random. Missing points stay missing."""
    parts, points = layouts.parts(kind, pose), points.copy()
    hands = [parts[name] for name in HANDS if name in parts]
    if random.random() < config.mirror:
        points = mirror(points, kind, pose)
    out_of_view = len(hands) == 2 and _lose_hands(points, hands, config, random)
    present = seen(points)
    if out_of_view and pose.normalize and has_bare_hands(kind):  # Origin and unit move with it.
        points = _normalized(points, hands)
    for hand in hands if config.hand_rotation else ():
        middle = centre(masked(points[:, hand], present[:, hand]))
        change = _turn_and_stretch(config.hand_rotation, config.scale, random)
        points[:, hand] = middle + (points[:, hand] - middle) @ change
    change = _turn_and_stretch(config.rotation, config.scale, random)
    shift = random.uniform(-config.shift, config.shift, 2).astype(np.float32)
    moved = (points.reshape(-1, 2) @ change).view(np.complex64) + shift.view(np.complex64)
    return masked(moved.view(np.float32).reshape(points.shape), present)
