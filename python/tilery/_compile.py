import json
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol, runtime_checkable

from tilery import _runtime
from tilery._convert import StrPath, encode, encode_path, to_integer
from tilery._errors import InvalidInput
from tilery._model import Artifact
from tilery._target import Target, TargetLike, spelling_of


@runtime_checkable
class ModelProto(Protocol):
    """What is needed of onnx.ModelProto, so that Tilery does not depend on that package."""

    def SerializeToString(self) -> bytes: ...


def _source(model: StrPath | bytes | ModelProto) -> tuple[bytes, bool]:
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


def compile(
    model: StrPath | bytes | ModelProto,
    target: TargetLike | list[TargetLike] | tuple[TargetLike, ...] | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    dims: Mapping[str, int | tuple[int, int]] | None = None,
    *,
    output_names: Sequence[str] | None = None,
    dump: StrPath | None = None,
    weights: StrPath | None = None,
    weights_limit: int = 1024,
    winograd: bool = True,
) -> Artifact:
    """Compiles an ONNX model, without the GIL.

    Args:
        model: A path, the contents of a file, or an onnx.ModelProto.
        target: What to compile for; a list gives several variants. The default is the current Target, or else
            "cpu", this machine's.
        shapes: Fixes inputs' shapes, by input name.
        dims: Fixes symbolic dimensions by name, or gives their inclusive (low, high) ranges.
        output_names: Tensors to compute instead of the model's outputs.
        dump: A folder for the IR after each pass, and the assembly.
        weights: A file for the weights of at least `weights_limit` bytes, which the artifact then leaves out.
        winograd: Whether convolutions may use Winograd's algorithm, which spreads a NaN across its tile.
    """
    # Imported here, because it loads LLVM.
    from tilery import _compiler

    if isinstance(output_names, str):
        raise InvalidInput("output_names must be a list of names, not one string")
    if target is None:
        target = Target.current() or "cpu"
    source, is_path = _source(model)
    if is_path and weights is not None and os.path.realpath(source) == os.path.realpath(encode_path(weights)):
        raise InvalidInput("writing the weights there would replace the model")
    with open(os.memfd_create("tilery-artifact"), "rb", buffering=0) as output:
        report = _compiler.compile(
            source,
            is_path,
            [spelling_of(each) for each in (target if isinstance(target, list | tuple) else [target])],
            {encode(name): _shape(name, shape) for name, shape in (shapes or {}).items()},
            {encode(name): _range(name, size) for name, size in (dims or {}).items()},
            [encode(name) for name in output_names or ()],
            b"" if dump is None else encode_path(dump),
            b"" if weights is None else encode_path(weights),
            to_integer(weights_limit, "weights_limit"),
            bool(winograd),
            output.fileno(),
        )
        return Artifact(_runtime.Artifact.open_descriptor(output.fileno()), json.loads(report))
