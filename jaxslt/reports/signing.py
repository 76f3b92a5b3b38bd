"""Prepares pose clips for the report's player: the skeleton, the signs and the words in time."""

import math
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from jaxtyping import Bool, Float, Int, UInt16
from msgspec.structs import replace

from jaxslt.confidence.calibration import curves_of
from jaxslt.confidence.probabilities import TokenProbabilities, of_search
from jaxslt.confidence.translations import translation
from jaxslt.data.clips import Clip
from jaxslt.data.corpus import Corpus
from jaxslt.data.frame_rates import ASSUMED_RATE
from jaxslt.data.inputs import Inputs
from jaxslt.data.poses import features, layouts
from jaxslt.data.poses.skeleton import Skeleton
from jaxslt.inference.ensemble import Ensemble
from jaxslt.reports.sections import Player

MOST_BYTES = 5_000_000  # For the points of all clips in a page.
_MOST_FRAMES = 120  # Of one clip. A longer one is thinned out.
_DRAWN_RATE = 15
_FACE_POINTS = 70
# The right hand comes first, because a signer who faces the camera has it on the picture's left.
_HAND_STYLES = {"right_hand": ("Right hand", "#d55e00"), "left_hand": ("Left hand", "#0072b2")}
_EITHER_HAND_STYLE = ("Hand", "#0072b2")
_SIDE = 2**16  # Of the square that holds the points. One byte is too coarse for an enlarged hand.
_BYTES_PER_POINT = 4


class _Mark(msgspec.Struct, omit_defaults=True):
    """A sign or a word, from the frame `start` to the one before `end`."""

    text: str
    start: int
    end: int
    confidence: float | None = None


class _PlayedClip(msgspec.Struct):
    """A clip as `player.js` reads it. `points` holds `drawn` of the clip's `frames`."""

    id: str
    frames: int
    fps: float | None
    seconds: float
    drawn: int
    points: bytes
    signs: list[_Mark] | None = None
    words: list[_Mark] | None = None


def player(
    ensemble: Ensemble, corpus: Corpus, error_rates: Sequence[float], most_clips: int | None = None
) -> Player | None:
    """Return a player of the clips that fit into `MOST_BYTES`, those with most errors first.

    There is none unless the model takes poses.
    """
    inputs = ensemble.card.inputs
    if inputs.pose is None:
        return None
    skeleton = _skeleton(inputs)
    kept = _drawn_points(skeleton)
    by_errors = np.argsort(np.negative(error_rates), kind="stable")[:most_clips]
    frames = [len(_drawn_frames(corpus.clips[index])) for index in by_errors]
    in_base64 = np.cumsum(frames) * len(kept) * _BYTES_PER_POINT * 4 / 3
    if not (chosen := sorted(by_errors[in_base64 <= MOST_BYTES].tolist())):
        return None

    part = corpus.part(chosen)
    signs = ensemble.recognize(part) if ensemble.card.labels else None
    clips = {}
    for at, (sentence,) in of_search(ensemble, ensemble.sources(part), 1):
        clips[chosen[at]] = replace(
            _played(part, at, inputs),
            signs=[_Mark(s.text, s.start, s.end) for s in signs[at]] if signs else None,
            words=_words_in_time(ensemble, part.clips[at], sentence),
        )
    data = _figure(skeleton, kept) | {"clips": msgspec.to_builtins(clips)}
    return Player(_caption(len(clips), len(corpus.clips)), data)


def plain_player(corpus: Corpus, inputs: Inputs) -> Player:
    """Return a player of a few clips of poses, without anything that a model makes of them."""
    skeleton, count = _skeleton(inputs), len(corpus.clips)
    clips = {index: _played(corpus, index, inputs) for index in range(count)}
    data = _figure(skeleton, _drawn_points(skeleton)) | {"clips": msgspec.to_builtins(clips)}
    return Player(_caption(count, count), data)


def _skeleton(inputs: Inputs) -> Skeleton:
    assert inputs.pose is not None
    return Skeleton(inputs.kind, tuple(layouts.stored_components(inputs.kind, inputs.pose)))


