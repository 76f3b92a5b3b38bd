"""The array operations that the model leaves to the backend. `cpu.py` tunes them for CPUs."""

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jaxslt.backend import cpu


def einsum(equation: str, left: Array, right: Array, dtype: DTypeLike) -> Float[Array, "..."]:
    """With operands in `dtype` and a float32 result, never TensorFloat-32."""

    def product(equation: str, left: Array, right: Array) -> Array:
        exact = jax.lax.Precision.HIGHEST if dtype == jnp.float32 else None
        left, right = left.astype(dtype), right.astype(dtype)
        return jnp.einsum(equation, left, right, precision=exact).astype(jnp.float32)

    return (cpu.tuned(product) if cpu.in_use() else product)(equation, left, right)


def affine(
    x: Float[Array, "*leading inputs"],
    kernel: Float[Array, "inputs outputs"],
    bias: Float[Array, "outputs"] | None,
    dtype: DTypeLike,
) -> Float[Array, "*leading outputs"]:
    y = einsum(cpu.DENSE, x, kernel, dtype)
    return y if bias is None else y + jnp.broadcast_to(cpu.materialize(bias), y.shape)


def log_softmax(x: Float[Array, "*leading units blocks"]) -> Float[Array, "*leading units blocks"]:
    """Over the units of each block."""
    return cpu.log_softmax(x) if cpu.in_use() else jax.nn.log_softmax(x, -2)
