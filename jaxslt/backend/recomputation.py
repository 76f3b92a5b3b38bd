"""A GPU computes a draw again faster than it stores and reads it. A CPU does not, and skips this.

XLA merges equal computations, so the second gets inputs that it cannot tell from the first's.
`jax.checkpoint` does that with a barrier on every array, which then has to be stored. Ours holds
a number and the keys.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp

from jaxslt.backend import cpu

X = TypeVar("X")
Y = TypeVar("Y")
Keys = TypeVar("Keys")


def afresh(x: X) -> X:
    """Equal values, whose results are not shared with those of `x`."""
    if cpu.in_use():
        return x
    one = jax.lax.optimization_barrier(jnp.float32(1))
    return jax.tree.map(lambda values: values * one.astype(values.dtype), x)


def recomputed(function: Callable[[X, Keys], Y]) -> Callable[[X, Keys], Y]:
    """The same function, whose derivative in its first argument keeps none of its values."""
    if cpu.in_use():
        return function

    def derivative(primals: tuple[X, Keys], tangents: tuple[X, Any]) -> tuple[Y, Y]:
        x, keys = afresh(primals[0]), jax.lax.optimization_barrier(primals[1])
        return function(*primals), jax.jvp(lambda x: function(x, keys), (x,), tangents[:1])[1]

    wrapped = jax.custom_jvp(function)
    wrapped.defjvp(derivative)
    return wrapped
