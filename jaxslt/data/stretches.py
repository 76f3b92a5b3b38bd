"""Stretches of long recordings, from which a segmenter learns where sentences begin and end.

A stretch holds one training clip, with the end of another before it and the start of a third after
it. Where the clips are cut from recordings, half of the stretches are real ones. Lengths are shares
of the usual clip's, because a corpus need not state its frame rate.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float32, Int
from msgspec.structs import replace

from jaxslt.config.schema import Config
from jaxslt.data import recordings
from jaxslt.data.batching import pad_sources
from jaxslt.data.corpus import Corpus
from jaxslt.data.inputs import Inputs, Source
from jaxslt.data.poses.augmentation import Random, retime
from jaxslt.data.poses.features import has_bare_hands, masked, seen
from jaxslt.data.poses.points import by_spread

Values = Float32[np.ndarray, "frames width"]
BEFORE, INSIDE, AFTER = range(3)

LEAD = 0.5  # The most that comes before the sentence.
TAIL = 0.6  # The most that comes after it.
_OF_PREVIOUS = 0.25  # The most that is left over of the sentence before.
_TRIMMED = 0.15  # The most that a clip loses at either end, where signers often rest.
_TRANSITION = 0.08  # The longest movement from one clip to the next.
_TREMBLE = 0.08  # The most noise on resting points or features, as a share of their spread.
_UNFINISHED = 0.4  # The share of stretches that stop before their sentence ends.
_BATCH_SIZE = 16
_MOST_REAL_VALUES = 2**26  # The real stretches are kept in memory.


class StretchBatch(NamedTuple):
    """Stretches as a network takes them, and the class of each position of its encoder."""

    source: Float32[np.ndarray, "batch frames features"]
    lengths: Int[np.ndarray, "batch"]
    classes: Int[np.ndarray, "batch positions"]


class Stretch(NamedTuple):
    """Frames, of which those from `start` to before `end` are the first sentence."""

    values: Values
    start: int
    end: int

    def classes(self, frames: Int[np.ndarray, "positions"]) -> Int[np.ndarray, "positions"]:
        """Say of each of these frames whether it is `BEFORE`, `INSIDE` or `AFTER`."""
        return np.searchsorted([self.start, self.end], frames, side="right")


class Stretches:
    """Makes batches of stretches of the clips `used`, as a function of the seed and the step."""

    def __init__(
        self,
        corpus: Corpus,
        used: Sequence[int],
        inputs: Inputs,
        config: Config,
        frames_per_position: int,
    ) -> None:
        self._corpus, self._used, self._inputs, self._config = corpus, used, inputs, config
        lengths = [inputs.frame_count(corpus.clips[index]) for index in used]
        self.usual_frames = round(float(np.median(lengths)))
        self.shortest_frames = round(float(np.quantile(lengths, 0.01)))
        # Nearly every sentence fits. A longer one still shows what an unfinished one is like.
        self._most = round(float(np.quantile(lengths, 0.95)) + (LEAD + TAIL) * self.usual_frames)
        self._middles = np.arange(0, self._most, frames_per_position) + frames_per_position // 2
        self._real = self._read_real_stretches()

    def batch(self, step: int) -> StretchBatch:
        random = np.random.RandomState([self._config.seed, step])
        whole = [self._stretch(random) for _ in range(_BATCH_SIZE)]
        stretches = [so_far(each, self.usual_frames, self._most, random) for each in whole]
        sources = [self._source(each.values, random) for each in stretches]
        padded = pad_sources(sources, _BATCH_SIZE, self._inputs.length(self._most), sources[0])
        classes = np.array([each.classes(self._middles) for each in stretches], np.int32)
        return StretchBatch(*padded, classes)

    def _read_real_stretches(self) -> list[Stretch]:
        """Read the clips that are parts of recordings again, with the frames around them."""
        corpus, data = self._corpus, self._config.data
        timed = [index for index in self._used if corpus.locations and corpus.locations[index].span]
        every = 1 + len(timed) * self._most * corpus.width // _MOST_REAL_VALUES
        found = []
        for index in sorted(timed[::every], key=lambda index: corpus.locations[index].path):
            clip = corpus.clips[index]
            step = self._inputs.frame_step(clip.fps)
            lead, tail = (round(share * self.usual_frames * step) for share in (LEAD, TAIL))
            values, start = recordings.with_surroundings(corpus.locations[index], lead, tail, data)
            # A file may have been cut to its clip already, or hold only some of joined features.
            if len(values) > start + clip.frames and values.shape[1] == corpus.width:
                span = round(start / step), round((start + clip.frames) / step)
                found.append(Stretch(self._inputs.resampled(values, clip.fps), *span))
        return found

    def _stretch(self, random: Random) -> Stretch:
        if self._real and random.random() < 0.5:
            values, start, end = self._real[random.randint(len(self._real))]
            skipped = _up_to(start, random)
            return Stretch(values[skipped:], start - skipped, end - skipped)
        chosen = [self._used[at] for at in random.randint(len(self._used), size=3)]
        clips = [self._inputs.frames_of(self._corpus, index) for index in chosen]
        if tempo := self._config.data.augment.tempo:
            clips = [retime(clip, tempo, 2 * len(clip), random) for clip in clips]
        return joined(clips, self.usual_frames, random)

    def _source(self, values: Values, random: Random) -> Source:
        inputs = self._inputs
        if inputs.pose and inputs.pose.normalize and has_bare_hands(inputs.kind):
            # Their origin and unit depend on all the frames that a stream holds at the time.
            points = values.reshape(len(values), -1, 2)
            origin, unit = by_spread(points[seen(points)[..., 0]])
            values = masked((points - origin) / unit, seen(points)).reshape(values.shape)
        augment = replace(self._config.data.augment, tempo=0.0)
        return inputs.augmented(values, augment, len(values), random)


def joined(clips: Sequence[Values], usual: int, random: Random) -> Stretch:
    """Join three clips, with or without pauses. The middle one is the stretch's sentence."""
    previous, sentence, following = (_trimmed(clip, random) for clip in clips)
    left_over = previous[len(previous) - _up_to(_OF_PREVIOUS * len(previous), random) :]
    lead = np.concatenate([left_over, _between(previous, sentence, LEAD * usual, random)])
    lead = lead[max(0, len(lead) - round(LEAD * usual)) :]
    if random.random() < 0.2:
        lead = lead[:0]
    pause = _between(sentence, following, TAIL * usual, random)
    values = np.concatenate([lead, sentence, pause, following])
    return Stretch(values, len(lead), len(lead) + len(sentence))


