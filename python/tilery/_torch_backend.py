"""The back end of `torch.compile(model, backend="tilery")`, for inference.

PyTorch finds it through the installed package's entry point. In a checkout, importing this registers it.
"""

import weakref
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from tilery._compile import compile
from tilery._errors import Unsupported
from tilery._model import Model
from tilery._tensor import wrap

__all__ = ["backend"]

# A weight that has changed this often is state, and is passed in as an input from then on.
_CHANGES_OF_STATE = 2


def _is_weight(value: Any) -> bool:
    """Dynamo passes parameters and buffers as arguments, but only constants can be folded and packed."""
    is_static = isinstance(value, torch.nn.Parameter) or hasattr(value, "_dynamo_static_input_type")
    return is_static and not value.is_inference()  # which do not count their changes


def _sizes(example: Any) -> dict[int, str]:
    """The formulas of the symbolic sizes, by axis."""
    shape = enumerate(getattr(example, "shape", ()))
    return {axis: str(size) for axis, size in shape if not str(size).isdigit()}


def _is_tensor(argument: Any) -> bool:
    """Dynamo passes a float that may vary as a tensor, which the graph only unwraps."""
    example = argument.meta["example_value"]
    if not isinstance(example, torch.Tensor):
        return False
    return example.shape != () or any(user.target != "item" for user in argument.users)


def _as_tensor(result: Any) -> Any:
    """Before a graph break, a number can be a result."""
    if isinstance(result, torch.Tensor):
        return result
    is_float = isinstance(result, float | torch.SymFloat)
    return torch.scalar_tensor(result, dtype=torch.float64 if is_float else torch.int64)


def _as_number(argument: Any) -> Any:
    """Unlike a tensor's, the `item` of a NumPy scalar is known while tracing."""
    return np.array(argument.item())[()] if isinstance(argument, torch.Tensor) else argument


class _Bound(torch.nn.Module):  # type: ignore[misc]
    """Dynamo's graph as a function of some of its tensors, with the other arguments fixed or derived."""

    def __init__(
        self,
        graph: Any,
        arguments: Sequence[Any],
        inputs: Sequence[int],
        derived: Mapping[int, tuple[int, int]],
    ) -> None:
        super().__init__()
        self.graph, self.inputs, self.derived, self.count = graph, inputs, derived, len(arguments)
        for i, value in enumerate(arguments):
            if isinstance(value, torch.Tensor) and i not in inputs:
                self.register_buffer(f"argument_{i}", value.detach())
            else:
                setattr(self, f"argument_{i}", None if i in inputs else value)

    def forward(self, tensors: list[Any]) -> list[Any]:
        arguments = [getattr(self, f"argument_{i}") for i in range(self.count)]
        for i, tensor in zip(self.inputs, tensors, strict=True):
            arguments[i] = tensor
        for i, (source, axis) in self.derived.items():
            arguments[i] = arguments[source].shape[axis]
        return [_as_tensor(result) for result in self.graph(*arguments)]


@dataclass
class _Compiled:
    model: Model
    inputs: list[int]  # positions among the graph's arguments
    versions: dict[int, tuple[int, int]]  # of the weights inside the model


def _version(weight: Any) -> tuple[int, int]:
    return weight._version, weight.data_ptr()


class _Graph:
    """Runs one of Dynamo's graphs. Modules of a class share it, so each set of weights has a model."""

    def __init__(self, graph: Any, options: Mapping[str, Any]) -> None:
        self._graph, self._options = graph, options
        nodes = graph.graph.find_nodes(op="placeholder")
        examples = [node.meta["example_value"] for node in nodes]
        self._results = [node.meta["example_value"] for node in graph.graph.output_node().args[0]]
        self._sizes = [_sizes(example) for example in examples]
        self._tensors = [i for i, node in enumerate(nodes) if _is_tensor(node)]
        homes = {size: (i, axis) for i in self._tensors for axis, size in self._sizes[i].items()}
        numbers = {i: str(example) for i, example in enumerate(examples) if i not in self._tensors}
        self._derived = {i: homes[size] for i, size in numbers.items() if size in homes}
        self._fixed = [i for i in numbers if i not in self._derived]
        self._changes: Counter[int] = Counter()
        self._models: dict[tuple[Any, ...], _Compiled] = {}

    def __call__(self, *arguments: Any) -> list[Any]:
        if torch.is_grad_enabled() and any(arguments[i].requires_grad for i in self._tensors):
            raise Unsupported("Tilery computes no gradients; call the model under torch.no_grad()")
        numbers = {i: _as_number(arguments[i]) for i in self._fixed}
        compiled = self._model_for([numbers.get(i, argument) for i, argument in enumerate(arguments)])
        tensors = (arguments[i].detach() for i in compiled.inputs)
        names = (tensor.name for tensor in compiled.model.inputs)
        outputs = compiled.model.run(dict(zip(names, tensors, strict=True)))
        return [
            torch.from_dlpack(wrap(output)) if isinstance(example, torch.Tensor) else output.item()
            for output, example in zip(outputs.values(), self._results, strict=True)
        ]

    def _model_for(self, arguments: Sequence[Any]) -> _Compiled:
        weights = [
            i
            for i in self._tensors
            if _is_weight(arguments[i]) and not self._sizes[i] and self._changes[i] < _CHANGES_OF_STATE
        ]
        key = (*((i, id(arguments[i])) for i in weights), *(arguments[i] for i in self._fixed))
        versions = {i: _version(arguments[i]) for i in weights}
        if known := self._models.get(key):
            if known.versions == versions:
                return known
            self._changes.update(i for i in weights if known.versions[i] != versions[i])
            self._models.pop(key, None)
            return self._model_for(arguments)
        inputs = [i for i in self._tensors if i not in versions]
        self._models[key] = compiled = _Compiled(self._compile(arguments, inputs), inputs, versions)
        for i in weights:  # another tensor may get the same id
            weakref.finalize(arguments[i], self._models.pop, key, None)
        return compiled

    def _compile(self, arguments: Sequence[Any], inputs: list[int]) -> Model:
        if devices := {str(arguments[i].device) for i in self._tensors} - {"cpu"}:
            raise Unsupported(f"the back end takes tensors on the CPU, not on {devices.pop()}")
        module = _Bound(self._graph, arguments, inputs, self._derived).eval()
        examples = [
            arguments[i].detach().clone() for i in inputs
        ]  # one tensor given twice must be two inputs
        dynamic = [dict.fromkeys(self._sizes[i], torch.export.Dim.DYNAMIC) for i in inputs]
        return compile(
            module,
            example_inputs=(examples,),
            dynamic_shapes=(dynamic,) if any(dynamic) else None,
            **self._options,
        ).load()


def backend(
    graph: Any, example_inputs: Sequence[Any], *, options: Mapping[str, Any] | None = None
) -> Callable[..., list[Any]]:
    """Compiles at the first call. `options`, from `torch.compile`, are arguments of `tilery.compile`."""
    return _Graph(graph, options or {})


if "tilery" not in torch.compiler.list_backends():
    torch._dynamo.register_backend(backend, name="tilery")
