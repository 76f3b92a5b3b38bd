"""The array operations that the model leaves to the backend. `cpu.py` tunes them for CPUs."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jaxslt.backend import cpu

BLOCK = 512  # Queries.


def einsum(equation: str, left: Array, right: Array, dtype: DTypeLike) -> Float[Array, "..."]:
    """With operands in `dtype`, which may be "tensorfloat32", and sums in float32."""
    fast = isinstance(dtype, str) and dtype == "tensorfloat32"
    operands = jnp.dtype(jnp.float32 if fast else dtype)
    precision = "high" if fast else "highest" if operands == jnp.float32 else None

    def product(equation: str, left: Array, right: Array) -> Array:
        left, right = left.astype(operands), right.astype(operands)
        if operands == jnp.bfloat16:
            return _narrow_product(equation, left, right)
        return jnp.einsum(
            equation, left, right, precision=precision, preferred_element_type=jnp.float32
        )

    return (cpu.tuned(product) if cpu.in_use() else product)(equation, left, right)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _narrow_product(equation: str, left: Array, right: Array) -> Float[Array, "..."]:
    return jnp.einsum(equation, left, right, preferred_element_type=jnp.float32)


def _narrow_backward(equation: str, saved: tuple[Array, Array], cotangent: Array) -> Any:
    """JAX's rule leaves the cotangent in float32, which halves the speed of tensor cores."""
    product = functools.partial(jnp.einsum, equation)
    return jax.vjp(product, *saved)[1](cotangent.astype(jnp.bfloat16))


_narrow_product.defvjp(lambda *args: (_narrow_product(*args), args[1:]), _narrow_backward)


def affine(
    x: Float[Array, "*leading inputs"],
    kernel: Float[Array, "inputs outputs"],
    bias: Float[Array, "outputs"] | None,
    dtype: DTypeLike,
) -> Float[Array, "*leading outputs"]:
    y = einsum(cpu.DENSE, x, kernel, dtype)
    return y if bias is None else y + jnp.broadcast_to(cpu.materialize(bias), y.shape)


def in_blocks(
    attend: Callable[[Array], Array], queries: Float[Array, "batch heads queries depth"]
) -> Float[Array, "batch heads queries depth"]:
    """A block of queries at a time, so that memory grows with a clip's length, not its square."""
    *leading, count, depth = queries.shape
    if count <= BLOCK:
        return attend(queries)
    padded = jnp.pad(queries, ((0, 0), (0, 0), (0, -count % BLOCK), (0, 0)))
    blocks = jax.lax.map(attend, jnp.moveaxis(padded.reshape(*leading, -1, BLOCK, depth), 2, 0))
    return jnp.moveaxis(blocks, 0, 2).reshape(padded.shape)[:, :, :count]


def total(terms: Sequence[tuple[float, Array]]) -> Float[Array, ""]:
    """Σ factor·sum(array). A GPU gets one last reduction, in place of a kernel for each array."""
    if cpu.in_use() or not terms:
        return sum((factor * x.sum() for factor, x in terms), jnp.zeros((), jnp.float32))
    rows = [(x.sum(-1) if x.ndim > 1 else x).ravel() for _, x in terms]
    factors = np.repeat(np.array([k for k, _ in terms], np.float32), [len(x) for x in rows])
    return (factors * jnp.concatenate(rows)).sum()


def split_heads(
    project: Callable[[Array], Array], x: Float[Array, "batch positions width"], heads: int
) -> Float[Array, "batch heads positions depth"]:
    """With positions first, batch and heads form one axis, which a GPU's products read in place."""
    if cpu.in_use():
        return project(x).reshape(*x.shape[:2], heads, -1).swapaxes(1, 2)
    y = project(x.swapaxes(0, 1))
    return y.reshape(*y.shape[:2], heads, -1).transpose(1, 2, 0, 3)


def join_heads(
    project: Callable[[Array], Array], x: Float[Array, "batch heads positions depth"]
) -> Float[Array, "batch positions width"]:
    batch, _, positions, _ = x.shape
    if cpu.in_use():
        return project(x.swapaxes(1, 2).reshape(batch, positions, -1))
    return project(x.transpose(2, 0, 1, 3).reshape(positions, batch, -1)).swapaxes(0, 1)
