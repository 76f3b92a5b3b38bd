"""Scores on dev during training: greedy search with mean weights, as in the paper, and the loss.

It is one program in two shapes, which reads the weights where they lie on the device.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from msgspec.structs import replace

from jaxslt.backend import runtime
from jaxslt.config.schema import DecodeConfig
from jaxslt.data.batching import Batch, Batches
from jaxslt.data.corpus import Corpus
from jaxslt.data.vocabulary import PAD
from jaxslt.errors import JaxsltError
from jaxslt.evaluation.hypotheses import can_score_glosses, gloss_wer, scorer_for
from jaxslt.inference import ctc, predictive, sampler
from jaxslt.model.card import Card, Variables
from jaxslt.model.extensions import Extensions
from jaxslt.model.loss import cross_entropy
from jaxslt.model.noise import Noise
from jaxslt.model.transformer import Context, Mode, Transformer

_NAMES = {
    "bleu4": "BLEU-4",
    "chrf": "chrF",
    "wer": "WER",
    "sentence_accuracy": "sentence accuracy",
    "gloss_wer": "gloss WER",
}


def _validate(
    network: Transformer, variables: Variables, batch: Batch, options: DecodeConfig
) -> Any:
    """The summed cross-entropy, the greedy sentences, and the CTC head's best paths."""
    samples = sampler.of_means(network, variables, options)
    weight = jnp.float32(options.ctc_weight) if network.labels else None
    source, lengths = jnp.asarray(batch.source), jnp.asarray(batch.lengths)
    encoded = predictive.encode_clips((samples,), source, lengths, 1, weight)
    paths = None if encoded.labels is None else encoded.labels[0].argmax(-1)
    searched = encoded if options.ctc_weight else encoded._replace(labels=None)
    sentences = predictive.search_sentences((samples,), searched, jnp.float32(0), options)[0][:, 0]
    inputs, targets = batch.tokens[:, :-1], jnp.asarray(batch.tokens[:, 1:])

    def loss(variables: Variables, noise: Noise, clip: Any) -> Any:
        arguments = (inputs, targets != PAD, Context(clip, encoded.mask), noise)
        logits: Any = network.apply(variables, method=lambda m: m.decoder(*arguments))
        return cross_entropy(logits, targets, 0.0)

    return samples.map(loss, encoded.clips[0], at_once=1).mean(), sentences, paths


_compiled = runtime.jit(_validate, "network", "options")


class Validation:
    def __init__(self, card: Card, dev: Corpus, extensions: Extensions) -> None:
        self._card, self._dev, config = card, dev, card.config
        self._chosen = config.train.select_by
        if self._chosen == "gloss_wer" and not can_score_glosses(card, dev.clips):
            raise JaxsltError(
                "train.select_by: gloss_wer needs glosses in data.train and data.dev."
            )
        mode = Mode(extensions=extensions.for_network(card.extensions, "The run"))
        self._network = card.network.clone(mode=mode)
        self._options = replace(
            config.decode,
            beam=1,
            alpha=0.0,
            max_length=config.decode.max_length or card.max_length,
            ctc_weight=config.decode.ctc_weight if card.labels and card.labels.joint else 0.0,
        )
        sentences = [card.vocabulary.encode(clip.text) for clip in dev.clips]
        self._tokens = sum(len(ids) + 1 for ids in sentences)
        # Dev keeps the clips that are too long for training, so its batches may be smaller.
        longest = max(clip.frames for clip in dev.clips)
        room = min(1, (config.data.max_frames or longest) / longest)
        self._size = max(1, int(room * config.train.batch_size) // config.train.accumulate)
        self._batches = Batches(
            lambda index: card.inputs.of_clip(dev, index),
            [card.inputs.length(clip.frames) for clip in dev.clips],
            sentences,
            size=self._size,
            buckets=2,
            seed=0,
        )

    def __call__(self, variables: Variables) -> dict[str, float]:
        """`loss` is the cross-entropy of a token over the samples, without label smoothing."""
        card, steps = self._card, range(self._batches.per_epoch)
        with runtime.memory_advice("Lower decode.samples or decode.max_length."):
            batches = (self._batches.at(number, range(self._size)) for number in steps)
            sent = [_compiled(self._network, variables, x, options=self._options) for x in batches]
            losses, sentences, paths = zip(*jax.device_get(sent), strict=True)
        order = [(n, row) for n in steps for row in range(len(self._batches.clips(n)))]
        order.sort(key=lambda at: self._batches.clips(at[0])[at[1]])
        if not math.isfinite(loss := float(np.sum(losses)) / self._tokens):
            return {"loss": loss}
        texts = [card.vocabulary.decode(sentences[n][row].tolist()) for n, row in order]
        found = scorer_for(card, self._dev.clips)(texts)
        scores = {name: getattr(found, name) for name in _NAMES if name != "gloss_wer"}
        if card.labels and can_score_glosses(card, self._dev.clips):
            runs = (ctc.runs(paths[n][row].tolist()) for n, row in order)
            glosses = [card.labels.vocabulary.decode([x for x, *_ in each]) for each in runs]
            scores["gloss_wer"] = gloss_wer(glosses, self._dev.clips)
        return scores | {"loss": loss}

    def describe(self, scores: dict[str, float]) -> str:
        name, score = _NAMES[self._chosen], scores[self._chosen]
        return f"dev loss {scores['loss']:.2f} a token, greedy dev {name} {score:.2f}"
