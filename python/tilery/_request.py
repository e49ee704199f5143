"""A model and its options, as the compiler takes them."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, runtime_checkable

from tilery._convert import StrPath, encode_path, to_integer, to_name
from tilery._errors import InvalidInput
from tilery._target import TargetLike, spelling_of
from tilery.backends import Backend

if TYPE_CHECKING:
    from tilery import _compiler
    from tilery._graph import CustomOperators, Graph
    from tilery._kernel import Kernel
    from tilery._schedule import Schedule


@runtime_checkable
class ModelProto(Protocol):
    """What is needed of onnx.ModelProto, so that Tilery does not depend on that package."""

    def SerializeToString(self) -> bytes: ...


ModelLike: TypeAlias = "StrPath | bytes | ModelProto | Graph | Kernel | Schedule"


def is_torch_module(model: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(model, torch.nn.Module)


def onnx_source(model: object) -> tuple[bytes, bool]:
    """The model's path or contents, and whether it is a path."""
    if isinstance(model, str | os.PathLike):
        return encode_path(model), True
    if isinstance(model, bytes | bytearray | memoryview):
        return bytes(model), False
    if isinstance(model, ModelProto):
        return model.SerializeToString(), False
    raise InvalidInput(
        f"an ONNX model must be a path, bytes or an onnx.ModelProto, not {type(model).__name__!r}"
    )


def _shape(name: str, shape: Sequence[int]) -> list[int]:
    if not isinstance(shape, Iterable):
        raise InvalidInput(f"the shape of {name!r} must be a sequence of integers, not {shape!r}")
    return [to_integer(size, f"a size in the shape of {name!r}") for size in shape]


def to_range(name: str, size: int | tuple[int, int]) -> tuple[int, int]:
    low, high = size if isinstance(size, tuple | list) and len(size) == 2 else (size, size)
    low = to_integer(low, f"dimension {name!r}")
    return low, to_integer(high, f"the upper end of dimension {name!r}", low)


@dataclass(frozen=True)
class Subject:
    """A model and the options that decide its kernels, in a form that can be sent to another process."""

    model: ModelLike | Callable[[], ModelLike]
    shapes: Mapping[str, Sequence[int]] | None = None
    dims: Mapping[str, int | tuple[int, int]] | None = None
    output_names: Sequence[str] | None = None
    winograd: bool = True
    custom_ops: CustomOperators | None = None
    pins: Mapping[str, str] | None = None
    ties: str = "even"
    backends: Sequence[Backend] | None = None
    partition: str | None = None  # if its regions are measured, and not its schedules

    def request(self, targets: Sequence[TargetLike]) -> _compiler.Request:
        # Imported here, because they load LLVM.
        from tilery import _compiler, _graph

        if isinstance(self.output_names, str):
            raise InvalidInput("output_names must be a list of names, not one string")
        backends = self.backends or []
        if not isinstance(backends, list | tuple) or not all(isinstance(each, Backend) for each in backends):
            raise InvalidInput("backends must be a list of tilery.backends.Backend")
        model: Any = self.model
        if is_torch_module(model):
            raise InvalidInput(
                "only compile takes a PyTorch module; give the file that torch.onnx.export writes"
            )
        if callable(model) and not _graph.native_graph(model):
            model = model()
        graph = _graph.native_graph(model)
        if graph and self.custom_ops:
            raise InvalidInput("custom_ops are for an ONNX model; give them to from_onnx")
        source: tuple[bytes | _compiler.Graph, bool] = (graph, False) if graph else onnx_source(model)
        return _compiler.Request(
            *source,
            [spelling_of(each) for each in targets],
            {to_name(name): _shape(name, shape) for name, shape in (self.shapes or {}).items()},
            {to_name(name): to_range(name, size) for name, size in (self.dims or {}).items()},
            [to_name(name) for name in self.output_names or ()],
            bool(self.winograd),
            _graph.native_operators(self.custom_ops),
            {to_name(name): to_name(device) for name, device in (self.pins or {}).items()},
            to_name(self.ties),
            list(backends),
            self.partition or "prefer-external",
        )

    def workbench(self, target: TargetLike) -> _compiler.Workbench:
        from tilery import _compiler

        return _compiler.Workbench(self.request([target]), self.partition is not None)
