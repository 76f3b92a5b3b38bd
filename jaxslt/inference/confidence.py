"""Each token's probability in a clip's sentences: the search's best ones, or references."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float

from jaxslt.backend import runtime
from jaxslt.data.vocabulary import EOS, PAD
from jaxslt.inference import teacher_forcing
from jaxslt.inference.engine import ADVICE, Engine, Search, Sources
from jaxslt.inference.predictive import Encoded
from jaxslt.inference.search import IMPOSSIBLE

Curve = tuple[tuple[float, float], ...]  # Points (probability, confidence).


class Scored(NamedTuple):
    """A sentence's tokens, with its `</s>`, and what `teacher_forcing.Forced` holds for them."""

    tokens: list[int]
    given: Float[np.ndarray, "tokens"]
    top: Float[np.ndarray, "tokens"]
    right: Bool[np.ndarray, "tokens"]
    attention: Float[np.ndarray, "tokens frames"]


def calibrated(
    curves: Sequence[Curve | None], probabilities: Float[np.ndarray, "tokens"]
) -> Float[np.ndarray, "tokens"]:
    """The mean of the curves' values. None leaves a probability as it is."""
    values = [np.interp(probabilities, *np.transpose(c)) if c else probabilities for c in curves]
    return np.mean(values, 0)


def of_search(
    engine: Engine, clips: Sources, search: Search, count: int
) -> Iterator[tuple[int, list[Scored]]]:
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
    engine: Engine, clips: Sources, references: Sequence[list[int]]
) -> Iterator[tuple[int, Scored]]:
    length = max(engine.max_length, *(len(ids) + 1 for ids in references))
    with runtime.memory_advice(ADVICE):
        # Batches as the search has them, so that both use the same compiled programs.
        beam = max(engine.options.beam, -(-length // engine.max_length))
        for indices, encoded in engine.encode(clips, beam):
            sentences = [[[*references[index], EOS]] for index in indices]
            found = _read(engine, encoded, sentences, (1, length))
            yield from zip(indices, (scored for (scored,) in found), strict=True)
            del encoded


def _until_end(tokens: list[int]) -> list[int]:
    return tokens[: tokens.index(EOS) + 1] if EOS in tokens else tokens


def _read(
    engine: Engine,
    encoded: Encoded,
    sentences: list[list[list[int]]],
    shape: tuple[int, ...],
) -> list[list[Scored]]:
    """`sentences` has a few for each clip, and `shape` the most sentences and tokens."""
    padded = np.full((len(encoded.mask), *shape), PAD, np.int32)
    for row, of_clip in enumerate(sentences):
        for beam, tokens in enumerate(of_clip):
            padded[row, beam, : len(tokens)] = tokens
    longest = np.int32(max(len(tokens) for of_clip in sentences for tokens in of_clip))
    forced = teacher_forcing.force(engine.ensemble, encoded, padded, longest)
    *numbers, attention = jax.device_get(forced)
    frames = np.asarray(encoded.mask).sum(1)

    def scored(row: int, beam: int, tokens: list[int]) -> Scored:
        given, top, right = (x[row, beam, : len(tokens)].copy() for x in numbers)
        return Scored(tokens, given, top, right, attention[row, beam, : len(tokens), : frames[row]])

    return [
        [scored(row, beam, tokens) for beam, tokens in enumerate(of_clip)]
        for row, of_clip in enumerate(sentences)
    ]
