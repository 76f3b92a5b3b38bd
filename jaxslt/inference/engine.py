"""Sources in, tokens out: batches of a few shapes, sized to fit the device's memory."""

import collections
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int
from msgspec.structs import replace
from numpy.typing import ArrayLike

from jaxslt import progress
from jaxslt.backend import ops, runtime
from jaxslt.config.schema import DecodeConfig
from jaxslt.data.batching import pad_sources
from jaxslt.data.inputs import Source
from jaxslt.errors import JaxsltError
from jaxslt.inference import ctc, predictive, sampler
from jaxslt.model.card import Model

ADVICE = "Lower --batch-size (decode.batch_size), --samples, --beam or --max-length."
_FLOAT = 4
_ALPHAS = 8  # Several are padded to a multiple of this, so that they share a program.


@dataclasses.dataclass(frozen=True)
class Sources:
    """Prepared sources that are read when their batch is due."""

    lengths: Sequence[int]
    read: Callable[[int], Source]
    frames: Sequence[int] = ()  # Before the stride.


class Search(NamedTuple):
    beam: int
    alpha: float


def padded_length(frames: int) -> int:
    """32, 64, 128, 192, 256, 384, ...: by the clip alone, so that its batch does not matter."""
    power = max(32, 1 << (frames - 1).bit_length())
    return power * 3 // 4 if power > 128 and frames <= power * 3 // 4 else power


class Engine:
    """An ensemble with its draws made. Most of the device's memory is left to others."""

    def __init__(self, models: Sequence[Model], options: DecodeConfig) -> None:
        self.max_length = options.max_length or max(model.card.max_length for model in models)
        self.options = replace(options, max_length=self.max_length)
        runtime.note_unused_gpu()
        memory = runtime.device_memory()
        self._batch_memory = min(memory // 8, 2**33)
        with runtime.memory_advice(ADVICE):
            self.ensemble = sampler.prepare(models, options, memory // 4)

    def translate(self, clips: Sources, searches: Sequence[Search]) -> list[list[list[int]]]:
        """For each search, every clip's best tokens.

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
        """For each clip, the labels on the first member's best path, with their positions."""
        found: dict[int, list[tuple[int, int, int]]] = {}
        with runtime.memory_advice(ADVICE):
            for indices, encoded in self.encode(clips, self.options.beam, labels=True):
                paths = np.asarray(encoded.labels)[0].argmax(-1).tolist()
                found |= dict(zip(indices, map(ctc.runs, paths), strict=False))
        return [found[index] for index in sorted(found)]

    def search(
        self, encoded: predictive.Encoded, search: Search, indices: Sequence[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The tokens and scores of every beam."""
        return self._decode(encoded, *search, indices)

    def _decode(
        self, encoded: predictive.Encoded, beam: int, alpha: ArrayLike, indices: Sequence[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        # These three reach the program as data, so that none costs a compilation.
        fixed = replace(self.options, beam=beam, alpha=0.0, seed=0, ctc_weight=0.0)
        alpha = np.asarray(alpha, np.float32)
        tokens, scores = predictive.decode(self.ensemble, encoded, alpha, fixed)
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
        """`labels` asks for the CTC head's output even where the search has no use for it."""
        weight = np.float32(self.options.ctc_weight) if labels or self.options.ctc_weight else None
        by_length = collections.defaultdict(list)
        for index in np.argsort(clips.lengths, kind="stable").tolist():
            by_length[padded_length(clips.lengths[index])].append(index)
        with progress.bar("Translating", len(clips.lengths)) as advance:
            for frames, group in by_length.items():
                rows, at_once = self._fit(frames, beam, len(group))
                for start in range(0, len(group), rows):
                    indices = group[start : start + rows]
                    sources = [clips.read(index) for index in indices]
                    batch = pad_sources(sources, rows, frames, sources[0])
                    yield indices, predictive.encode(self.ensemble, *batch, at_once, weight)
                    advance(len(indices), "")

    def _fit(self, frames: int, beam: int, clips: int) -> tuple[int, int]:
        """How many clips make a batch, and how many draws the encoder takes at once."""
        kept = passing = count = 0
        for group in self.ensemble:
            config, draws_here = group.network.config, group.members * group.samples
            cached = 2 * config.decoder_layers * config.width * (frames + beam * self.max_length)
            kept += _FLOAT * draws_here * (cached + beam * group.network.words)
            kept += _FLOAT * draws_here * frames * (group.network.labels or 0)
            inner = (
                3 * max(config.feed_forward, config.heads * min(frames, ops.BLOCK))
                + 4 * config.width
            )
            passing, count = max(passing, _FLOAT * frames * inner), max(count, draws_here)
        most = max(1, self._batch_memory // (kept + passing))
        rows = min(1 << (most.bit_length() - 1), 1 << (clips - 1).bit_length())
        rows = min(rows, self.options.batch_size)
        fitting = max(1, self._batch_memory // 4 // (rows * passing))
        return rows, count if fitting >= count else 1 << (fitting.bit_length() - 1)
