import numbers
from collections.abc import Callable, Mapping
from typing import Any

from tilery import _runtime, _sequences
from tilery._convert import to_float, to_integer, to_numpy
from tilery._errors import InvalidInput, Unsupported
from tilery._signature import Port, TensorInfo, as_seen_by_user
from tilery._tensor import Tensor, to_source, wrap
from tilery._timing import BenchmarkResult

# A name, or a position among the model's inputs or outputs.
Key = str | int
ShapesAndTypes = tuple[dict[str, tuple[int | str, ...]], dict[str, str]]

_NOT_GIVEN: Any = object()


class _Side:
    """The inputs or the outputs. A sequence is one of them to the user, and several to the runtime."""

    def __init__(self, kind: str, ports: list[Port]) -> None:
        self.kind = kind
        self.ports = ports
        self.infos: tuple[TensorInfo, ...] = as_seen_by_user(ports)
        self._starts = [i for i, port in enumerate(ports) if port.role != "part"]
        self._indices = {info.name: i for i, info in enumerate(self.infos)}

    def index(self, key: Key) -> int:
        if isinstance(key, str) and key in self._indices:
            return self._indices[key]
        if isinstance(key, numbers.Integral) and 0 <= int(key) < len(self.infos):
            return int(key)
        known = ", ".join(repr(info.name) for info in self.infos) or "none"
        raise InvalidInput(f"there is no {self.kind} {key!r}; the model has {known}")

    def position(self, key: Key) -> int:
        return self._starts[self.index(key)]

    def shapes_and_types(self) -> ShapesAndTypes:
        return {i.name: i.shape for i in self.infos}, {i.name: i.dtype for i in self.infos}

    def in_place(self, position: int, value: Any) -> Tensor:
        info, role = self.ports[position]
        if role != "tensor":
            raise Unsupported(
                f"{self.kind} {info.name!r} is a {role}, and only a tensor can be used in place"
            )
        try:
            return wrap(value)
        except InvalidInput as error:
            raise InvalidInput(f"{self.kind} {info.name!r}: {error}") from error

    def value(self, position: int, fetch: Callable[[int], _runtime.Tensor]) -> Any:
        role = self.ports[position].role
        if role == "tensor":
            return Tensor(fetch(position))
        value = _sequences.unpack(role, (to_numpy(fetch(i)) for i in range(position, len(self.ports))))
        if isinstance(value, list):
            return [wrap(item) for item in value]
        return None if value is None else wrap(value)


