from __future__ import annotations

import json
import os
import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from tilery import _runtime
from tilery._convert import StrPath, encode_path, to_integer
from tilery._errors import InvalidInput
from tilery._measuring import Subject, partitioned_request
from tilery._model import Artifact
from tilery._request import ModelLike
from tilery._target import TargetLike
from tilery.backends import Backend, Measured

if TYPE_CHECKING:
    from tilery._graph import CustomOperators


def _is_same(a: StrPath, b: StrPath) -> bool:
    return os.path.realpath(encode_path(a)) == os.path.realpath(encode_path(b))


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
    backends: Sequence[Backend] | None = None,
    partition: str | Measured = "prefer-external",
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
        backends: Your own, besides those that the target's `libs` name.
        partition: "prefer-external" gives back ends every match. "measured", or a `backends.Measured`, gives
            each region to the fastest, and keeps the times in `db`.
    """
    for kept, what in ((model, "the model"), (db, "the tuning records")):
        if isinstance(kept, str | os.PathLike) and weights is not None and _is_same(kept, weights):
            raise InvalidInput(f"writing the weights there would replace {what}")
    targets = target if target is None or isinstance(target, list | tuple) else [target]
    subject = Subject(model, shapes, dims, output_names, winograd, custom_ops, pins, ties, backends)
    request = partitioned_request(subject, targets, partition, db)
    dump_path, db_path, weights_path = (
        b"" if path is None else encode_path(path) for path in (dump, db, weights)
    )
    with open(os.memfd_create("tilery-artifact"), "rb", buffering=0) as output:
        limit = to_integer(weights_limit, "weights_limit")
        report = json.loads(request.compile(dump_path, db_path, weights_path, limit, output.fileno()))
        for warning in report["warnings"]:
            warnings.warn(warning, stacklevel=2)
        return Artifact(_runtime.Artifact.open_descriptor(output.fileno()), report)
