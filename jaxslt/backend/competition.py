"""The forms of eq. 3 and 6 that run. `model/lwta.py` has their plain form, which tests compare.

A CPU works on one array with an axis of units, and has the gradient written out, so that it passes
over that array as seldom as possible. A GPU would read that axis in several passes, so it gets a
separate array for each unit.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxslt.backend import cpu, elementary
from jaxslt.backend.ops import traced_once_per_shape

Blocks = Float[Array, "*leading units blocks"]
Draws = Float[Array, "*#leading units blocks"]
PerBlock = Float[Array, "*leading 1 blocks"]
Result = tuple[Blocks, Float[Array, "*leading"]]
UnitArrays = Sequence[Float[Array, "*leading blocks"]]


@functools.partial(traced_once_per_shape, static_argnames="temperature")
def compete(a: Blocks, gumbel: Draws, temperature: float) -> Result:
    """Return y = a·ξ with ξ from eq. 6, and the winners' KL from eq. 3."""
    return (_on_a_cpu if cpu.in_use() else _on_a_gpu)(a, gumbel, temperature)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def _on_a_cpu(a: Blocks, gumbel: Draws, temperature: float) -> Result:
    return _forward(a, gumbel, temperature)[0]


def _forward(a: Blocks, gumbel: Draws, temperature: float) -> tuple[Result, Any]:
    """Return the result, and what its gradient needs. ξ and q are each a product of two arrays."""
    a = cpu.materialize(a)
    scores = cpu.materialize((a + gumbel) / temperature)
    xi, xi_scale = _softmax(scores - _over_units(jnp.maximum, scores))
    largest = _over_units(jnp.maximum, a)
    q, q_scale = _softmax(a - largest)
    mean = _over_units(jnp.add, q * (a - largest)) * q_scale  # Of a − largest, under q.
    kl = mean + elementary.log(q_scale * a.shape[-2])
    kl = cpu.materialize(kl).sum((-2, -1))
    return (a * xi * xi_scale, kl), (a, xi, xi_scale, q, q_scale, largest + mean)


def _backward(temperature: float, saved: Any, cotangents: Result) -> tuple[Blocks, None]:
    a, xi, xi_scale, q, q_scale, mean_a = saved
    to_y, to_kl = cotangents
    mean_gain = _over_units(jnp.add, to_y * a * xi) * xi_scale  # Of to_y·a, under ξ.
    through_y = xi * xi_scale * (to_y + (to_y * a - mean_gain) / temperature)
    through_kl = q * q_scale * (a - mean_a) * to_kl[..., None, None]
    return cpu.materialize(through_y + through_kl), None


_on_a_cpu.defvjp(_forward, _backward)


def _softmax(shifted: Blocks) -> tuple[Blocks, PerBlock]:
    """Return the exponentials of values up to 0, and the factor that makes each block's sum 1."""
    exponentials = cpu.materialize(jnp.exp(shifted))
    return exponentials, 1 / _over_units(jnp.add, exponentials)


def _over_units(combine: Callable[[Array, Array], Array], x: Blocks) -> PerBlock:
    """Reduce whole slices, which vectorises where a reduction over a short axis does not."""
    units = (jax.lax.slice_in_dim(x, unit, unit + 1, axis=-2) for unit in range(x.shape[-2]))
    return functools.reduce(combine, units)


def _on_a_gpu(a: Blocks, gumbel: Draws, temperature: float) -> Result:
    units = _split(a)
    scores = [(a_u + g_u) / temperature for a_u, g_u in zip(units, _split(gumbel), strict=True)]
    y = [a_u * jnp.exp(log_xi) for a_u, log_xi in zip(units, _log_softmax(scores), strict=True)]
    kl = [jnp.exp(log_q) * (log_q + math.log(len(units))) for log_q in _log_softmax(units)]
    return jnp.concatenate(y, -1).reshape(a.shape), functools.reduce(jnp.add, kl).sum(-1)


def _split(x: Blocks) -> UnitArrays:
    return jnp.split(x.reshape(*x.shape[:-2], -1), x.shape[-2], -1)


def _log_softmax(x: UnitArrays) -> UnitArrays:
    """Normalise over the units of each block."""
    largest = jax.lax.stop_gradient(functools.reduce(jnp.maximum, x))
    shifted = [unit - largest for unit in x]
    log_total = jnp.log(sum(map(jnp.exp, shifted)))
    return [unit - log_total for unit in shifted]
