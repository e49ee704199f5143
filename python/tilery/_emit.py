import json
import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tilery._convert import StrPath, encode_path, to_integer, to_name
from tilery._measuring import partitioned_request
from tilery._request import ModelLike, Subject
from tilery._target import Target, TargetLike
from tilery.backends import Backend, Measured

_NO_LIMIT = 2**63 - 1


def _pools(pools: Mapping[str, int | None] | None) -> list[tuple[str, int]]:
    return [
        (to_name(name), _NO_LIMIT if limit is None else to_integer(limit, f"the limit of {name!r}"))
        for name, limit in (pools or {}).items()
    ]


def emit(
    model: ModelLike,
    folder: StrPath,
    kind: str,
    target: TargetLike | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    dims: Mapping[str, int | tuple[int, int]] | None = None,
    *,
    name: str | None = None,
    pools: Mapping[str, int | None] | None = None,
    constant_pools: Mapping[str, int | None] | None = None,
    output_names: Sequence[str] | None = None,
    winograd: bool = True,
    db: StrPath | None = None,
    custom_ops: Mapping[str, Any] | None = None,
    ties: str = "even",
    backends: Sequence[Backend] | None = None,
    partition: str | Measured = "prefer-external",
) -> dict[str, Any]:
    """Compiles a model ahead of time, to files that need no runtime. Returns their manifest.

    Args:
        kind: "shared" or "static" for a library, or "c" for source.
        name: Of the files and the symbols. The default is that of the model's file, or else "model".
        pools: The limits in bytes, or None, of the memories for the workspace. Earlier ones fill first.
        constant_pools: The same for the constants.

    The other arguments are those of `compile`.
    """
    from tilery import _compiler  # here, because it loads LLVM

    if target is None:
        target = Target.current() or ("c" if kind == "c" else "cpu")
    subject = Subject(model, shapes, dims, output_names, winograd, custom_ops, None, ties, backends)
    request = partitioned_request(subject, [target], partition, db)
    if name is None:
        name = _compiler.symbol_prefix_for(Path(model).stem if isinstance(model, str | os.PathLike) else "")
    db_path = b"" if db is None else encode_path(db)
    report = request.emit(
        to_name(kind), encode_path(folder), to_name(name), _pools(pools), _pools(constant_pools), db_path
    )
    for warning in json.loads(report)["warnings"]:
        warnings.warn(warning, stacklevel=2)
    manifest: dict[str, Any] = json.loads((Path(folder) / f"{name}.json").read_bytes())
    return manifest
