"""The form of eq. 3 and 6 that runs. `model/lwta.py` has their plain form, which tests compare.

A CPU works on one array with an axis of units. A GPU would read that axis in several passes, so it
gets a separate array for each unit. The code below takes a list of arrays, and so serves both.
"""

import functools
import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxslt.backend import cpu

UnitArrays = Sequence[Float[Array, "... blocks"]]  # One for all units, or one for each.


def compete(
    a: Float[Array, "*leading units blocks"],
    gumbel: Float[Array, "*#leading units blocks"],
    temperature: float,
) -> tuple[Float[Array, "*leading units blocks"], Float[Array, "*leading"]]:
    """Return y = a·ξ with ξ from eq. 6, and the winners' KL from eq. 3."""
    units = _split(a)
    scores = [(a_u + g_u) / temperature for a_u, g_u in zip(units, _split(gumbel), strict=True)]
    xi = [jnp.exp(log_xi) for log_xi in _log_softmax(scores)]
    y = _join([a_u * xi_u for a_u, xi_u in zip(units, xi, strict=True)])
    log_units = math.log(a.shape[-2])
    return y, _sum([jnp.exp(log_q) * (log_q + log_units) for log_q in _log_softmax(units)])


def _split(x: Float[Array, "*leading units blocks"]) -> UnitArrays:
    if cpu.in_use() or x.shape[-2] == 1:
        return [x]
    return jnp.split(x.reshape(*x.shape[:-2], -1), x.shape[-2], -1)


def _join(x: UnitArrays) -> Float[Array, "*leading units blocks"]:
    if len(x) == 1:
        return cpu.materialize(x[0])
    return jnp.concatenate(x, -1).reshape(*x[0].shape[:-1], len(x), -1)


def _sum(x: UnitArrays) -> Float[Array, "*leading"]:
    """Sum over units and blocks."""
    return x[0].sum((-2, -1)) if len(x) == 1 else functools.reduce(jnp.add, x).sum(-1)


def _log_softmax(x: UnitArrays) -> UnitArrays:
    """Normalise over the units of each block."""
    if len(x) == 1:
        return [cpu.log_softmax(x[0])]
    largest = jax.lax.stop_gradient(functools.reduce(jnp.maximum, x))
    shifted = [unit - largest for unit in x]
    log_total = jnp.log(sum(map(jnp.exp, shifted)))
    return [unit - log_total for unit in shifted]
