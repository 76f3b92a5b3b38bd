import functools
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from msgspec.structs import replace

from jaxslt import keys
from jaxslt.api.translator import Translator
from jaxslt.config.schema import DecodeConfig
from jaxslt.data.batching import pad_sources
from jaxslt.data.inputs import Inputs
from jaxslt.inference import predictive, sampler, teacher_forcing
from jaxslt.model.noise import Noise
from jaxslt.storage.runs import load_model
from jaxslt.trained.card import Model
from jaxslt.training.initialization import first_variables
from tests.helpers import WIDTH, random_clips, random_model
from tests.pretrained.helpers import T5, card_of

TRAINED = Path(__file__).parents[1] / "samples" / "formats" / "model-1.safetensors"
CLIPS = random_clips(9, 4)
SOURCE, LENGTHS = pad_sources(CLIPS, 2, 9, CLIPS[0])
# Two beams that swap places at every step, so that the cache has to follow their ancestry.
TOKENS = np.array([[[2, 4, 5, 6], [2, 7, 8, 4]], [[2, 8, 8, 5], [2, 6, 4, 7]]], np.int32)
SMOOTH = {"inference_temperature": 0.5}  # At 0.01, a near tie would magnify rounding 100 times.
MODES = {
    "sampled": DecodeConfig(samples=3, seed=5),
    "mean": DecodeConfig(samples=3, seed=5, weights="mean"),
    "deterministic": DecodeConfig(deterministic=True),
}


force = jax.jit(teacher_forcing.force_batch)


def cached_log_probs(models, options, memory=2**30, at_once=64):
    @jax.jit
    def run(ensemble, encoded):
        step, past = predictive.stepper(ensemble, encoded, 2, 4)
        parents = jnp.array([[1, 0], [1, 0]])

        def one(past, position):
            order = (jnp.arange(2) + position) % 2
            log_probs, past = step(past, jnp.asarray(TOKENS)[:, order, position], parents, position)
            return past, log_probs[:, order]

        return jax.lax.scan(one, past, jnp.arange(4))[1].transpose(1, 2, 0, 3)

    ensemble = sampler.prepare(models, options, memory)
    return run(ensemble, predictive.encode(ensemble, SOURCE, LENGTHS, at_once))


@functools.partial(jax.jit, static_argnums=0)
def teacher_forced(network, variables, noise):
    mask = (np.arange(9) < LENGTHS[:, None]).repeat(2, 0)
    tokens = TOKENS.reshape(4, 4)
    context = network.apply(variables, SOURCE.repeat(2, 0), mask, noise, method="encode").context
    logits, _ = network.apply(variables, tokens, tokens > 1, context, noise, method="decode")
    return logits.reshape(2, 2, 4, -1)


def looped_log_probs(models, options):
    return jax.nn.log_softmax(np.mean(looped_logits(models, options), 0))


def looped_logits(models, options):
    """A plain loop over members and samples, with no cache and with weights drawn in the layers."""
    logits = []
    for member, model in enumerate(models):
        for sample in range(options.samples):
            weights, winners, _ = keys.for_sample(options.seed, member, sample)
            noise = Noise(
                weights if options.weights == "sampled" else None, winners, rows=np.zeros(1, int)
            )
            noise = Noise() if options.deterministic else noise
            logits.append(teacher_forced(model.network, model.variables, noise))
    return np.array(logits)


@pytest.mark.accelerator
@pytest.mark.parametrize("mode", MODES)
def test_cached_vmap_against_a_teacher_forced_loop(mode):
    models = [random_model(**SMOOTH)]
    wanted = looped_log_probs(models, MODES[mode])
    np.testing.assert_allclose(cached_log_probs(models, MODES[mode]), wanted, atol=1e-4)


@pytest.mark.parametrize(("memory", "at_once"), [(2**30, 2), (0, 64)])
def test_an_ensemble_of_unlike_members_within_any_memory(memory, at_once):
    models = [random_model(1, **SMOOTH), random_model(2, weights="ordinary", activation="silu")]
    models.append(random_model(3, **SMOOTH))
    found = cached_log_probs(models, MODES["sampled"], memory, at_once)
    np.testing.assert_allclose(found, looped_log_probs(models, MODES["sampled"]), atol=1e-4)


