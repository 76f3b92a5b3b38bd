"""Makes the examples from which a segmenter learns where sentences begin and end.

An example is a window of frames, like those that a stream holds: one training clip, with the end
of another before it and the start of a third after it. Where the clips are cut from recordings,
half of the windows are real ones, with the frames that surround the clip there.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int
from msgspec.structs import replace

from jaxslt.config.schema import Config
from jaxslt.data.corpus import Corpus
from jaxslt.data.examples import BatchShape, Example
from jaxslt.data.inputs import ClipInput, FrameValues, Inputs
from jaxslt.data.poses.augmentation import Random, retime
from jaxslt.data.poses.features import has_bare_hands, masked, seen
from jaxslt.data.poses.points import by_spread
from jaxslt.errors import JaxsltError
from jaxslt.segmentation import frame_buffer

# The classes of a frame, which say where it lies relative to the window's sentence.
BEFORE, INSIDE, AFTER = range(3)

# The most frames before and after the sentence, as shares of the median clip's length.
# No length is in seconds, because a corpus need not state its frame rate.
MOST_BEFORE = 0.5
MOST_AFTER = 0.6

# These three are shares of the length of the clip at hand.
_MOST_LEFT_OVER = 0.25  # What a window keeps of the end of the previous clip.
_MOST_TRIMMED = 0.15  # What a clip loses at either end, where signers often rest.
_LONGEST_TRANSITION = 0.08  # The movement from one clip to the next.

_MOST_REST_NOISE = 0.08  # The noise on resting frames, as a share of the clip's standard deviation.
_UNFINISHED_SHARE = 0.4  # The share of windows that stop before their sentence ends.
_CACHED_STEPS = 8  # More than are prefetched at once.
_MOST_REAL_VALUES = 2**26  # Real windows are kept in memory, so a large corpus gives a sample.


class Window(NamedTuple):
    """Frames, of which those from `start` to before `end` are the first sentence."""

    values: FrameValues
    start: int
    end: int

    def classes(self, frames: Int[np.ndarray, "positions"]) -> Int[np.ndarray, "positions"]:
        """Say of each of these frames whether it is `BEFORE`, `INSIDE` or `AFTER`."""
        return np.searchsorted([self.start, self.end], frames, side="right")


class JoinedClips:
    """A source of endless windows of the clips `used`, all in one batch shape.

    An example has no sentence. Its labels are the class of each position of the encoder.

    Attributes:
        usual_frames: the median length of the clips.
        shortest_frames: the length that 99% of them reach.
    """

    batch_size = 16

    def __init__(
        self,
        corpus: Corpus,
        used: Sequence[int],
        inputs: Inputs,
        config: Config,
        frames_per_position: int,
    ) -> None:
        self._corpus, self._used, self._inputs, self._config = corpus, used, inputs, config
        self._read = inputs.reader_of(corpus)
        lengths = [inputs.frame_count(corpus.clips[index]) for index in used]
        self.usual_frames = round(float(np.median(lengths)))
        self.shortest_frames = round(float(np.quantile(lengths, 0.01)))
        # Nearly every sentence fits. A longer one still shows what an unfinished one is like.
        surroundings = (MOST_BEFORE + MOST_AFTER) * self.usual_frames
        self._most_frames = round(float(np.quantile(lengths, 0.95)) + surroundings)
        # A position of the encoder has the class of its middle frame.
        self._middles = (
            np.arange(0, self._most_frames, frames_per_position) + frames_per_position // 2
        )
        self._real = self._read_real_windows()
        self._of_step = functools.lru_cache(_CACHED_STEPS)(self._draw_step)

    def __len__(self) -> int:
        return len(self._used)

    def rows(self, seed: int, step: int) -> int:
        return self.batch_size

    def shape(self, seed: int, step: int) -> BatchShape:
        return BatchShape(self._inputs.length(self._most_frames), 1, len(self._middles))

    def example(self, seed: int, step: int, row: int) -> Example:
        source, classes = self._of_step(seed, step)[row]
        return Example(lambda: source, labels=classes)

    def _draw_step(self, seed: int, step: int) -> list[tuple[ClipInput, list[int]]]:
        """Return the input and the classes of every row. They share one random generator."""
        random = np.random.RandomState([seed, step])
        whole = [self._random_window(random) for _ in range(self.batch_size)]
        windows = [
            _interrupted(each, self.usual_frames, self._most_frames, random) for each in whole
        ]
        return [
            (self._source(each.values, random), each.classes(self._middles).tolist())
            for each in windows
        ]

    def _read_real_windows(self) -> list[Window]:
        """Read the clips that are parts of recordings again, with the frames around them."""
        corpus, data = self._corpus, self._config.data
        timed = [index for index in self._used if corpus.locations and corpus.locations[index].span]
        every = 1 + len(timed) * self._most_frames * corpus.width // _MOST_REAL_VALUES
        found = []
        for index in sorted(timed[::every], key=lambda index: corpus.locations[index].path):
            clip = corpus.clips[index]
            step = self._inputs.frame_step(clip.fps)
            before, after = (
                round(share * self.usual_frames * step) for share in (MOST_BEFORE, MOST_AFTER)
            )
            location = corpus.locations[index]
            try:
                values, start = frame_buffer.with_surroundings(
                    location, before, after, self._inputs, data
                )
            except JaxsltError:
                continue  # Only the clips were checked. The frames between them may be damaged.
            # The recording may end with the clip, or hold only a part of the joined features.
            if len(values) > start + clip.frames and values.shape[1] == corpus.width:
                span = round(start / step), round((start + clip.frames) / step)
                values = self._inputs.unmirrored(self._inputs.resampled(values, clip.fps))
                found.append(Window(values, *span))
        return found

    def _random_window(self, random: Random) -> Window:
        """Return a real window, or one of three random clips."""
        if self._real and random.random() < 0.5:
            values, start, end = self._real[random.randint(len(self._real))]
            skipped = _random_up_to(start, random)
            return Window(values[skipped:], start - skipped, end - skipped)
        chosen = [self._used[at] for at in random.randint(len(self._used), size=3)]
        clips = [self._read(index) for index in chosen]
        if tempo := self._config.data.augment.tempo:
            clips = [retime(clip, tempo, 2 * len(clip), random) for clip in clips]
        return joined(clips, self.usual_frames, random)

    def _source(self, values: FrameValues, random: Random) -> ClipInput:
        """Augment a window's frames, and prepare them as the network takes them."""
        inputs = self._inputs
        if inputs.pose and inputs.pose.normalize and has_bare_hands(inputs.kind):
            # Their origin and unit depend on all the frames that a stream holds at the time.
            points = values.reshape(len(values), -1, 2)
            origin, unit = by_spread(points[seen(points)[..., 0]])
            values = masked((points - origin) / unit, seen(points)).reshape(values.shape)
        augment = replace(self._config.data.augment, tempo=0.0)
        return inputs.augmented(values, augment, len(values), random)