def _played(corpus: Corpus, index: int, inputs: Inputs) -> _PlayedClip:
    clip, skeleton = corpus.clips[index], _skeleton(inputs)
    points = corpus.read(index).reshape(clip.frames, -1, 2)[_drawn_frames(clip)]
    return _PlayedClip(
        clip.id,
        clip.frames,
        clip.fps,
        seconds=clip.frames / (clip.fps or inputs.fps or ASSUMED_RATE),
        drawn=len(points),
        points=_as_integers(points, skeleton)[:, _drawn_points(skeleton)].astype("<u2").tobytes(),
    )


def _caption(playable: int, clips: int) -> str:
    if playable == clips:
        return "Click a row to play its signing."
    return f"Click a row with ▶ to play its signing. Those are the {playable:,} with most errors."


def _figure(skeleton: Skeleton, kept: list[int]) -> dict[str, Any]:
    """Describe the bones and the hands to the player. Points are numbered by place in `kept`."""
    place = {point: number for number, point in enumerate(kept)}
    # Without a body, trackers swap the hands, and two colours would flicker.
    is_sided = not features.has_bare_hands(skeleton.kind)
    hands = []
    for name, style in _HAND_STYLES.items():
        if part := skeleton.parts.get(name):
            title, colour = style if is_sided else _EITHER_HAND_STYLE
            start, end = place[part.start], place[part.stop - 1] + 1
            hands.append({"title": title, "colour": colour, "start": start, "end": end})
    bones = [(place[start], place[end]) for start, end in skeleton.bones]
    return {"bones": bones, "hands": hands, "sided": is_sided}


def _drawn_points(skeleton: Skeleton) -> list[int]:
    """Return all points of the body and hands, and an even sample of the face's."""
    points: list[int] = []
    for name, part in skeleton.parts.items():
        step = math.ceil((part.stop - part.start) / _FACE_POINTS) if name == "face" else 1
        points += range(part.start, part.stop, step)
    return points


def _drawn_frames(clip: Clip) -> Int[np.ndarray, "drawn"]:
    at_drawn_rate = math.ceil(clip.frames * _DRAWN_RATE / (clip.fps or _DRAWN_RATE))
    count = min(clip.frames, at_drawn_rate, _MOST_FRAMES)
    return np.arange(count) * clip.frames // count


def _as_integers(
    points: Float[np.ndarray, "frames points 2"], skeleton: Skeleton
) -> UInt16[np.ndarray, "frames points 2"]:
    """Fit the signing into a square of `_SIDE`. A point that is missing or outside it is 0."""
    seen = features.seen(points)[..., 0]
    framed = points[seen & _must_be_shown(skeleton)]
    if not len(framed):
        return np.zeros(points.shape, np.uint16)
    low, high = framed.min(0), framed.max(0)
    side = 1.2 * (high - low).max() or 1.0
    scaled = np.rint(_SIDE / 2 + _SIDE * (points - (low + high) / 2) / side)
    inside = seen & ((scaled >= 1) & (scaled < _SIDE)).all(-1)
    return np.where(inside[..., None], scaled, 0).astype(np.uint16)


def _must_be_shown(skeleton: Skeleton) -> Bool[np.ndarray, "points"]:
    """Mark the points that must be in the picture. Estimators guess at legs far outside it."""
    needed = np.ones(skeleton.size, bool)
    if body := skeleton.parts.get("body"):
        layout = layouts.LAYOUTS[skeleton.kind]
        last_of_the_arms = max(layout.components["body"].wrists)
        needed[body.start + last_of_the_arms + 1 : body.stop] = False
    return needed


def _words_in_time(ensemble: Ensemble, clip: Clip, sentence: TokenProbabilities) -> list[_Mark]:
    """Place each word at the position that has half of its attention on either side."""
    card = ensemble.card
    words = translation([sentence], card.vocabulary, curves_of(ensemble), 0).words
    marks = []
    for word, (_, tokens) in zip(words, card.vocabulary.words(sentence.tokens), strict=True):
        attended = sentence.attention[tokens].mean(0).cumsum()
        middle = int(np.searchsorted(attended, attended[-1] / 2))
        start, end = card.frames_covered(middle, middle + 1, clip.frames, clip.fps)
        marks.append(_Mark(word.text, start, end, round(word.confidence, 2)))
    return marks
