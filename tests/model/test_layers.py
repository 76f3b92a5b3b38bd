import contextlib

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats

import jaxslt
from jaxslt.backend import competition
from jaxslt.model import lwta
from jaxslt.model.layers import LayerNorm, MaskedBatchNorm
from tests.helpers import as_on_a_gpu

KEY = jax.random.key(0)
A = np.array([0.5, -1.0, 1.5, 0.2], np.float32)
Q = special.softmax(A.astype(float))


def test_weight_kl_against_monte_carlo():
    random = np.random.default_rng(0)
    mean, rho = random.normal(0, 0.5, (2, 6)).astype(np.float32)
    sigma = np.log1p(np.exp(10.0 * rho)) / 10
    w = mean + sigma * random.standard_normal((200_000, 6))
    ratios = (stats.norm.logpdf(w, mean, sigma) - stats.norm.logpdf(w)).sum(1)
    kl = jaxslt.weight_kl({"layer": {"kernel": mean, "kernel_rho": rho}, "other": {"scale": mean}})
    assert abs(kl - ratios.mean()) < 4 * stats.sem(ratios)


def winners(temperature, count=100_000):
    layer, x = jaxslt.LWTA(4, temperature), jnp.tile(A, (count, 1))
    y, sown = layer.apply({}, x, jaxslt.Noise(winners=KEY), mutable=["kl"])
    return np.asarray(y / x), sown["kl"]["winners"][0]


@pytest.mark.parametrize("device", [contextlib.nullcontext, as_on_a_gpu])
@pytest.mark.parametrize("temperature", [0.01, 1.67])
def test_winner_frequencies_follow_q(temperature, device):
    with device():
        xi, _ = winners(temperature)
    np.testing.assert_allclose(xi.sum(1), 1, atol=1e-5)
    assert stats.chisquare(np.bincount(xi.argmax(1)), Q * len(xi)).pvalue > 0.001
    assert (xi.max(1).mean() > 0.99) == (temperature == 0.01)


def test_winner_kl_against_monte_carlo():
    xi, kl = winners(0.01)
    ratios = np.log(4 * Q[xi.argmax(1)])
    assert abs(kl[0] - ratios.mean()) < 4 * stats.sem(ratios)


def test_without_a_key_the_likeliest_neighbour_wins():
    x = jnp.array([[1.0, 3, 2, 0, -4, -1, -2, -1]])
    assert jaxslt.LWTA().apply({}, x).tolist() == [[0, 3, 0, 0, 0, -1, 0, 0]]


@pytest.mark.parametrize("device", [contextlib.nullcontext, as_on_a_gpu])
def test_the_fast_competition_has_the_values_and_gradients_of_equations_3_and_6(device):
    a, gumbel, cotangent = np.random.default_rng(0).standard_normal((3, 5, 4, 6), np.float32)

    def plain(a, gumbel, temperature):
        return a * lwta.sample_winners(a, gumbel, temperature), lwta.winner_kl(a)

    def of(compete):
        values, pull_back = jax.vjp(lambda a: compete(a, gumbel, 1.67), a)
        return *values, *pull_back((cotangent, cotangent[:, 0, 0]))

    with device():
        fast = of(competition.compete)
    for ours, wanted in zip(fast, of(plain), strict=True):
        np.testing.assert_allclose(ours, wanted, atol=1e-5)


def test_each_layer_under_scan_draws_its_own_winners():
    class Block(nn.Module):
        @nn.compact
        def __call__(self, x, _):
            jaxslt.GaussianDense(4)(x)
            return x, jaxslt.LWTA(4, 0.01)(x, jaxslt.Noise(winners=KEY))

    stack = nn.scan(Block, variable_axes={"params": 0}, split_rngs={"params": True}, length=2)()
    x = jnp.ones((1, 400))
    _, (first, second) = stack.apply(stack.init(KEY, x, None), x, None)
    same = first.reshape(-1, 4).argmax(1) == second.reshape(-1, 4).argmax(1)
    assert same.mean() < 0.5  # A quarter agree by chance.


def test_gaussian_dense_starts_and_draws_as_specified():
    layer, x = jaxslt.GaussianDense(300), jnp.eye(200)
    variables = jax.jit(layer.init)(KEY, x)
    params = variables["params"]
    assert np.abs(params["kernel"]).max() == pytest.approx(np.sqrt(6 / 200), rel=0.01)
    assert np.abs(params["bias"]).max() == pytest.approx(0.1 / np.sqrt(200), rel=0.05)
    deviations = layer.apply(variables, x, jaxslt.Noise(weights=KEY)) - layer.apply(variables, x)
    assert deviations.std() == pytest.approx(np.log1p(np.exp(-1.25)) / 10, rel=0.02)


def test_the_layers_serve_in_another_flax_model():
    class Classifier(nn.Module):
        @nn.compact
        def __call__(self, x, noise):
            return nn.Dense(3)(jaxslt.LWTA()(jaxslt.GaussianDense(8)(x, noise), noise))

    x, noise = jnp.ones((2, 5)), jaxslt.Noise(weights=KEY, winners=KEY)
    params = jax.jit(Classifier().init)(KEY, x, noise)["params"]
    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        grads = jax.jit(jax.grad(lambda p: Classifier().apply({"params": p}, x, noise).sum()))(
            params
        )
    assert all(np.abs(g).max() > 0 for g in jax.tree.leaves(grads))


def test_layer_norm_has_the_values_and_gradients_of_flaxs():
    x, cotangent, (scale, bias, _) = np.random.default_rng(0).normal(1, 2, (3, 3, 8))

    def of(layer):
        def apply(x, params):
            y, pull_back = jax.vjp(lambda x, p: layer.apply({"params": p}, x), x, params)
            return y, pull_back(cotangent)

        return jax.tree.leaves(jax.jit(apply)(x, {"scale": scale, "bias": bias}))

    for ours, theirs in zip(of(LayerNorm()), of(nn.LayerNorm()), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_batch_norm_ignores_padding():
    x = np.random.default_rng(0).standard_normal((2, 5, 3), np.float32)
    mask = np.arange(5) < np.array([[5], [2]])
    layer = MaskedBatchNorm(training=True)
    y, after = layer.apply(layer.init(KEY, x, mask & False), x, mask, mutable=["batch_stats"])
    np.testing.assert_allclose(y[mask], stats.zscore(x[mask]), atol=1e-4)
    variance = 0.9 + 0.1 * x[mask].var(0, ddof=1)
    np.testing.assert_allclose(after["batch_stats"]["variance"], variance, rtol=1e-5)
