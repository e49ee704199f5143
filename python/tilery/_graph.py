"""Finished graphs, and the custom operators of ONNX models."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from tilery import _compiler
from tilery._convert import StrPath, to_name
from tilery._errors import Error, InvalidInput, InvalidModel
from tilery._kernel import Kernel, Tensor
from tilery._request import ModelProto, onnx_source
from tilery._schedule import Schedule

CustomOperators: TypeAlias = Mapping[str, Kernel | Schedule | Callable[..., Any]]


class Graph:
    """From `GraphBuilder.finish` or `from_onnx`. Compile it, tune it, or call it on the values of a builder.

    A call takes the inputs in order or by name. It returns a value, or a tuple of them.
    """

    __module__ = "tilery"

    def __init__(self, wrapped: _compiler.Graph) -> None:
        self._native = wrapped

    @property
    def input_names(self) -> tuple[str, ...]:
        return tuple(self._native.input_names())

    @property
    def output_names(self) -> tuple[str, ...]:
        return tuple(self._native.output_names())

    def __call__(self, /, *ordered: Any, **named: Any) -> Any:
        from tilery._builder import builder_of

        rest = self.input_names[len(ordered) :]
        if set(named) != set(rest) or len(ordered) > len(self.input_names):
            given = f"{len(ordered)} in order and {list(named)} by name"
            raise InvalidInput(f"the graph takes {list(self.input_names)}, but is given {given}")
        arguments = [*ordered, *(named[name] for name in rest)]
        return builder_of(arguments).call(self, *arguments)

    def __str__(self) -> str:
        return self._native.text()

    def __repr__(self) -> str:
        return f"<tilery.Graph {list(self.input_names)} -> {list(self.output_names)}>"


def _native_kernel(kernel: object) -> _compiler.Kernel | None:
    if isinstance(kernel, Schedule):
        return kernel._native.kernel()
    return kernel._native if isinstance(kernel, Kernel) else None


def native_graph(model: object) -> _compiler.Graph | None:
    if kernel := _native_kernel(model):
        return _compiler.Graph(kernel)
    return model._native if isinstance(model, Graph) else None


def _define(key: str, given: Any, inputs: list[Tensor], attributes: dict[str, Any]) -> _compiler.Kernel:
    if kernel := _native_kernel(given):
        if attributes:
            raise InvalidModel(f"the node has the attributes {list(attributes)}, which only a function takes")
        return kernel
    try:
        inspect.signature(given).bind(*inputs, **attributes)
    except TypeError as error:
        raise InvalidModel(f"the node has {len(inputs)} inputs and {list(attributes)}: {error}") from None
    result = given(*inputs, **attributes)
    return _native_kernel(result) or Kernel(inputs, result, key.rpartition("::")[2])._native


def native_operators(custom_ops: CustomOperators | None) -> _compiler.CustomOperators:
    def wrap(key: str, given: Any) -> Any:
        if not callable(given):
            raise InvalidInput(f"the custom operator {key!r} must be a kernel or a function, not {given!r}")

        def define(inputs: list[_compiler.Tensor], attributes: dict[str, _compiler.Attribute]) -> Any:
            values = {name: attribute.value() for name, attribute in attributes.items()}
            try:
                return _define(key, given, [Tensor(each) for each in inputs], values)
            except Error as error:
                raise type(error)(f"the custom operator {key!r}: {error}") from error

        return define

    return {to_name(key): wrap(key, given) for key, given in (custom_ops or {}).items()}


def from_onnx(model: StrPath | bytes | ModelProto, custom_ops: CustomOperators | None = None) -> Graph:
    """An ONNX model as a graph. Its nodes are imported at each call, for the shapes that it is given.

    The arguments are as for `compile`.
    """
    source, is_path = onnx_source(model)
    read = _compiler.Graph.from_path if is_path else _compiler.Graph.from_bytes
    return Graph(read(source, native_operators(custom_ops)))
