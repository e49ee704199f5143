from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilery import _runtime, _sequences
from tilery._convert import StrPath, decode, encode, encode_path, to_integer, to_output
from tilery._errors import InvalidInput
from tilery._executor import Executor
from tilery._signature import TensorInfo, as_seen_by_user, ports
from tilery._tensor import to_source
from tilery._timing import BenchmarkResult

# A weights file, or the contents of its members by name.
Weights = StrPath | Mapping[str, Any] | None


def _weight_bytes(name: str, contents: Any) -> NDArray[np.uint8]:
    try:
        return np.frombuffer(contents, np.uint8)
    except (TypeError, ValueError, BufferError) as error:
        raise InvalidInput(f"the weight {name!r} must be bytes or a dense array: {error}") from error


class _Described:
    """What artifacts and models both tell about themselves."""

    def __init__(self, artifact: _runtime.Artifact) -> None:
        self._artifact = artifact
        self._inputs = ports(artifact.inputs())
        self._outputs = ports(artifact.outputs())

    @property
    def inputs(self) -> tuple[TensorInfo, ...]:
        return as_seen_by_user(self._inputs)

    @property
    def outputs(self) -> tuple[TensorInfo, ...]:
        return as_seen_by_user(self._outputs)

    @property
    def metadata(self) -> dict[str, str]:
        """The ONNX model's own metadata."""
        return {decode(key): decode(value) for key, value in self._artifact.metadata()}

    @property
    def variants(self) -> tuple[str, ...]:
        """The names of the CPUs that the artifact has code for, the best first."""
        return tuple(map(decode, self._artifact.variants()))

    def __repr__(self) -> str:
        inputs, outputs = ([tensor.name for tensor in tensors] for tensors in (self.inputs, self.outputs))
        return f"<tilery.{type(self).__name__} {inputs} -> {outputs}>"


class Model(_Described):
    """A loaded model, from one of the `load` functions. Any number of threads may run it at once."""

    def __init__(
        self,
        artifact: _runtime.Artifact,
        threads: int | None,
        spin: bool,
        verify_weights: bool,
        weights: Weights,
        device: str | None,
        variant: str | int | None,
        connection: _runtime.Connection | None = None,
    ) -> None:
        super().__init__(artifact)
        count = 0 if threads is None else to_integer(threads, "threads", 1, _runtime.max_threads)
        path, named = b"", {}
        if isinstance(weights, Mapping):
            named = {encode(name): _weight_bytes(name, contents) for name, contents in weights.items()}
        elif weights is not None:
            path = encode_path(weights)
        device_name = b"" if device is None else encode(device)
        variant_name = b"" if variant is None else encode(str(variant))
        self._model = artifact.load(
            count, bool(spin), bool(verify_weights), path, named, device_name, variant_name, connection
        )

    @property
    def threads(self) -> int:
        return self._model.threads()

    @property
    def device(self) -> str:
        return decode(self._model.device())

    @property
    def variant(self) -> str:
        """The one of `variants` that runs."""
        return decode(self._model.variant())

    def executor(self) -> Executor:
        """A new set of inputs and outputs, for one thread."""
        return Executor(_runtime.Executor(self._model), self._inputs, self._outputs)

    def time_evaluator(
        self, func_name: str = "main", *, number: int = 10, repeat: int = 1, **options: Any
    ) -> Callable[..., BenchmarkResult]:
        """A function that takes the inputs, in order or by name, and times the model on them.

        The options are those of `Executor.benchmark`.
        """
        if encode(func_name) != (known := self._model.function_name()):
            raise InvalidInput(f"there is no function {func_name!r}; the model has {decode(known)!r}")

        def evaluate(*ordered: Any, **named: Any) -> BenchmarkResult:
            executor = self.executor()
            for index, value in enumerate(ordered):
                if (name := executor.get_input_name(index)) in named:
                    raise InvalidInput(f"input {name!r} is given twice")
                named[name] = value
            executor.set_input(named)
            return executor.benchmark(number=number, repeat=repeat, **options)

        return evaluate

    def run(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """Runs the model, without the GIL, on NumPy arrays or DLPack tensors of exactly its types.

        Dense inputs on its device are read in place. Each output is a new array in the host's memory.
        A sequence is a list of arrays, and an empty optional is None.
        """
        arrays = self._model.run(self._arrays_of(inputs))
        results = (
            to_output(array, output.info.dtype) for output, array in zip(self._outputs, arrays, strict=True)
        )
        return {info.name: _sequences.unpack(role, results) for info, role in self._outputs if role != "part"}

    def _arrays_of(
        self, inputs: Mapping[str, Any]
    ) -> list[tuple[bytes, bytes, NDArray[Any] | _runtime.Tensor]]:
        if not isinstance(inputs, Mapping):
            raise InvalidInput(
                f"the inputs must be a dict from names to arrays, not a {type(inputs).__name__}"
            )
        tensors = dict(inputs)
        for (name, dtype, _), role in self._inputs:
            if role not in ("tensor", "part") and name in inputs:
                tensors |= _sequences.pack(name, role, dtype, inputs[name])
        return [(encode(name), *to_source(value, f"input {name!r}")) for name, value in tensors.items()]


class Artifact(_Described):
    """A compiled model in memory, from `compile`. `report` is what `tilery compile --report` writes."""

    report: dict[str, Any]

    def __init__(self, artifact: _runtime.Artifact, report: dict[str, Any]) -> None:
        super().__init__(artifact)
        self.report = report

    def save(self, path: StrPath) -> None:
        """Writes a .tly file, whole or not at all."""
        self._artifact.save(encode_path(path))

    def load(
        self,
        *,
        threads: int | None = None,
        spin: bool = True,
        verify_weights: bool = False,
        weights: Weights = None,
        device: str | None = None,
        variant: str | int | None = None,
    ) -> Model:
        """Makes it ready to run. The options are those of `tilery.load`."""
        return Model(self._artifact, threads, spin, verify_weights, weights, device, variant)


def open_artifact(artifact: Artifact | StrPath | bytes) -> _runtime.Artifact:
    if isinstance(artifact, Artifact):
        return artifact._artifact
    if isinstance(artifact, bytes):
        return _runtime.Artifact.open_bytes(artifact)
    return _runtime.Artifact.open_path(encode_path(artifact))


def load(
    artifact: StrPath | bytes,
    *,
    threads: int | None = None,
    spin: bool = True,
    verify_weights: bool = False,
    weights: Weights = None,
    device: str | None = None,
    variant: str | int | None = None,
) -> Model:
    """Loads a .tly file, a shared library from `emit`, or the contents of one. Trust it as native code.

    Args:
        threads: By default, all models share one pool with a thread for each core. 1 uses only the caller.
        spin: Whether idle threads stay awake for 2 ms, which trades CPU time for latency.
        verify_weights: Whether to check the weights' checksums, as well as those of the rest.
        weights: For an artifact compiled with a weights file: that file, or its members' contents by name.
        device: Where to run, such as "cuda:1". The default is the one that the artifact was compiled for.
        variant: A name or a position in `Model.variants`. The default is the best that this CPU can run.
    """
    return Model(open_artifact(artifact), threads, spin, verify_weights, weights, device, variant)


def num_threads() -> int:
    """The size of the pool that models share, unless they were loaded with their own."""
    return _runtime.num_threads()


def set_num_threads(threads: int | None) -> None:
    """Resizes the shared pool, even while models run. None is one thread for each core."""
    _runtime.set_num_threads(
        0 if threads is None else to_integer(threads, "threads", 1, _runtime.max_threads)
    )
