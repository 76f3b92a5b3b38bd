"""What training takes its examples from, and how several such sources are mixed.

An example is a pure function of a seed, a step and a row of that step's batch. So a run resumes
exactly from its step alone, and each thread or machine can make its own part of the batches.
"""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from jaxtyping import Float, Shaped

_MIXING = 2  # Keeps the random numbers of row 0 apart from those that choose the batch's shape.


class Example(NamedTuple):
    """One row of a batch.

    Attributes:
        read: returns the encoder's input. It is a function so that the tokens of a batch can be
            counted without reading or making any frames.
        tokens: the ids of the sentence, without BOS and EOS.
        labels: the targets of a head on the encoder, such as the CTC head or the segmenter.
    """

    read: Callable[[], Shaped[np.ndarray, "frames *width"]]
    tokens: Sequence[int] = ()
    labels: Sequence[int] = ()


class BatchShape(NamedTuple):
    """The lengths to which a batch's examples are padded. Each shape is compiled once.

    Attributes:
        frames: the length of the encoder's input.
        tokens: the number of tokens to predict, which is one more than the longest sentence has.
        labels: the length of the labels, or 0 if the examples have none.
    """

    frames: int
    tokens: int
    labels: int = 0


class Examples(Protocol):
    """A source of training examples. Steps and rows count from 0."""

    def __len__(self) -> int:
        """Count the examples of an epoch. A source without an end chooses this number."""

    @property
    def batch_size(self) -> int:
        """The number of rows in a full batch."""

    def rows(self, seed: int, step: int) -> int:
        """Count the examples in a step's batch. They are at least 1, and at most `batch_size`."""

    def shape(self, seed: int, step: int) -> BatchShape:
        """Return a shape that fits all examples of a step. A source should have only a few."""

    def example(self, seed: int, step: int, row: int) -> Example:
        """Return the example in a row of a step's batch. Several threads may ask at once."""


class Pool(NamedTuple):
    """The items of one kind that a mixture draws from, such as clips or written sentences.

    Attributes:
        share: the weight of the whole pool in the mixture.
        shapes: the smallest shape that fits each item.
        example: takes an item's index, the batch's shape and a random generator.
    """

    share: float
    shapes: Sequence[BatchShape]
    example: Callable[[int, BatchShape, np.random.RandomState], Example]


class MixedExamples:
    """Draws each row from one of several pools, by their shares. A batch has items of one shape.

    Args:
        pools: where the items come from. An item that fits no shape is never drawn.
        shapes: the batches' shapes, from the smallest to the largest.
        batch_size: the number of rows in every batch.
        epoch: the number of examples that count as an epoch.
    """

    def __init__(
        self, pools: Sequence[Pool], shapes: Sequence[BatchShape], batch_size: int, epoch: int
    ) -> None:
        self.batch_size, self._shapes, self._epoch = batch_size, shapes, epoch
        self._items = [(pool, index) for pool in pools for index in range(len(pool.shapes))]
        needed = np.array([pool.shapes[index] for pool, index in self._items])
        weights = np.array([pool.share / len(pool.shapes) for pool, _ in self._items])
        fits = (needed <= np.array(shapes)[:, None]).all(2)
        is_first_fit = fits & (fits.cumsum(0) == 1)
        self._running_weights = (weights * is_first_fit).cumsum(1)  # Of the items, for each shape.
        self._shape_index = functools.lru_cache(64)(self._draw_shape)

    def __len__(self) -> int:
        return self._epoch

    def rows(self, seed: int, step: int) -> int:
        return self.batch_size

    def _draw_shape(self, seed: int, step: int) -> int:
        return _draw(self._running_weights[:, -1].cumsum(), generator(seed, step))

    def shape(self, seed: int, step: int) -> BatchShape:
        return self._shapes[self._shape_index(seed, step)]

    def example(self, seed: int, step: int, row: int) -> Example:
        shape_index, random = self._shape_index(seed, step), generator(seed, step, row, _MIXING)
        pool, index = self._items[_draw(self._running_weights[shape_index], random)]
        return pool.example(index, self._shapes[shape_index], random)


def _draw(running_weights: Float[np.ndarray, "items"], random: np.random.RandomState) -> int:
    """Draw an index by its weight, given the cumulative sums of the weights."""
    return int(np.searchsorted(running_weights, random.random() * running_weights[-1], "right"))


def generator(*numbers: int) -> np.random.RandomState:
    """Return random numbers that depend on these numbers alone, in every version of NumPy."""
    return np.random.RandomState(np.random.PCG64(numbers))
