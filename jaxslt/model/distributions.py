"""The two posteriors: Gaussian weights, and a categorical winner per block.

Equation numbers are the paper's. Derivatives are written out where that saves passes over memory;
the tests compare them with automatic differentiation.
"""

import functools
import math
import operator
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxslt.backend.products import materialize

Blocks = Float[Array, "*leading units blocks"]
PerBlock = Float[Array, "*leading 1 blocks"]


@jax.jit
def deviation(rho: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """σ = softplus(10ρ)/10."""
    return jax.nn.softplus(10 * rho) / 10


@jax.jit
def gaussian_kl(mean: Float[Array, "*shape"], rho: Float[Array, "*shape"]) -> Float[Array, ""]:
    """KL from N(μ, σ²) to N(0, 1), summed (eq. 4)."""
    sigma = deviation(rho)
    return jnp.sum((mean**2 + sigma**2) / 2 - jnp.log(sigma) - 0.5)


def _over_units(combine: Callable[[Array, Array], Array], x: Blocks) -> PerBlock:
    """Reduces whole slices, which vectorises where a reduction over a short axis does not."""
    slices = (jax.lax.slice_in_dim(x, unit, unit + 1, axis=-2) for unit in range(x.shape[-2]))
    return materialize(functools.reduce(combine, slices))


def _softmax(x: Blocks) -> Blocks:
    unnormalized = jnp.exp(x - _over_units(jnp.maximum, x))
    return unnormalized * (1 / _over_units(operator.add, unnormalized))


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def sampled_winners(a: Blocks, gumbel: Blocks, temperature: float) -> Blocks:
    """a·ξ with ξ = softmax((log q + g)/T) (eq. 6); log q is a up to a constant per block."""
    return _winners_forward(a, gumbel, temperature)[0]


def _winners_forward(
    a: Blocks, gumbel: Blocks, temperature: float
) -> tuple[Blocks, tuple[Blocks, Blocks]]:
    xi = _softmax((a + gumbel) / temperature)
    return a * xi, (a, xi)


def _winners_backward(
    temperature: float, saved: tuple[Blocks, Blocks], cotangent: Blocks
) -> tuple[Blocks, None]:
    a, xi = saved
    direct = cotangent * xi
    shared = _over_units(operator.add, direct * a)
    return direct + (direct * a - xi * shared) / temperature, None


sampled_winners.defvjp(_winners_forward, _winners_backward)


def likeliest_winners(a: Blocks) -> Blocks:
    """Keeps each block's largest unit, the first among equals."""
    units = jax.lax.broadcasted_iota(jnp.int32, a.shape, a.ndim - 2)
    candidates = jnp.where(a == _over_units(jnp.maximum, a), units, a.shape[-2])
    return jnp.where(units == _over_units(jnp.minimum, candidates), a, 0)


@jax.custom_vjp
def winner_kl(a: Blocks) -> PerBlock:
    """KL from q = softmax(a) to the uniform prior, Σ q·log(q·U) (eq. 3)."""
    return _kl_forward(a)[0]


def _kl_forward(a: Blocks) -> tuple[PerBlock, tuple[Blocks, Blocks, PerBlock, PerBlock]]:
    top = _over_units(jnp.maximum, a)
    unnormalized = jnp.exp(a - top)
    total = _over_units(operator.add, unnormalized)
    expected = _over_units(operator.add, unnormalized * (a - top)) / total
    kl = expected - jnp.log(total) + math.log(a.shape[-2])
    return kl, (a, unnormalized, total, expected + top)


def _kl_backward(
    saved: tuple[Blocks, Blocks, PerBlock, PerBlock], cotangent: PerBlock
) -> tuple[Blocks]:
    a, unnormalized, total, expected = saved
    return (cotangent / total * unnormalized * (a - expected),)


winner_kl.defvjp(_kl_forward, _kl_backward)
