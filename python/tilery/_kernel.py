"""Tensors of tensor expressions, and kernels."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from typing import Any

from tilery import _compiler
from tilery._convert import decode, to_name, to_type_name
from tilery._errors import InvalidInput
from tilery._expr import Expr, ExprLike, ShapeLike, native, native_constant, native_shape, sizes_of


class Tensor:
    """From `placeholder`, `weight` or `compute`. Indexing it gives an Expr."""

    __module__ = "tilery.te"

    def __init__(self, wrapped: _compiler.Tensor) -> None:
        self._native = wrapped

    @property
    def name(self) -> str:
        return self._native.name()

    @property
    def dtype(self) -> str:
        return self._native.dtype()

    @property
    def shape(self) -> tuple[Any, ...]:
        return sizes_of(self._native.shape())

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, indices: ExprLike | tuple[ExprLike, ...]) -> Expr:
        return Expr(
            self._native.at([native(i) for i in (indices if isinstance(indices, tuple) else [indices])])
        )

    def __iter__(self) -> None:
        raise InvalidInput(f"the tensor {self.name!r} cannot be iterated over; index it")

    def __repr__(self) -> str:
        return f"<te.Tensor {self.name}: {self.dtype}{list(self.shape)}>"


def placeholder(shape: ShapeLike, dtype: Any = "float32", name: str = "x") -> Tensor:
    """An input of a kernel."""
    return Tensor(
        _compiler.Tensor.placeholder(native_shape(shape), decode(to_type_name(dtype)), to_name(name))
    )


def weight(value: Any, name: str = "w") -> Tensor:
    """A copy of an array, which is known when compiling, so that a schedule may pack it then."""
    return Tensor(_compiler.Tensor.weight(native_constant(value, f"the weight {name!r}"), to_name(name)))


def compute(shape: ShapeLike, element: Callable[..., ExprLike], name: str = "t") -> Tensor:
    """The tensor that has `element(i, j, ...)` at each position."""
    sizes = native_shape(shape)
    try:
        inspect.signature(element).bind(*sizes)
    except TypeError as error:
        raise InvalidInput(f"tensor {name!r} needs a function of {len(sizes)} indices: {error}") from None
    return Tensor(_compiler.Tensor.compute(sizes, lambda at: native(element(*map(Expr, at))), to_name(name)))


def _tensors(given: Tensor | Iterable[Tensor], what: str) -> list[_compiler.Tensor]:
    listed = list(given) if isinstance(given, list | tuple) else [given]
    for tensor in listed:
        if not isinstance(tensor, Tensor):
            raise InvalidInput(f"a kernel's {what} must be te.Tensors, not a {type(tensor).__name__}")
    return [tensor._native for tensor in listed if isinstance(tensor, Tensor)]


class Kernel:
    """A function from placeholders to computed tensors. Call it on values to add it to their graph."""

    __module__ = "tilery.te"

    def __init__(
        self, inputs: Tensor | Iterable[Tensor], outputs: Tensor | Iterable[Tensor], name: str = "kernel"
    ) -> None:
        self._native = _compiler.Kernel(
            _tensors(inputs, "inputs"), _tensors(outputs, "outputs"), to_name(name)
        )

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        from tilery._graph import Graph

        return Graph(_compiler.Graph(self._native))(*arguments, **named)
