"""The single signs that sentences are stitched from, and how they are found in their clips."""

import collections
import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from jaxslt.data.clips import Clip, SignTimes
from jaxslt.data.examples import generator
from jaxslt.data.inputs import FrameValues, Inputs
from jaxslt.data.poses.augmentation import Random
from jaxslt.data.poses.features import has_bare_hands
from jaxslt.stitching import hands
from jaxslt.stitching.hands import Plane

_RAISED = 0.4  # A sign begins when a hand has come this share of the way from its rest to its top.
_LEAST_LIFT = 3  # In radii of a hand. A hand that rises less was raised when its clip began.
_FLUENT = 0.55  # In a sentence, a sign takes about this share of its time in a dictionary.
_WITHOUT_MOVEMENT = 0.82  # A cut sign is shortened, since stitching adds a movement after it.
_MADE_RESTS = 500


class Sign(NamedTuple):
    """One performance of a sign: the frames of a clip from `start` to before `end`.

    Attributes:
        duration: the number of frames that it usually takes in a sentence.
    """

    gloss: str
    values: FrameValues
    start: int
    end: int
    duration: float
    signer: str = ""


class Signs:
    """The performances of each gloss.

    Attributes:
        rests: frames of a signer at rest.
        hands: where each hand is among the points.
        hand_radius: the usual size of a hand.
    """

    def __init__(self, signs: Iterable[Sign], rests: FrameValues, places: list[slice]) -> None:
        self.rests, self.hands = rests, places
        self.by_gloss: dict[str, list[Sign]] = {}
        self._by_signer = collections.defaultdict(list)
        for sign in signs:
            self.by_gloss.setdefault(sign.gloss, []).append(sign)
            self._by_signer[sign.gloss, sign.signer].append(sign)
        self.hand_radius = 0.0
        if places:
            firsts = (first for first, *_ in self.by_gloss.values())
            middles = np.array([x.values[(x.start + x.end) // 2] for x in firsts])
            self.hand_radius = hands.radius(hands.as_plane(middles), places)

    def can_sign(self, sentence: Clip) -> bool:
        """Tell whether each of the sentence's glosses has a performance."""
        return all(gloss in self.by_gloss for gloss in sentence.gloss.split())

    def completed_by(self, other: "Signs") -> "Signs":
        """Add the other's performances of the glosses that these signs lack."""
        signs = itertools.chain.from_iterable((other.by_gloss | self.by_gloss).values())
        return Signs(signs, self.rests, self.hands)

    def draw(self, glosses: Sequence[str], random: Random) -> list[Sign]:
        """Choose a performance of each gloss. The first one's signer does all that they can."""
        chosen: list[Sign] = []
        for gloss in glosses:
            own = self._by_signer.get((gloss, chosen[0].signer)) if chosen else None
            candidates = own or self.by_gloss[gloss]
            chosen.append(candidates[random.randint(len(candidates))])
        return chosen


def of_dictionary(clips: Sequence[Clip], frames: Sequence[FrameValues], inputs: Inputs) -> Signs:
    """Return the signs of clips that show one sign each, without the raising of the hands."""
    places = hands.hands_of(inputs)
    if has_bare_hands(inputs.kind) and len(places) == 2:
        planes = hands.in_order(list(map(hands.as_plane, frames)), places)
        rests = _made_rests(planes, places).view(np.float32)
        frames = [plane.view(np.float32) for plane in planes]
    else:
        rests = _ends(frames)
    spans = [raised_part(values, places) for values in frames]
    usual = float(np.median([end - start for start, end in spans]))
    signs = []
    for clip, values, (start, end) in zip(clips, frames, spans, strict=True):
        # Signers differ in speed more than signs do, so a clip's own length counts only a little.
        duration = _FLUENT * usual * ((end - start) / usual) ** 0.3
        signs.append(Sign(clip.gloss, values, start, end, duration, clip.signer))
    return Signs(signs, rests, places)


def of_sentences(clips: Sequence[Clip], frames: Sequence[FrameValues], inputs: Inputs) -> Signs:
    """Cut the signs out of clips of sentences. Where their times are not known, cut evenly."""
    places, signs = hands.hands_of(inputs), []
    for clip, values in zip(clips, frames, strict=True):
        glosses = clip.gloss.split()
        times = clip.sign_times or even_times(values, len(glosses), places)
        for gloss, (first, last) in zip(glosses, times, strict=True):
            start = min(round(first * len(values)), len(values) - 1)
            end = max(round(last * len(values)), start + 1)
            duration = _WITHOUT_MOVEMENT * (end - start)
            signs.append(Sign(gloss, values, start, end, duration, clip.signer))
    return Signs(signs, _ends(frames), places)


def even_times(values: FrameValues, count: int, places: list[slice]) -> SignTimes:
    """Share the time in which the hands are raised evenly between so many signs."""
    edges = np.linspace(*raised_part(values, places), count + 1) / len(values)
    return tuple(itertools.pairwise(edges.tolist()))


def raised_part(values: FrameValues, places: list[slice]) -> tuple[int, int]:
    """Return the first frame in which a hand is raised, and the frame after the last."""
    if not places:
        return 0, len(values)
    points = hands.as_plane(values)
    depths = hands.depths(points, places)
    if not len(seen := depths[np.isfinite(depths)]):
        return 0, len(values)
    top, rest = np.quantile(seen, 0.2), max(seen[0], seen[-1])
    lowest = seen.max()
    if rest - top > _LEAST_LIFT * hands.radius(points, places):
        lowest = rest - _RAISED * (rest - top)
    first, last = np.flatnonzero(depths <= lowest)[[0, -1]].tolist()
    return first, last + 1


def _ends(frames: Sequence[FrameValues]) -> FrameValues:
    """Return the first and the last frame of each clip, in which a signer mostly rests."""
    return np.array([values[end] for values in frames for end in (0, -1)], np.float32)


def _made_rests(clips: Sequence[Plane], places: list[slice]) -> Plane:
    """Make frames of two resting hands, for a dictionary that may show only the signing ones."""
    random, points = generator(0), np.concatenate(clips)
    middles, axis = hands.centres(points, places), hands.axis(points, places)
    seen = middles != 0
    shapes = np.stack([points[:, hand] for hand in places], 1) - middles[..., None]
    shapes[:, 1] = -shapes[:, 1].conj()  # Every shape becomes one of the image's left side.
    # The lowest hands are on their way up or down, and so are most like resting ones.
    low, lowest = np.quantile(middles[seen].imag, [0.85, 1])
    shapes = shapes[seen & (middles.imag >= low)]
    level = random.uniform(low, lowest, (_MADE_RESTS, 1))
    reach = random.uniform(0.5, 2, (_MADE_RESTS, 1)) * middles[seen].real.std()
    left, right = shapes[random.randint(len(shapes), size=(2, _MADE_RESTS))] - reach + 1j * level
    rests = np.zeros((_MADE_RESTS, points.shape[1]), np.complex64)
    rests[:, places[0]], rests[:, places[1]] = axis + left, axis - right.conj()
    return rests
