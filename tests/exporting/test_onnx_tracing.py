"""A traced function gives JAX's results in ONNX Runtime, at every length."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from tests.exporting.onnx_helpers import session_of

# isort: split
from jaxslt.exporting.onnx_graph import Graph, Tensor
from jaxslt.exporting.onnx_tracing import trace
from jaxslt.model.noise import Noise

PLACES = np.array([2, -1, 0, 9, 2])  # One is outside a row, and one occurs twice.


def elementwise(x):
    whole = (20 * x).astype(int)
    smooth = jax.nn.elu(x) + jax.nn.silu(x) + jax.nn.gelu(x) + jnp.logaddexp(x, 1) + jnp.cos(x)
    return smooth, whole // 3, whole % 3, jnp.where(x > 0, x < 1, x > -1), lax.clamp(-0.5, x, 0.5)


def indexing(x):
    start = x.argmax() - 2  # It is often out of range.
    return (
        jnp.take(x, PLACES, 1, fill_value=7),
        jnp.take(x, PLACES, 1, mode="clip"),
        jnp.take_along_axis(x, x.argmin(1, keepdims=True), 1),
        jax.vmap(lambda row: lax.dynamic_slice_in_dim(row, row.argmax(), 2))(x),
        lax.dynamic_slice_in_dim(x, start, 2, 1),
        lax.dynamic_update_slice_in_dim(x, -x[:, :2], start, 1),
        x.at[:, PLACES].add(1),
        x.at[:, PLACES].min(0),
    )


def arranging(x):
    frames = x.shape[0]
    return (
        jnp.pad(x, ((1, -frames % 3), (0, 0)), constant_values=2)[1::2, ::-1],
        jnp.einsum("fi,gi->igf", x, x),
        jnp.argsort(x > 0.0, 0, stable=True) + x.cumsum(0),
        jnp.tile(jnp.roll(x, 1, 1), (2, 1)),
        jnp.asarray((frames - 5) // 2),
        *lax.top_k(jnp.floor(x), 3),  # Among equal values, the first wins.
    )


def looping(x):
    total, products = lax.scan(lambda before, row: (before + row, before * row), x[0], x)
    grown = lax.while_loop(lambda y: y.max() < 2, lambda y: y + abs(x).max(), x)
    return total, products, grown, lax.cond(x.shape[0] * x[0, 0] > 4, jnp.sin, jnp.abs, x)


def convolving(x):
    kernel, order = np.arange(24, dtype=np.float32).reshape(3, 4, 2) / 9, ("NWC", "WIO", "NWC")
    return [lax.conv_general_dilated(x[None], kernel, [2], "SAME", dimension_numbers=order)]


def drawing(x, key=jax.random.key(3)):  # noqa: B008
    return [Noise(winners=key).gumbel("layer", x.shape)]


def file_of(function):
    graph, (frames,) = Graph(), jax.export.symbolic_shape("frames")
    graph.symbols["frames"] = graph.add("Gather", graph.add("Shape", "x"), 0)
    x = Tensor("x", np.float32, (frames, 4))
    outputs = {f"y{n}": y for n, y in enumerate(trace(graph, function, x))}
    return graph.model([x], outputs).SerializeToString()


@pytest.mark.parametrize(
    "function", [elementwise, indexing, arranging, looping, convolving, drawing]
)
def test_a_graph_gives_the_results_of_jax(function):
    session = session_of(file_of(function))
    for frames in (2, 7):
        x = np.random.RandomState(0).standard_normal((frames, 4)).astype(np.float32)
        for found, expected in zip(session.run(None, {"x": x}), jax.jit(function)(x), strict=True):
            assert found.shape == expected.shape
            np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-5)


def test_a_rounded_matrix_takes_a_byte_a_weight_and_loses_nothing():
    matrix = np.random.RandomState(0).randint(-100, 100, (4, 5000)).astype(np.float32) / 37
    file = file_of(lambda x: x @ matrix)
    assert len(file) < 1.1 * matrix.size
    (found,) = session_of(file).run(None, {"x": np.eye(4, dtype=np.float32)})
    np.testing.assert_array_equal(found, matrix)


def test_a_primitive_without_a_rule_is_named():
    with pytest.raises(NotImplementedError, match="lgamma"):
        file_of(lax.lgamma)
