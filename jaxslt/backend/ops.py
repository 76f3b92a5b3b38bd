"""The array operations that the model leaves to the backend. `cpu.py` tunes them for CPUs."""

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jaxslt.backend import cpu


def einsum(equation: str, left: Array, right: Array, dtype: DTypeLike) -> Float[Array, "..."]:
    """With operands in `dtype`, which may be "tensorfloat32", and sums in float32."""
    fast = isinstance(dtype, str) and dtype == "tensorfloat32"
    operands = jnp.dtype(jnp.float32 if fast else dtype)
    precision = "high" if fast else "highest" if operands == jnp.float32 else None

    def product(equation: str, left: Array, right: Array) -> Array:
        left, right = left.astype(operands), right.astype(operands)
        return jnp.einsum(
            equation, left, right, precision=precision, preferred_element_type=jnp.float32
        )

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
