"""Makes a run check what PyTorch's trace assumed of the sizes, which the exporter drops."""

import functools
import warnings
from collections.abc import Iterator
from typing import Any

import torch

# By the name of SymPy's class.
_OPERATORS = {
    "Add": "Add",
    "Mul": "Mul",
    "Max": "Max",
    "Min": "Min",
    "Mod": "Mod",
    "PythonMod": "Mod",
    "Equality": "Equal",
    "StrictLessThan": "Less",
    "LessThan": "LessOrEqual",
    "StrictGreaterThan": "Greater",
    "GreaterThan": "GreaterOrEqual",
    "And": "And",
    "Or": "Or",
}


def symbolic_sizes(program: Any) -> Iterator[tuple[Any, int, Any]]:
    """An input of the ONNX graph, an axis, and PyTorch's size there."""
    nodes = program.exported_program.graph.find_nodes(op="placeholder")
    examples = {node.name: node.meta.get("val") for node in nodes}
    for value in program.model.graph.inputs:
        for axis, size in enumerate(getattr(examples.get(value.name), "shape", ())):
            if isinstance(size, torch.SymInt):
                yield value, axis, size.node


def _is_about_strides(condition: Any) -> bool:
    """PyTorch traces as if no size were 0 or 1, and so notes that a stride is below its multiples."""
    if not condition.is_Relational or condition.is_Equality or "Mod" in str(condition):
        return False
    a, b = condition.args
    return a in (0, 1) or b in (0, 1) or any((x / y).cancel().is_integer for x, y in ((a, b), (b, a)))


class _Checker:
    def __init__(self, program: Any) -> None:
        self._graph = program.model.graph
        self._homes = {size.expr: (value, axis) for value, axis, size in symbolic_sizes(program)}

    def _add(self, op_type: str, *inputs: Any, name: str | None = None, **attributes: Any) -> Any:
        from onnxscript import ir  # not at the top, so that its absence gets a clear error

        node = ir.node(op_type, inputs, attributes, name=name)
        self._graph.append(node)
        return node.outputs[0]

    def _constant(self, number: int) -> Any:
        return self._add("Constant", value_ints=[number])

    def _value_of(self, formula: Any) -> Any:
        """Raises KeyError for what is not integer arithmetic on the inputs' sizes."""
        if formula.is_Integer:
            return self._constant(int(formula))
        if formula.is_Symbol or formula in self._homes:
            value, axis = self._homes[formula]
            return self._add("Shape", value, start=axis, end=axis + 1)
        kind, operands = type(formula).__name__, [self._value_of(each) for each in formula.args]
        if kind == "Unequality":
            return self._add("Not", self._add("Equal", *operands))
        if kind == "FloorDiv":
            multiple = self._add("Sub", operands[0], self._add("Mod", *operands))
            return self._add("Div", multiple, operands[1])
        return functools.reduce(functools.partial(self._add, _OPERATORS[kind]), operands)

    def require(self, condition: Any) -> None:
        text = str(condition)
        for symbol in sorted(condition.free_symbols & self._homes.keys(), key=str, reverse=True):
            value, axis = self._homes[symbol]
            text = text.replace(str(symbol), str(value.shape[axis]))
        message = f"PyTorch's trace holds only for sizes where {text}"
        try:
            holds = self._value_of(condition)
        except KeyError:
            warnings.warn(f"{message}, and a run does not check that", stacklevel=2)
            return
        # ONNX has no assertion, but a negative size is an error. An output is expanded by none of this
        # tensor's axes, so that the node is needed and costs nothing.
        size = self._add("Where", holds, self._constant(0), self._constant(-1))
        no_axes = self._add("Shape", self._add("ConstantOfShape", size, name=message), start=0, end=0)
        output = self._graph.outputs[0]
        output.name += ".unchecked"
        checked = self._add("Expand", output, no_axes)
        checked.type, checked.shape = output.type, output.shape
        self._graph.outputs[0] = checked


def check_assumptions(program: Any) -> None:
    checker = _Checker(program)
    size = next((size for _, _, size in symbolic_sizes(program)), None)
    for checks in size.shape_env.deferred_runtime_asserts.values() if size else ():
        for check in checks:
            if not _is_about_strides(check.expr):
                checker.require(check.expr)
