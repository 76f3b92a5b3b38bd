"""Training batches in a few shapes, as a function of the seed and the step alone."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int, Shaped

from jaxslt.data.vocabulary import BOS, EOS, PAD

BatchShape = tuple[int, int]  # Frames, and tokens to predict.


class Batch(NamedTuple):
    """A row of length 0 is padding. `rows` are the places in the whole batch, which key noise."""

    source: Shaped[np.ndarray, "batch frames *width"]
    lengths: Int[np.ndarray, "batch"]
    tokens: Int[np.ndarray, "batch tokens+1"]
    rows: Int[np.ndarray, "batch"]
    labels: Int[np.ndarray, "batch length"] | None = None  # For a CTC head.


def pad_sources(
    sources: Sequence[np.ndarray], rows: int, frames: int, like: np.ndarray
) -> tuple[Shaped[np.ndarray, "batch frames *width"], Int[np.ndarray, "batch"]]:
    padded = np.empty((rows, frames, *like.shape[1:]), like.dtype)
    lengths = np.zeros(rows, np.int32)
    for row, source in enumerate(sources):
        padded[row, : len(source)], lengths[row] = source, len(source)
    for values, length in zip(padded, lengths, strict=True):  # Each byte is written once.
        values[length:] = 0
    return padded, lengths


def pad_sentences(
    sentences: Sequence[Sequence[int]], rows: int, tokens: int
) -> Int[np.ndarray, "batch tokens+1"]:
    padded = np.full((rows, tokens + 1), PAD, np.int32)
    for row, ids in enumerate(sentences):
        padded[row, : len(ids) + 2] = [BOS, *ids, EOS]
    return padded


def choose_shapes(
    frames: Int[np.ndarray, "clips"], tokens: Int[np.ndarray, "clips"], count: int
) -> list[BatchShape]:
    """Choose at most `count` nested batch shapes that need the fewest padded positions.

    A clip takes the first shape that it fits, so a shape's cost depends on its predecessor alone,
    and dynamic programming over a grid of candidates finds the best chain.
    """

    def candidates(lengths: np.ndarray, multiple: int, most: int) -> np.ndarray:
        rounded = -(-lengths // multiple) * multiple
        even = np.linspace(rounded.min(), rounded.max(), most) // multiple * multiple
        quantiles = np.quantile(rounded, np.linspace(0, 1, most), method="higher")
        return np.unique([*even, *quantiles]).astype(int)

    heights, widths = candidates(frames, 4, 28), candidates(tokens, 2, 16)
    cells = np.zeros((len(heights), len(widths)))
    np.add.at(cells, (np.searchsorted(heights, frames), np.searchsorted(widths, tokens)), 1)
    fitting = cells.cumsum(0).cumsum(1).ravel()
    height, width = (grid.ravel() for grid in np.meshgrid(heights, widths, indexing="ij"))
    inside = (height[:, None] <= height) & (width[:, None] <= width)
    added = np.where(inside, (fitting - fitting[:, None]) * (height + width), np.inf)
    cost, predecessors = fitting * (height + width), []
    for _ in range(count - 1):
        totals = cost[:, None] + added
        predecessors.append(totals.argmin(0))
        cost = totals.min(0)
    chain = [len(height) - 1]
    for before in reversed(predecessors):
        chain.append(int(before[chain[-1]]))
    return sorted({(int(height[node]), int(width[node])) for node in chain})


class Batches:
    """Makes batches that hold every clip once an epoch.

    Clips of similar length share a shape. Those that do not fill a batch take the next shape.
    `augment(clip, most positions, generator)` stands in for `read`, where it is given.
    `respell(tokens, most tokens, generator)` does so for a sentence, and the shapes leave it room
    to grow by the share `growth`.
    """

    def __init__(
        self,
        read: Callable[[int], np.ndarray],
        frames: Sequence[int],
        sentences: Sequence[Sequence[int]],
        *,
        size: int,
        buckets: int,
        seed: int,
        labels: Sequence[Sequence[int]] | None = None,
        augment: Callable[[int, int, np.random.RandomState], np.ndarray] | None = None,
        respell: Callable[[Sequence[int], int, np.random.RandomState], list[int]] | None = None,
        growth: float = 0.0,
    ) -> None:
        self._augment, self._respell, self._labels = augment, respell, None
        if labels is not None:
            self._labels = np.full((len(labels) + 1, max(1, *map(len, labels))), PAD, np.int32)
            for row, ids in zip(self._labels, labels, strict=False):  # The last row is padding.
                row[: len(ids)] = ids
        self._read, self._sentences, self._size, self._seed = read, sentences, size, seed
        self._like = read(0)[:0]
        lengths = np.array(frames)
        tokens = np.array([math.ceil(len(ids) * (1 + growth)) + 1 for ids in sentences])
        self.per_epoch = -(-len(lengths) // size)
        # A shape takes longer to compile than it would save on a few batches.
        self.shapes = choose_shapes(lengths, tokens, max(1, min(buckets, self.per_epoch // 8)))
        fits = [(lengths <= height) & (tokens <= width) for height, width in self.shapes]
        self._bucket = np.argmax(fits, axis=0)
        self._planned = functools.lru_cache(2)(self.plan)

    def __len__(self) -> int:
        return len(self._sentences)

    def plan(self, epoch: int) -> list[tuple[BatchShape, Int[np.ndarray, "clips"]]]:
        # RandomState, because NumPy keeps its stream fixed across versions.
        random = np.random.RandomState([self._seed, epoch])
        order = random.permutation(len(self._bucket))
        order = order[np.argsort(self._bucket[order], kind="stable")]
        groups = np.split(order, range(self._size, len(order), self._size))
        # A batch of a clip or two would have wild statistics and count as much as a full one.
        if len(groups) > 1 and len(groups[-1]) < self._size / 2:
            groups[-2:] = np.array_split(np.concatenate(groups[-2:]), 2)
        batches = [(self.shapes[self._bucket[group[-1]]], group) for group in groups]
        return [batches[index] for index in random.permutation(len(batches))]

    def _entry(self, step: int) -> tuple[BatchShape, Int[np.ndarray, "clips"]]:
        epoch, index = divmod(step, self.per_epoch)
        return self._planned(epoch)[index]

    def one_of_each_shape(self, first: int, last: int) -> list[int]:
        """Return a step for each batch shape that occurs from step `first` to before `last`.

        Any two epochs in a row hold a whole epoch, so no more steps need to be searched.
        """
        steps = range(first, min(last, first + 2 * self.per_epoch))
        return sorted({self._entry(step)[0]: step for step in steps}.values())

    def clips(self, step: int) -> Int[np.ndarray, "clips"]:
        return self._entry(step)[1]

    def count(self, step: int) -> tuple[int, int]:
        """Count the sentences and the predicted tokens of a step's whole batch."""
        (_, tokens), group = self._entry(step)
        return len(group), sum(len(self._sentence(clip, step, tokens)) + 1 for clip in group)

    def at(self, step: int, rows: range) -> Batch:
        """Return some rows of a step's batch. Steps count from 0, and extra rows are padding."""
        (frames, tokens), group = self._entry(step)
        clips = group[rows.start : rows.stop]
        sources = [self._source(clip, step, frames) for clip in clips]
        sentences = [self._sentence(clip, step, tokens) for clip in clips]
        padded = pad_sentences(sentences, len(rows), tokens)
        places = np.pad(clips, (0, len(rows) - len(clips)), constant_values=-1)
        labels = None if self._labels is None else self._labels[places]
        source, lengths = pad_sources(sources, len(rows), frames, self._like)
        return Batch(source, lengths, padded, np.array(rows, np.int32), labels)

    def _source(self, clip: int, step: int, most: int) -> np.ndarray:
        if self._augment is None:
            return self._read(clip)
        bits = np.random.PCG64([self._seed, step, clip])
        return self._augment(clip, most, np.random.RandomState(bits))

    def _sentence(self, clip: int, step: int, tokens: int) -> Sequence[int]:
        if self._respell is None:
            return self._sentences[clip]
        bits = np.random.PCG64([self._seed, step, clip, 1])
        return self._respell(self._sentences[clip], tokens - 1, np.random.RandomState(bits))
