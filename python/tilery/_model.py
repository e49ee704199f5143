from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilery import _runtime, _sequences
from tilery._convert import StrPath, decode, encode, encode_path, to_input, to_integer, to_output
from tilery._errors import InvalidInput

# A weights file, or the contents of its members by name.
Weights = StrPath | Mapping[str, Any] | None


class TensorInfo(NamedTuple):
    """An input or output. A size that is not fixed is a dimension's name, or a formula.

    A sequence or an optional has no shape, and a type such as "sequence(float32)".
    """

    name: str
    dtype: str
    shape: tuple[int | str, ...]


class _Tensor(NamedTuple):
    """One tensor of the runtime's interface."""

    info: TensorInfo
    role: str


def _tensors(described: list[tuple[bytes, bytes, list[int | bytes], bytes]]) -> list[_Tensor]:
    return [
        _Tensor(
            TensorInfo(
                decode(name), decode(dtype), tuple(s if isinstance(s, int) else decode(s) for s in shape)
            ),
            decode(role),
        )
        for name, dtype, shape, role in described
    ]


def _as_seen_by_user(tensors: list[_Tensor]) -> tuple[TensorInfo, ...]:
    return tuple(
        info if role == "tensor" else TensorInfo(info.name, f"{role}({info.dtype})", ())
        for info, role in tensors
        if role != "part"
    )


def _weight_bytes(name: str, contents: Any) -> NDArray[np.uint8]:
    try:
        return np.frombuffer(contents, np.uint8)
    except (TypeError, ValueError, BufferError) as error:
        raise InvalidInput(f"the weight {name!r} must be bytes or a dense array: {error}") from error


class _Described:
    """What artifacts and models both tell about themselves."""

    def __init__(self, artifact: _runtime.Artifact) -> None:
        self._artifact = artifact
        self._inputs = _tensors(artifact.inputs())
        self._outputs = _tensors(artifact.outputs())

    @property
    def inputs(self) -> tuple[TensorInfo, ...]:
        return _as_seen_by_user(self._inputs)

    @property
    def outputs(self) -> tuple[TensorInfo, ...]:
        return _as_seen_by_user(self._outputs)

    @property
    def metadata(self) -> dict[str, str]:
        """The ONNX model's own metadata."""
        return {decode(key): decode(value) for key, value in self._artifact.metadata()}

    def __repr__(self) -> str:
        inputs, outputs = ([tensor.name for tensor in tensors] for tensors in (self.inputs, self.outputs))
        return f"<tilery.{type(self).__name__} {inputs} -> {outputs}>"


class Model(_Described):
    """A loaded model, from `load` or `Artifact.load`. Any number of threads may run it at once."""

    def __init__(
        self,
        artifact: _runtime.Artifact,
        threads: int | None,
        spin: bool,
        verify_weights: bool,
        weights: Weights,
    ) -> None:
        super().__init__(artifact)
        count = 0 if threads is None else to_integer(threads, "threads", 1, _runtime.max_threads)
        path, named = b"", {}
        if isinstance(weights, Mapping):
            named = {encode(name): _weight_bytes(name, contents) for name, contents in weights.items()}
        elif weights is not None:
            path = encode_path(weights)
        self._model = artifact.load(count, bool(spin), bool(verify_weights), path, named)

    @property
    def threads(self) -> int:
        return self._model.threads()

    def run(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """Runs the model, without the GIL, on NumPy arrays or DLPack tensors of exactly its types.

        Dense inputs are read in place. Each output is a new array over the memory that the kernels wrote.
        A sequence is a list of arrays, and an empty optional is None.
        """
        if not isinstance(inputs, Mapping):
            raise InvalidInput(
                f"the inputs must be a dict from names to arrays, not a {type(inputs).__name__}"
            )
        tensors = dict(inputs)
        for (name, dtype, _), role in self._inputs:
            if role not in ("tensor", "part") and name in inputs:
                tensors |= _sequences.pack(name, role, dtype, inputs[name])
        arrays = self._model.run([to_input(name, value) for name, value in tensors.items()])
        results = (
            to_output(array, output.info.dtype) for output, array in zip(self._outputs, arrays, strict=True)
        )
        return {info.name: _sequences.unpack(role, results) for info, role in self._outputs if role != "part"}


class Artifact(_Described):
    """A compiled model in memory, from `compile`. `report` is what `tilery compile --report` writes."""

    def __init__(self, artifact: _runtime.Artifact, report: dict[str, Any]) -> None:
        super().__init__(artifact)
        self.report = report

    def save(self, path: StrPath) -> None:
        """Writes a .tly file, whole or not at all."""
        self._artifact.save(encode_path(path))

    def load(self, *, threads: int | None = None, spin: bool = True, weights: Weights = None) -> Model:
        """Makes it ready to run. The options are those of `tilery.load`."""
        return Model(self._artifact, threads, spin, verify_weights=False, weights=weights)


def load(
    artifact: StrPath | bytes,
    *,
    threads: int | None = None,
    spin: bool = True,
    verify_weights: bool = False,
    weights: Weights = None,
) -> Model:
    """Loads a .tly file, or its contents. It holds native code, so trust it as you would a library.

    Args:
        threads: By default, all models share one pool with a thread for each core. 1 uses only the caller.
        spin: Whether idle threads stay awake for 2 ms, which trades CPU time for latency.
        verify_weights: Whether to check the weights' checksums, as well as those of the rest.
        weights: For an artifact compiled with a weights file: that file, or its members' contents by name.
    """
    if isinstance(artifact, bytes):
        opened = _runtime.Artifact.open_bytes(artifact)
    else:
        opened = _runtime.Artifact.open_path(encode_path(artifact))
    return Model(opened, threads, spin, verify_weights, weights)
