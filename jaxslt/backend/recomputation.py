"""Computes random draws again for the gradient, so that a GPU stores and moves less memory.

XLA merges equal computations, so the second one needs inputs that XLA cannot tell are the first's.
`jax.checkpoint` puts a barrier on every input array, which then has to be stored. Here only the
number 1 and the keys pass through a barrier. A CPU stores its draws, and skips all this.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp

from jaxslt.backend import cpu

X = TypeVar("X")
Y = TypeVar("Y")
Keys = TypeVar("Keys")


def not_shared(x: X) -> X:
    """Return equal values, such that XLA does not reuse what it has computed from `x`."""
    if cpu.in_use():
        return x
    one = jax.lax.optimization_barrier(jnp.float32(1))
    return jax.tree.map(lambda values: values * one.astype(values.dtype), x)


def recomputed(function: Callable[[X, Keys], Y]) -> Callable[[X, Keys], Y]:
    """Wrap a function so that its derivative, in its first argument, stores none of its values."""
    if cpu.in_use():
        return function

    def derivative(primals: tuple[X, Keys], tangents: tuple[X, Any]) -> tuple[Y, Y]:
        x, keys = not_shared(primals[0]), jax.lax.optimization_barrier(primals[1])
        return function(*primals), jax.jvp(lambda x: function(x, keys), (x,), tangents[:1])[1]

    wrapped = jax.custom_jvp(function)
    wrapped.defjvp(derivative)
    return wrapped
