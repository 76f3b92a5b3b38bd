"""The competing units of each block, as a list of arrays that suits the device.

A CPU gets one array with an axis of units. A GPU would read that axis in several passes, so it
gets an array for each unit. What acts on single values is the same for both.
"""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxslt.backend import cpu

Units = Sequence[Float[Array, "... blocks"]]


def split_units(x: cpu.Blocks) -> Units:
    if cpu.in_use() or x.shape[-2] == 1:
        return [x]
    return jnp.split(x.reshape(*x.shape[:-2], -1), x.shape[-2], -1)


def join_units(x: Units) -> cpu.Blocks:
    if len(x) == 1:
        return cpu.materialize(x[0])
    return jnp.concatenate(x, -1).reshape(*x[0].shape[:-1], len(x), -1)


def sum_units(x: Units) -> Float[Array, "*leading"]:
    """Over units and blocks."""
    return x[0].sum((-2, -1)) if len(x) == 1 else functools.reduce(jnp.add, x).sum(-1)


def log_softmax(x: Units) -> Units:
    """Over the units of each block."""
    if len(x) == 1:
        return [cpu.log_softmax(x[0])]
    largest = jax.lax.stop_gradient(functools.reduce(jnp.maximum, x))
    shifted = [unit - largest for unit in x]
    log_total = jnp.log(sum(map(jnp.exp, shifted)))
    return [unit - log_total for unit in shifted]
