from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tilery._convert import StrPath, encode_path, to_array, to_arrays, to_name
from tilery._errors import InvalidInput
from tilery._request import ModelProto, onnx_source


@dataclass(frozen=True)
class QuantizedLayer:
    name: str
    op_type: str
    is_quantized: bool
    error: float
    """The relative RMS error of its result on the calibration data, with that of the layers before it."""


@dataclass(frozen=True)
class QuantizedModel:
    """An ONNX model, which `tilery.compile` takes as it is."""

    contents: bytes = field(repr=False)
    layers: tuple[QuantizedLayer, ...]

    def SerializeToString(self) -> bytes:
        return self.contents

    def save(self, path: StrPath) -> None:
        """Writes the ONNX file, whole or not at all."""
        from tilery import _compiler

        _compiler.write_file(encode_path(path), self.contents)


def quantize(
    model: StrPath | bytes | ModelProto,
    calibration: Mapping[str, Any] | StrPath,
    *,
    scales: str = "per-channel",
    keep_float: Sequence[str] = (),
) -> QuantizedModel:
    """Quantises a float32 ONNX model to int8, without the GIL.

    Args:
        model: An ONNX file's path or contents, or an onnx.ModelProto.
        calibration: Arrays by input name, or an .npz file of them. Each holds samples, stacked along a new
            first axis or joined along the input's own.
        scales: "per-channel", "per-tensor" or "power-of-two".
        keep_float: The names of layers to leave as they are.
    """
    # Imported here, because it loads LLVM.
    from tilery import _compiler

    if isinstance(keep_float, str) or not isinstance(keep_float, Sequence):
        raise InvalidInput(f"keep_float must be a list of names, not {keep_float!r}")
    arrays = {}
    for name, value in to_arrays(calibration, "the calibration data").items():
        type_name, array = to_array(value, f"the calibration data for {name!r}")
        arrays[to_name(name)] = (type_name, list(array.shape), array.tobytes())
    kept = [to_name(name) for name in keep_float]
    contents, layers = _compiler.quantize(*onnx_source(model), arrays, to_name(scales), kept)
    return QuantizedModel(contents, tuple(QuantizedLayer(*layer) for layer in layers))
