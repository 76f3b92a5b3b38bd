"""Training batches in a few shapes, as a function of the seed and the step alone."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int, Shaped

from jaxslt.data.examples import Example, Examples
from jaxslt.data.vocabulary import BOS, EOS, PAD


class Batch(NamedTuple):
    """Padded examples, as a network takes them.

    Attributes:
        source, lengths: the encoder's inputs and their lengths. A row of length 0 is padding.
        tokens: the sentences, between BOS and EOS.
        rows: each row's place in the step's whole batch, from which its noise is derived.
        labels: the targets of a head on the encoder, such as the CTC head.
    """

    source: Shaped[np.ndarray, "batch frames *width"]
    lengths: Int[np.ndarray, "batch"]
    tokens: Int[np.ndarray, "batch tokens+1"]
    rows: Int[np.ndarray, "batch"]
    labels: Int[np.ndarray, "batch length"] | None = None


def pad_sources(
    sources: Sequence[np.ndarray], rows: int, frames: int, like: np.ndarray
) -> tuple[Shaped[np.ndarray, "batch frames *width"], Int[np.ndarray, "batch"]]:
    """Pad inputs with zeros, and return them with their lengths. `like` gives width and dtype."""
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
    """Put each sentence between BOS and EOS, and fill the rest with PAD."""
    padded = np.full((rows, tokens + 1), PAD, np.int32)
    for row, ids in enumerate(sentences):
        padded[row, : len(ids) + 2] = [BOS, *ids, EOS]
    return padded


def _pad_labels(
    labels: Sequence[Sequence[int]], rows: int, length: int
) -> Int[np.ndarray, "batch length"]:
    padded = np.full((rows, length), PAD, np.int32)
    for row, ids in enumerate(labels):
        padded[row, : len(ids)] = ids
    return padded


class Batches:
    """Pads the examples that a source gives for a seed into batches. Steps count from 0."""

    def __init__(self, examples: Examples, seed: int) -> None:
        self._examples, self._seed = examples, seed
        self.per_epoch = math.ceil(len(examples) / examples.batch_size)
        # One machine's rows may all be padding, which still needs the input's width and dtype.
        self._like = examples.example(seed, 0, 0).read()[:0]

    def __len__(self) -> int:
        """Count the examples of an epoch."""
        return len(self._examples)

    def one_of_each_shape(self, first: int, last: int) -> list[int]:
        """Return a step for each batch shape that occurs from step `first` to before `last`.

        Only two epochs are searched, which hold every shape of a corpus. A shape that a schedule
        brings in later is compiled when it comes.
        """
        steps = range(first, min(last, first + 2 * self.per_epoch))
        return sorted({self._examples.shape(self._seed, step): step for step in steps}.values())

    def count(self, step: int) -> tuple[int, int]:
        """Count the sentences and the predicted tokens of a step's whole batch."""
        examples = self._in_rows(step, range(self._examples.batch_size))
        return len(examples), sum(len(example.tokens) + 1 for example in examples)

    def at(self, step: int, rows: range) -> Batch:
        """Return some rows of a step's batch. Those after its last example are padding."""
        shape, examples = self._examples.shape(self._seed, step), self._in_rows(step, rows)
        sources = [example.read() for example in examples]
        source, lengths = pad_sources(sources, len(rows), shape.frames, self._like)
        tokens = pad_sentences([example.tokens for example in examples], len(rows), shape.tokens)
        labels = None
        if shape.labels:
            labels = _pad_labels([example.labels for example in examples], len(rows), shape.labels)
        return Batch(source, lengths, tokens, np.array(rows, np.int32), labels)

    def _in_rows(self, step: int, rows: range) -> list[Example]:
        filled = self._examples.rows(self._seed, step)
        return [self._examples.example(self._seed, step, row) for row in rows if row < filled]
