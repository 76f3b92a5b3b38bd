"""Sentences read against their clips: the search's best ones, or references."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float

from jaxslt.backend import runtime
from jaxslt.data.vocabulary import EOS, PAD
from jaxslt.inference import forcing
from jaxslt.inference.engine import ADVICE, Clips, Engine, Search
from jaxslt.inference.predictive import Encoded
from jaxslt.inference.search import IMPOSSIBLE


class Reading(NamedTuple):
    """A sentence's tokens, with its `</s>`, and what `forcing.Forced` holds for them."""

    tokens: list[int]
    given: Float[np.ndarray, "tokens"]
    top: Float[np.ndarray, "tokens"]
    right: Bool[np.ndarray, "tokens"]
    attention: Float[np.ndarray, "tokens frames"]


def of_search(
    engine: Engine, clips: Clips, search: Search, count: int
) -> Iterator[tuple[int, list[Reading]]]:
    """Each clip's index with up to `count` finished sentences, the best first."""
    with runtime.memory_advice(ADVICE):
        for indices, encoded in engine.encode(clips, search.beam):
            tokens, scores = (x[:, :count] for x in engine.search(encoded, search, indices))
            sentences = [
                [_until_end(row.tolist()) for row in tokens[place][scores[place] > IMPOSSIBLE / 10]]
                for place in range(len(indices))
            ]
            found = _read(engine, encoded, sentences, tokens.shape[1:])
            yield from zip(indices, found, strict=True)
            del encoded  # Frees it before the next batch is encoded.


def of_references(
    engine: Engine, clips: Clips, references: Sequence[list[int]]
) -> Iterator[tuple[int, Reading]]:
    length = max(engine.max_length, *(len(ids) + 1 for ids in references))
    with runtime.memory_advice(ADVICE):
        # Batches as the search has them, so that both use the same compiled programs.
        beam = max(engine.options.beam, -(-length // engine.max_length))
        for indices, encoded in engine.encode(clips, beam):
            sentences = [[[*references[index], EOS]] for index in indices]
            found = _read(engine, encoded, sentences, (1, length))
            yield from zip(indices, (reading for (reading,) in found), strict=True)
            del encoded


def _until_end(tokens: list[int]) -> list[int]:
    return tokens[: tokens.index(EOS) + 1] if EOS in tokens else tokens


def _read(
    engine: Engine,
    encoded: Encoded,
    sentences: list[list[list[int]]],
    shape: tuple[int, ...],
) -> list[list[Reading]]:
    """`sentences` has a few for each clip, and `shape` the most sentences and tokens."""
    padded = np.full((len(encoded.mask), *shape), PAD, np.int32)
    for row, of_clip in enumerate(sentences):
        for beam, tokens in enumerate(of_clip):
            padded[row, beam, : len(tokens)] = tokens
    longest = np.int32(max(len(tokens) for of_clip in sentences for tokens in of_clip))
    forced = forcing.force(engine.ensemble, encoded, padded, longest)
    *numbers, attention = jax.device_get(forced)
    frames = np.asarray(encoded.mask).sum(1)

    def reading(row: int, beam: int, tokens: list[int]) -> Reading:
        given, top, right = (x[row, beam, : len(tokens)].copy() for x in numbers)
        return Reading(
            tokens, given, top, right, attention[row, beam, : len(tokens), : frames[row]]
        )

    return [
        [reading(row, beam, tokens) for beam, tokens in enumerate(of_clip)]
        for row, of_clip in enumerate(sentences)
    ]