def joined(clips: Sequence[FrameValues], usual_frames: int, random: Random) -> Window:
    """Join three clips, with or without pauses. The middle one is the window's sentence."""
    previous, sentence, following = (_trimmed(clip, random) for clip in clips)
    left_over = previous[len(previous) - _random_up_to(_MOST_LEFT_OVER * len(previous), random) :]
    most_before = MOST_BEFORE * usual_frames
    before = np.concatenate([left_over, _between(previous, sentence, most_before, random)])
    before = before[max(0, len(before) - round(most_before)) :]
    if random.random() < 0.2:
        before = before[:0]
    pause = _between(sentence, following, MOST_AFTER * usual_frames, random)
    values = np.concatenate([before, sentence, pause, following])
    return Window(values, len(before), len(before) + len(sentence))


def _interrupted(window: Window, usual_frames: int, most: int, random: Random) -> Window:
    """Stop a window at a random moment, as a stream has seen it, after at most `most` frames."""
    if random.random() < _UNFINISHED_SHARE:
        frames = 1 + _random_up_to(window.end - 1, random)
    else:
        frames = window.end + _random_up_to(MOST_AFTER * usual_frames, random)
    return window._replace(values=window.values[: min(frames, most)])


def _random_up_to(most: float, random: Random) -> int:
    """Return a random whole number from 0 to `most`."""
    return int(random.randint(round(most) + 1))


def _trimmed(clip: FrameValues, random: Random) -> FrameValues:
    """Cut a few frames from both ends of half of the clips."""
    if random.random() < 0.5:
        return clip
    first, last = (_random_up_to(int(_MOST_TRIMMED * len(clip)), random) for _ in range(2))
    return clip[first : len(clip) - last]


def _between(one: FrameValues, other: FrameValues, longest: float, random: Random) -> FrameValues:
    """Return what happens between two clips: nothing, a movement, a rest, or an empty view."""
    kind, frames = random.random(), _random_up_to(longest, random)
    if kind < 0.25:
        return one[:0]
    if kind < 0.5:
        shares = np.linspace(
            0, 1, _random_up_to(_LONGEST_TRANSITION * len(one), random) + 3, dtype=np.float32
        )
        moving = one[-1] + shares[1:-1, None] * (other[0] - one[-1])
        return np.where((one[-1] != 0) & (other[0] != 0), moving, 0)  # Missing points are 0.
    if kind < 0.85:
        resting_poses = (one[-1:], one[-3:], other[:1])[random.randint(3)]
        return _rest(resting_poses, one, frames, random)
    return np.zeros((frames, one.shape[1]), np.float32)


def _rest(poses: FrameValues, clip: FrameValues, frames: int, random: Random) -> FrameValues:
    """Repeat a few frames in any order, with some noise, as a tracker sees still hands."""
    resting = poses[random.randint(len(poses), size=frames)]
    deviation = _MOST_REST_NOISE * random.random() ** 2 * clip.std(0).mean()
    noise = random.normal(0, deviation, resting.shape)
    return np.where(resting != 0, resting + noise.astype(np.float32), 0)
