"""Traces a JAX function, and adds its operations to an ONNX graph.

JAX reduces a function to a list of primitives, called a jaxpr. Each primitive that inference uses
has a rule here or in `onnx_rules`. The rules here are for those that hold jaxprs of their own, or
that are themselves easiest to write in JAX.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import JaxprEqn, Literal
from jaxtyping import Array, Int

from jaxslt.backend import cpu
from jaxslt.exporting.onnx_graph import Graph, Size, Tensor, Value
from jaxslt.exporting.onnx_rules import RULES

_CALLS = {"jit", "closed_call", "custom_jvp_call", "custom_vjp_call", "remat2", "checkpoint"}
_UNCHANGED = {"copy", "device_put", "name", "optimization_barrier", "stop_gradient"}
_SCATTERS = {"scatter": "none", "scatter-add": "add", "scatter-min": "min", "scatter-max": "max"}
_OUTSIDE_IS_IGNORED = jax.lax.GatherScatterMode.FILL_OR_DROP


def trace(graph: Graph, function: Callable[..., Any], *arguments: Tensor) -> list[Tensor]:
    """Add what a function computes from these arguments to the graph, and return its results.

    Raises:
        NotImplementedError: with the name of a primitive that has no rule.
    """
    types = [jax.ShapeDtypeStruct(argument.shape, argument.dtype) for argument in arguments]
    with cpu.exporting(True):
        jaxpr = jax.make_jaxpr(function)(*types)
    return _add_jaxpr(graph, jaxpr, [argument.value for argument in arguments])


def _add_jaxpr(graph: Graph, closed: Any, arguments: Sequence[Value]) -> list[Tensor]:
    jaxpr = getattr(closed, "jaxpr", closed)  # `jax.checkpoint` holds one without constants.
    values = dict(zip(jaxpr.constvars, getattr(closed, "consts", ()), strict=True))
    values.update(zip(jaxpr.invars, arguments, strict=True))

    def read(variable: Any) -> Tensor:
        dtype, shape = variable.aval.dtype, variable.aval.shape
        if isinstance(variable, Literal):
            return Tensor(np.asarray(variable.val, dtype), dtype, shape)
        return Tensor(values[variable], dtype, shape)

    for equation in jaxpr.eqns:
        results = _add_equation(graph, equation, [read(each) for each in equation.invars])
        values.update(zip(equation.outvars, results, strict=True))
    return [read(each) for each in jaxpr.outvars]


def _add_equation(graph: Graph, equation: JaxprEqn, inputs: list[Tensor]) -> Sequence[Value]:
    name, params = equation.primitive.name, equation.params
    outputs: list[Any] = [each.aval for each in equation.outvars]
    values = [each.value for each in inputs]
    if name in _UNCHANGED:
        return values
    if name in _CALLS:
        return _values(_add_jaxpr(graph, params.get("jaxpr") or params["call_jaxpr"], values))
    if name in _CONTROL_FLOW:
        return _CONTROL_FLOW[name](graph, inputs, outputs, **params)
    if any(jnp.issubdtype(each.dtype, jax.dtypes.prng_key) for each in [*inputs, *outputs]):
        # ONNX has no keys. A model's keys are constants, so JAX can work on them now.
        if any(isinstance(value, str) for value in values):
            raise NotImplementedError(name)
        return jax.tree.leaves(equation.primitive.bind(*values, **params))
    if name == "gather":
        return [_gather(graph, inputs, outputs[0].shape, **params)]
    if name in _SCATTERS:
        return [_scatter(graph, inputs, _SCATTERS[name], **params)]
    if name == "dynamic_update_slice":
        return _values(trace(graph, _update_slice, *inputs))
    if name not in RULES:
        raise NotImplementedError(name)
    return jax.tree.leaves(RULES[name](graph, outputs[0], *inputs, **params))


def _values(tensors: Sequence[Tensor]) -> list[Value]:
    return [tensor.value for tensor in tensors]


def _loop(
    graph: Graph,
    most_steps: Value,
    starts: Value,
    state: Sequence[Tensor],
    step: Callable[[Value, list[Value]], tuple[Value, list[Tensor]]],
    count: int,
) -> list[Value]:
    """Add a loop with `count` results: its last state, and then what it stacked over its steps.

    `step` takes the step's number and the state. It returns whether to go on, and those results.
    """

    def body(number: Value, _: Value, *before: Value) -> list[Tensor]:
        goes_on, results = step(number, list(before))
        return [Tensor(goes_on, bool, ()), *results]

    inputs = [(int, ()), (bool, ()), *((each.dtype, each.shape) for each in state)]
    subgraph = graph.subgraph(inputs, body)
    return graph.add_several(count, "Loop", most_steps, starts, *_values(state), body=subgraph)


def _while(graph: Graph, inputs: list[Tensor], outputs: list[Any], **params: Any) -> list[Value]:
    state, constants = inputs[-len(outputs) :], _values(inputs[: -len(outputs)])
    of_test, of_body = constants[: params["cond_nconsts"]], constants[params["cond_nconsts"] :]

    def goes_on(state: Sequence[Tensor]) -> Value:
        (answer,) = _add_jaxpr(graph, params["cond_jaxpr"], of_test + _values(state))
        if answer.shape:
            raise NotImplementedError("while, under vmap")
        return answer.value

    def step(_: Value, before: list[Value]) -> tuple[Value, list[Tensor]]:
        after = _add_jaxpr(graph, params["body_jaxpr"], of_body + before)
        return goes_on(after), after

    return _loop(graph, "", goes_on(state), state, step, len(outputs))


def _scan(graph: Graph, inputs: list[Tensor], outputs: list[Any], **params: Any) -> list[Value]:
    jaxpr = params["jaxpr"]
    if params["reverse"]:
        raise NotImplementedError("scan, in reverse")
    # The inputs are constants, the state, and sequences, which have one axis more than in a step.
    end = sum(len(x.shape) == y.ndim for x, y in zip(inputs, jaxpr.in_avals, strict=True))
    start = end - sum(x.ndim == y.ndim for x, y in zip(outputs, jaxpr.out_avals, strict=True))

    def step(number: Value, before: list[Value]) -> tuple[Value, list[Tensor]]:
        items = [graph.add("Gather", sequence.value, number) for sequence in inputs[end:]]
        return True, _add_jaxpr(graph, jaxpr, _values(inputs[:start]) + before + items)

    return _loop(graph, graph.size(params["length"]), True, inputs[start:end], step, len(outputs))


def _cond(graph: Graph, inputs: list[Tensor], outputs: list[Any], **params: Any) -> list[Value]:
    if len(params["branches"]) != 2:
        raise NotImplementedError("switch")
    index, *operands = _values(inputs)
    otherwise, then = (
        graph.subgraph([], functools.partial(_add_jaxpr, graph, branch, operands))
        for branch in params["branches"]
    )
    chosen = graph.cast(index, bool)
    return graph.add_several(len(outputs), "If", chosen, then_branch=then, else_branch=otherwise)


_CONTROL_FLOW = {"while": _while, "scan": _scan, "cond": _cond}


def _gather(graph: Graph, inputs: list[Tensor], shape: Sequence[Size], **params: Any) -> Value:
    operand, indices = inputs
    flat, fills = graph.reshape(operand.value, [-1]), params["mode"] == _OUTSIDE_IS_IGNORED
    if fills:
        flat = graph.add("Concat", flat, np.array([params["fill_value"]], operand.dtype), axis=0)
    places = functools.partial(
        _places, operand.shape, shape, params["dimension_numbers"], ignores_outside=fills
    )
    return graph.add("Gather", flat, trace(graph, places, indices)[0].value)


def _scatter(graph: Graph, inputs: list[Tensor], reduction: str, **params: Any) -> Value:
    operand, indices, updates = inputs
    places = functools.partial(
        _places,
        operand.shape,
        updates.shape,
        params["dimension_numbers"],
        ignores_outside=params["mode"] == _OUTSIDE_IS_IGNORED,
    )
    flat, at, new = (
        graph.reshape(each.value, [-1])
        for each in (operand, *trace(graph, places, indices), updates)
    )
    longer = graph.add("Concat", flat, np.zeros(1, operand.dtype), axis=0)
    changed = graph.add("ScatterElements", longer, at, new, reduction=reduction)
    return graph.reshape(graph.add("Slice", changed, [0], [-1]), operand.shape)


def _places(
    whole: Sequence[Size],
    part: Sequence[Size],
    dimension_numbers: Any,
    indices: Int[Array, "*windows axes"],
    *,
    ignores_outside: bool,
) -> Int[Array, "*part"]:
    """Return the place in the flattened array of each value that a gather or a scatter moves.

    `jax.lax.GatherDimensionNumbers` explains the axes. A window that is partly outside the array is
    moved inside, or with `ignores_outside` it gets the place that follows the array's last.
    """
    window_axes, collapsed, indexed, batching, indices_batching = dimension_numbers
    windowed = [axis for axis in range(len(whole)) if axis not in (*collapsed, *batching)]
    other_axes = [axis for axis in range(len(part)) if axis not in window_axes]
    # For an axis of the whole, this has the axis of the part that runs along it.
    along = dict(zip(windowed, window_axes, strict=True))
    along |= {axis: other_axes[at] for axis, at in zip(batching, indices_batching, strict=True)}

    places, inside = jnp.zeros((), jnp.int32), jnp.ones((), bool)
    for number, axis in enumerate(indexed):
        start = jnp.expand_dims(indices[..., number].astype(jnp.int32), window_axes)
        clipped = start.clip(0, whole[axis] - (part[along[axis]] if axis in along else 1))
        places += clipped * math.prod(whole[axis + 1 :])
        inside &= start == clipped
    for axis, at in along.items():
        shape = [size if n == at else 1 for n, size in enumerate(part)]
        places += jax.lax.broadcasted_iota(jnp.int32, shape, at) * math.prod(whole[axis + 1 :])
    if ignores_outside:
        places = jnp.where(inside, places, math.prod(whole))
    return jnp.broadcast_to(places, part)


def _update_slice(whole: Array, part: Array, *starts: Array) -> Array:
    """Do what `dynamic_update_slice` does, with a scatter."""
    axes = tuple(range(whole.ndim))
    numbers = jax.lax.ScatterDimensionNumbers(axes, (), axes)
    return jax.lax.scatter(whole, jnp.stack(starts), part, numbers, mode="clip")
