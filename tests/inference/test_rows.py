"""Search with refilled rows, against the plain search of one batch."""

from pathlib import Path

import jax
import numpy as np
import pytest
from flax.traverse_util import unflatten_dict
from msgspec.structs import replace

from jaxslt.confidence.probabilities import of_search
from jaxslt.data.batching import pad_sources
from jaxslt.inference import predictive, rows
from jaxslt.inference.engine import Engine, Sources
from jaxslt.inference.ensemble import Ensemble
from jaxslt.inference.search import IMPOSSIBLE
from jaxslt.model.variables import flatten
from jaxslt.storage.runs import load_model
from jaxslt.trained.card import Model
from jaxslt.training.initialization import first_variables
from tests.helpers import random_clips
from tests.pretrained.helpers import T5, card_of

TRAINED = Path(__file__).parents[1] / "samples" / "formats" / "model-1.safetensors"


def sources_of(clips):
    return Sources(list(map(len, clips)), clips.__getitem__)


def in_one_batch(ensemble, clips, groups=None):
    """Each clip's sentences and their scores, from the plain loop, which reads whole caches."""
    limits = predictive.search_limits([ensemble.card])

    @jax.jit
    def run(groups, source, lengths):
        encoded = predictive.encode_clips(groups, source, lengths, 4)
        alpha = np.float32(ensemble.options.alpha)
        return predictive.search_sentences(groups, encoded, alpha, ensemble.options, limits)

    batch = pad_sources(clips, len(clips), max(map(len, clips)), clips[0])
    tokens, scores = jax.device_get(run(groups or ensemble.engine.groups, *batch))
    return [x[real].tolist() for x, real in zip(tokens, scores > IMPOSSIBLE / 10, strict=True)]


@pytest.fixture(scope="module")
def trained():
    """An ensemble, clips of which one needs more padding, and their sentences."""
    clips = random_clips(5, 31, 12, 1, 20, 9, 27, 16, 3, 40)
    ensemble = Ensemble([load_model(TRAINED)], batch_size=2, max_length=35, samples=2)
    wanted = in_one_batch(ensemble, clips)
    assert len({str(sentences[0]) for sentences in wanted}) > 2
    return ensemble, clips, wanted


@pytest.mark.accelerator
def test_refilled_rows_find_the_same_sentences_and_stand_idle_only_at_the_end(trained, monkeypatch):
    (ensemble, clips, wanted), busy_rows, resume = trained, [], rows._Lane.resume

    def watched(lane):
        busy_rows.append(len(lane.clips))
        return resume(lane)

    monkeypatch.setattr(rows._Lane, "resume", watched)
    assert ensemble.engine.ranked(sources_of(clips[:-1]), ensemble.search) == wanted[:-1]
    assert len(busy_rows) > 4 and set(busy_rows[:-1]) == {2}


@pytest.mark.slow
def test_two_lanes_of_two_shapes_find_the_same_sentences(trained, monkeypatch):
    ensemble, clips, wanted = trained
    ensemble = Ensemble(ensemble.models, batch_size=4, max_length=35, samples=2)
    monkeypatch.setattr(Engine, "_lanes", lambda *_: 2)
    assert ensemble.engine.ranked(sources_of(clips), ensemble.search) == wanted


def test_a_new_lane_takes_the_rest_of_a_batch(trained, monkeypatch):
    """When a lane ends depends on the threads, so this allows one more lane instead."""
    (ensemble, clips, wanted), lanes = trained, []
    new_lane, refill = rows.RunningSearch._new_lane, rows._Lane.refill

    def watched(search, clips, encoded):
        lanes.append((search, list(clips)))
        return new_lane(search, clips, encoded)

    def refill_and_allow_a_lane(*arguments):
        refill(*arguments)
        lanes[0][0]._most_lanes = 2

    monkeypatch.setattr(rows.RunningSearch, "_new_lane", watched)
    monkeypatch.setattr(rows._Lane, "refill", refill_and_allow_a_lane)
    assert ensemble.engine.ranked(sources_of(clips[:-1]), ensemble.search) == wanted[:-1]
    assert [places for _, places in lanes] == [[0, 1], [1]]


@pytest.fixture(scope="module")
def tuned_t5():
    """A tiny T5 with low-rank updates that are not 0, and some glosses of many lengths."""
    card, random = card_of(T5, rank=2, update_sigma=0.3)[0], np.random.default_rng(0)
    decode = replace(card.config.decode, samples=2, beam=2, max_length=36, search_with_means=True)
    card = replace(card, config=replace(card.config, decode=decode), max_length=36)
    arrays = flatten(first_variables(card))
    for path in [path for path in arrays if path.endswith("update/kernel")]:
        arrays[path] = random.normal(0, 0.3, arrays[path].shape).astype(np.float32)
    clips = [random.integers(4, len(card.vocabulary), n, np.int32) for n in (3, 30, 16, 17, 9)]
    return Model("t5", card, unflatten_dict(arrays, "/")), clips


@pytest.mark.slow
def test_t5_searches_with_its_merged_means_and_scores_with_samples(tuned_t5):
    model, clips = tuned_t5
    ensemble = Ensemble([model], batch_size=2)
    found = [best for _, (best,) in sorted(of_search(ensemble, sources_of(clips), 1))]
    unmerged = predictive.Samples(
        model.network, None, 1, 1, {k: x[None] for k, x in model.arrays.items()}, {}, None, None
    )
    for best, sentences in zip(found, in_one_batch(ensemble, clips, (unmerged,)), strict=True):
        assert best.tokens == sentences[0][: len(best.tokens)]
    assert max(len(best.tokens) for best in found) > 16  # So it reads several blocks of the cache.

    @jax.jit
    def probabilities(samples, source, tokens):
        def logits(variables, noise):
            network, inputs = model.network.bind(variables), jax.numpy.roll(tokens, 1).at[0].set(2)
            context = network.encode(source[None], source[None] > 0, noise).context
            return network.decode(inputs[None], inputs[None] > 0, context, noise)[0][0]

        return jax.nn.softmax(samples.map(logits))[0, :, np.arange(len(tokens)), tokens]

    (samples,) = Ensemble([model], weights="sampled").engine.groups
    drawn = np.array(probabilities(samples, clips[0], np.array(found[0].tokens)))
    np.testing.assert_allclose(found[0].given, drawn.mean(1), atol=1e-5)
    assert np.ptp(drawn, 1).max() > 1e-3


def test_whoever_asks_for_samples_searches_with_them():
    model = load_model(TRAINED)
    decode = replace(model.card.config.decode, weights="sampled", search_with_means=True)
    card = replace(model.card, config=replace(model.card.config, decode=decode))
    model = Model("model", card, model.variables)
    assert Ensemble([model], beam=2).options.search_with_means
    assert not Ensemble([model], samples=8).options.search_with_means
    assert not Ensemble([model], weights="sampled").options.search_with_means
    assert Ensemble([model], samples=8, search_with_means=True).options.search_with_means
