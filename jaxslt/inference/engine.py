"""Turns prepared clips into tokens, in batches of a few shapes that fit the device's memory."""

import collections
import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxslt import progress
from jaxslt.backend import cpu, runtime
from jaxslt.config.schema import DecodeConfig
from jaxslt.data.batching import pad_sources
from jaxslt.data.inputs import ClipInput
from jaxslt.errors import JaxsltError
from jaxslt.inference import ctc_decoding, predictive, rows, sampler
from jaxslt.inference.sampler import SampleGroups
from jaxslt.inference.search import IMPOSSIBLE
from jaxslt.model.t5.network import T5
from jaxslt.trained.card import Model
from jaxslt.trained.tracing import memory_use

ADVICE = "Lower `batch_size=` (decode.batch_size), `samples=`, `beam=` or `max_length=`."
_ALPHAS = 8  # A list of length penalties is padded to a multiple of this, to share a program.
# More rows share the cost of reading the weights, but more stand idle while the last clips finish.
# On a CPU, a lane's best number of rows is about this many times the root of the number of clips.
_ROWS_PER_ROOT, _FEWEST_ROWS = 1.5, 8
_MOST_SAMPLED_ROWS = 16  # With several samples, wider lanes were slower.
_BEAMS_PER_LANE = 32  # With fewer, a second lane would only wait for memory too.
_SHORT_TEXTS = (16, 24)  # T5's encoder is costly, so it has these lengths below 32 too.
_ALWAYS_FITS = 1024  # So many frames, counted over all samples, need no estimate of their memory.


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
    """Runs an ensemble, whose samples it draws at first use. It leaves most memory free."""

    def __init__(self, models: Sequence[Model], options: DecodeConfig) -> None:
        assert options.max_length is not None
        self.max_length, self.options, self._models = options.max_length, options, models
        limits = predictive.search_limits([model.card for model in models])
        self._rules = predictive.search_rules(options, limits)
        runtime.note_unused_gpu()
        runtime.make_room_for_programs()
        self._memory = runtime.device_memory()

    @functools.cached_property
    def scoring_groups(self) -> SampleGroups:
        """The samples that give the confidences."""
        return self._prepare(self.options)

    @functools.cached_property
    def groups(self) -> SampleGroups:
        """The samples that search."""
        options = sampler.options_of_search(self.options)
        return self.scoring_groups if options == self.options else self._prepare(options)

    def _prepare(self, options: DecodeConfig) -> SampleGroups:
        with runtime.memory_advice(ADVICE):
            return sampler.prepare(self._models, options, self._memory // 4)

    def translate(self, clips: Sources, searches: Sequence[Search]) -> list[list[list[int]]]:
        """Return every clip's best tokens, for each of the searches."""
        results: dict[Search, list[list[int]]] = {s: [[]] * len(clips.lengths) for s in searches}
        for search, index, sentences in self._search(clips, list(results)):
            results[search][index] = sentences[0]
        return [results[search] for search in searches]

    def ranked(self, clips: Sources, search: Search) -> list[list[list[int]]]:
        """Return the tokens of all of each clip's sentences, the best first."""
        found = {index: sentences for _, index, sentences in self._search(clips, [search])}
        return [found[index] for index in sorted(found)]

    def _search(
        self, clips: Sources, searches: Sequence[Search]
    ) -> Iterator[tuple[Search, int, list[list[int]]]]:
        """Yield each search with each clip's index and sentences, as they are found.

        A clip is encoded once for all of the searches, and searched once for each beam.
        """
        beams = {search.beam: [s for s in searches if s.beam == search.beam] for search in searches}
        lanes = self._lanes(clips, sum(beams))
        running = {beam: self._running(alike, lanes) for beam, alike in beams.items()}

        def results(beam: int, done: Iterator[rows.Found]) -> Iterator[Any]:
            for found in done:
                for search, sentences in zip(beams[beam], _sentences(found), strict=False):
                    yield search, found.clip, sentences

        with runtime.memory_advice(ADVICE):
            for indices, encoded in self.encode(clips, sum(beams)):
                for beam, each in running.items():
                    yield from results(beam, each.add(indices, encoded))
                del encoded  # Frees it before the next batch is encoded.
            for beam, each in running.items():
                yield from results(beam, each.finish())

    def _lanes(self, clips: Sources, beam: int) -> int:
        """Return into how many lanes `decode.batch_size` is divided."""
        at_once = min(self.options.batch_size, len(clips.lengths))
        return 2 if cpu.in_use() and at_once // 2 * beam >= _BEAMS_PER_LANE else 1

    def _running(self, alike: Sequence[Search], lanes: int = 1) -> rows.RunningSearch:
        """Return one running search for several that have the same beam."""
        alphas = [search.alpha for search in alike]
        if len(alphas) > 1:
            alphas += alphas[:1] * (-len(alphas) % _ALPHAS)
        rules = self._rules._replace(beam=alike[0].beam)
        return rows.RunningSearch(self.groups, alphas, rules, lanes)

    def recognize(self, clips: Sources) -> list[list[tuple[int, int, int]]]:
        """Return each clip's labels on the first member's best path, with their positions."""
        found: dict[int, list[tuple[int, int, int]]] = {}
        with runtime.memory_advice(ADVICE):
            for indices, encoded in self.encode(clips, self.options.beam, labels=True):
                paths = np.asarray(encoded.labels)[:, 0, 0].argmax(-1).tolist()
                found |= dict(zip(indices, map(ctc_decoding.runs, paths), strict=False))
        return [found[index] for index in sorted(found)]

    def encode(
        self,
        clips: Sources,
        beam: int,
        *,
        labels: bool = False,
        to_score: Sequence[int] | None = None,
    ) -> Iterator[tuple[list[int], predictive.Encoded]]:
        """Yield batches of clips of similar length, as their indices and their encoded rows.

        Args:
            clips: the clips. The longest come first, so that the last to finish are short.
            beam: how many beams each clip needs memory for.
            labels: asks for the CTC head's output even where the search has no use for it.
            to_score: the length of each clip's sentence, if that is known and is to be scored.
                `scoring_groups` then encode the clips, and a batch has sentences of similar length.
        """
        groups = self.groups if to_score is None else self.scoring_groups
        weight = np.float32(self.options.ctc_weight) if labels or self.options.ctc_weight else None
        by_length = collections.defaultdict(list)
        for index in np.argsort(np.negative(to_score or clips.lengths), kind="stable").tolist():
            by_length[clips.padded or padded_length(clips.lengths[index])].append(index)
        are_t5s_of_glosses = all(isinstance(x.network, T5) and x.network.reads_text for x in groups)
        lanes = self._lanes(clips, beam)
        title = "Translating" if to_score is None else "Scoring"
        with progress.bar(title, len(clips.lengths), shown=not clips.padded) as advance:
            for frames, alike in sorted(by_length.items(), reverse=True):
                size, at_once = self._fit(groups, frames, beam, len(alike), lanes)
                for start in range(0, len(alike), size):
                    indices = alike[start : start + size]
                    sources = [clips.read(index) for index in indices]
                    batch = pad_sources(sources, size, frames, sources[0])
                    used = None
                    if are_t5s_of_glosses and weight is None and len(alike) > size:
                        used = next((n for n in _SHORT_TEXTS if batch[1].max() <= n), None)
                    yield indices, rows.encode(groups, *batch, at_once, weight, used)
                    advance(len(indices), "")

    def _fit(
        self, groups: SampleGroups, frames: int, beam: int, clips: int, lanes: int
    ) -> tuple[int, int]:
        """Return how many clips make a batch, and how many samples the encoder takes at once."""
        most_samples = max(group.members * group.samples for group in groups)
        if clips == 1 and most_samples * frames <= _ALWAYS_FITS:
            return 1, most_samples
        searching = encoding = 0  # Bytes for one clip.
        for group in groups:
            use = memory_use(group.network, group.features, frames, beam, self.max_length)
            searching += group.members * group.samples * use.searching
            encoding = max(encoding, use.encoding)
        memory = min(self._memory // 8, 2**33)
        size = _power_of_two_below(max(1, memory // (lanes * searching + encoding)))
        size = min(size, 1 << (clips - 1).bit_length(), self.options.batch_size // lanes)
        if cpu.in_use():
            best = max(_FEWEST_ROWS, int(_ROWS_PER_ROOT * math.sqrt(clips)))
            if most_samples > 1 and lanes > 1:
                best = min(best, _MOST_SAMPLED_ROWS)
            size = min(size, _power_of_two_below(best))
        fitting_samples = max(1, memory // 4 // (size * encoding))
        if fitting_samples >= most_samples:
            return size, most_samples
        return size, _power_of_two_below(fitting_samples)


def _sentences(found: rows.Found) -> Iterator[list[list[int]]]:
    """Yield the tokens of a clip's sentences for each α. Refuse a clip that has none."""
    for tokens, scores in zip(found.tokens, found.scores, strict=True):
        if not (are_real := scores > IMPOSSIBLE / 10)[0]:
            raise JaxsltError(
                f"The model's output for clip {found.clip + 1} is not finite. "
                "Check that its features have the scale of the training data."
            )
        yield tokens[are_real].tolist()


def _power_of_two_below(limit: int) -> int:
    """Return the largest power of two that is at most `limit`."""
    return 1 << (limit.bit_length() - 1)
