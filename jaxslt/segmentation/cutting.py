"""Finds the first sentence in the frames of a recording that have come so far.

A stream calls `SentenceFinder.next_cut` again and again with the frames that it holds. The answer
is to wait for more frames, to drop frames in which nobody signs, or to cut off a sentence.

A sentence ends where the model's segmenter says so, or at a pause. A model without a segmenter
has only the pauses, and the number of signs that its CTC head reads.
"""

import itertools
import math
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float, Int

from jaxslt.backend import runtime
from jaxslt.data.batching import pad_sources
from jaxslt.data.inputs import FrameValues
from jaxslt.inference import ctc_decoding
from jaxslt.inference.engine import padded_length
from jaxslt.model.layers import Params
from jaxslt.model.network import Network, Source
from jaxslt.model.variables import Variables
from jaxslt.segmentation.joined_clips import AFTER, BEFORE, INSIDE, MOST_AFTER, MOST_BEFORE
from jaxslt.segmentation.pauses import FrameMask, Pauses, runs_of
from jaxslt.segmentation.segmenter import SegmenterNetwork, encode_without_noise, mean_variables
from jaxslt.trained.card import Model

# A pause ends a sentence if the hands are out of view, or keep still, for this many seconds.
_OUT_OF_VIEW_SECONDS = 0.7
_STILL_SECONDS = 0.4
_STILL_SECONDS_WITH_SEGMENTER = 2.0
# A sentence keeps this much of a pause, because training clips begin and end at rest.
_MARGIN_SECONDS = 0.3
# A sentence has at least this much movement.
_LEAST_MOVEMENT_SECONDS = 0.3
# A sentence in which the model's CTC head reads no sign is at least this long.
_LEAST_SECONDS_WITHOUT_SIGNS = 1.5
# A model without a segmenter counts the signs this often.
_SECONDS_BETWEEN_COUNTS = 1.0
# A sentence has ended once the segmenter puts the newest frame after it with this probability.
_END_PROBABILITY = 0.9

# The segmenter's log-probabilities that a position is before, inside or after the first sentence.
_Classes = Float[np.ndarray, "positions 3"]


class Cut(NamedTuple):
    """What a stream does with the frames that it holds.

    Attributes:
        start: the first frame of the sentence. If it equals `end`, there is no sentence.
        end: the stream drops the frames before this one. If it is 0, the stream waits for more.
        forced: whether the sentence was cut off because it had grown too long.
    """

    start: int
    end: int
    forced: bool = False


_WAIT = Cut(0, 0)


def _drop(frames: int) -> Cut:
    """Return the cut that drops the first frames and gives no sentence."""
    return Cut(frames, frames)


class _Prediction(NamedTuple):
    """What the model predicts for some frames. A part that the model lacks gives None.

    Attributes:
        classes: the output of the segmenter.
        signs: the first frame of each sign that the CTC head reads.
    """

    classes: _Classes | None
    signs: list[int] | None


class Predictor:
    """Runs a model's encoder, segmenter and CTC head on the frames that a stream holds.

    The frames are always padded to one length, so this compiles only once.

    Attributes:
        card: the model's card.
        padded_length: that length, after the model's stride.
        most_frames: how many frames fit into it. No sentence can be longer.
    """

    def __init__(self, model: Model) -> None:
        self.card = card = model.card
        self._network = model.network
        longest = card.sentence_frames
        if card.segmenter:
            longest += math.ceil((MOST_BEFORE + MOST_AFTER) * card.segmenter.usual_frames)
        self.padded_length = padded_length(card.inputs.length(longest))
        self.most_frames = self.padded_length * card.inputs.stride
        self._means = mean_variables(model.variables)
        self._segmenter = jax.device_put(card.segmenter.params()) if card.segmenter else None

    def __call__(self, values: FrameValues) -> _Prediction:
        if not (self.card.segmenter or self.card.labels):
            return _Prediction(None, None)
        source = self.card.inputs.of_frames(self.card.inputs.unmirrored(values))
        batch = pad_sources([source], 1, self.padded_length, source)
        outputs = _classes_and_labels_compiled(self._network, self._means, self._segmenter, *batch)
        classes, labels = jax.device_get(outputs)
        size = self.card.frames_per_position
        positions = math.ceil(len(values) / size)
        signs = None
        if labels is not None:
            signs = [start * size for _, start, _ in ctc_decoding.runs(labels[:positions].tolist())]
        return _Prediction(None if classes is None else classes[:positions], signs)


