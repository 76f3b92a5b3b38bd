import jax
import numpy as np
import optax
import pytest
from flax.traverse_util import unflatten_dict
from msgspec.structs import replace

from jaxslt.config.schema import PlateauConfig, Rates, TrainConfig
from jaxslt.data.batching import Batch, pad_sentences, pad_sources
from jaxslt.model.variables import flatten
from jaxslt.storage.checkpoints import Progress
from jaxslt.training import optimizer, schedule, step
from tests.helpers import random_clips, random_model


@pytest.mark.slow
def test_accumulating_a_batch_twice_over_gives_its_own_gradient():
    """Each part has its own batch statistics, so only equal parts have an exact answer.

    The weights' KL must count once, however many parts there are.
    """
    model, clips = random_model(activation="relu"), random_clips(7, 3)
    half = Batch(
        *pad_sources(clips, 2, 8, clips[0]), pad_sentences([[4, 5], [6]], 2, 4), np.arange(2)
    )

    def moments(parts):
        config = replace(model.card.config, train=TrainConfig(accumulate=parts))
        card = replace(model.card, config=replace(config, kl=replace(config.kl, form="sum")))
        batch = step.split(jax.tree.map(lambda x: np.concatenate([x] * parts), half), parts)
        state = step.replicate(step.initial_state(model.variables))
        state, terms = step.make_step(card)(state, batch, step.Controls.of(1, 0, 0.1))
        assert terms.weight_kl > 0
        return jax.tree.leaves(step.to_host((state.optimizer.mu, terms)))

    for whole, summed in zip(moments(1), moments(2), strict=True):
        np.testing.assert_allclose(summed, whole, rtol=1e-4, atol=1e-6)


def test_muon_evens_out_the_hidden_matrices_and_leaves_the_rest_to_adam():
    variables, random = random_model().variables, np.random.default_rng(0)
    grads = jax.tree.map(lambda x: random.normal(size=x.shape), variables["params"])
    rotations = [np.linalg.qr(random.normal(size=(16, 16)))[0] for _ in range(2)]
    uneven = rotations[0] * np.geomspace(1, 0.05, 16) @ rotations[1]
    grads["encoder"]["layers_0"]["attention"]["query"]["kernel"] = uneven

    def direction(name):
        config, moments = TrainConfig(optimizer=name), step.initial_state(variables).optimizer
        by_token = random_model().network.token_axes()
        run = jax.jit(lambda g: optimizer.direction(g, moments, config, by_token=by_token)[0])
        return flatten(run(grads))

    adam, muon = direction("adam"), direction("muon")
    changed = {name for name in adam if not np.allclose(adam[name], muon[name])}
    assert changed == {name for name in adam if name.endswith("kernel") and "logits" not in name}
    inner = rotations[0].T @ muon["encoder/layers_0/attention/query/kernel"] @ rotations[1].T
    np.testing.assert_allclose(inner, np.diag(np.diag(inner)), atol=1e-4)
    assert 0 < np.diag(inner).max() < 2 * np.diag(inner).min()


@pytest.mark.parametrize("shape", [(6, 10), (10, 6)])
def test_muon_is_optaxs_without_its_loop(shape):
    config, random = TrainConfig(optimizer="muon"), np.random.default_rng(0)
    theirs = optax.contrib.scale_by_muon(ns_steps=3, preconditioning="schatten", beta=0.9)
    ours = jax.jit(lambda grads, moments: optimizer.direction(grads, moments, config))
    steps = [{"layer": {"kernel": random.standard_normal(shape, np.float32)}} for _ in range(3)]
    moments, state = optimizer.no_moments(steps[0]), theirs.init(np.zeros(shape, np.float32))
    update = jax.jit(theirs.update)
    for grads in steps:
        (got, moments), (wanted, state) = (
            ours(grads, moments),
            update(grads["layer"]["kernel"], state),
        )
        scaled = 0.5 * 10**0.5 * wanted
        np.testing.assert_allclose(got["layer"]["kernel"], scaled, atol=1e-4)
    program = ours.lower(grads, moments).as_text()
    assert "while" not in program and "case" not in program and "DEFAULT" not in program


def test_warm_up_and_decay_scale_the_plateaus_rate():
    def of(**keys):
        return [schedule.learning_rate(Progress(n, 2.0), TrainConfig(**keys), 3) for n in range(6)]

    assert of() == [2] * 6
    assert of(warmup=4) == [0.5, 1, 1.5, 2, 2, 2]
    assert of(warmup=2, decay="linear", steps=6) == [1, 2, 2, 1.5, 1, 0.5]
    assert of(warmup=2, decay="linear", epochs=2) == [1, 2, 2, 1.5, 1, 0.5]
    assert of(warmup=8, decay="linear", steps=6) == [0.25, 0.5, 0.75, 1, 1.25, 1.5]


def test_each_part_and_each_sigma_has_its_own_rate():
    paths = ["encoder/embedding/a", "encoder/b", "encoder/b_rho", "decoder/logits/c", "own/d"]
    updates = unflatten_dict(dict.fromkeys(paths, 1.0), sep="/")
    factors = Rates(input=2, encoder=3, embeddings=5, decoder=7, sigma=0.5)
    scaled = flatten(optimizer.at_rates(updates, factors))
    assert [scaled[path] for path in paths] == [2, 3, 1.5, 5, 1]


def rates(bleus):
    progress, found = Progress(0, 1.0), []
    for bleu in bleus:
        progress = schedule.follow_plateau(progress, bleu, PlateauConfig())
        found.append(round(progress.learning_rate, 6))
    return found


def test_the_rate_falls_after_more_than_six_validations_without_a_gain():
    assert rates([0.0] * 15) == [1.0] * 7 + [0.8] * 7 + [0.64]
    assert rates([5.0] * 7 + [5.00005]) == [1.0] * 7 + [0.8]
    assert rates([5.0] * 7 + [5.1] * 7) == [1.0] * 14


def test_decoupled_decay_shrinks_the_matrices_of_means_at_their_parts_rate():
    layer = {"kernel": np.ones((2, 2)), "kernel_rho": np.ones((2, 2)), "bias": np.ones(2)}
    config = TrainConfig(decoupled_weight_decay=0.5, rates=Rates(ctc_head=2))
    after = optimizer.decayed({"encoder": layer, "head": layer}, 0.25, config)
    np.testing.assert_equal(after["encoder"], layer | {"kernel": np.full((2, 2), 0.875)})
    np.testing.assert_equal(after["head"], layer | {"kernel": np.full((2, 2), 0.75)})