class Executor:
    """One thread's inputs and outputs for a model, kept from run to run. `Model.executor` makes one."""

    __module__ = "tilery"

    def __init__(self, executor: _runtime.Executor, inputs: list[Port], outputs: list[Port]) -> None:
        self._executor = executor
        self._inputs = _Side("input", inputs)
        self._outputs = _Side("output", outputs)

    def get_num_inputs(self) -> int:
        return len(self._inputs.infos)

    def get_num_outputs(self) -> int:
        return len(self._outputs.infos)

    def get_input_index(self, name: str) -> int:
        return self._inputs.index(name)

    def get_output_index(self, name: str) -> int:
        return self._outputs.index(name)

    def get_input_name(self, index: int) -> str:
        return self._inputs.infos[self._inputs.index(index)].name

    def get_input_info(self) -> ShapesAndTypes:
        """The shapes and the types, each by name."""
        return self._inputs.shapes_and_types()

    def get_output_info(self) -> ShapesAndTypes:
        return self._outputs.shapes_and_types()

    def set_input(
        self, key: Key | Mapping[str, Any] | None = None, value: Any = _NOT_GIVEN, /, **named: Any
    ) -> None:
        """Copies inputs: one by name or index, or several as a dict or as keywords."""
        if value is _NOT_GIVEN and (key is None or isinstance(key, Mapping)):
            items: list[tuple[Any, Any]] = list((key or {}).items())
        elif value is _NOT_GIVEN:
            raise InvalidInput(f"set_input needs a value for input {key!r}")
        else:
            items = [(key, value)]
        values: dict[int, Any] = {}
        for name, item in [*items, *named.items()]:
            if (position := self._inputs.position(name)) in values:
                raise InvalidInput(f"input {name!r} is given twice")
            values[position] = item
        for position, item in values.items():
            self._copy_input(position, item)

    def _copy_input(self, position: int, value: Any) -> None:
        (name, dtype, _), role = self._inputs.ports[position]
        parts = [value] if role == "tensor" else _sequences.pack(name, role, dtype, value).values()
        for index, part in enumerate(parts, position):
            type_name, source = to_source(part, f"input {name!r}")
            if isinstance(source, _runtime.Tensor):
                self._executor.set_input(index, source)
            else:
                self._executor.set_input_array(index, type_name, source)

    def set_input_zero_copy(self, key: Key, value: Any) -> None:
        """Every later run reads this memory, until the input is set again. It takes what `wrap` takes."""
        position = self._inputs.position(key)
        self._executor.set_input_zero_copy(position, self._inputs.in_place(position, value)._handle)

    def set_output_zero_copy(self, key: Key, value: Any) -> None:
        """Every later run writes this memory, which must have the output's exact shape. None undoes it."""
        position = self._outputs.position(key)
        handle = None if value is None else self._outputs.in_place(position, value)._handle
        self._executor.set_output_zero_copy(position, handle)

    def run(self, inputs: Mapping[str, Any] | None = None, /, **named: Any) -> None:
        """Sets any inputs that are given, and runs without the GIL."""
        if inputs is not None and not isinstance(inputs, Mapping):
            raise InvalidInput(
                f"the inputs must be a dict from names to arrays, not a {type(inputs).__name__}"
            )
        if inputs or named:
            self.set_input(inputs, **named)
        self._executor.run()

    def get_input(self, key: Key) -> Any:
        """The tensor that the next run reads."""
        return self._inputs.value(self._inputs.position(key), self._executor.input)

    def get_output(self, key: Key, out: Any = None) -> Any:
        """The latest run's result, which later runs leave alone unless the memory is the caller's own.

        With `out`, it is copied there. A sequence is a list of tensors, and an empty optional is None.
        """
        position = self._outputs.position(key)
        result = self._outputs.value(position, self._executor.output)
        return result if out is None else self._outputs.in_place(position, out).copyfrom(result)

    def get_outputs(self) -> list[Any]:
        return [self.get_output(index) for index in range(self.get_num_outputs())]

    def benchmark(
        self,
        *,
        number: int = 5,
        repeat: int = 5,
        warmup: int = 1,
        min_repeat_ms: float = 0,
        cooldown_interval_ms: float = 0,
        repeats_to_cooldown: int = 1,
        cache_flush_bytes: int = 0,
        end_to_end: bool = False,
        f_preproc: Callable[[], object] | None = None,
    ) -> BenchmarkResult:
        """Times runs on the inputs that have been set. The loop is the runtime's, so Python adds nothing.

        Args:
            number: Runs in a repeat, whose mean is one result.
            repeat: How many results to take.
            warmup: Runs at the start that are not timed.
            min_repeat_ms: `number` grows until a repeat takes this long.
            cooldown_interval_ms: A pause after every `repeats_to_cooldown` repeats.
            cache_flush_bytes: Other memory for each thread to read, untimed, before every run.
            end_to_end: Whether a run also copies the inputs from the host's memory, and the outputs back.
            f_preproc: Called, untimed, before each repeat. It may change tensors, but not use this executor.
        """
        if f_preproc is not None and not callable(f_preproc):
            raise InvalidInput(f"f_preproc must be a function, not {f_preproc!r}")
        results, final_number, summary = self._executor.benchmark(
            to_integer(warmup, "warmup"),
            to_integer(number, "number", 1),
            to_integer(repeat, "repeat", 1),
            to_float(min_repeat_ms, "min_repeat_ms"),
            to_float(cooldown_interval_ms, "cooldown_interval_ms"),
            to_integer(repeats_to_cooldown, "repeats_to_cooldown", 1),
            to_integer(cache_flush_bytes, "cache_flush_bytes"),
            bool(end_to_end),
            f_preproc,
        )
        return BenchmarkResult(tuple(results), final_number, *summary)
