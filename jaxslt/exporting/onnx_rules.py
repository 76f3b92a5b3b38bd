"""The ONNX operations that do the work of each of JAX's primitives.

A rule takes the graph, the type of the primitive's first result, its inputs and its parameters.
ONNX Runtime has many operators for only a few types, so some rules cast to one of those.
"""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jax.core import ShapedArray

from jaxslt.exporting.onnx_graph import Graph, Size, Tensor, Value, held_type

RULES: dict[str, Callable[..., Value | list[Value]]] = {}

_SAME_MEANING = {
    "abs": "Abs",
    "add": "Add",
    "ceil": "Ceil",
    "cos": "Cos",
    "div": "Div",
    "eq": "Equal",
    "erf": "Erf",
    "exp": "Exp",
    "floor": "Floor",
    "ge": "GreaterOrEqual",
    "gt": "Greater",
    "le": "LessOrEqual",
    "le_to": "LessOrEqual",  # This and `lt_to` differ only for NaN and for the sign of 0.
    "log": "Log",
    "logistic": "Sigmoid",
    "lt": "Less",
    "lt_to": "Less",
    "max": "Max",
    "min": "Min",
    "mul": "Mul",
    "neg": "Neg",
    "pow": "Pow",
    "sign": "Sign",
    "sin": "Sin",
    "sqrt": "Sqrt",
    "sub": "Sub",
    "tanh": "Tanh",
}
_LOGICAL = {"and": "And", "not": "Not", "or": "Or", "xor": "Xor"}
_REDUCTIONS = {
    "reduce_and": "ReduceMin",
    "reduce_max": "ReduceMax",
    "reduce_min": "ReduceMin",
    "reduce_or": "ReduceMax",
    "reduce_prod": "ReduceProd",
    "reduce_sum": "ReduceSum",
}


