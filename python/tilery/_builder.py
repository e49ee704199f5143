from __future__ import annotations

import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from tilery import _compiler
from tilery._convert import decode, to_integer, to_name, to_output, to_type_name
from tilery._errors import InvalidInput
from tilery._expr import Expr, native, native_constant
from tilery._graph import Graph, native_graph
from tilery._kernel import Kernel
from tilery._schedule import Schedule
from tilery._value import Value
from tilery.te import dim

# The inputs of these have one type, so Python's integers take it too. Elsewhere they are int64.
_OF_ONE_TYPE = frozenset(
    {"Add", "Sub", "Mul", "Div", "Mod", "Pow", "Min", "Max", "Sum", "Mean", "Clip", "Where", "Range", "PRelu"}
    | {"Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "MatMul", "Gemm", "Concat"}
    | {"BitShift", "BitwiseAnd", "BitwiseOr", "BitwiseXor"}
)


def builder_of(arguments: Iterable[Any]) -> GraphBuilder:
    for argument in arguments:
        if isinstance(argument, Value):
            return argument.builder
    raise InvalidInput(
        "no argument is a value of a GraphBuilder; to run on arrays, use tilery.compile or te.build first"
    )


def _is_plain(value: Any) -> bool:
    """Whether it is made of Python's own numbers, and so has no type yet."""
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return type(value) in (bool, int, float)


def _plain_array(value: Any, dtype: str | None) -> Any:
    try:
        array = np.array(value)
        if array.dtype.kind == "f" and array.size > 0 and "float" not in (dtype or "float"):
            raise InvalidInput(f"{dtype} cannot hold {value!r}")
        dtype = dtype or (
            "int64" if array.size == 0 else {"f": "float32", "b": "bool"}.get(array.dtype.kind, "int64")
        )
        with np.errstate(over="raise"):
            return np.array(value, _numpy_type(dtype))
    except (ValueError, ArithmeticError) as error:
        raise InvalidInput(f"cannot make a constant of {value!r}: {error}") from None


def _numpy_type(name: str) -> Any:
    return to_output(np.empty(0, np.uint8), name).dtype if name == "bfloat16" else np.dtype(name)


def _attribute(name: str, value: Any) -> _compiler.Attribute:
    def scalar(item: Any) -> Any:
        if isinstance(item, numbers.Integral | np.bool_):
            return to_integer(int(item), f"the attribute {name!r}", -(2**63))
        if isinstance(item, type | np.dtype):
            return decode(to_type_name(item))
        return float(item) if isinstance(item, numbers.Real) else item

    if isinstance(value, np.ndarray):
        value = native_constant(value, f"the attribute {name!r}")
    elif isinstance(value, list | tuple | range):
        value = [scalar(item) for item in value]
    try:
        return _compiler.Attribute(native_graph(value) or scalar(value))
    except TypeError:
        raise InvalidInput(f"the attribute {name!r} cannot be {value!r}") from None


def _sizes(name: str, shape: Sequence[int | str | Expr]) -> list[_compiler.Expr]:
    if isinstance(shape, str) or not isinstance(shape, Sequence):
        raise InvalidInput(f"the shape of {name!r} must be a sequence of sizes, not {shape!r}")
    return [native(dim(size) if isinstance(size, str) else size) for size in shape]


class GraphBuilder:
    """Builds a graph from inputs, constants, the functions of `tilery.ops`, and other graphs and kernels.

    Each node is checked as it is added.
    """

    __module__ = "tilery"

    def __init__(self, name: str = "graph") -> None:
        self._native = _compiler.GraphBuilder(to_name(name))

    def input(self, name: str, shape: Sequence[int | str | Expr], dtype: Any = "float32") -> Value:
        """A size that is a name, or a `te.dim`, is symbolic."""
        sizes = _sizes(name, shape)
        return Value(self, self._native.input(to_name(name), sizes, decode(to_type_name(dtype))))

    def constant(self, value: Any, dtype: Any = None) -> Value:
        """A copy of an array. Python's own floats become float32, and its integers int64."""
        name = None if dtype is None else decode(to_type_name(dtype))
        if _is_plain(value):
            value = _plain_array(value, name)
        result = Value(self, self._native.constant(native_constant(value, "a constant")))
        return result if name in (None, result.dtype) else result.astype(name)

    def _as_value(self, given: Any, like: Value | None = None) -> Value:
        """A value, an array, a size, or a list of sizes. What has no type of its own takes that of `like`."""
        if isinstance(given, Value):
            return given
        if isinstance(given, Expr):
            return Value(
                self, self._native.scalar(native(given), (self.constant(0) if like is None else like)._native)
            )
        if isinstance(given, list | tuple) and any(isinstance(size, Expr) for size in given):
            return Value(self, self._native.sizes([native(size) for size in given]))
        return self.constant(given, like.dtype if like is not None and _is_plain(given) else None)

    def on_device(self, value: Any, device: str) -> Value:
        """The same value, computed on a device such as "cpu" or "cuda:1"."""
        return Value(self, self._native.on_device(self._as_value(value)._native, to_name(device)))

    def call_driver(self, function: str, inputs: Sequence[Any], shape: Sequence[Any], dtype: Any) -> Value:
        """In a back end's loops: a C function that computes a tensor, given a device's handle."""
        values = [self._as_value(each)._native for each in inputs]
        return Value(
            self,
            self._native.call_driver(
                to_name(function), values, _sizes(function, shape), decode(to_type_name(dtype))
            ),
        )

    def _operands(self, op_type: str, inputs: Sequence[Any]) -> list[_compiler.Value | None]:
        typed = [
            each if each is None or _is_plain(each) or isinstance(each, Expr) else self._as_value(each)
            for each in inputs
        ]
        if op_type == "Where" and all(map(_is_plain, typed[1:])) and float in map(type, typed[1:]):
            typed[1:] = [self.constant(each, "float32") for each in typed[1:]]
        tensors = [
            each
            for each in typed[op_type == "Where" :]
            if isinstance(each, Value) and each._native.is_tensor()
        ]
        floats = [each for each in tensors if each.dtype in ("float16", "bfloat16", "float32", "float64")]

        def operand(position: int, given: Any) -> Value:
            if op_type in _OF_ONE_TYPE and (op_type, position) != ("Where", 0) and tensors:
                return self._as_value(given, tensors[0])
            # Resize's scales are float32 whatever its input.
            is_float = (
                _is_plain(given) and _plain_array(given, None).dtype.kind == "f" and op_type != "Resize"
            )
            return self._as_value(given, floats[0] if is_float and floats else None)

        return [None if each is None else operand(i, each)._native for i, each in enumerate(typed)]

    def _results(self, results: list[_compiler.Value]) -> Any:
        values = tuple(Value(self, result) for result in results)
        return values[0] if len(values) == 1 else values

    def op(
        self,
        op_type: str,
        /,
        *inputs: Any,
        name: str = "",
        outputs: int | None = None,
        captured: Sequence[Any] = (),
        **attributes: Any,
    ) -> Any:
        """Adds an ONNX operator, as of the newest opset. Returns its output, or a tuple of several.

        Args:
            op_type: Such as "Conv" or "com.microsoft::FastGelu".
            inputs: Values, arrays, numbers, or lists of numbers or sizes. None leaves one out.
            name: For messages and profiles.
            outputs: How many. By default, those that the operator always has.
            captured: The last inputs of the graphs among the attributes.
            attributes: None leaves one at its default.
        """
        given = {key: _attribute(key, value) for key, value in attributes.items() if value is not None}
        count = 0 if outputs is None else to_integer(outputs, "outputs", 1)
        extra = [self._as_value(each)._native for each in captured]
        operands = self._operands(to_name(op_type), inputs)
        return self._results(self._native.node(op_type, operands, given, to_name(name), count, extra))

    def call(self, callee: Graph | Kernel | Schedule, *inputs: Any) -> Any:
        """What `callee(*inputs)` does, even if no input is a value."""
        graph = native_graph(callee)
        if not graph:
            raise InvalidInput(f"expected a graph or a kernel, not a {type(callee).__name__}")
        return self._results(self._native.call(graph, [self._as_value(each)._native for each in inputs]))

    def finish(self, outputs: Mapping[str, Any] | None = None, /, **named: Any) -> Graph:
        """The graph from the inputs to these outputs, which are given by name. The builder can go on."""
        if outputs is not None and not isinstance(outputs, Mapping):
            raise InvalidInput("outputs need names: finish(y=value), or finish({'y': value})")
        pairs = [*(outputs or {}).items(), *named.items()]
        return Graph(
            self._native.finish([(to_name(name), self._as_value(value)._native) for name, value in pairs])
        )
