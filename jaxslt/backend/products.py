"""Matrix products, and the barrier that keeps the compiler from undoing their layout."""

import functools

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

# Makes a value, and its cotangent, exist in memory. Without it XLA fuses a producer into each
# consumer and, for instance, draws a bias anew for every row that it is added to.
materialize = jax.lax.optimization_barrier

# A CPU repacks a product's right operand first. Up to this many rows that takes longer than the
# product itself, so the rows go on the right.
FEW_ROWS = 16


def product(equation: str, left: Array, right: Array, dtype: DTypeLike) -> Float[Array, "..."]:
    """An einsum with operands in `dtype` and a float32 result, never TensorFloat-32."""
    exact = jax.lax.Precision.HIGHEST if dtype == jnp.float32 else None
    left, right = left.astype(dtype), right.astype(dtype)
    return jnp.einsum(equation, left, right, precision=exact).astype(jnp.float32)


def affine(
    x: Float[Array, "*leading inputs"],
    kernel: Float[Array, "inputs outputs"],
    bias: Float[Array, "outputs"] | None,
    dtype: DTypeLike,
) -> Float[Array, "*leading outputs"]:
    rows = materialize(x).reshape(-1, x.shape[-1])
    y = _matmul(rows, materialize(kernel), dtype)
    y = materialize(y.reshape(*x.shape[:-1], -1))
    return y if bias is None else y + jnp.broadcast_to(materialize(bias), y.shape)


def affine_transposed(
    x: Float[Array, "*leading inputs"],
    kernel: Float[Array, "outputs inputs"],
    bias: Float[Array, "outputs"] | None,
    dtype: DTypeLike,
) -> Float[Array, "*leading outputs"]:
    rows = x.reshape(-1, x.shape[-1])
    if len(rows) <= FEW_ROWS:
        y = materialize(product("oi,ir->or", kernel, materialize(rows.T), dtype)).T
    else:
        y = product("ri,oi->ro", materialize(rows), kernel, dtype)
    y = y.reshape(*x.shape[:-1], -1)
    return materialize(y if bias is None else y + jnp.broadcast_to(bias, y.shape))


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def _matmul(
    x: Float[Array, "rows inputs"], kernel: Float[Array, "inputs outputs"], dtype: DTypeLike
) -> Float[Array, "rows outputs"]:
    return product("ri,io->ro", x, kernel, dtype)


def _matmul_forward(x: Array, kernel: Array, dtype: DTypeLike) -> tuple[Array, tuple[Array, Array]]:
    return _matmul(x, kernel, dtype), (x, kernel)


def _kernel_gradient(
    x: Float[Array, "rows inputs"], cotangent: Float[Array, "rows outputs"], dtype: DTypeLike
) -> Float[Array, "inputs outputs"]:
    """In the kernel's layout; JAX's rule would transpose all of Adam.

    A CPU's fastest product sums along the left operand's rows. That repays transposing the
    narrower operand where the rows are many.
    """
    (rows, inputs), outputs = x.shape, cotangent.shape[1]
    if jax.default_backend() != "cpu" or inputs == outputs or rows <= max(inputs, outputs):
        return product("ri,ro->io", x, cotangent, dtype)
    if inputs < outputs:
        return product("ir,ro->io", materialize(x.T), cotangent, dtype)
    return materialize(materialize(product("or,ri->oi", materialize(cotangent.T), x, dtype)).T)


def _matmul_backward(
    dtype: DTypeLike, saved: tuple[Array, Array], cotangent: Float[Array, "rows outputs"]
) -> tuple[Array, Array]:
    x, kernel = saved
    to_kernel = _kernel_gradient(x, cotangent, dtype)
    return product("ro,io->ri", cotangent, kernel, dtype).astype(x.dtype), to_kernel


_matmul.defvjp(_matmul_forward, _matmul_backward)