def _rule(*primitives: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        RULES.update(dict.fromkeys(primitives, function))
        return function

    return register


def _rules(operators: dict[str, str]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Register a function for several primitives. Its first argument is each one's operator."""

    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        RULES.update({name: functools.partial(function, x) for name, x in operators.items()})
        return function

    return register


# Operations on each value.


@_rules(_SAME_MEANING)
def _elementwise(operator: str, graph: Graph, out: ShapedArray, *inputs: Tensor, **_: Any) -> Value:
    return graph.add(operator, *(x.value for x in inputs))


@_rules(_LOGICAL)
def _logical(operator: str, graph: Graph, out: ShapedArray, *inputs: Tensor) -> Value:
    return _elementwise(
        operator if out.dtype == bool else f"Bitwise{operator}", graph, out, *inputs
    )


@_rule("ne")
def _not_equal(graph: Graph, out: ShapedArray, x: Tensor, y: Tensor) -> Value:
    return graph.add("Not", graph.add("Equal", x.value, y.value))


@_rule("rem")
def _remainder(graph: Graph, out: ShapedArray, x: Tensor, y: Tensor) -> Value:
    return graph.add("Mod", x.value, y.value, fmod=1)


@_rule("shift_right_logical")
def _shift_right(graph: Graph, out: ShapedArray, x: Tensor, bits: Tensor) -> Value:
    return graph.add("BitShift", x.value, bits.value, direction="RIGHT")


@_rule("integer_pow", "square")
def _power(graph: Graph, out: ShapedArray, x: Tensor, y: int = 2) -> Value:
    return graph.add("Pow", x.value, np.array(y, out.dtype))


@_rule("rsqrt")
def _rsqrt(graph: Graph, out: ShapedArray, x: Tensor, **_: Any) -> Value:
    return graph.add("Reciprocal", graph.add("Sqrt", x.value))


@_rule("log1p")
def _log1p(graph: Graph, out: ShapedArray, x: Tensor, **_: Any) -> Value:
    return graph.add("Log", graph.add("Add", x.value, np.ones((), out.dtype)))


@_rule("expm1")
def _expm1(graph: Graph, out: ShapedArray, x: Tensor, **_: Any) -> Value:
    return graph.add("Sub", graph.add("Exp", x.value), np.ones((), out.dtype))


@_rule("is_finite")
def _is_finite(graph: Graph, out: ShapedArray, x: Tensor) -> Value:
    return graph.add("Less", graph.add("Abs", x.value), np.array(np.inf, x.dtype))


@_rule("clamp")
def _clamp(graph: Graph, out: ShapedArray, low: Tensor, x: Tensor, high: Tensor) -> Value:
    return graph.add("Min", graph.add("Max", x.value, low.value), high.value)


@_rule("select_n")
def _select(graph: Graph, out: ShapedArray, which: Tensor, *cases: Tensor) -> Value:
    if which.dtype != bool:
        raise NotImplementedError("select_n, by an index")
    no, yes = (case.value for case in cases)
    if held_type(out.dtype).kind in "if":
        return graph.add("Where", which.value, yes, no)
    chosen = graph.add("Where", which.value, graph.cast(yes, int), graph.cast(no, int))
    return graph.cast(chosen, out.dtype)


@_rule("convert_element_type")
def _convert(graph: Graph, out: ShapedArray, x: Tensor, **_: Any) -> Value:
    return x.value if held_type(x.dtype) == held_type(out.dtype) else graph.cast(x.value, out.dtype)


@_rule("bitcast_convert_type")
def _bitcast(graph: Graph, out: ShapedArray, x: Tensor, **_: Any) -> Value:
    if x.dtype != out.dtype:
        raise NotImplementedError("bitcast_convert_type")
    return x.value


# Operations that arrange values.


@_rule("dim_as_value")
def _size(graph: Graph, out: ShapedArray, dim: Size) -> Value:
    return graph.size(dim)


@_rule("iota")
def _iota(graph: Graph, out: ShapedArray, dimension: int, **_: Any) -> Value:
    size = out.shape[dimension]
    numbers = Tensor(graph.add("Range", 0, graph.size(size), 1), int, [size])
    converted = Tensor(_convert(graph, out, numbers), out.dtype, [size])
    return _broadcast(graph, out, converted, [dimension])


@_rule("broadcast_in_dim")
def _broadcast(
    graph: Graph, out: ShapedArray, x: Tensor, broadcast_dimensions: Sequence[int], **_: Any
) -> Value:
    sizes = dict(zip(broadcast_dimensions, x.shape, strict=True))
    value, new_axes = x.value, [axis for axis in range(out.ndim) if axis not in sizes]
    if new_axes:
        value = graph.add("Unsqueeze", value, new_axes)
    repeats = [1 if sizes.get(axis, 1) == size else size for axis, size in enumerate(out.shape)]
    return value if set(repeats) <= {1} else graph.add("Expand", value, graph.sizes(repeats))


@_rule("reshape", "squeeze")
def _reshape(graph: Graph, out: ShapedArray, x: Tensor, **_: Any) -> Value:
    return graph.reshape(x.value, out.shape)


@_rule("transpose")
def _transpose(graph: Graph, out: ShapedArray, x: Tensor, permutation: Sequence[int]) -> Value:
    return _transposed(graph, x.value, permutation)


@_rule("concatenate")
def _concatenate(graph: Graph, out: ShapedArray, *parts: Tensor, dimension: int) -> Value:
    return graph.add("Concat", *(part.value for part in parts), axis=dimension)


@_rule("stack")
def _stack(graph: Graph, out: ShapedArray, *parts: Tensor, axis: int) -> Value:
    return graph.add("Concat", *(graph.add("Unsqueeze", x.value, [axis]) for x in parts), axis=axis)


@_rule("unstack")
def _unstack(graph: Graph, out: ShapedArray, x: Tensor, axis: int) -> list[Value]:
    return [graph.add("Gather", x.value, index, axis=axis) for index in range(x.shape[axis])]


@_rule("split")
def _split(graph: Graph, out: ShapedArray, x: Tensor, sizes: Sequence[Size], axis: int) -> Value:
    return graph.add_several(len(sizes), "Split", x.value, graph.sizes(sizes), axis=axis)


@_rule("tile")
def _tile(graph: Graph, out: ShapedArray, x: Tensor, reps: Sequence[Size]) -> Value:
    return graph.add("Tile", x.value, graph.sizes(reps))


@_rule("slice")
def _slice(graph: Graph, out: ShapedArray, x: Tensor, **params: Any) -> Value:
    starts, ends = graph.sizes(params["start_indices"]), graph.sizes(params["limit_indices"])
    steps = graph.sizes(params["strides"] or [1] * out.ndim)
    return graph.add("Slice", x.value, starts, ends, np.arange(out.ndim), steps)


@_rule("rev")
def _reverse(graph: Graph, out: ShapedArray, x: Tensor, dimensions: Sequence[int]) -> Value:
    backwards = [-1] * len(dimensions)
    ends = [np.iinfo(np.int64).min] * len(dimensions)
    return graph.add("Slice", x.value, backwards, ends, dimensions, backwards)


@_rule("dynamic_slice")
def _dynamic_slice(graph: Graph, out: ShapedArray, x: Tensor, *starts: Tensor, **_: Any) -> Value:
    wanted = graph.add("Concat", *(graph.reshape(start.value, [1]) for start in starts), axis=0)
    latest = graph.sizes([whole - part for whole, part in zip(x.shape, out.shape, strict=True)])
    first = graph.add("Min", graph.add("Max", graph.cast(wanted, int), 0), latest)
    return graph.add("Slice", x.value, first, graph.add("Add", first, graph.sizes(out.shape)))


@_rule("pad")
def _pad(graph: Graph, out: ShapedArray, x: Tensor, fill: Tensor, padding_config: Any) -> Value:
    before, after, between = zip(*padding_config, strict=True)
    if any(between):
        raise NotImplementedError("pad, between values")
    return graph.add("Pad", x.value, graph.sizes(before + after), fill.value)


# Operations along axes.


@_rules(_REDUCTIONS)
def _reduce(
    operator: str, graph: Graph, out: ShapedArray, x: Tensor, axes: Sequence[int], **_: Any
) -> Value:
    if not axes:
        return x.value
    if out.dtype == bool:
        numbers = graph.cast(x.value, np.float32)
        return graph.cast(graph.add(operator, numbers, axes, keepdims=0), bool)
    return graph.add(operator, x.value, axes, keepdims=0)


@_rules({"argmax": "ArgMax", "argmin": "ArgMin"})
def _extreme(
    operator: str, graph: Graph, out: ShapedArray, x: Tensor, axes: Sequence[int], **_: Any
) -> Value:
    return graph.add(operator, graph.cast(x.value, np.float32), axis=axes[0], keepdims=0)


@_rule("cumsum")
def _cumsum(graph: Graph, out: ShapedArray, x: Tensor, axis: int, reverse: bool) -> Value:
    return graph.add("CumSum", x.value, axis, reverse=int(reverse))


@_rule("top_k")
def _top_k(graph: Graph, out: ShapedArray, x: Tensor, k: int, axis: int, **_: Any) -> list[Value]:
    return graph.add_several(2, "TopK", x.value, [k], axis=axis)


@_rule("sort")
def _sort(graph: Graph, out: ShapedArray, *inputs: Tensor, **params: Any) -> list[Value]:
    if params["num_keys"] > 1:
        raise NotImplementedError("sort, by several keys")
    axis = params["dimension"]
    count = graph.sizes([out.shape[axis]])
    keys = graph.cast(inputs[0].value, int) if out.dtype == bool else inputs[0].value
    _, order = graph.add_several(2, "TopK", keys, count, axis=axis, largest=0)
    return [graph.add("GatherElements", x.value, order, axis=axis) for x in inputs]


@_rule("dot_general")
def _product(graph: Graph, out: ShapedArray, x: Tensor, y: Tensor, **params: Any) -> Value:
    """Arrange each operand as a stack of matrices, and multiply those."""
    (x_summed, y_summed), (x_batch, y_batch) = params["dimension_numbers"]
    x_kept = [axis for axis in range(len(x.shape)) if axis not in (*x_batch, *x_summed)]
    y_kept = [axis for axis in range(len(y.shape)) if axis not in (*y_batch, *y_summed)]

    def matrices(operand: Tensor, *groups: Sequence[int]) -> Value:
        groups = groups if x_batch else groups[1:]
        ordered = _transposed(graph, operand.value, list(itertools.chain(*groups)))
        return graph.reshape(ordered, [math.prod(operand.shape[n] for n in g) for g in groups])

    left, right = matrices(x, x_batch, x_kept, x_summed), matrices(y, y_batch, y_summed, y_kept)
    return graph.reshape(graph.add("MatMul", left, right), out.shape)


@_rule("conv_general_dilated")
def _convolution(graph: Graph, out: ShapedArray, x: Tensor, kernel: Tensor, **params: Any) -> Value:
    """Convolve, as a user's encoder may. ONNX has the channels in front of the positions."""
    if set(params["lhs_dilation"]) != {1} or params["batch_group_count"] != 1:
        raise NotImplementedError("conv_general_dilated, transposed")
    x_order, kernel_order, out_order = params["dimension_numbers"]
    before, after = zip(*params["padding"], strict=True)
    result = graph.add(
        "Conv",
        graph.add(
            "Pad", _transposed(graph, x.value, x_order), graph.sizes([0, 0, *before, 0, 0, *after])
        ),
        _transposed(graph, kernel.value, kernel_order),
        strides=params["window_strides"],
        dilations=params["rhs_dilation"],
        group=params["feature_group_count"],
    )
    return _transposed(graph, result, np.argsort(out_order).tolist())


def _transposed(graph: Graph, value: Value, order: Sequence[int]) -> Value:
    if list(order) == sorted(order):
        return value
    return graph.add("Transpose", value, perm=[int(axis) for axis in order])
