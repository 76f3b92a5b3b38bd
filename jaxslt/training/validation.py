"""Scores on dev during training: greedy search with mean weights, as in the paper, and the loss."""

from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxslt import keys
from jaxslt.backend import runtime
from jaxslt.data.batching import Batch, Batches
from jaxslt.data.corpus import Corpus
from jaxslt.data.vocabulary import PAD
from jaxslt.errors import JaxsltError
from jaxslt.evaluation import splits
from jaxslt.inference.translator import Translator
from jaxslt.model.card import Card, Model, Variables
from jaxslt.model.extensions import Extensions
from jaxslt.model.loss import Scalar, cross_entropy
from jaxslt.model.noise import Noise
from jaxslt.model.transformer import Transformer

_NAMES = {
    "bleu4": "BLEU-4",
    "chrf": "chrF",
    "wer": "WER",
    "sentence_accuracy": "sentence accuracy",
    "gloss_wer": "gloss WER",
}


def _cross_entropy(network: Transformer, variables: Variables, batch: Batch) -> Scalar:
    inputs, targets = batch.tokens[:, :-1], jnp.asarray(batch.tokens[:, 1:])
    mask = jnp.arange(batch.source.shape[1])[None] < batch.lengths[:, None]
    noise = Noise(winners=keys.for_sample(0, 0, 0).winners)
    outputs: Any = network.apply(variables, batch.source, mask, inputs, targets != PAD, noise)
    return cross_entropy(outputs[0], targets, 0.0)


_compiled = runtime.jit(_cross_entropy, "network")


class Validation:
    def __init__(self, card: Card, dev: Corpus, extensions: Extensions) -> None:
        self._card, self._dev, self._extensions = card, dev, extensions
        self._chosen = card.config.train.select_by
        if self._chosen == "gloss_wer" and not splits.has_glosses(card, dev):
            raise JaxsltError(
                "train.select_by: gloss_wer needs glosses in data.train and data.dev."
            )
        sentences = [card.vocabulary.encode(clip.text) for clip in dev.clips]
        self._tokens = sum(len(ids) + 1 for ids in sentences)
        self._size = max(1, card.config.train.batch_size // card.config.train.accumulate // 2)
        lengths = [card.inputs.length(clip.frames) for clip in dev.clips]
        self._batches = Batches(
            lambda index: card.inputs.of_clip(dev, index),
            lengths,
            sentences,
            size=self._size,
            buckets=1,
            seed=0,
        )

    def __call__(self, model: Model) -> dict[str, float]:
        """`loss` is the cross-entropy of a token, without label smoothing."""
        translator = Translator([model], self._extensions, weights="mean", beam=1)
        found = splits.scorer_for(self._card, self._dev)(translator.translate(self._dev))
        scores = {name: getattr(found, name) for name in _NAMES if name != "gloss_wer"}
        if self._chosen == "gloss_wer":
            scores["gloss_wer"] = splits.gloss_wer(translator, self._dev)
        network, variables = translator.models[0].network, runtime.on_device(model.variables)
        batches = (self._batches.at(n, range(self._size)) for n in range(self._batches.per_epoch))
        sums = [float(_compiled(network, variables, batch)) for batch in batches]
        return scores | {"loss": float(np.sum(sums)) / self._tokens}

    def describe(self, scores: dict[str, float]) -> str:
        name, score = _NAMES[self._chosen], scores[self._chosen]
        return f"dev loss {scores['loss']:.2f} a token, greedy dev {name} {score:.2f}"
