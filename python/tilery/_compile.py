from __future__ import annotations

import json
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Protocol, TypeAlias, runtime_checkable

from tilery import _runtime
from tilery._convert import StrPath, encode_path, to_integer, to_name
from tilery._errors import InvalidInput
from tilery._model import Artifact
from tilery._target import Target, TargetLike, spelling_of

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


def onnx_source(model: object) -> tuple[bytes, bool]:
    """The model's path or contents, and whether it is a path."""
    if isinstance(model, str | os.PathLike):
        return encode_path(model), True
    if isinstance(model, bytes | bytearray | memoryview):
        return bytes(model), False
    if isinstance(model, ModelProto):
        return model.SerializeToString(), False
    raise InvalidInput(f"the model must be a path, bytes or an onnx.ModelProto, not a {type(model).__name__}")


def _shape(name: str, shape: Sequence[int]) -> list[int]:
    if not isinstance(shape, Iterable):
        raise InvalidInput(f"the shape of {name!r} must be a sequence of integers, not {shape!r}")
    return [to_integer(size, f"a size in the shape of {name!r}") for size in shape]


def _range(name: str, size: int | tuple[int, int]) -> tuple[int, int]:
    low, high = size if isinstance(size, tuple | list) and len(size) == 2 else (size, size)
    low = to_integer(low, f"dimension {name!r}")
    return low, to_integer(high, f"the upper end of dimension {name!r}", low)


def _is_same(a: StrPath, b: StrPath) -> bool:
    return os.path.realpath(encode_path(a)) == os.path.realpath(encode_path(b))


def make_request(
    model: ModelLike,
    targets: Sequence[TargetLike],
    shapes: Mapping[str, Sequence[int]] | None,
    dims: Mapping[str, int | tuple[int, int]] | None,
    output_names: Sequence[str] | None,
    winograd: bool,
    custom_ops: CustomOperators | None,
    pins: Mapping[str, str] | None,
    ties: str = "even",
) -> _compiler.Request:
    # Imported here, because they load LLVM.
    from tilery import _compiler, _graph

    if isinstance(output_names, str):
        raise InvalidInput("output_names must be a list of names, not one string")
    graph = _graph.native_graph(model)
    if graph and custom_ops:
        raise InvalidInput("custom_ops are for an ONNX model; give them to from_onnx")
    source: tuple[bytes | _compiler.Graph, bool] = (graph, False) if graph else onnx_source(model)
    return _compiler.Request(
        *source,
        [spelling_of(each) for each in targets],
        {to_name(name): _shape(name, shape) for name, shape in (shapes or {}).items()},
        {to_name(name): _range(name, size) for name, size in (dims or {}).items()},
        [to_name(name) for name in output_names or ()],
        bool(winograd),
        _graph.native_operators(custom_ops),
        {to_name(name): to_name(device) for name, device in (pins or {}).items()},
        to_name(ties),
    )


def compile(
    model: ModelLike,
    target: TargetLike | list[TargetLike] | tuple[TargetLike, ...] | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    dims: Mapping[str, int | tuple[int, int]] | None = None,
    *,
    output_names: Sequence[str] | None = None,
    dump: StrPath | None = None,
    weights: StrPath | None = None,
    weights_limit: int = 1024,
    winograd: bool = True,
    db: StrPath | None = None,
    custom_ops: CustomOperators | None = None,
    pins: Mapping[str, str] | None = None,
    ties: str = "even",
) -> Artifact:
    """Compiles a model, without the GIL.

    Args:
        model: An ONNX file's path or contents, an onnx.ModelProto, a Graph, or a te.Kernel or te.Schedule.
        target: What to compile for; a list gives several variants. The default is the current Target, or else
            "cpu", this machine's.
        shapes: Fixes inputs' shapes, by input name.
        dims: Fixes symbolic dimensions by name, or gives their inclusive (low, high) ranges.
        output_names: Tensors to compute instead of the model's outputs.
        dump: A folder for the IR after each pass, and the assembly.
        weights: A file for the weights of at least `weights_limit` bytes, which the artifact then leaves out.
        winograd: Whether convolutions may use Winograd's algorithm, which spreads a NaN across its tile.
        db: Records from `tune`, whose winners take the place of the default schedules.
        custom_ops: By "domain::Type": a kernel, or a function from a node's inputs and attributes to tensors.
        pins: Devices such as "cpu" or "cuda:1", by the name of a node, or by the start of names and "*".
        ties: Where a half goes when integers are requantised: "even" or "up".
    """
    if target is None:
        target = Target.current() or "cpu"
    targets = target if isinstance(target, list | tuple) else [target]
    request = make_request(model, targets, shapes, dims, output_names, winograd, custom_ops, pins, ties)
    for kept, what in ((model, "the model"), (db, "the tuning records")):
        if isinstance(kept, str | os.PathLike) and weights is not None and _is_same(kept, weights):
            raise InvalidInput(f"writing the weights there would replace {what}")
    dump_path, db_path, weights_path = (
        b"" if path is None else encode_path(path) for path in (dump, db, weights)
    )
    with open(os.memfd_create("tilery-artifact"), "rb", buffering=0) as output:
        limit = to_integer(weights_limit, "weights_limit")
        report = json.loads(request.compile(dump_path, db_path, weights_path, limit, output.fileno()))
        for warning in report["warnings"]:
            warnings.warn(warning, stacklevel=2)
        return Artifact(_runtime.Artifact.open_descriptor(output.fileno()), report)
