"""Turns prepared clips into tokens, in batches of a few shapes that fit the device's memory."""

import collections
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int
from msgspec.structs import replace
from numpy.typing import ArrayLike

from jaxslt import progress
from jaxslt.backend import runtime
from jaxslt.config.schema import DecodeConfig
from jaxslt.data.batching import pad_sources
from jaxslt.data.inputs import ClipInput
from jaxslt.errors import JaxsltError
from jaxslt.inference import ctc_decoding, predictive, sampler
from jaxslt.trained.card import Model
from jaxslt.trained.tracing import memory_use

ADVICE = "Lower `batch_size=` (decode.batch_size), `samples=`, `beam=` or `max_length=`."
_ALPHAS = 8  # A list of length penalties is padded to a multiple of this, to share a program.


@dataclasses.dataclass(frozen=True)
class Sources:
    """Clips as a network takes them. Each is read when its batch is due."""

    lengths: Sequence[int]
    read: Callable[[int], ClipInput]
    padded: int | None = None  # A stream pads all clips to this length, and shows no bar here.


class Search(NamedTuple):
    """The beam size and the length penalty of a search."""

    beam: int
    alpha: float


def padded_length(frames: int) -> int:
    """Round a clip's length up to 32, 64, 128, 192, 256, 384, ...

    The padding depends on the clip alone, so that the other clips in its batch do not matter.
    """
    power = max(32, 1 << (frames - 1).bit_length())
    return power * 3 // 4 if power > 128 and frames <= power * 3 // 4 else power


class Engine:
    """Runs an ensemble with its samples drawn. It leaves most of the device's memory free."""

    def __init__(self, models: Sequence[Model], options: DecodeConfig) -> None:
        assert options.max_length is not None
        self.max_length, self.options = options.max_length, options
        self._limits = predictive.search_limits([model.card for model in models])
        runtime.note_unused_gpu()
        runtime.make_room_for_programs()
        memory = runtime.device_memory()
        self._batch_memory = min(memory // 8, 2**33)
        with runtime.memory_advice(ADVICE):
            self.groups = sampler.prepare(models, options, memory // 4)

    def translate(self, clips: Sources, searches: Sequence[Search]) -> list[list[list[int]]]:
        """Return every clip's best tokens, for each of the searches.

        A clip is encoded once for all of them, and searched once for each beam.
        """
        results: dict[Search, list[list[int]]] = {s: [[]] * len(clips.lengths) for s in searches}
        beams = {search.beam: [s for s in results if s.beam == search.beam] for search in results}
        with runtime.memory_advice(ADVICE):
            for indices, encoded in self.encode(clips, max(beams)):
                for alike in beams.values():
                    for search, best in zip(
                        alike, self._best(encoded, alike, indices), strict=False
                    ):
                        for index, tokens in zip(indices, best, strict=False):
                            results[search][index] = tokens.tolist()
                del encoded  # Frees it before the next batch is encoded.
        return [results[search] for search in searches]

    def _best(
        self, encoded: predictive.Encoded, alike: Sequence[Search], indices: Sequence[int]
    ) -> Int[np.ndarray, "searches batch length"]:
        if len(alike) == 1:
            return self.search(encoded, alike[0], indices)[0][None, :, 0]
        alphas = np.resize([search.alpha for search in alike], -(-len(alike) // _ALPHAS) * _ALPHAS)
        return self._decode(encoded, alike[0].beam, alphas, indices)[0][:, :, 0]

    def recognize(self, clips: Sources) -> list[list[tuple[int, int, int]]]:
        """Return each clip's labels on the first member's best path, with their positions."""
        found: dict[int, list[tuple[int, int, int]]] = {}
        with runtime.memory_advice(ADVICE):
            for indices, encoded in self.encode(clips, self.options.beam, labels=True):
                paths = np.asarray(encoded.labels)[0].argmax(-1).tolist()
                found |= dict(zip(indices, map(ctc_decoding.runs, paths), strict=False))
        return [found[index] for index in sorted(found)]

    def search(
        self, encoded: predictive.Encoded, search: Search, indices: Sequence[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the tokens and scores of every beam. `indices` name the batch's clips."""
        return self._decode(encoded, *search, indices)

    def _decode(
        self, encoded: predictive.Encoded, beam: int, alpha: ArrayLike, indices: Sequence[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        # These three reach the program as data, so that none costs a compilation.
        fixed = replace(self.options, beam=beam, alpha=0.0, seed=0, ctc_weight=0.0)
        alpha = np.asarray(alpha, np.float32)
        tokens, scores = predictive.decode(self.groups, encoded, alpha, fixed, self._limits)
        best = np.atleast_2d(np.asarray(scores)[..., : len(indices), 0]).min(0)
        if not (found := best > -1e29).all():
            raise JaxsltError(
                f"The model's output for clip {indices[int(found.argmin())] + 1} is not finite. "
                "Check that its features have the scale of the training data."
            )
        return np.asarray(tokens), np.asarray(scores)

    def encode(
        self, clips: Sources, beam: int, *, labels: bool = False
    ) -> Iterator[tuple[list[int], predictive.Encoded]]:
        """Yield batches of clips of similar length, as their indices and their encoding.

        `labels` asks for the CTC head's output even where the search has no use for it.
        """
        weight = np.float32(self.options.ctc_weight) if labels or self.options.ctc_weight else None
        by_length = collections.defaultdict(list)
        for index in np.argsort(clips.lengths, kind="stable").tolist():
            by_length[clips.padded or padded_length(clips.lengths[index])].append(index)
        with progress.bar("Translating", len(clips.lengths), shown=not clips.padded) as advance:
            for frames, group in by_length.items():
                rows, at_once = self._fit(frames, beam, len(group))
                for start in range(0, len(group), rows):
                    indices = group[start : start + rows]
                    sources = [clips.read(index) for index in indices]
                    batch = pad_sources(sources, rows, frames, sources[0])
                    yield indices, predictive.encode(self.groups, *batch, at_once, weight)
                    advance(len(indices), "")

    def _fit(self, frames: int, beam: int, clips: int) -> tuple[int, int]:
        """Return how many clips make a batch, and how many samples the encoder takes at once."""
        searching = encoding = most_samples = 0  # The first two are bytes for one clip.
        for group in self.groups:
            use = memory_use(group.network, group.features, frames, beam, self.max_length)
            samples = group.members * group.samples
            searching += samples * use.searching
            encoding, most_samples = max(encoding, use.encoding), max(most_samples, samples)
        fitting_clips = max(1, self._batch_memory // (searching + encoding))
        rows = min(_power_of_two_below(fitting_clips), 1 << (clips - 1).bit_length())
        rows = min(rows, self.options.batch_size)
        fitting_samples = max(1, self._batch_memory // 4 // (rows * encoding))
        if fitting_samples >= most_samples:
            return rows, most_samples
        return rows, _power_of_two_below(fitting_samples)


def _power_of_two_below(limit: int) -> int:
    """Return the largest power of two that is at most `limit`."""
    return 1 << (limit.bit_length() - 1)
