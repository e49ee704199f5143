"""Turns a PyTorch module into ONNX, with PyTorch's own exporter. Importing this imports PyTorch."""

import contextlib
import importlib.util
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch

from tilery._errors import InvalidInput, Unsupported
from tilery._torch_assumptions import check_assumptions, symbolic_sizes

Ranges = dict[str, tuple[int, int]]

_NO_LIMIT = 2**63 - 1


def _arguments(examples: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    if isinstance(examples, torch.Tensor):
        return (examples,), {}
    if isinstance(examples, tuple | list):
        return tuple(examples), {}
    if isinstance(examples, Mapping):
        return (), dict(examples)
    raise InvalidInput(
        "a PyTorch module needs example_inputs: a tensor, or a tuple or dict of the arguments of `forward`"
    )


def _reason(error: BaseException) -> str:
    """The exporter's own message is a page of advice, and its first cause has the fact."""
    while error.__cause__:
        error = error.__cause__
    reason = str(error).strip().replace(":\n", ": ").partition("\n")[0]
    if "_transformer_encoder_layer_fwd" in reason or "_native_multi_head_attention" in reason:
        return "attention took its fast path; first call torch.backends.mha.set_fastpath_enabled(False)"
    return reason


def _export(module: Any, examples: Any, dynamic_shapes: Any) -> Any:
    ordered, named = _arguments(examples)
    if any(part.training for part in module.modules()):
        raise InvalidInput("the module is in training mode, and Tilery only does inference; call .eval()")
    if not importlib.util.find_spec("onnxscript"):
        raise Unsupported("PyTorch's exporter needs the package onnxscript")
    try:
        with torch.no_grad():
            return torch.onnx.export(
                module, ordered, kwargs=named, dynamic_shapes=dynamic_shapes, dynamo=True, verbose=False
            )
    except torch.onnx.OnnxExporterError as error:
        raise Unsupported(f"PyTorch cannot export the module to ONNX: {_reason(error)}") from error


def _refuse_mutation(signature: Any) -> None:
    """The exporter drops such writes without a word."""
    written = (signature.user_inputs_to_mutate, signature.buffers_to_mutate, signature.parameters_to_mutate)
    if names := [name for targets in written for name in targets.values()]:
        raise Unsupported(
            f"the module writes to {', '.join(map(repr, names))}, and a compiled model changes neither its "
            "inputs nor its weights. Is it in training mode, or does an in-place step come first?"
        )


def _refuse_randomness(graph: Any) -> None:
    """The exporter has already removed the dropouts that are switched off."""
    for node in graph.all_nodes():
        if node.op_type.startswith(("Random", "Bernoulli", "Multinomial", "Dropout")):
            raise Unsupported(
                f"the module draws random numbers ({node.op_type}), which would be the same in every run; "
                "call .eval(), or make the noise an input"
            )


def _restore_input_names(program: Any) -> None:
    """One that is also returned has lost its name to that output."""
    for value in program.model.graph.inputs:
        if value.name not in program.exported_program.graph_signature.user_inputs:
            value.name = value.name.removesuffix("_orig")


def _name_outputs(program: Any) -> None:
    """Names outputs by the keys of a dict or by position, where the exporter uses their last operators."""
    graph, structure = program.model.graph, program.exported_program.call_spec.out_spec
    count = len(graph.outputs)
    names = ["output"] if count == 1 else [f"output_{i}" for i in range(count)]
    keys = structure.context
    if isinstance(keys, list) and len(keys) == structure.num_leaves == count:
        names = list(map(str, keys))
    taken = {value.name for value in graph.inputs}
    inner = [*graph.initializers.values(), *(value for node in graph.all_nodes() for value in node.outputs)]
    for value in inner:
        if value.name in names:
            value.name += ".inner"
    for value, name in zip(graph.outputs, names, strict=True):
        value.name = f"{name}.output" if name in taken else name


def _ranges(program: Any) -> Ranges:
    """Where the module branches on a size, the trace holds only for some sizes, and ONNX does not say so."""
    ranges = {}
    for value, axis, size in symbolic_sizes(program):
        if known := program.exported_program.range_constraints.get(size.expr):
            # PyTorch traces as if no size were 0 or 1, and then allows them.
            low, high = int(known.lower) if known.lower > 2 else 0, int(min(known.upper, _NO_LIMIT))
            if (low, high) != (0, _NO_LIMIT):
                ranges[str(value.shape[axis])] = low, high
    return ranges


@contextlib.contextmanager
def exported(module: Any, examples: Any, dynamic_shapes: Any) -> Iterator[tuple[Path, Ranges]]:
    """A temporary ONNX file, and the limits of the symbolic sizes that have any."""
    program = _export(module, examples, dynamic_shapes)
    _refuse_mutation(program.exported_program.graph_signature)
    _refuse_randomness(program.model.graph)
    _restore_input_names(program)
    check_assumptions(program)
    _name_outputs(program)
    with tempfile.TemporaryDirectory(prefix="tilery-") as folder:
        path = Path(folder, "model.onnx")
        program.save(path, external_data=True)  # which lifts protobuf's limit of 2 GB
        yield path, _ranges(program)
