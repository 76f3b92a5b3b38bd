"""The array operations whose fast form depends on the device or on the precision."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jaxslt.backend import cpu

BLOCK = 512  # The most queries that `in_blocks` takes at once.
# Saves tracing a function again for each layer. Unlike under a plain `jax.jit`, XLA on a CPU may
# still fuse it with what surrounds it.
traced_once_per_shape = functools.partial(jax.jit, inline=True)


def einsum(equation: str, left: Array, right: Array, dtype: DTypeLike) -> Float[Array, "..."]:
    """Multiply operands of `dtype`, and sum in float32. On a CPU, "tensorfloat32" is float32."""
    precision: str | None
    if isinstance(dtype, str) and dtype == "tensorfloat32":
        dtype, precision = jnp.float32, "highest" if cpu.in_use() else "high"
    else:
        precision = "highest" if jnp.dtype(dtype) == jnp.float32 else None
    if jnp.dtype(dtype) == jnp.bfloat16:
        if cpu.in_use():
            return cpu.narrow_product(equation, left, right)
        return _tensor_core_product(equation, left.astype(dtype), right.astype(dtype))
    left, right = left.astype(dtype), right.astype(dtype)
    return jnp.einsum(
        equation, left, right, precision=precision, preferred_element_type=jnp.float32
    )


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _tensor_core_product(equation: str, left: Array, right: Array) -> Float[Array, "..."]:
    """Multiply bfloat16 operands on a GPU. Unlike a CPU's, their gradients are bfloat16 too."""
    return jnp.einsum(equation, left, right, preferred_element_type=jnp.float32)


def _tensor_core_backward(equation: str, saved: tuple[Array, Array], cotangent: Array) -> Any:
    """Round the cotangent to bfloat16. JAX's rule does not, which halves tensor cores' speed."""
    product = functools.partial(jnp.einsum, equation)
    return jax.vjp(product, *saved)[1](cotangent.astype(jnp.bfloat16))


_tensor_core_product.defvjp(
    lambda *args: (_tensor_core_product(*args), args[1:]), _tensor_core_backward
)


def affine(
    x: Float[Array, "*leading inputs"],
    kernel: Float[Array, "inputs outputs"] | cpu.Transposed,
    bias: Float[Array, "outputs"] | None,
    dtype: DTypeLike,
) -> Float[Array, "*leading outputs"]:
    """Return x·kernel + bias."""
    if cpu.in_use() or isinstance(kernel, cpu.Transposed):
        y = _dense_on_a_cpu(x, kernel, dtype)
    else:
        y = einsum("...i,io->...o", x, kernel, dtype)
    return y if bias is None else y + jnp.broadcast_to(cpu.materialize(bias), y.shape)


@functools.partial(jax.jit, static_argnames="dtype")
def _dense_on_a_cpu(x: Array, kernel: Array | cpu.Transposed, dtype: DTypeLike) -> Array:
    """Layers of one shape share this function, so it is traced and optimised once for them all."""
    return cpu.dense(functools.partial(einsum, dtype=dtype), x, kernel)


def product_with_rows(
    x: Float[Array, "*leading width"], table: Float[Array, "rows width"], dtype: DTypeLike
) -> Float[Array, "*leading rows"]:
    """Return x·tableᵀ, without making the transposed table."""
    if cpu.in_use():
        return _dense_on_a_cpu(x, cpu.Transposed(table), dtype)
    return einsum("...i,oi->...o", x, table, dtype)


def attention_scores(
    queries: Float[Array, "batch heads queries depth"],
    keys: Float[Array, "batch heads slots depth"],
    dtype: DTypeLike,
) -> Float[Array, "batch heads queries slots"]:
    """Return the product of each query with each key."""
    if cpu.in_use() and cpu.has_few_queries(queries, keys):
        return cpu.materialize(einsum("bhsd,bhqd->bhsq", keys, queries, dtype)).mT
    return einsum("bhqd,bhsd->bhqs", queries, keys, dtype)


def in_blocks(
    attend: Callable[[Array], Array], queries: Float[Array, "batch heads queries depth"]
) -> Float[Array, "batch heads queries depth"]:
    """Attend a block of queries at a time, so that memory is linear in a clip's length."""
    *leading, count, depth = queries.shape
    if jax.export.is_symbolic_dim(count) or count <= BLOCK:  # An export has a symbolic length.
        return attend(queries)
    padded = jnp.pad(queries, ((0, 0), (0, 0), (0, -count % BLOCK), (0, 0)))
    blocks = jax.lax.map(attend, jnp.moveaxis(padded.reshape(*leading, -1, BLOCK, depth), 2, 0))
    return jnp.moveaxis(blocks, 0, 2).reshape(padded.shape)[:, :, :count]


# A CPU's library for sums would otherwise take over what is summed, and compute it more slowly.
_stored = jax.custom_jvp(lambda x: cpu.materialize(x))
_stored.defjvps(lambda change, y, x: change)


def weighted_total(terms: Sequence[tuple[float, Array]]) -> Float[Array, ""]:
    """Return Σ factor·sum(array). A GPU finishes all the sums in one kernel, not in one each."""
    if cpu.in_use() or not terms:
        return sum((factor * _stored(x).sum() for factor, x in terms), jnp.zeros((), jnp.float32))
    rows = [(x.sum(-1) if x.ndim > 1 else x).ravel() for _, x in terms]
    factors = np.repeat(np.array([k for k, _ in terms], np.float32), [len(x) for x in rows])
    return (factors * jnp.concatenate(rows)).sum()
