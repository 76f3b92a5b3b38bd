import jax
import numpy as np
import optax
import pytest

from jaxslt import keys, weight_kl
from jaxslt.config.schema import KLConfig, KLFactors
from jaxslt.data.batching import Batch, pad_sentences, pad_sources
from jaxslt.model import loss as elbo
from jaxslt.model.forward import count
from jaxslt.model.noise import Noise
from tests.helpers import random_clips, random_model

PAPER = KLConfig()


def terms(model, kl=PAPER, rows=2, frames=7, tokens=4):
    clips = random_clips(7, 3)
    sentences = pad_sentences([[4, 5, 6], [7]], rows, tokens)
    batch = Batch(*pad_sources(clips, rows, frames, clips[0]), sentences, np.arange(rows))
    network = model.card.network(training=True)

    @jax.jit
    def run(variables):
        noise = Noise(*keys.for_step(1, 0))
        return elbo.negative_elbo(network, variables, batch, noise, kl=kl, counts=count(batch))

    return run(model.variables)


def test_padding_changes_no_term_and_no_statistic_even_with_dropout():
    model = random_model(source_dropout=0.3)
    tight, padded = terms(model), terms(model, rows=4, frames=12, tokens=9)
    for one, other in zip(jax.tree.leaves(tight), jax.tree.leaves(padded), strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-5, atol=1e-6)


def test_source_dropout_hides_its_share_of_the_frames_in_training_alone():
    model = random_model(dropout=0.0, source_dropout=0.25)
    (clip,) = random_clips(400)

    @jax.jit
    def unseen(noise):
        def output(frames):
            mask = np.ones((1, len(frames)), bool)
            encoding = model.network.apply(
                model.variables, frames[None], mask, noise, method="encode"
            )
            return encoding.context.layers[0].keys.sum()

        return (jax.grad(output)(clip) == 0).all(1).mean()

    assert 0.18 < unseen(Noise(dropout=jax.random.key(0))) < 0.32
    assert unseen(Noise()) == 0


def test_the_plain_sum_of_equation_1():
    model = random_model()
    kl = KLConfig(form="sum", scale=0.5, factors=KLFactors(1, 1, 1, 1, 3))
    params = model.variables["params"]
    wanted = 0.5 * (weight_kl(params) + 2 * weight_kl(params["decoder"]["logits"]))
    assert terms(model, kl)[0].weight_kl == pytest.approx(float(wanted), rel=1e-5)


@pytest.mark.parametrize(("weights", "activation"), [("ordinary", "lwta"), ("gaussian", "silu")])
def test_an_ablation_has_only_its_own_kl(weights, activation):
    found = terms(random_model(weights=weights, activation=activation))[0]
    assert (found.weight_kl > 0, found.winner_kl > 0) == (
        weights == "gaussian",
        activation == "lwta",
    )


def test_bfloat16_stays_close_and_returns_float32():
    exact, half = (terms(random_model(precision=p))[0] for p in ("float32", "bfloat16"))
    assert half.cross_entropy.dtype == np.float32
    assert 0 < abs(half.cross_entropy / exact.cross_entropy - 1) < 0.02


def test_label_smoothing_against_optax():
    logits = np.random.default_rng(0).standard_normal((1, 3, 9), np.float32)
    targets = np.array([[4, 3, 1]])
    smooth = optax.smooth_labels(jax.nn.one_hot(targets, 9), 0.1)
    wanted = optax.softmax_cross_entropy(logits, smooth)[0, :2].sum()
    assert elbo.cross_entropy(logits, targets, 0.1) == pytest.approx(float(wanted), rel=1e-5)
