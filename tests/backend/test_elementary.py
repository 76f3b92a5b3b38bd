import jax
import numpy as np
from scipy import special

from jaxslt.backend import elementary


def test_the_logarithm_and_its_slope():
    x = np.float32([*np.geomspace(1e-37, 1e37, 5000), *np.linspace(0.5, 2, 5001), 1 - 2**-24])
    values, slopes = jax.jit(jax.vmap(jax.value_and_grad(elementary.log)))(x)
    np.testing.assert_allclose(values, np.log(np.float64(x)), rtol=4e-7)
    np.testing.assert_allclose(slopes, 1 / np.float64(x), rtol=4e-7)


def test_softplus_and_its_slope():
    x = np.float32([*np.linspace(-60, 60, 12001), 0, 1e30])
    values, slopes = jax.jit(jax.vmap(jax.value_and_grad(elementary.softplus)))(x)
    np.testing.assert_allclose(values, np.logaddexp(0, np.float64(x)), rtol=1e-6)
    np.testing.assert_allclose(slopes, special.expit(np.float64(x)), rtol=1e-6)


def test_the_inverse_of_the_error_function():
    tail = 1 - np.geomspace(2**-23, 0.1, 2000)
    x = np.float32([*np.linspace(-0.999, 0.999, 9999), *tail, *-tail, 2**-23])
    found = jax.jit(elementary.erf_inv)(x)
    np.testing.assert_allclose(found, special.erfinv(np.float64(x)), rtol=1e-6)
