"""A corpus as a source of examples: every clip once an epoch, in batches of a few shapes."""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Int

from jaxslt.data.examples import BatchShape, Example, generator

_Batch = tuple[BatchShape, list[int]]  # A batch's shape, and its clips.
_CACHED_EPOCHS = 16  # Prefetching runs several epochs ahead if an epoch is a single step.


class CorpusExamples:
    """Gives every clip once an epoch, in an order that depends on the seed and the epoch.

    Clips of similar length share a shape. Those that do not fill a batch take the next shape.

    Args:
        read: returns the encoder's input for a clip, by the clip's index.
        frames: the length of each clip's input.
        sentences: each clip's tokens.
        size: the batch size.
        buckets: the largest number of shapes.
        labels: each clip's labels for a CTC head.
        augment: takes a clip's index, the most frames that fit and a random generator, and
            returns a changed input. If it is given, it is used in place of `read`.
        respell: takes a sentence, the most tokens that fit and a random generator, and returns
            the sentence in other subwords.
        growth: the share by which the shapes leave room for `respell` to lengthen a sentence.
    """

    def __init__(
        self,
        read: Callable[[int], np.ndarray],
        frames: Sequence[int],
        sentences: Sequence[Sequence[int]],
        *,
        size: int,
        buckets: int,
        labels: Sequence[Sequence[int]] | None = None,
        augment: Callable[[int, int, np.random.RandomState], np.ndarray] | None = None,
        respell: Callable[[Sequence[int], int, np.random.RandomState], list[int]] | None = None,
        growth: float = 0.0,
    ) -> None:
        self._read, self._sentences, self._labels = read, sentences, labels
        self._augment, self._respell = augment, respell
        self.batch_size, self._per_epoch = size, math.ceil(len(sentences) / size)
        lengths = np.array(frames)
        tokens = np.array([math.ceil(len(ids) * (1 + growth)) + 1 for ids in sentences])
        # A shape takes longer to compile than it would save on a few batches.
        chosen = choose_shapes(lengths, tokens, max(1, min(buckets, self._per_epoch // 8)))
        most_labels = 0 if labels is None else max(1, *map(len, labels))
        self._shapes = [BatchShape(height, width, most_labels) for height, width in chosen]
        fits = [(lengths <= height) & (tokens <= width) for height, width in chosen]
        self._bucket = np.argmax(fits, axis=0)
        self._epoch = functools.lru_cache(_CACHED_EPOCHS)(self._plan_epoch)

    def __len__(self) -> int:
        return len(self._sentences)

    def _plan_epoch(self, seed: int, epoch: int) -> list[_Batch]:
        # RandomState, because NumPy keeps its stream fixed across versions.
        random, size = np.random.RandomState([seed, epoch]), self.batch_size
        order = random.permutation(len(self))
        order = order[np.argsort(self._bucket[order], kind="stable")]
        groups = np.split(order, range(size, len(order), size))
        # A batch of a clip or two would have wild statistics and count as much as a full one.
        if len(groups) > 1 and len(groups[-1]) < size / 2:
            groups[-2:] = np.array_split(np.concatenate(groups[-2:]), 2)
        batches = [(self._shapes[self._bucket[group[-1]]], group.tolist()) for group in groups]
        return [batches[index] for index in random.permutation(len(batches))]

    def _batch(self, seed: int, step: int) -> _Batch:
        epoch, index = divmod(step, self._per_epoch)
        return self._epoch(seed, epoch)[index]

    def clips(self, seed: int, step: int) -> list[int]:
        """Return the index of the clip in each row of a step's batch."""
        return self._batch(seed, step)[1]

    def rows(self, seed: int, step: int) -> int:
        return len(self.clips(seed, step))

    def shape(self, seed: int, step: int) -> BatchShape:
        return self._batch(seed, step)[0]

    def example(self, seed: int, step: int, row: int) -> Example:
        shape, clips = self._batch(seed, step)
        clip = clips[row]

        def read() -> np.ndarray:
            if self._augment is None:
                return self._read(clip)
            return self._augment(clip, shape.frames, generator(seed, step, clip))

        tokens = self._sentences[clip]
        if self._respell:
            tokens = self._respell(tokens, shape.tokens - 1, generator(seed, step, clip, 1))
        return Example(read, tokens, () if self._labels is None else self._labels[clip])


def choose_shapes(
    frames: Int[np.ndarray, "clips"], tokens: Int[np.ndarray, "clips"], count: int
) -> list[tuple[int, int]]:
    """Choose at most `count` nested shapes (frames, tokens) that need the least padding.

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
