from collections.abc import Mapping
from typing import Any, NamedTuple

from numpy.typing import NDArray

from tilery import _runtime
from tilery._convert import StrPath, decode, encode_path, to_input, to_integer, to_output
from tilery._errors import InvalidInput


class TensorInfo(NamedTuple):
    """An input or output. A size that is not fixed is a dimension's name, or a formula."""

    name: str
    dtype: str
    shape: tuple[int | str, ...]


def _tensor_infos(tensors: list[tuple[bytes, bytes, list[int | bytes]]]) -> tuple[TensorInfo, ...]:
    return tuple(
        TensorInfo(decode(name), decode(dtype), tuple(s if isinstance(s, int) else decode(s) for s in shape))
        for name, dtype, shape in tensors
    )


class _Described:
    """What artifacts and models both tell about themselves."""

    def __init__(self, artifact: _runtime.Artifact) -> None:
        self._artifact = artifact
        self._inputs = _tensor_infos(artifact.inputs())
        self._outputs = _tensor_infos(artifact.outputs())

    @property
    def inputs(self) -> tuple[TensorInfo, ...]:
        return self._inputs

    @property
    def outputs(self) -> tuple[TensorInfo, ...]:
        return self._outputs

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
        self, artifact: _runtime.Artifact, threads: int | None, spin: bool, verify_weights: bool
    ) -> None:
        super().__init__(artifact)
        count = 0 if threads is None else to_integer(threads, "threads", 1, _runtime.max_threads)
        self._model = artifact.load(count, bool(spin), bool(verify_weights))

    @property
    def threads(self) -> int:
        return self._model.threads()

    def run(self, inputs: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
        """Runs the model, without the GIL, on NumPy arrays or DLPack tensors of exactly its types.

        Dense inputs are read in place. Each output is a new array over the memory that the kernels wrote.
        """
        if not isinstance(inputs, Mapping):
            raise InvalidInput(
                f"the inputs must be a dict from names to arrays, not a {type(inputs).__name__}"
            )
        arrays = self._model.run([to_input(name, value) for name, value in inputs.items()])
        return {
            info.name: to_output(array, info.dtype) for info, array in zip(self._outputs, arrays, strict=True)
        }


class Artifact(_Described):
    """A compiled model in memory, from `compile`. `report` is what `tilery compile --report` writes."""

    def __init__(self, artifact: _runtime.Artifact, report: dict[str, Any]) -> None:
        super().__init__(artifact)
        self.report = report

    def save(self, path: StrPath) -> None:
        """Writes a .tly file, whole or not at all."""
        self._artifact.save(encode_path(path))

    def load(self, *, threads: int | None = None, spin: bool = True) -> Model:
        """Makes it ready to run. The options are those of `tilery.load`."""
        return Model(self._artifact, threads, spin, verify_weights=False)


def load(
    artifact: StrPath | bytes, *, threads: int | None = None, spin: bool = True, verify_weights: bool = False
) -> Model:
    """Loads a .tly file, or its contents. It holds native code, so trust it as you would a library.

    Args:
        threads: By default, all models share one pool with a thread for each core. 1 uses only the caller.
        spin: Whether idle threads stay awake for 2 ms, which trades CPU time for latency.
        verify_weights: Whether to check the weights' checksums, as well as those of the rest.
    """
    if isinstance(artifact, bytes):
        opened = _runtime.Artifact.open_bytes(artifact)
    else:
        opened = _runtime.Artifact.open_path(encode_path(artifact))
    return Model(opened, threads, spin, verify_weights)
