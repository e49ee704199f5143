"""The scalars of tensor expressions."""

from __future__ import annotations

import numbers
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from tilery import _compiler
from tilery._convert import decode, to_array, to_integer, to_type_name
from tilery._errors import InvalidInput

ExprLike: TypeAlias = "Expr | bool | int | float | np.generic"
ShapeLike: TypeAlias = "Iterable[Expr | int] | Expr | int"


def native(value: object) -> _compiler.Expr:
    if isinstance(value, Expr):
        return value._native
    if isinstance(value, bool | np.bool_):
        return _compiler.Expr.boolean(bool(value))
    if isinstance(value, numbers.Integral) and 2**63 <= int(value) < 2**64:
        return _compiler.Expr.integer(int(value) - 2**64).cast("uint64")
    if isinstance(value, numbers.Integral):
        return _compiler.Expr.integer(to_integer(value, "an integer in an expression", -(2**63)))
    if isinstance(value, numbers.Real):
        return _compiler.Expr.real(float(value))
    hint = "; index it" if hasattr(value, "shape") else ""
    raise InvalidInput(f"expected a number or an expression, not a {type(value).__name__}{hint}")


def native_shape(shape: ShapeLike) -> list[_compiler.Expr]:
    return [native(size) for size in (shape if isinstance(shape, Iterable) else [shape])]


def native_constant(value: Any, what: str) -> _compiler.Constant:
    type_name, array = to_array(value, what)
    return _compiler.Constant(decode(type_name), list(array.shape), array.tobytes())


def sizes_of(shape: list[_compiler.Expr]) -> tuple[Any, ...]:
    """Each is an int, or else an Expr."""
    return tuple(Expr(size) if (number := size.as_integer()) is None else number for size in shape)


def apply(operation: str, *operands: ExprLike) -> Expr:
    return Expr(_compiler.Expr.apply(operation, [native(operand) for operand in operands]))


def _is_value(operand: object) -> bool:
    """A size may meet a value of a graph, whose own operator then takes over."""
    return hasattr(operand, "builder")


class Expr:
    """One element or one size, with Python's operators. Use `&`, `|` and `~` on conditions."""

    __module__ = "tilery.te"
    __array_ufunc__ = None

    def __init__(self, wrapped: _compiler.Expr) -> None:
        self._native = wrapped

    @property
    def dtype(self) -> str:
        """NumPy's name for it, or "index" for a size or a position."""
        return self._native.dtype()

    def astype(self, dtype: Any) -> Expr:
        return Expr(self._native.cast(decode(to_type_name(dtype))))

    def __repr__(self) -> str:
        return self._native.text()

    def __bool__(self) -> bool:
        raise InvalidInput("an expression has no truth value yet: use te.where, te.maximum, `&` and `|`")

    def __hash__(self) -> int:
        return id(self)

    def _with(self, other: ExprLike, operation: str) -> Expr:
        return NotImplemented if _is_value(other) else apply(operation, self, other)

    def __neg__(self) -> Expr:
        return apply("neg", self)

    def __abs__(self) -> Expr:
        return apply("abs", self)

    def __invert__(self) -> Expr:
        return apply("not", self)

    def __eq__(self, other: ExprLike) -> Expr:  # type: ignore[override]
        return self._with(other, "equal")

    def __ne__(self, other: ExprLike) -> Expr:  # type: ignore[override]
        return ~(self == other)

    def __lt__(self, other: ExprLike) -> Expr:
        return self._with(other, "less")

    def __le__(self, other: ExprLike) -> Expr:
        return self._with(other, "less_equal")

    def __gt__(self, other: ExprLike) -> Expr:
        return NotImplemented if _is_value(other) else apply("less", other, self)

    def __ge__(self, other: ExprLike) -> Expr:
        return NotImplemented if _is_value(other) else apply("less_equal", other, self)

    def __add__(self, other: ExprLike) -> Expr:
        return self._with(other, "add")

    def __radd__(self, other: ExprLike) -> Expr:
        return apply("add", other, self)

    def __sub__(self, other: ExprLike) -> Expr:
        return self._with(other, "sub")

    def __rsub__(self, other: ExprLike) -> Expr:
        return apply("sub", other, self)

    def __mul__(self, other: ExprLike) -> Expr:
        return self._with(other, "mul")

    def __rmul__(self, other: ExprLike) -> Expr:
        return apply("mul", other, self)

    def __truediv__(self, other: ExprLike) -> Expr:
        return self._with(other, "div")

    def __rtruediv__(self, other: ExprLike) -> Expr:
        return apply("div", other, self)

    def __floordiv__(self, other: ExprLike) -> Expr:
        return self._with(other, "floor_div")

    def __rfloordiv__(self, other: ExprLike) -> Expr:
        return apply("floor_div", other, self)

    def __mod__(self, other: ExprLike) -> Expr:
        return self._with(other, "mod")

    def __rmod__(self, other: ExprLike) -> Expr:
        return apply("mod", other, self)

    def __pow__(self, other: ExprLike) -> Expr:
        return self._with(other, "pow")

    def __rpow__(self, other: ExprLike) -> Expr:
        return apply("pow", other, self)

    def __and__(self, other: ExprLike) -> Expr:
        return self._with(other, "and")

    def __rand__(self, other: ExprLike) -> Expr:
        return apply("and", other, self)

    def __or__(self, other: ExprLike) -> Expr:
        return self._with(other, "or")

    def __ror__(self, other: ExprLike) -> Expr:
        return apply("or", other, self)

    def __xor__(self, other: ExprLike) -> Expr:
        return self._with(other, "xor")

    def __rxor__(self, other: ExprLike) -> Expr:
        return apply("xor", other, self)

    def __lshift__(self, other: ExprLike) -> Expr:
        return self._with(other, "shift_left")

    def __rlshift__(self, other: ExprLike) -> Expr:
        return apply("shift_left", other, self)

    def __rshift__(self, other: ExprLike) -> Expr:
        return self._with(other, "shift_right")

    def __rrshift__(self, other: ExprLike) -> Expr:
        return apply("shift_right", other, self)
