"""Scores on dev during training: greedy search with mean weights, as in the paper, and the loss.

It is one program in two shapes, which reads the weights where they lie on the device.
"""

import math
from typing import Any, get_args

import jax
import jax.numpy as jnp
import numpy as np
from msgspec.structs import replace

from jaxslt.backend import runtime
from jaxslt.config.schema import DecodeConfig, SelectionMetric
from jaxslt.data.batching import Batch, Batches
from jaxslt.data.corpus import Corpus
from jaxslt.data.corpus_examples import CorpusExamples
from jaxslt.data.vocabulary import PAD
from jaxslt.errors import JaxsltError
from jaxslt.evaluation.hypotheses import can_score_glosses, score_hypotheses, scorer_for
from jaxslt.inference import ctc_decoding, predictive, sampler
from jaxslt.inference.search import SearchLimits
from jaxslt.model.extensions import Extensions
from jaxslt.model.loss import cross_entropy
from jaxslt.model.network import Context, Network
from jaxslt.model.noise import Noise
from jaxslt.model.variables import Variables
from jaxslt.scoring.metrics import label, metric_values
from jaxslt.trained.card import Card
from jaxslt.trained.tracing import structure_of


def _validate(
    network: Network,
    variables: Variables,
    batch: Batch,
    options: DecodeConfig,
    limits: SearchLimits,
) -> Any:
    """Return the summed cross-entropy, the greedy sentences, and the CTC head's best paths."""
    source, lengths = jnp.asarray(batch.source), jnp.asarray(batch.lengths)
    features = source.shape[2] if source.ndim == 3 else None
    samples = sampler.of_means(network, features, variables, options)
    has_head = structure_of(network, features).has_ctc_head
    weight = jnp.float32(options.ctc_weight) if has_head else None
    encoded = predictive.encode_clips((samples,), source, lengths, 1, weight)
    paths = None if encoded.labels is None else encoded.labels[0].argmax(-1)
    searched = encoded if options.ctc_weight else encoded._replace(labels=None)
    found = predictive.search_sentences((samples,), searched, jnp.float32(0), options, limits)
    inputs, targets = batch.tokens[:, :-1], jnp.asarray(batch.tokens[:, 1:])

    def loss(variables: Variables, noise: Noise, context: Context) -> Any:
        logits, _ = network.apply(
            variables, inputs, targets != PAD, context, noise, method="decode"
        )
        return cross_entropy(logits, targets, 0.0)

    return samples.map(loss, encoded.contexts[0], at_once=1).mean(), found.tokens[:, 0], paths


_compiled = runtime.jit(_validate, "network", "options", "limits")


class Validation:
    """Scores a run's variables on its dev clips."""

    def __init__(self, card: Card, dev: Corpus, extensions: Extensions) -> None:
        self._card, self._dev, config = card, dev, card.config
        self._chosen = config.train.select_by
        if self._chosen == "gloss_wer" and not can_score_glosses(card, dev.clips):
            raise JaxsltError(
                "train.select_by: gloss_wer needs glosses in data.train and data.dev."
            )
        self._signature = scorer_for(card, dev.clips).signature if self._chosen == "wer" else ""
        self._network = card.network(extensions)
        self._options = replace(
            config.decode,
            beam=1,
            alpha=0.0,
            max_length=config.decode.max_length or card.length_limit,
            ctc_weight=config.decode.ctc_weight if card.labels and card.labels.joint else 0.0,
        )
        sentences = [card.vocabulary.encode(clip.text) for clip in dev.clips]
        self._tokens = sum(len(ids) + 1 for ids in sentences)
        # Dev keeps the clips that are too long for training, so its batches may be smaller.
        longest = max(clip.frames for clip in dev.clips)
        room = min(1, (config.data.max_frames or longest) / longest)
        self._size = max(1, int(room * config.train.batch_size) // config.train.accumulate)
        examples = CorpusExamples(
            lambda index: card.inputs.of_clip(dev, index),
            [card.inputs.length_of(clip) for clip in dev.clips],
            sentences,
            size=self._size,
            buckets=2,
        )
        self._batches = Batches(examples, seed=0)
        places = {
            clip: (step, row)
            for step in range(self._batches.per_epoch)
            for row, clip in enumerate(examples.clips(0, step))
        }
        self._places = [places[clip] for clip in range(len(dev.clips))]

    def __call__(self, variables: Variables) -> dict[str, float]:
        """Return the scores, and as `loss` a token's cross-entropy without label smoothing."""
        card, steps = self._card, range(self._batches.per_epoch)
        with runtime.memory_advice("Lower decode.samples or decode.max_length."):
            batches = (self._batches.at(number, range(self._size)) for number in steps)
            limits = predictive.search_limits([card])
            sent = [_compiled(self._network, variables, x, self._options, limits) for x in batches]
            losses, sentences, paths = zip(*jax.device_get(sent), strict=True)
        if not math.isfinite(loss := float(np.sum(losses)) / self._tokens):
            return {"loss": loss}
        texts = [card.vocabulary.decode(sentences[n][row].tolist()) for n, row in self._places]
        glosses = None
        if card.labels and can_score_glosses(card, self._dev.clips):
            runs = (ctc_decoding.runs(paths[n][row].tolist()) for n, row in self._places)
            glosses = [card.labels.vocabulary.decode([x for x, *_ in each]) for each in runs]
        scores = metric_values(score_hypotheses(card, self._dev.clips, texts, glosses))
        logged = {name: x for name, x in scores.items() if name in get_args(SelectionMetric)}
        return logged | {"loss": loss}

    def describe(self, scores: dict[str, float]) -> str:
        """Put the loss and the score that chooses the best step into words."""
        name, score = label(self._chosen, self._signature), scores[self._chosen]
        return f"dev loss {scores['loss']:.2f} a token, greedy dev {name} {score:.2f}"
