"""Joins signs into the frames of one sentence, with rests at its ends and movements between."""

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxslt.data.clips import Clip
from jaxslt.data.inputs import FrameValues, Inputs
from jaxslt.data.poses.augmentation import Random, standardized
from jaxslt.data.poses.features import has_bare_hands
from jaxslt.stitching import hands
from jaxslt.stitching.signs import Sign, Signs

# Lengths are shares of a sign's duration, because a corpus need not state its frame rate.
_LONGEST_MOVEMENT = 0.45  # From one sign to the next.
_LONGEST_REST = 1.5
_BOUNDARY_SHIFT = 0.2  # How far the start and the end of a sign may move.
# These are the largest changes to one sign. Factors are given by their logarithm.
_TEMPO = 0.35
_HAND_TURN = 0.25  # Radians.
_HAND_SIZE = 0.2
_HAND_STRETCH = 0.25
_HAND_SHIFT = 0.85  # In radii of a hand.
_HIDDEN_HAND = 0.4  # The share of two-handed signs in which a tracker loses a hand at times.
_JITTER = 0.2  # A tracker's noise, in radii of a hand.


def usual_length(sentence: Clip, of: Signs) -> int:
    """Return a number of frames that the sentence mostly stays within when it is stitched."""
    durations = [of.by_gloss[gloss][0].duration for gloss in sentence.gloss.split()]
    return round(sum(durations) * (1 + _LONGEST_MOVEMENT / 2 + _LONGEST_REST / len(durations)))


def stitch(
    sentence: Clip, of: Signs, inputs: Inputs, most: int, mirrored: float, random: Random
) -> FrameValues:
    """Sign a sentence in at most `most` frames, which are as if they had been read from a file.

    `mirrored` is the chance that it is signed with the other hand.
    """
    signs = of.draw(sentence.gloss.split(), random)
    rest = of.rests[random.randint(len(of.rests))]
    durations = np.array([sign.duration for sign in signs], float)
    usual = durations.mean()
    durations *= np.exp(random.uniform(-_TEMPO, _TEMPO, len(signs)))
    movements = usual * _LONGEST_MOVEMENT * random.random(len(signs) + 1)
    resting = usual * _LONGEST_REST * random.random(2) ** 2
    squeeze = min(1, most / (durations.sum() + movements.sum() + resting.sum()))

    lengths = np.maximum(2, (durations * squeeze).round().astype(int))
    performed = np.concatenate([_performed(*x, random) for x in zip(signs, lengths, strict=True)])
    if of.hands:
        performed = _with_varied_hands(performed, lengths, rest, of, random)
    before, after = 1 + (resting * squeeze).astype(int)
    values = np.concatenate([rest[None].repeat(before, 0), performed, rest[None].repeat(after, 0)])
    joints = np.cumsum([before, *lengths])
    values = _with_movements(values, joints, (movements * squeeze).round(), most, inputs)
    if random.random() < mirrored:
        values = inputs.mirrored(values)
    return _as_tracked(values, inputs, of, random) if of.hands else values


def _performed(sign: Sign, frames: int, random: Random) -> FrameValues:
    """Resample a sign to so many frames, from a slightly different start to a different end."""
    shifts = (sign.end - sign.start) * random.uniform(-_BOUNDARY_SHIFT, _BOUNDARY_SHIFT, 2)
    start, end = (shifts + np.array([sign.start, sign.end])).clip(0, len(sign.values))
    times = start + (end - start) * (np.arange(frames) + random.random(frames)) / frames
    return sign.values[np.minimum(times.astype(int), len(sign.values) - 1)]


def _with_varied_hands(
    values: FrameValues,
    lengths: Int[np.ndarray, "signs"],
    rest: Float[np.ndarray, "width"],
    of: Signs,
    random: Random,
) -> FrameValues:
    """Turn, scale and move the hands of each sign. A hand that a sign does not use is at rest."""
    points, at_rest = hands.as_plane(values), hands.as_plane(rest[None])
    middles = hands.centres(points, of.hands)
    is_used = np.logical_or.reduceat(middles != 0, lengths.cumsum() - lengths).repeat(lengths, 0)
    is_hidden = _hidden_hands(is_used, lengths, random)
    x, y, stretch, *others = random.uniform(-1, 1, (7, len(lengths), 1)).repeat(lengths, 1)
    shift = of.hand_radius * _HAND_SHIFT * (x + 1j * y)
    for number, hand in enumerate(of.hands):
        size, turn = others[2 * number : 2 * number + 2]
        middle, own = middles[:, number, None], points[:, hand]
        shape = (own - middle) * np.exp(_HAND_SIZE * size + 1j * _HAND_TURN * turn)
        shape.real *= np.exp(_HAND_STRETCH * stretch)
        varied = (middle + shift + shape) * ((own != 0) & ~is_hidden[:, number, None])
        points[:, hand] = np.where(is_used[:, number, None], varied, at_rest[:, hand])
    return points.view(np.float32)


def _hidden_hands(
    is_used: Bool[np.ndarray, "frames hands"], lengths: Int[np.ndarray, "signs"], random: Random
) -> Bool[np.ndarray, "frames hands"]:
    """Choose frames in which a tracker loses one hand of a two-handed sign behind the other."""
    is_chosen, share, which = random.random((3, len(lengths))).repeat(lengths, 1)
    is_lost = (is_chosen < _HIDDEN_HAND) & (random.random(len(share)) < share)
    is_lost &= is_used.sum(1) == 2
    return is_lost[:, None] & (np.arange(is_used.shape[1]) == which.round()[:, None])


def _with_movements(
    values: FrameValues,
    joints: Int[np.ndarray, "joints"],
    frames: Float[np.ndarray, "joints"],
    most: int,
    inputs: Inputs,
) -> FrameValues:
    """Insert so many frames before each of the frames `joints`, which move in a straight line.

    A point that either end of a movement lacks is missing in it.
    """
    gaps = np.ones(len(values))
    gaps[joints] += frames
    times = gaps.cumsum() - 1
    wanted = np.linspace(0, times[-1], min(most, int(times[-1]) + 1)).round()
    places = np.interp(wanted, times, np.arange(len(values)))
    one, other = values[places.astype(int)], values[np.ceil(places).astype(int)]
    shares = (places % 1).astype(np.float32)[:, None]
    moving = one + shares * (other - one)
    return moving * ((one != 0) & (other != 0)) if inputs.pose else moving


def _as_tracked(values: FrameValues, inputs: Inputs, of: Signs, random: Random) -> FrameValues:
    """Add a tracker's noise to the hands, and normalise hands that have no body."""
    points = hands.as_plane(values)
    seen, largest = points != 0, _JITTER * random.random() * of.hand_radius
    for hand in of.hands:
        noise = random.uniform(-largest, largest, (*points[:, hand].shape, 2))
        points[:, hand] += noise.view(complex)[..., 0]
    if inputs.pose and inputs.pose.normalize and has_bare_hands(inputs.kind):
        points = standardized(points, points[seen])
    return (points * seen).view(np.float32)
