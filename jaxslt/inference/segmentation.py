"""Finds the first sentence in the frames of a recording that have come so far.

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
from jaxslt.data import stretches
from jaxslt.data.batching import pad_sources
from jaxslt.data.pauses import FrameMask, Pauses, Values, runs_of
from jaxslt.data.stretches import AFTER, BEFORE, INSIDE
from jaxslt.inference import ctc
from jaxslt.inference.engine import padded_length
from jaxslt.model.card import Model
from jaxslt.model.layers import Params
from jaxslt.model.network import Network, Source
from jaxslt.model.segmenter import SegmenterNetwork, encode_without_noise, mean_variables
from jaxslt.model.structure import Variables

# In seconds.
_OUT_OF_VIEW = 0.7  # Hands that are gone for so long end a sentence.
_STILL = 0.4  # So do hands that keep still for so long, for a model without a segmenter.
_STILL_WITH_SEGMENTER = 2.0
_MARGIN = 0.3  # A sentence keeps so much of a pause, since clips begin and end at rest.
_LEAST_MOVEMENT = 0.3  # Less is no sentence, and nor is less than a third of the shortest clip.
_FIDGET = 1.5  # Nor is a shorter stretch in which a CTC head reads no sign.
_COUNT_EVERY = 1.0  # How often a model without a segmenter counts the signs.

_SURE = 0.9  # The segmenter ends a sentence when it gives the end this probability.


class Cut(NamedTuple):
    """The frames before `end` are done with. Those from `start` on, if any, are a sentence.

    `forced` says that the sentence was cut off because it had grown too long.
    """

    start: int
    end: int
    forced: bool = False


class _Reading(NamedTuple):
    """What the network makes of some frames."""

    classes: Float[np.ndarray, "positions 3"] | None  # The segmenter's log-probabilities.
    signs: list[int] | None  # The frame of each label that the CTC head reads.


class Reader:
    """Runs a model's encoder, segmenter and CTC head on up to `capacity` frames, in one shape."""

    def __init__(self, model: Model) -> None:
        self.card = card = model.card
        self._network = model.network
        longest = card.sentence_frames
        if card.segmenter:
            longest += math.ceil((stretches.LEAD + stretches.TAIL) * card.segmenter.usual_frames)
        self.padded = padded_length(card.inputs.length(longest))
        self.capacity = self.padded * card.inputs.stride
        self._means = mean_variables(model.variables)
        self._segmenter = jax.device_put(card.segmenter.params()) if card.segmenter else None

    def __call__(self, values: Values) -> _Reading:
        if not (self.card.segmenter or self.card.labels):
            return _Reading(None, None)
        source = self.card.inputs.of_frames(values)
        batch = pad_sources([source], 1, self.padded, source)
        classes, path = jax.device_get(_read(self._network, self._means, self._segmenter, *batch))
        size = self.card.frames_per_position
        positions = -(-len(values) // size)
        return _Reading(
            None if classes is None else classes[:positions],
            None if path is None else [x * size for _, x, _ in ctc.runs(path[:positions].tolist())],
        )


def _classes_and_path(
    network: Network,
    means: Variables,
    segmenter: Params | None,
    source: Source,
    lengths: Int[Array, "1"],
) -> tuple[Float[Array, "positions 3"] | None, Int[Array, "positions"] | None]:
    _, mask, ctc_logits, hidden = encode_without_noise(network, means, source, lengths)
    classes = None
    if segmenter is not None:
        logits = SegmenterNetwork().apply({"params": segmenter}, hidden, mask)
        classes = jax.nn.log_softmax(logits[0])
    return classes, None if ctc_logits is None else ctc_logits[0].argmax(-1)


_read = runtime.jit(_classes_and_path, "network")


class SentenceFinder:
    """Decides where to cut one recording, whose frames come at `fps`."""

    def __init__(self, reader: Reader, fps: float) -> None:
        self._read, self._card, self._fps = reader, reader.card, fps
        self._pauses = Pauses(reader.card.inputs, fps)
        self._counted_at = 0  # How many frames there were when the signs were last counted.

    @property
    def least_frames(self) -> int:
        """Hardly any sentence has ended before there are so many frames."""
        return self._card.segmenter.shortest_frames if self._card.segmenter else 1

    def _frames(self, seconds: float) -> int:
        return max(1, round(seconds * self._fps))

    def next_cut(self, values: Values, *, last: bool) -> Cut:
        """Return the next cut in these frames, or Cut(0, 0) to wait for more of them.

        `last` says that the recording ends with them.
        """
        count, capacity = len(values), self._read.capacity
        in_view, moving = self._pauses.in_view(values), self._pauses.moving(values)
        still = self._frames(_STILL_WITH_SEGMENTER if self._card.segmenter else _STILL)
        margin = self._frames(_MARGIN)
        if not in_view[0]:
            return _skip(_first(in_view))
        if (resting := _first(moving)) >= still + margin:
            return _skip(resting - margin)

        pauses = [a for a, b in runs_of(~in_view) if b - a >= self._frames(_OUT_OF_VIEW)]
        pauses += [min(a + margin, b) for a, b in runs_of(~moving) if a and b - a >= still]
        stop = min([*pauses, count, capacity])
        closed = stop in pauses or (last and stop == count)
        if not (closed or self._card.segmenter or stop == capacity):
            if abs(count - self._counted_at) < self._frames(_COUNT_EVERY):
                return _skip(0)
            self._counted_at = count
        # The segmenter has learnt from stretches with pauses, and the CTC head from bare clips.
        reading = self._read(values[: capacity if self._card.segmenter else stop])
        if reading.classes is not None:
            cut = self._by_segmenter(reading.classes, stop, closed)
        else:
            cut = self._by_signs(reading.signs or [], moving[:stop], closed)
        if not cut.end and stop == capacity:
            cut = Cut(0, _stillest(moving, stop // 2, stop), forced=True)
        return self._checked(cut, in_view, moving, reading.signs)

    def _by_segmenter(
        self, classes: Float[np.ndarray, "positions 3"], stop: int, closed: bool
    ) -> Cut:
        assert self._card.segmenter
        start, end = self._card.frames_covered(*_best_span(classes), stop)
        start = min(start, end)
        if start == end and closed:
            return _skip(stop)
        if closed or classes[-1, AFTER] > math.log(_SURE):
            return Cut(start, end)
        # The segmenter has learnt from stretches in which little comes before the sentence.
        lead = round(stretches.LEAD * self._card.segmenter.usual_frames)
        return _skip(start - lead // 2 if start > lead else 0)

    def _by_signs(self, signs: list[int], moving: FrameMask, closed: bool) -> Cut:
        """Cut between two signs if there are more than fit into any training sentence."""
        labels, most = self._card.labels, self._card.max_length - 1
        if labels and labels.joint and len(signs) > most:
            gaps = list(itertools.pairwise(signs))[:most]
            start, end = max(gaps, key=lambda gap: gap[1] - gap[0] + (~moving[slice(*gap)]).sum())
            return Cut(0, _stillest(moving, start, end))
        return Cut(0, len(moving) if closed else 0)

    def _checked(
        self, cut: Cut, in_view: FrameMask, moving: FrameMask, signs: list[int] | None
    ) -> Cut:
        """Skip a stretch that is no sentence, and trim one that is to the frames in view."""
        start, end, forced = cut
        unread = signs is not None and not any(start <= sign < end for sign in signs)
        least = self._frames(_LEAST_MOVEMENT)
        if self._card.segmenter:
            least = max(least, self._card.segmenter.shortest_frames // 3)
        if moving[start:end].sum() < least or (unread and end - start < self._frames(_FIDGET)):
            return _skip(end)
        shown = np.flatnonzero(in_view[start:end])
        return Cut(start + int(shown[0]), start + int(shown[-1]) + 1, forced)


def _skip(frames: int) -> Cut:
    return Cut(frames, frames)


def _first(mask: FrameMask) -> int:
    """Return the first true frame, or the number of frames if there is none."""
    return int(mask.argmax()) if mask.any() else len(mask)


def _stillest(moving: FrameMask, start: int, end: int) -> int:
    """Return the middle of the longest rest between two frames, or else their middle."""
    rests = runs_of(~moving[start:end]) or [(0, end - start)]
    first, last = max(rests, key=lambda rest: rest[1] - rest[0])
    return start + (first + last + 1) // 2


def _best_span(classes: Float[np.ndarray, "positions 3"]) -> tuple[int, int]:
    """Return the likeliest way to divide the positions into before, inside and after."""
    sums = np.vstack([np.zeros(3), classes.cumsum(0)])
    starting = sums[:, BEFORE] - sums[:, INSIDE]
    end = int((np.maximum.accumulate(starting) + sums[:, INSIDE] - sums[:, AFTER]).argmax())
    return int(starting[: end + 1].argmax()), end