def _classes_and_labels(
    network: Network,
    means: Variables,
    segmenter: Params | None,
    source: Source,
    lengths: Int[Array, "1"],
) -> tuple[Float[Array, "positions 3"] | None, Int[Array, "positions"] | None]:
    """Return each position's classes by the segmenter, and its likeliest label by the CTC head."""
    _, mask, ctc_logits, hidden = encode_without_noise(network, means, source, lengths)
    classes = None
    if segmenter is not None:
        logits = SegmenterNetwork().apply({"params": segmenter}, hidden, mask)
        classes = jax.nn.log_softmax(logits[0])
    return classes, None if ctc_logits is None else ctc_logits[0].argmax(-1)


_classes_and_labels_compiled = runtime.jit(_classes_and_labels, "network")


class SentenceFinder:
    """Decides where to cut one recording, whose frames come at the rate `fps`."""

    def __init__(self, predictor: Predictor, fps: float) -> None:
        self._predict, self._card, self._fps = predictor, predictor.card, fps
        self._pauses = Pauses(predictor.card.inputs, fps)
        self._follows_pause = True  # Whether there has been a pause since the last sentence.
        self._frames_at_last_count = 0

    @property
    def least_frames(self) -> int:
        """The number of frames below which it is not worth looking for a sentence's end."""
        return self._card.segmenter.shortest_frames if self._card.segmenter else 1

    def _frames_in(self, seconds: float) -> int:
        return max(1, round(seconds * self._fps))

    def next_cut(self, values: FrameValues, *, is_last: bool) -> Cut:
        """Decide what to do with these frames. `is_last` says that the recording ends with them."""
        segmenter, count, most = self._card.segmenter, len(values), self._predict.most_frames
        in_view, moving = self._pauses.in_view(values), self._pauses.moving(values)
        still = self._frames_in(_STILL_SECONDS_WITH_SEGMENTER if segmenter else _STILL_SECONDS)
        out_of_view = self._frames_in(_OUT_OF_VIEW_SECONDS)
        margin = self._frames_in(_MARGIN_SECONDS)

        # A pause at the start is dropped without running the model.
        if not in_view[0]:
            self._follows_pause = True
            return _drop(_first_true(in_view))
        if (resting := _first_true(moving)) >= still + margin:
            self._follows_pause = True
            return _drop(resting - margin)

        # The sentence cannot go on beyond `limit`: the next pause, or the last frame that fits.
        pauses = [start for start, end in runs_of(~in_view) if end - start >= out_of_view]
        for start, end in runs_of(~moving):
            if start > 0 and end - start >= still:
                pauses.append(min(start + margin, end))
        limit = min([*pauses, count, most])
        has_ended = limit in pauses or (is_last and limit == count)
        is_full = limit == most
        if not (segmenter or has_ended or is_full):
            if abs(count - self._frames_at_last_count) < self._frames_in(_SECONDS_BETWEEN_COUNTS):
                return _WAIT
            self._frames_at_last_count = count

        # The segmenter was trained on frames with pauses, and the CTC head on clips without them.
        classes, signs = self._predict(values[: most if segmenter else limit])
        if classes is not None:
            cut = self._cut_by_segmenter(classes, signs, limit, has_ended)
        else:
            cut = self._cut_by_signs(signs or [], moving[:limit], has_ended)
        if cut == _WAIT and is_full:
            cut = Cut(0, _stillest_frame(moving, limit // 2, limit), forced=True)
        if cut.start < cut.end:
            self._follows_pause = False
        if not self._is_sentence(cut, moving, signs):
            return _drop(cut.end)
        return _trimmed_to_view(cut, in_view)

    def _cut_by_segmenter(
        self, classes: _Classes, signs: list[int] | None, limit: int, has_ended: bool
    ) -> Cut:
        """Cut out the segmenter's sentence if it is over. `has_ended` says that it must be."""
        assert self._card.segmenter
        start, end = self._card.frames_covered(*_likeliest_sentence(classes), limit)
        start, shortest = min(start, end), self._card.segmenter.shortest_frames
        is_too_short = end - start < shortest // 2
        if has_ended and is_too_short and limit >= shortest:
            return Cut(0, limit)  # The segmenter sees no sentence here, but one would fit.
        if has_ended and start == end:
            return _drop(limit)
        if has_ended or (classes[-1, AFTER] > math.log(_END_PROBABILITY) and not is_too_short):
            # The segmenter may take a first sign for the end of the sentence before. After a
            # pause, nothing of that sentence is left.
            return Cut(0 if self._follows_pause and not is_too_short else start, end)
        # In the segmenter's training, few frames came before the sentence. The surplus is dropped.
        most_before = round(MOST_BEFORE * self._card.segmenter.usual_frames)
        surplus = start - most_before // 2
        may_hold_signs = signs is None or any(sign < surplus for sign in signs)
        if self._follows_pause and may_hold_signs:
            return _WAIT  # The surplus may be a sentence that the segmenter does not see.
        return _drop(surplus) if start > most_before else _WAIT

    def _cut_by_signs(self, signs: list[int], moving: FrameMask, has_ended: bool) -> Cut:
        """Cut at the pause, or earlier if there are more signs than any training sentence has.

        The earlier cut is in the longest gap between two signs, where still frames count twice.
        """
        labels, most_signs = self._card.labels, self._card.max_length - 1
        if labels and labels.joint and len(signs) > most_signs:
            gaps = list(itertools.pairwise(signs))[:most_signs]
            start, end = max(gaps, key=lambda gap: gap[1] - gap[0] + (~moving[slice(*gap)]).sum())
            return Cut(0, _stillest_frame(moving, start, end))
        return Cut(0, len(moving)) if has_ended else _WAIT

    def _is_sentence(self, cut: Cut, moving: FrameMask, signs: list[int] | None) -> bool:
        """Tell a sentence from a brief movement, such as that of a hand which comes into view."""
        start, end, _ = cut
        least_movement = self._frames_in(_LEAST_MOVEMENT_SECONDS)
        if self._card.segmenter:
            least_movement = max(least_movement, self._card.segmenter.shortest_frames // 3)
        if moving[start:end].sum() < least_movement:
            return False
        if signs is None or any(start <= sign < end for sign in signs):
            return True
        return end - start >= self._frames_in(_LEAST_SECONDS_WITHOUT_SIGNS)


def _trimmed_to_view(cut: Cut, in_view: FrameMask) -> Cut:
    """Let a sentence begin and end with frames in which a hand is in view."""
    shown = cut.start + np.flatnonzero(in_view[cut.start : cut.end])
    return Cut(int(shown[0]), int(shown[-1]) + 1, cut.forced)


def _first_true(mask: FrameMask) -> int:
    """Return the first true frame, or the number of frames if there is none."""
    return int(mask.argmax()) if mask.any() else len(mask)


def _stillest_frame(moving: FrameMask, start: int, end: int) -> int:
    """Return the middle of the longest rest from `start` to `end`, or of them all if none rests."""
    rests = runs_of(~moving[start:end]) or [(0, end - start)]
    first, last = max(rests, key=lambda rest: rest[1] - rest[0])
    return start + (first + last + 1) // 2


def _likeliest_sentence(classes: _Classes) -> tuple[int, int]:
    """Return the start and end that best divide the positions into before, inside and after.

    With cumulative sums, the log-probability of a division is a term for its start plus a term for
    its end. So each end needs only the best start that is not later.
    """
    sums = np.vstack([np.zeros(3), classes.cumsum(0)])
    of_start = sums[:, BEFORE] - sums[:, INSIDE]
    end = int((np.maximum.accumulate(of_start) + sums[:, INSIDE] - sums[:, AFTER]).argmax())
    return int(of_start[: end + 1].argmax()), end