def test_forcing_averages_each_draws_probabilities():
    models = [random_model(1, **SMOOTH), random_model(2, weights="ordinary", activation="silu")]
    models.append(random_model(3, **SMOOTH))
    ensemble = sampler.prepare(models, MODES["sampled"], 2**30)
    encoded = predictive.encode(ensemble, SOURCE, LENGTHS, 64)
    forced = force(ensemble, encoded, TOKENS[..., 1:], 3)
    mean = jax.nn.softmax(looped_logits(models, MODES["sampled"])[..., :3, :]).mean(0)
    given = np.take_along_axis(mean, TOKENS[..., 1:, None], -1)[..., 0]
    np.testing.assert_allclose(forced.given, given, atol=1e-5)
    np.testing.assert_allclose(forced.top, mean.max(-1), atol=1e-5)
    np.testing.assert_array_equal(forced.right, mean.argmax(-1) == TOKENS[..., 1:])
    np.testing.assert_allclose(forced.attention.sum(-1), 1, atol=1e-5)
    assert not forced.attention[1, ..., 4:].any() and forced.attention[0].all()


def test_t5_averages_its_states_in_a_search_but_not_in_forcing():
    card = card_of(T5, rank=2, update_sigma=0.3, width=8, heads=2, encoder_layers=0, **SMOOTH)[0]
    card = replace(card, inputs=Inputs("features", WIDTH))
    models, options = [Model("t5", card, first_variables(card))], MODES["sampled"]
    logits = looped_logits(models, options)
    wanted = jax.nn.log_softmax(logits.mean(0))
    np.testing.assert_allclose(cached_log_probs(models, options), wanted, atol=1e-4)

    ensemble = sampler.prepare(models, options, 2**30)
    encoded = predictive.encode(ensemble, SOURCE, LENGTHS, 64)
    _, past = predictive.stepper(ensemble, encoded, 2, 4)
    first_step = (past, TOKENS[..., 0], np.zeros((2, 2), np.int32), jnp.array(0))
    advance = jax.jit(functools.partial(predictive.advance, only_mean_logits=True))
    (of_group,) = advance(ensemble, encoded, *first_step)[0].logits
    for of_sample in of_group[0]:
        np.testing.assert_allclose(of_sample, logits.mean(0)[..., 0, :], atol=1e-4)

    forced = force(ensemble, encoded, TOKENS[..., 1:], 3)
    top = jax.nn.softmax(logits[..., :3, :]).mean(0).max(-1)
    np.testing.assert_allclose(forced.top, top, atol=1e-5)
    assert np.abs(top - np.exp(wanted[..., :3, :].max(-1))).max() > 1e-3


def test_weights_that_would_not_fit_are_not_kept():
    model = random_model()
    (group,) = sampler.prepare([model] * 8, DecodeConfig(samples=16), memory=2**20)
    held = sum(x.nbytes for x in jax.tree.leaves((group.shared, group.drawn)))
    assert held == 8 * sum(x.nbytes for x in model.arrays.values())


@pytest.mark.accelerator
def test_a_translation_does_not_depend_on_batch_or_place():
    clips, model = random_clips(5, 31, 12, 1, 20, 9, 27, 16), load_model(TRAINED)
    translator = Translator([model])
    together = translator.translate(clips)
    assert len(set(together)) > 2
    assert translator.translate(clips[::-1]) == together[::-1]
    assert [translator.translate([clip])[0] for clip in clips] == together


def test_padding_changes_no_encoding():
    ensemble = sampler.prepare([random_model(**SMOOTH)], MODES["sampled"], 2**30)
    tight = predictive.encode(ensemble, SOURCE, LENGTHS, 64)
    wide = predictive.encode(ensemble, *pad_sources(CLIPS[::-1], 3, 20, CLIPS[0]), 64)
    for one, other in zip(
        *(jax.tree.leaves(x.contexts[0].layers) for x in (tight, wide)), strict=True
    ):
        np.testing.assert_allclose(one[:, :, 1, :, :4], other[:, :, 0, :, :4], atol=1e-5)


def test_the_seed_decides_the_draws():
    clips, model = random_clips(5, 31, 12, 1, 20, 9, 27, 16), random_model()
    translators = [Translator([model], seed=seed, max_length=6) for seed in (0, 0, 1)]
    first, again, other = (translator.translate(clips) for translator in translators)
    assert first == again != other
