"""Forms of operations that XLA runs faster on a CPU. They change nothing but the rounding."""

import contextlib
import functools
import os
from collections.abc import Callable
from typing import Any, TypeVar

import flax.struct
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

T = TypeVar("T")
Product = Callable[[str, Array, Array], Array]

# A CPU repacks a product's right operand first. Up to this many rows that takes longer than the
# product itself, so the rows go on the right.
_FEW_ROWS, _FEW_QUERIES = 32, 16
# Within `side_by_side(n)`, `dense` expects a `vmap` to give it n times as many rows as it sees.
side_by_side = jax.make_user_context(1)
_DENSE = "ri,io->ro"  # The einsum of rows with a kernel.
_OPTIONS = {
    "xla_disable_hlo_passes": "cse_barrier_expander",  # It would drop barriers before fusing.
    "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
    "xla_cpu_opt_preset": "CPU_OPT_PRESET_FAST_COMPILE",
    # XLA cuts a program into 32 parts, even where there are fewer cores to compile them.
    "xla_cpu_parallel_codegen_split_count": min(32, os.cpu_count() or 1),
}
# LLVM's higher levels take a fifth longer, and give our programs nothing.
_OPTIMIZED = {"xla_backend_optimization_level": 1}
# These compile a small network four times as fast.
_UNOPTIMIZED = {"xla_backend_optimization_level": 0, "xla_cpu_use_fusion_emitters": False}
# Within `with exporting(True)`, code is traced for another runtime, which these forms do not suit.
# JAX keeps those traces apart from the others.
exporting = jax.make_user_context(False)


def in_use() -> bool:
    """Tell whether JAX runs on a CPU, and is to use these forms."""
    return jax.default_backend() == "cpu" and not exporting.value


@functools.cache
def compiler_options(*, brief: bool = False) -> dict[str, Any]:
    """Return the compiler options for a CPU that this version of XLA knows.

    With `brief`, they are for a program that takes much longer to compile than to run.
    """

    def known(options: dict[str, Any]) -> bool:
        with contextlib.suppress(jax.errors.JaxRuntimeError):
            return bool(jax.jit(lambda: 0).lower().compile(options))
        return False

    if not in_use():
        return {}
    wanted = _OPTIONS
    if not jax.config.values.get("jax_disable_most_optimizations"):
        wanted = _OPTIONS | (_UNOPTIMIZED if brief else _OPTIMIZED)
    return wanted if known(wanted) else {k: x for k, x in wanted.items() if known({k: x})}


def materialize(x: T) -> T:
    """Make a value, and its cotangent, exist in memory.

    Without it XLA fuses a producer into each consumer and, for instance, draws a bias anew for
    every row that it is added to.
    """
    return jax.lax.optimization_barrier(x) if in_use() else x


@flax.struct.dataclass
class Transposed:
    """A fixed kernel that is stored transposed, to meet a few rows at a time as in a search."""

    values: Float[Array, "*stacked outputs inputs"]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape[::-1]


def for_few_rows(kernel: Float[Array, "*stacked inputs outputs"]) -> Any:
    """Return a kernel in the form that is fastest for the few rows of a search step."""
    return Transposed(kernel.swapaxes(-1, -2)) if in_use() else kernel


def has_few_queries(
    queries: Float[Array, "batch heads queries depth"],
    keys: Float[Array, "batch heads slots depth"],
) -> bool:
    """Tell whether attention's product is faster with the queries on the right."""
    return queries.shape[2] <= _FEW_QUERIES < keys.shape[2]


def dense(
    product: Product, x: Float[Array, "*leading inputs"], kernel: Array | Transposed
) -> Float[Array, "*leading outputs"]:
    """Return x·kernel as one product of two matrices. `product` is an einsum."""
    rows = materialize(x).reshape(-1, x.shape[-1])
    return materialize(_dense(product, rows, kernel).reshape(*x.shape[:-1], -1))


def _dense(
    product: Product, rows: Float[Array, "rows inputs"], kernel: Array | Transposed
) -> Float[Array, "rows outputs"]:
    if not isinstance(kernel, Transposed):
        return product(_DENSE, rows, materialize(kernel))
    if len(rows) * side_by_side.value > _FEW_ROWS:
        return product("ri,oi->ro", rows, kernel.values)
    return materialize(product("oi,ir->or", kernel.values, materialize(rows.T))).T


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def narrow_product(equation: str, left: Array, right: Array) -> Float[Array, "..."]:
    """Return an einsum of operands rounded to bfloat16. The equation must have no `...`.

    The result and both gradients are float32, because a CPU uses its bfloat16 instructions only
    for such products.
    """
    left, right = left.astype(jnp.bfloat16), right.astype(jnp.bfloat16)
    return jnp.einsum(equation, left, right, preferred_element_type=jnp.float32)


def _narrow_backward(
    equation: str, operands: tuple[Array, Array], cotangent: Array
) -> tuple[Array, Array]:
    left, right = operands
    left_axes, right_axes, output_axes = equation.replace("->", ",").split(",")
    to_left = narrow_product(f"{output_axes},{right_axes}->{left_axes}", cotangent, right)
    if equation == _DENSE:
        to_right = _kernel_gradient(left, cotangent)
    else:
        to_right = narrow_product(f"{left_axes},{output_axes}->{right_axes}", left, cotangent)
    return to_left.astype(left.dtype), to_right.astype(right.dtype)


narrow_product.defvjp(lambda *args: (narrow_product(*args), args[1:]), _narrow_backward)


def _kernel_gradient(
    rows: Float[Array, "rows inputs"], cotangent: Float[Array, "rows outputs"]
) -> Float[Array, "inputs outputs"]:
    """Return rowsᵀ·cotangent. A sum over the first axis is slow, so the smaller is transposed."""
    if rows.shape[1] > cotangent.shape[1]:
        return materialize(_kernel_gradient(cotangent, rows)).T
    return narrow_product("ir,ro->io", materialize(rows.T.astype(jnp.bfloat16)), cotangent)