def so_far(stretch: Stretch, usual: int, most: int, random: Random) -> Stretch:
    """Stop a stretch at a random moment, as a stream has seen it, after at most `most` frames."""
    if random.random() < _UNFINISHED:
        frames = 1 + _up_to(stretch.end - 1, random)
    else:
        frames = stretch.end + _up_to(TAIL * usual, random)
    return stretch._replace(values=stretch.values[: min(frames, most)])


def _up_to(most: float, random: Random) -> int:
    return int(random.randint(round(most) + 1))


def _trimmed(clip: Values, random: Random) -> Values:
    if random.random() < 0.5:
        return clip
    first, last = (_up_to(int(_TRIMMED * len(clip)), random) for _ in range(2))
    return clip[first : len(clip) - last]


def _between(one: Values, other: Values, longest: float, random: Random) -> Values:
    """Return what happens between two clips: nothing, a movement, a rest, or an empty view."""
    kind, frames = random.random(), _up_to(longest, random)
    if kind < 0.25:
        return one[:0]
    if kind < 0.5:
        shares = np.linspace(0, 1, _up_to(_TRANSITION * len(one), random) + 3, dtype=np.float32)
        moving = one[-1] + shares[1:-1, None] * (other[0] - one[-1])
        return np.where((one[-1] != 0) & (other[0] != 0), moving, 0)  # Missing points are 0.
    if kind < 0.85:
        return _rest((one[-1:], one[-3:], other[:1])[random.randint(3)], one, frames, random)
    return np.zeros((frames, one.shape[1]), np.float32)


def _rest(poses: Values, clip: Values, frames: int, random: Random) -> Values:
    """Repeat a few frames in any order, with some noise, as a tracker sees still hands."""
    resting = poses[random.randint(len(poses), size=frames)]
    noise = random.normal(0, _TREMBLE * random.random() ** 2 * clip.std(0).mean(), resting.shape)
    return np.where(resting != 0, resting + noise.astype(np.float32), 0)
