"""What training takes its examples from, and how several such sources are mixed.

An example is a pure function of a seed, a step and a row of that step's batch. So a run resumes
exactly from its step alone, and each thread or machine can make its own part of the batches.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from jaxtyping import Shaped

_MIXING = 2  # Keeps a mixture's random numbers apart from those that its members draw.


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


class MixedExamples:
    """Draws each row of a batch from one of several sources, by shares that follow a schedule.

    A row holds the example that its source has in that row, so a corpus with a share of one half
    shows about half of its clips in each of its epochs. A batch takes the smallest shape that
    fits all sources with a share, so a source of one shape adds no shapes to those of a corpus.

    Args:
        members: the sources, which have the same batch size and the same kind of input.
        shares: returns each member's share of the rows at a step. They sum to 1.
    """

    def __init__(
        self, members: Sequence[Examples], shares: Callable[[int], Sequence[float]]
    ) -> None:
        self._members, self._shares = members, shares
        self.batch_size = min(member.batch_size for member in members)

    def __len__(self) -> int:
        return sum(len(member) for member in self._members)

    def _with_a_share(self, step: int) -> list[Examples]:
        shares = zip(self._members, self._shares(step), strict=True)
        return [member for member, share in shares if share > 0]

    def rows(self, seed: int, step: int) -> int:
        return min(self.batch_size, *(x.rows(seed, step) for x in self._with_a_share(step)))

    def shape(self, seed: int, step: int) -> BatchShape:
        shapes = [member.shape(seed, step) for member in self._with_a_share(step)]
        return BatchShape(*(max(lengths) for lengths in zip(*shapes, strict=True)))

    def example(self, seed: int, step: int, row: int) -> Example:
        random = generator(seed, step, row, _MIXING)
        chosen = random.choice(len(self._members), p=self._shares(step))
        return self._members[chosen].example(seed, step, row)


def generator(*numbers: int) -> np.random.RandomState:
    """Return random numbers that depend on these numbers alone, in every version of NumPy."""
    return np.random.RandomState(np.random.PCG64(numbers))
