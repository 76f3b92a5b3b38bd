"""The paper-size model and the random batches that the benchmarks share."""

import os
from collections.abc import Sequence

import numpy as np

from jaxslt.config.loading import load
from jaxslt.data.batching import Batch, pad_sentences
from jaxslt.data.inputs import Inputs
from jaxslt.data.vocabulary import EOS, SPECIALS, Vocabulary
from jaxslt.trained.card import Card

FEATURES, WORDS, FRAMES, TOKENS, BEAM = 1024, 2892, 128, 16, 4
_TINY = [
    "model.width=16",
    "model.feed_forward=32",
    "model.encoder_layers=1",
    "model.decoder_layers=1",
]


def paper_card(overrides: Sequence[str], config: str = "phoenix14t") -> Card:
    if os.environ.get("BENCHMARK_TINY"):  # For `accelerator.py --quick`.
        overrides = [*overrides, *_TINY]
    words = Vocabulary((*SPECIALS, *map(str, range(WORDS - len(SPECIALS)))))
    return Card(load(config, overrides), words, Inputs("features", FEATURES), TOKENS)


def random_batch(clips: int) -> Batch:
    """Return a batch without padding, in which a sentence has 15 words and its end."""
    source = np.random.default_rng(0).standard_normal((clips, FRAMES, FEATURES), np.float32)
    sentences = np.random.default_rng(1).integers(EOS + 1, WORDS, (clips, TOKENS - 1)).tolist()
    lengths, rows = np.full(clips, FRAMES, np.int32), np.arange(clips, dtype=np.int32)
    return Batch(source, lengths, pad_sentences(sentences, clips, TOKENS), rows)
