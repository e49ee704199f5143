from __future__ import annotations

import contextlib
import json
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from tilery import _runtime
from tilery._convert import StrPath, encode_path, memory_file, to_integer
from tilery._errors import InvalidInput
from tilery._measuring import partitioned_request
from tilery._model import Artifact
from tilery._request import ModelLike, Subject, is_torch_module, to_range
from tilery._target import TargetLike
from tilery.backends import Backend, Measured

if TYPE_CHECKING:
    from tilery._graph import CustomOperators

Dims: TypeAlias = Mapping[str, int | tuple[int, int]]


class TorchModule(Protocol):
    """What stands for torch.nn.Module, so that Tilery does not depend on that package."""

    training: bool


@contextlib.contextmanager
def _source(
    model: Any, dims: Dims | None, example_inputs: Any, dynamic_shapes: Any
) -> Iterator[tuple[ModelLike, Dims | None]]:
    """A PyTorch module is exported, and its sizes are held to those for which the export is right."""
    if not is_torch_module(model):
        if example_inputs is not None or dynamic_shapes is not None:
            raise InvalidInput("example_inputs and dynamic_shapes are for a torch.nn.Module")
        yield model, dims
        return
    from tilery._torch_export import exported

    with exported(model, example_inputs, dynamic_shapes) as (path, ranges):
        for name, size in (dims or {}).items():
            low, high = to_range(name, size)
            least, most = ranges.get(name, (low, high))
            if low < least or high > most:
                raise InvalidInput(f"PyTorch's trace holds only where {name!r} is from {least} to {most}")
            ranges[name] = low, high
        yield path, ranges


def _is_same(a: StrPath, b: StrPath) -> bool:
    return os.path.realpath(encode_path(a)) == os.path.realpath(encode_path(b))


def compile(
    model: ModelLike | TorchModule,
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
    backends: Sequence[Backend] | None = None,
    partition: str | Measured = "prefer-external",
    example_inputs: Any = None,
    dynamic_shapes: Any = None,
) -> Artifact:
    """Compiles a model, without the GIL.

    Args:
        model: An ONNX file's path or contents, an onnx.ModelProto, a Graph, a te.Kernel or te.Schedule,
            or a torch.nn.Module.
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
        backends: Your own, besides those that the target's `libs` name.
        partition: "prefer-external" gives back ends every match. "measured", or a `backends.Measured`, gives
            each region to the fastest, and keeps the times in `db`.
        example_inputs: For a PyTorch module: a tensor, or a tuple or dict of the arguments of `forward`.
        dynamic_shapes: Its sizes that stay symbolic, as for `torch.onnx.export`: {"x": {0: "batch"}}.
    """
    for kept, what in ((model, "the model"), (db, "the tuning records")):
        if isinstance(kept, str | os.PathLike) and weights is not None and _is_same(kept, weights):
            raise InvalidInput(f"writing the weights there would replace {what}")
    targets = target if target is None or isinstance(target, list | tuple) else [target]
    dump_path, db_path, weights_path = (
        b"" if path is None else encode_path(path) for path in (dump, db, weights)
    )
    with _source(model, dims, example_inputs, dynamic_shapes) as (source, sizes), memory_file() as output:
        subject = Subject(source, shapes, sizes, output_names, winograd, custom_ops, pins, ties, backends)
        request = partitioned_request(subject, targets, partition, db)
        limit = to_integer(weights_limit, "weights_limit")
        report = json.loads(request.compile(dump_path, db_path, weights_path, limit, output.fileno()))
        for warning in report["warnings"]:
            warnings.warn(warning, stacklevel=2)
        return Artifact(_runtime.Artifact.open_descriptor(output.fileno()), report)
