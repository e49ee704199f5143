from __future__ import annotations

from collections.abc import Sequence
from types import EllipsisType, NoneType
from typing import TYPE_CHECKING, Any

import numpy as np

from tilery import _compiler
from tilery._convert import decode, to_integer, to_type_name
from tilery._errors import InvalidInput
from tilery._expr import sizes_of

if TYPE_CHECKING:
    from tilery._builder import GraphBuilder

Axes = int | Sequence[int] | None
_END = 2**63 - 1


def _listed(items: tuple[Any, ...]) -> list[Any]:
    """From f(2, 3) or f((2, 3))."""
    return list(items[0] if len(items) == 1 and isinstance(items[0], Sequence | np.ndarray) else items)


class Value:
    """A tensor in a builder, with NumPy's operators and indexing. Numbers take the type of what they meet."""

    __module__ = "tilery"
    __array_ufunc__ = None

    def __init__(self, builder: GraphBuilder, wrapped: _compiler.Value) -> None:
        self.builder = builder
        self._native = wrapped

    @property
    def dtype(self) -> str:
        return self._native.dtype()

    @property
    def shape(self) -> tuple[Any, ...]:
        """Each size is an int, or a te.Expr that operators take in place of one."""
        return sizes_of(self._native.shape())

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def T(self) -> Value:
        return self.transpose()

    def __repr__(self) -> str:
        described = f"{self.dtype}{list(self.shape)}" if self._native.is_tensor() else "sequence or optional"
        return f"<tilery.Value {described}>"

    def __bool__(self) -> bool:
        raise InvalidInput("a value has no truth value until the graph runs: use ops.where, `&` and `|`")

    def __iter__(self) -> None:
        raise InvalidInput(
            "a value cannot be iterated over; an operator with several outputs needs outputs=N"
        )

    def __hash__(self) -> int:
        return id(self)

    def _op(self, op_type: str, *inputs: Any, **attributes: Any) -> Value:
        result: Value = self.builder.op(op_type, *inputs, **attributes)
        return result

    def astype(self, dtype: Any) -> Value:
        return self._op("Cast", self, to=decode(to_type_name(dtype)))

    def reshape(self, *shape: Any) -> Value:
        return self._op("Reshape", self, _listed(shape), allowzero=1)

    def transpose(self, *axes: Any) -> Value:
        order = [axis % self.ndim if -self.ndim <= axis < 0 else axis for axis in _listed(axes)]
        return self._op("Transpose", self, perm=order or None)

    def _reduce(self, op_type: str, axis: Axes, keepdims: bool) -> Value:
        axes = list(range(self.ndim)) if axis is None else _listed((axis,))
        return self._op(op_type, self, axes, keepdims=keepdims, noop_with_empty_axes=1)

    def sum(self, axis: Axes = None, keepdims: bool = False) -> Value:
        """As in NumPy, bools and integers are summed in 64 bits."""
        wide = self if self._is_float else self.astype("uint64" if "uint" in self.dtype else "int64")
        return wide._reduce("ReduceSum", axis, keepdims)

    def mean(self, axis: Axes = None, keepdims: bool = False) -> Value:
        if not self._is_float:
            raise InvalidInput(f"`mean` takes floats, not {self.dtype}: use astype")
        return self._reduce("ReduceMean", axis, keepdims)

    def min(self, axis: Axes = None, keepdims: bool = False) -> Value:
        return self._reduce("ReduceMin", axis, keepdims)

    def max(self, axis: Axes = None, keepdims: bool = False) -> Value:
        return self._reduce("ReduceMax", axis, keepdims)

    def __getitem__(self, key: Any) -> Value:
        """Takes integers, slices, None, an ellipsis, and one list or value of indices."""
        parts = list(key) if isinstance(key, tuple) else [key]
        skipped = self.ndim - len([part for part in parts if part is not None and part is not ...])
        ellipses = [i for i, part in enumerate(parts) if part is ...]
        if skipped < 0 or len(ellipses) > 1:
            raise InvalidInput(f"{self!r} cannot be indexed with {key!r}")
        for i in ellipses:
            # Even if it stands for no axis, it separates the indices around it.
            parts[i : i + 1] = [slice(None) if skipped else ...] * max(skipped, 1)
        picked = [i for i, part in enumerate(parts) if not isinstance(part, slice | NoneType | EllipsisType)]
        indices = {i: self.builder._as_value(parts[i]) for i in picked}
        if any(index.dtype == "bool" for index in indices.values()):
            raise InvalidInput("a mask cannot be an index; use ops.compress or ops.where")
        # Otherwise NumPy would move the new axes to the front.
        lists = [index for index in indices.values() if index.ndim > 0]
        if len(lists) > 1 or (lists and picked[-1] - picked[0] >= len(picked)):
            raise InvalidInput(
                "one list of indices is allowed, with any integers beside it; use ops.gather_nd"
            )

        result, axis = self, 0
        for i, part in enumerate(parts):
            if part is ...:
                continue
            if part is None:
                result = self._op("Unsqueeze", result, [axis])
            elif i in indices:
                result = self._op("Gather", result, indices[i], axis=axis)
            elif any(end is not None for end in (part.start, part.stop, part.step)):
                result = result._slice(axis, part)
            axis += indices[i].ndim if i in indices else 1
        return result

    def _slice(self, axis: int, part: slice) -> Value:
        step = 1 if part.step is None else to_integer(part.step, "a slice's step", -_END)
        start, stop = part.start, part.stop
        if step < 0:
            # Going backwards, ONNX clamps a start that is too low to the first element, and NumPy to none.
            start, stop = (None if end is None else -1 - end for end in (start, stop))
            flipped = self._op("Slice", self, [-1], [-_END], [axis], [-1])
            return flipped._slice(axis, slice(start, stop, -step))
        ends = [0 if start is None else start], [_END if stop is None else stop]
        return self._op("Slice", self, *ends, [axis], [step])

    @property
    def _is_float(self) -> bool:
        return "float" in self.dtype

    def _divide(self, a: Any, b: Any) -> Value:
        if not self._is_float:
            raise InvalidInput(f"`/` takes floats, not {self.dtype}: use `//`, or astype")
        return self._op("Div", a, b)

    def _remainder(self, a: Any, b: Any) -> Value:
        if not self._is_float:
            return self._op("Mod", a, b)
        truncated = self._op("Mod", a, b, fmod=1)
        divisor = self.builder._as_value(b, self)
        return self._op(
            "Where", (truncated != 0) & ((truncated < 0) != (divisor < 0)), truncated + divisor, truncated
        )

    def _floor_divide(self, a: Any, b: Any) -> Value:
        dividend, divisor = self.builder._as_value(a, self), self.builder._as_value(b, self)
        if self._is_float:
            rest = self._op("Mod", dividend, divisor, fmod=1)
            is_rounded_up = (rest != 0) & ((rest < 0) != (divisor < 0))
            quotient = self._op("Round", (dividend - rest) / divisor) - is_rounded_up.astype(self.dtype)
            return self._op("Where", divisor == 0, dividend / divisor, quotient)
        is_rounded_up = (dividend % divisor != 0) & ((dividend < 0) != (divisor < 0))
        return self._op("Div", dividend, divisor) - is_rounded_up.astype(self.dtype)

    def _logic(self, op_type: str, *inputs: Any) -> Value:
        return self._op(op_type if self.dtype == "bool" else f"Bitwise{op_type}", *inputs)

    def _shift(self, a: Any, b: Any, direction: str) -> Value:
        return self._op("BitShift", a, b, direction=direction)

    def __lshift__(self, other: Any) -> Value:
        return self._shift(self, other, "LEFT")

    def __rshift__(self, other: Any) -> Value:
        return self._shift(self, other, "RIGHT")

    def __neg__(self) -> Value:
        return self._op("Neg", self)

    def __abs__(self) -> Value:
        return self._op("Abs", self)

    def __invert__(self) -> Value:
        return self._logic("Not", self)

    def __eq__(self, other: Any) -> Value:  # type: ignore[override]
        return self._op("Equal", self, other)

    def __ne__(self, other: Any) -> Value:  # type: ignore[override]
        return ~self._op("Equal", self, other)

    def __lt__(self, other: Any) -> Value:
        return self._op("Less", self, other)

    def __le__(self, other: Any) -> Value:
        return self._op("LessOrEqual", self, other)

    def __gt__(self, other: Any) -> Value:
        return self._op("Greater", self, other)

    def __ge__(self, other: Any) -> Value:
        return self._op("GreaterOrEqual", self, other)

    def __add__(self, other: Any) -> Value:
        return self._op("Add", self, other)

    def __radd__(self, other: Any) -> Value:
        return self._op("Add", other, self)

    def __sub__(self, other: Any) -> Value:
        return self._op("Sub", self, other)

    def __rsub__(self, other: Any) -> Value:
        return self._op("Sub", other, self)

    def __mul__(self, other: Any) -> Value:
        return self._op("Mul", self, other)

    def __rmul__(self, other: Any) -> Value:
        return self._op("Mul", other, self)

    def __matmul__(self, other: Any) -> Value:
        return self._op("MatMul", self, other)

    def __rmatmul__(self, other: Any) -> Value:
        return self._op("MatMul", other, self)

    def __truediv__(self, other: Any) -> Value:
        return self._divide(self, other)

    def __rtruediv__(self, other: Any) -> Value:
        return self._divide(other, self)

    def __floordiv__(self, other: Any) -> Value:
        return self._floor_divide(self, other)

    def __rfloordiv__(self, other: Any) -> Value:
        return self._floor_divide(other, self)

    def __mod__(self, other: Any) -> Value:
        return self._remainder(self, other)

    def __rmod__(self, other: Any) -> Value:
        return self._remainder(other, self)

    def __pow__(self, other: Any) -> Value:
        return self._op("Pow", self, other)

    def __rpow__(self, other: Any) -> Value:
        return self._op("Pow", other, self)

    def __and__(self, other: Any) -> Value:
        return self._logic("And", self, other)

    def __rand__(self, other: Any) -> Value:
        return self._logic("And", other, self)

    def __or__(self, other: Any) -> Value:
        return self._logic("Or", self, other)

    def __ror__(self, other: Any) -> Value:
        return self._logic("Or", other, self)

    def __xor__(self, other: Any) -> Value:
        return self._logic("Xor", self, other)

    def __rxor__(self, other: Any) -> Value:
        return self._logic("Xor", other, self)
