"""Builds an ONNX graph one operation at a time, and keeps it small."""

import ast
import collections
import hashlib
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

OPSET = 18
_IR_VERSION = 8  # The oldest that has this opset, so that older runtimes open the file.
_FEWEST_TO_PACK = 1000  # A constant with fewer values is stored as it is.

Value = Any  # The name of a tensor in the graph, or a constant array.
Size = Any  # An int, or one of JAX's expressions of symbols, such as floordiv(frames + 1, 2).


class Tensor(NamedTuple):
    """A value with its type, as the inputs and outputs of a graph need it."""

    value: Value
    dtype: Any  # One of NumPy's types, or that of JAX's keys.
    shape: Sequence[Size]


def element_type(dtype: DTypeLike) -> int:
    """Return ONNX's code for the type in which the graph holds such values."""
    return helper.np_dtype_to_tensor_dtype(held_type(dtype))


def held_type(dtype: DTypeLike) -> np.dtype:
    """Return int64 for every signed integer, since ONNX wants that for indices and shapes."""
    return np.dtype(np.int64 if np.dtype(dtype).kind == "i" else dtype)


class Graph:
    """A graph under construction. Equal constants and equal operations are stored only once.

    Attributes:
        symbols: for each symbol that a shape may have, its value as a scalar of the graph.
        bytes: the size of its constants.
    """

    def __init__(self) -> None:
        self.symbols: dict[str, Value] = {}
        self.bytes = 0
        self._numbers = itertools.count()
        self._constants: dict[Any, str] = {}
        self._initializers: list[onnx.TensorProto] = []
        # Both have an entry for the whole graph, and one for each subgraph that is being built.
        self._nodes: list[list[onnx.NodeProto]] = [[]]
        self._results: collections.ChainMap[Any, list[str]] = collections.ChainMap()

    def add(self, operator: str, *inputs: Value, **attributes: Any) -> str:
        """Add an operation, and return its result."""
        return self.add_several(1, operator, *inputs, **attributes)[0]

    def add_several(
        self, count: int, operator: str, *inputs: Value, **attributes: Any
    ) -> list[str]:
        """Add an operation that has `count` results."""
        node = helper.make_node(operator, [self._name(x) for x in inputs], [], **attributes)
        if (key := node.SerializeToString()) not in self._results:
            self._results[key] = [self._new_name() for _ in range(count)]
            node.output.extend(self._results[key])
            self._nodes[-1].append(node)
        return self._results[key]

    def cast(self, value: Value, dtype: DTypeLike) -> Value:
        if not isinstance(value, str):
            return np.asarray(value).astype(dtype)
        return self.add("Cast", value, to=element_type(dtype))

    def size(self, size: Size) -> Value:
        """Return a size as a scalar."""
        return self._evaluate(ast.parse(str(size).replace("^", "**"), mode="eval").body)

    def sizes(self, sizes: Sequence[Size]) -> Value:
        """Return several sizes as a vector."""
        if all(map(is_fixed, sizes)):
            return np.array(sizes, np.int64)
        each = [[n] if is_fixed(n) else self.add("Unsqueeze", self.size(n), [0]) for n in sizes]
        return self.add("Concat", *each, axis=0)

    def reshape(self, value: Value, shape: Sequence[Size]) -> str:
        if sum(not is_fixed(n) for n in shape) == 1:
            shape = [n if is_fixed(n) else -1 for n in shape]
        return self.add("Reshape", value, self.sizes(shape))

    def subgraph(
        self,
        inputs: Sequence[tuple[DTypeLike, Sequence[Size]]],
        body: Callable[..., Sequence[Tensor]],
    ) -> onnx.GraphProto:
        """Return the body of a loop or a branch. It may use every value that exists so far."""
        arguments = [Tensor(self._new_name(), *kind) for kind in inputs]
        self._nodes.append([])
        self._results = self._results.new_child()
        results = body(*(argument.value for argument in arguments))
        graph = self._finish(arguments, {self._new_name(): result for result in results})
        self._nodes.pop()
        self._results = self._results.parents
        return graph

    def model(self, inputs: Sequence[Tensor], outputs: Mapping[str, Tensor]) -> onnx.ModelProto:
        """Return the operations and the constants that these outputs need, as a model."""
        graph = self._finish(inputs, outputs)
        used = _names_used(graph.node)
        graph.initializer.extend(each for each in self._initializers if each.name in used)
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)

    def _finish(self, inputs: Sequence[Tensor], outputs: Mapping[str, Tensor]) -> onnx.GraphProto:
        nodes = [
            helper.make_node("Identity", [self._name(output.value)], [name])
            for name, output in outputs.items()
        ]
        needed = _names_used(nodes)
        for node in reversed(self._nodes[-1]):
            if needed.intersection(node.output):
                nodes.append(node)
                needed |= _names_used([node])
        return helper.make_graph(
            nodes[::-1],
            "jaxslt",
            [_declaration(each.value, each) for each in inputs],
            [_declaration(name, each) for name, each in outputs.items()],
        )

    def _new_name(self) -> str:
        return np.base_repr(next(self._numbers), 36)

    def _name(self, value: Value) -> str:
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        array = array.astype(held_type(array.dtype), copy=False)
        key = (array.dtype, array.shape, hashlib.sha256(array.tobytes()).digest())
        if key not in self._constants:
            self._constants[key] = self._store(array)
        return self._constants[key]

    def _store(self, array: np.ndarray) -> str:
        """Store a constant without loss. A runtime unpacks it once, when it opens the file.

        A rounded matrix has few distinct values. It is stored as those, with an index for each.
        """
        name = self._new_name()
        if array.dtype == np.float32 and array.size >= _FEWEST_TO_PACK:
            values, indices = np.unique(array, return_inverse=True)
            indices = indices.reshape(array.shape).astype(np.min_scalar_type(len(values) - 1))
            if values.nbytes + indices.nbytes < 0.75 * array.nbytes:
                wide = self._new_name()
                self._nodes[0] += [
                    helper.make_node("Cast", [self._name(indices)], [wide], to=element_type(int)),
                    helper.make_node("Gather", [self._name(values), wide], [name]),
                ]
                return name
        self.bytes += array.nbytes
        self._initializers.append(numpy_helper.from_array(array, name))
        return name

    def _evaluate(self, expression: ast.expr) -> Value:
        """Compute one of JAX's expressions of symbols. Their syntax is Python's."""
        match expression:
            case ast.Constant(value=number):
                return np.array(number, np.int64)
            case ast.Name(id=symbol):
                return self.symbols[symbol]
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return self.add("Neg", self._evaluate(operand))
            case ast.BinOp(left=left, op=sign, right=right):
                operators = {ast.Add: "Add", ast.Sub: "Sub", ast.Mult: "Mul", ast.Pow: "Pow"}
                return self.add(operators[type(sign)], self._evaluate(left), self._evaluate(right))
            case ast.Call(func=ast.Name(id=function), args=arguments):
                left, right = map(self._evaluate, arguments)
                if function == "floordiv":  # ONNX's Div would round a negative number up.
                    multiple = self.add("Sub", left, self.add("Mod", left, right))
                    return self.add("Div", multiple, right)
                return self.add({"mod": "Mod", "max": "Max", "min": "Min"}[function], left, right)
        raise NotImplementedError(ast.unparse(expression))


def is_fixed(size: Size) -> bool:
    """Tell whether a size is a number, and does not depend on the input."""
    return isinstance(size, int | np.integer)


def _declaration(name: str, tensor: Tensor) -> onnx.ValueInfoProto:
    shape = [n if isinstance(n, str) else int(n) if is_fixed(n) else None for n in tensor.shape]
    return helper.make_tensor_value_info(name, element_type(tensor.dtype), shape)


def _names_used(nodes: Sequence[onnx.NodeProto]) -> set[str]:
    """Return the inputs of these operations, and of those in their subgraphs."""
    names: set[str] = set()
    for node in nodes:
        names.update(node.input, *(_names_used(each.g.node) for each in node.attribute))
    return names
