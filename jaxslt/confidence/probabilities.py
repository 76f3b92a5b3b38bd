"""Computes each token's probability, in the sentences of the search or in the references."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float

from jaxslt.backend import runtime
from jaxslt.data.corpus import Corpus
from jaxslt.data.vocabulary import EOS, PAD
from jaxslt.inference import teacher_forcing
from jaxslt.inference.engine import ADVICE, Sources
from jaxslt.inference.ensemble import Ensemble
from jaxslt.inference.predictive import Encoded
from jaxslt.inference.sampler import SampleGroups


class TokenProbabilities(NamedTuple):
    """What the models think of each token of one sentence, after the tokens before it.

    Attributes:
        tokens: the sentence, with its `</s>`.
        given: the probability of each of these tokens.
        top: the probability of the likeliest token in each place.
        right: whether that likeliest token is the sentence's.
        attention: the weight that each token gives to each position of the encoder's output.
    """

    tokens: list[int]
    given: Float[np.ndarray, "tokens"]
    top: Float[np.ndarray, "tokens"]
    right: Bool[np.ndarray, "tokens"]
    attention: Float[np.ndarray, "tokens positions"]


def of_search(
    ensemble: Ensemble, clips: Sources, count: int
) -> Iterator[tuple[int, list[TokenProbabilities]]]:
    """Yield each clip's index with up to `count` sentences of the search, the best first."""
    ranked = ensemble.engine.ranked(clips, ensemble.search)
    sentences = [list(map(_until_end, of_clip[:count])) for of_clip in ranked]
    return _of_sentences(ensemble, clips, sentences, min(count, ensemble.search.beam))


def of_references(
    ensemble: Ensemble, clips: Sources, references: Sequence[list[int]]
) -> Iterator[tuple[int, TokenProbabilities]]:
    """Yield each clip's index with the probabilities of its reference's tokens."""
    sentences = [[[*ids, EOS]] for ids in references]
    return ((index, only) for index, (only,) in _of_sentences(ensemble, clips, sentences, 1))


def _of_sentences(
    ensemble: Ensemble, clips: Sources, sentences: list[list[list[int]]], count: int
) -> Iterator[tuple[int, list[TokenProbabilities]]]:
    """Yield each clip's index with the probabilities of its `count` or fewer sentences."""
    engine, lengths = ensemble.engine, [max(map(len, of_clip)) for of_clip in sentences]
    length = max([engine.max_length, *lengths])
    # Batches as the search has them, so that both use the same compiled encoder.
    beam = max(ensemble.search.beam, math.ceil(length / engine.max_length))
    with runtime.memory_advice(ADVICE):
        for indices, encoded in engine.encode(clips, beam, to_score=lengths):
            given = [sentences[index] for index in indices]
            found = _force(engine.scoring_groups, encoded, given, (count, length))
            yield from zip(indices, found, strict=True)
            del encoded  # Frees it before the next batch is encoded.


def best_sentences(
    ensemble: Ensemble, clips: Sources
) -> tuple[list[str], list[Float[np.ndarray, "tokens"]]]:
    """Return each clip's best sentence, and the probabilities of its tokens."""
    texts, probabilities = {}, {}
    for index, (best,) in of_search(ensemble, clips, 1):
        texts[index] = ensemble.card.vocabulary.decode(best.tokens)
        probabilities[index] = best.given
    order = sorted(texts)
    return [texts[index] for index in order], [probabilities[index] for index in order]


def next_token_predictions(
    ensemble: Ensemble, corpus: Corpus, indices: Sequence[int]
) -> tuple[Float[np.ndarray, "tokens"], Bool[np.ndarray, "tokens"]]:
    """Predict every token of the chosen clips' references from the tokens before it.

    Returns the probability of each prediction, and whether it is right.
    """
    references = [ensemble.card.vocabulary.encode(clip.text) for clip in corpus.clips]
    chosen, top, right = set(indices), [], []
    for index, found in of_references(ensemble, ensemble.sources(corpus), references):
        if index in chosen:
            top.append(found.top)
            right.append(found.right)
    return np.concatenate(top), np.concatenate(right)


def _until_end(tokens: list[int]) -> list[int]:
    return tokens[: tokens.index(EOS) + 1] if EOS in tokens else tokens


def _force(
    groups: SampleGroups,
    encoded: Encoded,
    sentences: list[list[list[int]]],
    shape: tuple[int, ...],
) -> list[list[TokenProbabilities]]:
    """Feed each clip's sentences to the decoder. `shape` is the most sentences and tokens."""
    padded = np.full((len(encoded.mask), *shape), PAD, np.int32)
    for row, of_clip in enumerate(sentences):
        for beam, tokens in enumerate(of_clip):
            padded[row, beam, : len(tokens)] = tokens
    longest = np.int32(max(len(tokens) for of_clip in sentences for tokens in of_clip))
    forced = teacher_forcing.force(groups, encoded, padded, longest)
    *numbers, attention = jax.device_get(forced)
    positions = np.asarray(encoded.mask).sum((1, 2))

    def unpadded(row: int, beam: int, tokens: list[int]) -> TokenProbabilities:
        given, top, right = (x[row, beam, : len(tokens)].copy() for x in numbers)
        weights = attention[row, beam, : len(tokens), : positions[row]]
        return TokenProbabilities(tokens, given, top, right, weights)

    return [
        [unpadded(row, beam, tokens) for beam, tokens in enumerate(of_clip)]
        for row, of_clip in enumerate(sentences)
    ]
