import jax
import numpy as np
import optax
import pytest

from jaxslt import keys, weight_kl
from jaxslt.config.schema import KLConfig, KLFactors, KLParent, TrainConfig
from jaxslt.data.batching import Batch, pad_sentences, pad_sources
from jaxslt.model import loss as elbo
from jaxslt.model.extensions import Extensions
from jaxslt.model.forward import count, forward
from jaxslt.model.noise import Noise
from jaxslt.model.posterior import posteriors
from jaxslt.model.prior import Prior
from jaxslt.model.training_loss import training_loss
from tests.helpers import random_clips, random_model

PAPER = KLConfig()
EQUAL = KLFactors(1, 1, 1, 1, 1)


def terms(model, kl=PAPER, rows=2, frames=7, tokens=4, **options):
    clips = random_clips(7, 3)
    sentences = pad_sentences([[4, 5, 6], [7]], rows, tokens)
    batch = Batch(*pad_sources(clips, rows, frames, clips[0]), sentences, np.arange(rows))
    network = model.card.network(training=True)

    @jax.jit
    def run(variables):
        noise = Noise(*keys.for_step(1, 0))
        result = forward(network, variables, batch, noise, count(batch))
        found = training_loss(result, batch, variables["params"], kl, TrainConfig(), **options)
        return found, result.batch_stats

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


def means_and_sigmas(params):
    """Return those of all Gaussian weights, as two float64 vectors."""
    pairs = [(np.ravel(q.mean), np.ravel(q.sigma)) for q in posteriors(params).values()]
    return np.concatenate(pairs, axis=1, dtype=float)


def test_the_priors_scale_and_a_kl_function():
    model, kl = random_model(), KLConfig(form="sum", prior_scale=0.5, factors=EQUAL)
    mean, sigma = means_and_sigmas(model.variables["params"])
    wanted = np.log(0.5 / sigma) + (sigma**2 + mean**2) / (2 * 0.5**2) - 0.5
    assert terms(model, kl)[0].weight_kl == pytest.approx(wanted.sum(), rel=1e-5)
    own = terms(model, kl, extensions=Extensions(kl=lambda m, s: m**2 + s))[0]
    assert own.weight_kl == pytest.approx((mean**2 + sigma).sum(), rel=1e-5)


def test_a_parents_posterior_replaces_the_usual_prior_of_its_weights():
    model = random_model()
    params = model.variables["params"]
    inherited = {f"decoder/{path}": q for path, q in posteriors(params["decoder"]).items()}
    prior = Prior(
        {path: q.mean for path, q in inherited.items()},
        {path: q.sigma**-2 for path, q in inherited.items()},
    )
    kl = KLConfig(form="sum", factors=EQUAL, parent=KLParent(prior="posterior"))
    found = terms(model, kl, prior=prior)[0].weight_kl
    assert found == pytest.approx(float(weight_kl(params["encoder"])), rel=1e-5)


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
