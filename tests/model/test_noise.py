import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from jaxslt import keys
from jaxslt.model.noise import Noise

SHAPE = (400, 500)
LIMIT = 4.5 / np.sqrt(np.prod(SHAPE))  # Of a correlation between independent draws.


def noise(seed=1, step=0):
    return Noise(*keys.for_step(seed, step))


def correlation(first, second):
    return abs(np.corrcoef(np.ravel(first), np.ravel(second))[0, 1])


@pytest.mark.parametrize(("kind", "law"), [("normal", stats.norm), ("gumbel", stats.gumbel_r)])
def test_distribution_and_tails(kind, law):
    draws = np.ravel(getattr(noise(), kind)("layer", (1000, 1000)))
    assert draws.dtype == np.float32
    assert stats.kstest(draws, law.cdf).pvalue > 0.001
    assert 60 < (draws > law.isf(1e-4)).sum() < 140


def test_dropout_rate():
    assert np.mean(noise().keep("layer", SHAPE, 0.2)) == pytest.approx(0.8, abs=0.004)


@pytest.mark.parametrize("kind", ["normal", "gumbel"])
def test_layers_steps_seeds_members_and_samples_are_independent(kind):
    sources = [(noise(), layer) for layer in ("a/bc", "ab/c", "a/bd")]
    sources += [(noise(step=1), "a/bc"), (noise(seed=2), "a/bc")]
    sources += [(Noise(*keys.for_sample(1, *at)), "a/bc") for at in ((0, 0), (0, 1), (1, 0))]
    draws = np.stack([np.ravel(getattr(each, kind)(layer, SHAPE)) for each, layer in sources])
    for moment in (draws, draws**2):
        assert np.abs(np.corrcoef(moment) - np.eye(len(draws))).max() < LIMIT


@pytest.mark.parametrize("shift", [(0, 1), (1, 0), (1, 1), (1, -1), (0, 2), (0, 128), (64, 0)])
def test_neighbours_are_independent(shift):
    draws = np.asarray(noise().normal("layer", SHAPE))
    assert correlation(draws, np.roll(draws, shift, (0, 1))) < LIMIT


def test_a_draw_depends_on_its_coordinates_and_not_on_the_shape():
    whole = noise().gumbel("layer", (4, 9, 8))
    np.testing.assert_array_equal(noise().gumbel("layer", (2, 5, 8)), whole[:2, :5])
    placed = noise().replace(rows=jnp.array([3]), positions=jnp.array([7]))
    np.testing.assert_array_equal(placed.gumbel("layer", (1, 1, 8))[0, 0], whole[3, 7])


def test_old_and_new_style_keys_agree():
    old, new = (Noise(weights=make(3)) for make in (jax.random.PRNGKey, jax.random.key))
    np.testing.assert_array_equal(old.normal("a", (5,)), new.normal("a", (5,)))
