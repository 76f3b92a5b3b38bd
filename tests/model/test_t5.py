"""T5 against the outputs that `tests/pretrained/record.py` recorded from Transformers."""

import jax
import numpy as np
import pytest
from flax.traverse_util import unflatten_dict

from jaxslt.config.schema import DecodeConfig, KLConfig, KLUpdates, TrainConfig
from jaxslt.data.batching import Batch, pad_sentences, pad_sources
from jaxslt.data.vocabulary import BOS, EOS, PAD
from jaxslt.inference.engine import Engine, Search, Sources
from jaxslt.model.forward import count, forward
from jaxslt.model.loss import cross_entropy
from jaxslt.model.noise import NO_NOISE, Noise
from jaxslt.model.posterior import posteriors
from jaxslt.model.t5.pretrained_layers import GAIN
from jaxslt.model.training_loss import training_loss
from jaxslt.model.variables import flatten
from jaxslt.pretrained import weights
from jaxslt.trained.card import Model
from jaxslt.training.initialization import first_variables
from tests.pretrained.helpers import MT5, T5, card_of, recorded

ON_THE_HUB = [
    pytest.param(name, marks=pytest.mark.download)
    for name in ("google-t5/t5-small", "google/flan-t5-small")
]


def batch_of(words, pairs):
    sources = [np.array([*words.encode(source), EOS], np.int32) for source, _ in pairs]
    targets = [words.encode(target) for _, target in pairs]
    source, lengths = pad_sources(sources, len(pairs), max(map(len, sources)), sources[0])
    tokens = pad_sentences(targets, len(pairs), max(map(len, targets)) + 1)
    return Batch(source, lengths, tokens, np.arange(len(pairs)))


def recorded_gradients(theirs):
    """Return Transformers' gradients, with NaN where none was recorded."""
    tensors = {name: np.full(x, np.nan, np.float32) for name, x in theirs["tensors"].items()}
    for x, places, values in zip(
        tensors.values(), theirs["places"], theirs["gradients"], strict=True
    ):
        x.flat[places] = values
    return tensors


@pytest.mark.parametrize(
    "name", [pytest.param(T5, id="t5"), pytest.param(MT5, id="mt5"), *ON_THE_HUB]
)
def test_tokens_logits_loss_gradients_and_sentences_are_those_of_transformers(name):
    (card, rows), theirs = card_of(name, weights="ordinary"), recorded(name)
    variables, batch = first_variables(card), batch_of(card.vocabulary, theirs["pairs"])
    sources = [ids[:length] for ids, length in zip(batch.source, batch.lengths, strict=True)]
    targets = batch.tokens[:, 1:]
    assert [rows[ids].tolist() for ids in sources] == theirs["sources"]
    assert [rows[ids[ids != PAD]].tolist() for ids in targets] == theirs["targets"]

    def loss(params):
        result = forward(card.network(), {"params": params}, batch, NO_NOISE, count(batch))
        logits = result.decoded.logits
        return cross_entropy(logits, targets, 0.0) / count(batch).tokens, logits

    (value, logits), grads = jax.jit(jax.value_and_grad(loss, has_aux=True))(variables["params"])
    np.testing.assert_allclose(value, theirs["loss"], atol=1e-4)
    columns = [rows.tolist().index(row) for row in theirs["columns"]]
    logits = np.asarray(logits)[targets != PAD][:, columns]
    np.testing.assert_allclose(logits, theirs["logits"], rtol=1e-4, atol=1e-4)

    params, grads = flatten(variables["params"]), flatten(grads)
    wanted = weights.by_layer(recorded_gradients(theirs), card.pretrained.architecture, rows)
    assert {f"{layer}/{GAIN}" for layer in wanted} == {x for x in params if x.endswith(GAIN)}
    for layer, expected in wanted.items():
        ours = np.array(grads[weights.values_path(layer, params)]) / params[f"{layer}/{GAIN}"]
        if layer in ("decoder/embedding", "decoder/logits"):
            ours[[PAD, BOS]] = ours[PAD] + ours[BOS]  # Transformers has one row for the two.
        known = ~np.isnan(expected)
        error = np.abs(ours - expected)[known].max()
        assert error <= 1e-4 * np.abs(expected[known]).max(), layer

    engine = Engine(
        [Model(name, card, variables)], DecodeConfig(beam=1, max_length=card.max_length)
    )
    clips = Sources([batch.source.shape[1]] * len(sources), sources.__getitem__)
    (found,) = engine.translate(clips, [Search(1, 0.0)])
    longest = len(theirs["greedy"][0])
    assert [rows[ids[:longest]].tolist() for ids in found] == theirs["greedy"]


@pytest.mark.parametrize("rank", [None, 2])
def test_the_posterior_and_its_prior_are_centred_on_the_pretrained_weights(rank):
    card, theirs = card_of(T5, rank=rank, update_sigma=0.05)[0], recorded(T5)
    variables, batch = first_variables(card), batch_of(card.vocabulary, theirs["pairs"])
    kl = KLConfig(updates=KLUpdates(factor=0.5, prior_scale=0.05))

    @jax.jit
    def terms(variables, noise):
        result = forward(card.network(), variables, batch, noise, count(batch))
        params = variables["params"]
        return training_loss(result, batch, params, kl, TrainConfig(), training_clips=10)

    at_mean, drawn = terms(variables, NO_NOISE), terms(variables, Noise(jax.random.key(0)))
    per_token = at_mean.cross_entropy * len(batch.lengths) / count(batch).tokens
    np.testing.assert_allclose(per_token, theirs["loss"], atol=1e-4)
    assert abs(drawn.cross_entropy - at_mean.cross_entropy) > 0.01
    np.testing.assert_allclose(at_mean.weight_kl, 0, atol=1e-4)

    # Each mean that is two of the prior's deviations away has a KL of 2.
    means = {path: np.full_like(q.mean, 0.1) for path, q in posteriors(variables).items()}
    moved = terms(unflatten_dict(flatten(variables) | means, sep="/"), NO_NOISE)
    size = sum(x.size for x in means.values())
    np.testing.assert_allclose(moved.weight_kl, 0.5 * 2 * size / 10, rtol=1e-4)
