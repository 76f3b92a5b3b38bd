"""The elementary functions that a training step computes for every weight and every unit.

XLA's forms on a CPU handle every possible input, and take about twice as long as these. On the
inputs that they name, the two differ only in rounding. A GPU gets XLA's.
"""

import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxslt.backend import cpu

Values = Float[Array, "*shape"]


def _fit_log1p(lowest: float, highest: float) -> list[float]:
    """Return a polynomial's coefficients, highest power first, for log(1 + x) / x in a range."""
    fitted = np.polynomial.Chebyshev.interpolate(lambda x: np.log1p(x) / x, 8, [lowest, highest])
    return fitted.convert(kind=np.polynomial.Polynomial).coef[::-1].tolist()


_AROUND_ZERO, _UP_TO_ONE = _fit_log1p(math.sqrt(0.5) - 1, math.sqrt(2) - 1), _fit_log1p(0, 1)
_MANTISSA_BITS = 23
_ROOT_HALF = np.float32(math.sqrt(0.5)).view(np.int32)
# The two polynomials of Giles, "Approximating the erfinv function" (2011), highest power first.
# fmt: off
_CENTRE = (
    2.81022636e-08, 3.43273939e-07, -3.5233877e-06, -4.39150654e-06, 0.00021858087,
    -0.00125372503, -0.00417768164, 0.246640727, 1.50140941,
)
_TAILS = (
    -0.000200214257, 0.000100950558, 0.00134934322, -0.00367342844, 0.00573950773,
    -0.0076224613, 0.00943887047, 1.00167406, 2.83297682,
)
# fmt: on


@jax.custom_jvp
def log(x: Values) -> Values:
    """Return the logarithm of positive, finite values."""
    if not cpu.in_use() or x.dtype != jnp.float32:
        return jnp.log(x)
    # x = 2^exponent · m, with m between √½ and √2.
    bits = jax.lax.bitcast_convert_type(x, jnp.int32)
    exponent = (bits - _ROOT_HALF) >> _MANTISSA_BITS
    m = jax.lax.bitcast_convert_type(bits - (exponent << _MANTISSA_BITS), jnp.float32)
    return exponent.astype(jnp.float32) * math.log(2) + (m - 1) * _polynomial(_AROUND_ZERO, m - 1)


@jax.custom_jvp
def softplus(x: Values) -> Values:
    """Return log(1 + exp(x))."""
    if not cpu.in_use() or x.dtype != jnp.float32:
        return jax.nn.softplus(x)
    small = jnp.exp(-abs(x))
    return jnp.maximum(x, 0) + small * _polynomial(_UP_TO_ONE, small)


log.defjvps(lambda change, y, x: change / x)
softplus.defjvps(lambda change, y, x: change * jax.lax.logistic(x))


def erf_inv(x: Values) -> Values:
    """Return the inverse of the error function, for float32 values strictly between −1 and 1."""
    if not cpu.in_use():
        return jax.lax.erf_inv(x)
    w = -log((1 - x) * (1 + x))
    centre, tails = _polynomial(_CENTRE, w - 2.5), _polynomial(_TAILS, jnp.sqrt(abs(w)) - 3)
    return x * jax.lax.select(w < 5, centre, tails)


def _polynomial(coefficients: Sequence[float], x: Values) -> Values:
    """Use Horner's rule. The operators + and * would each be traced as a function."""
    total, *others = np.array(coefficients, x.dtype)
    for coefficient in others:
        total = jax.lax.add(jax.lax.mul(total, x), coefficient)
    return total
