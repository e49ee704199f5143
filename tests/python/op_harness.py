"""Runs small ONNX models through compiled code, and compares the results with an oracle's."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import tilery

OPSET = 21
ANY_SIZE = (0, 4096)
SPECIAL = np.array(
    [np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 1e-20, 100.0, -100.0], np.float32
)
TOLERANCES = {np.dtype(np.float16): 2e-3, np.dtype(np.float32): 1e-5, np.dtype(np.float64): 1e-12}

Arrays = Mapping[str, np.ndarray]


class Fixed:
    """An operand that must be known when the model is compiled, such as a list of axes."""

    def __init__(self, values: Any, dtype: Any = np.int64) -> None:
        self.array = np.array(values, dtype)


Operand = np.ndarray | Fixed | None


def random(*shape: int, dtype: Any = np.float32, seed: int = 0) -> np.ndarray:
    """Numbers of both signs. Integers cover their whole type."""
    rng = np.random.default_rng([zlib.crc32(repr(shape).encode()), seed])
    if dtype == np.bool_:
        return np.asarray(rng.random(shape) < 0.5)
    if np.issubdtype(dtype, np.integer):
        return np.asarray(rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True))
    return np.asarray(rng.standard_normal(shape), dtype)


def make_model(
    nodes: Iterable[onnx.NodeProto],
    inputs: Arrays,
    outputs: Iterable[str],
    constants: Arrays | None = None,
    shapes: Mapping[str, Sequence[int | str]] | None = None,
    opset: int = OPSET,
) -> onnx.ModelProto:
    """The inputs are declared like the arrays, except where `shapes` names their dimensions."""
    declared = [
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(x.dtype), (shapes or {}).get(name, x.shape)
        )
        for name, x in inputs.items()
    ]
    initializers = [numpy_helper.from_array(x, name) for name, x in (constants or {}).items()]
    results = [helper.make_empty_tensor_value_info(name) for name in outputs]
    graph = helper.make_graph(nodes, "test", declared, results, initializers)
    opsets = {node.domain: 1 for node in graph.node} | {"": opset}
    imports = [helper.make_opsetid(domain, version) for domain, version in opsets.items()]
    return helper.make_model(graph, opset_imports=imports, ir_version=10)


def load(model: onnx.ModelProto, sizes: tuple[int, int] = ANY_SIZE) -> Any:
    """Compiles with every named dimension left symbolic."""
    names = {d.dim_param for x in model.graph.input for d in x.type.tensor_type.shape.dim if d.dim_param}
    return tilery.compile(model, dims=dict.fromkeys(sorted(names), sizes)).load()


def run(model: onnx.ModelProto, inputs: Arrays) -> dict[str, np.ndarray]:
    return {name: np.asarray(tensor) for name, tensor in load(model).run(dict(inputs)).items()}


def run_onnxruntime(model: onnx.ModelProto, inputs: Arrays) -> list[np.ndarray]:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, dict(inputs))


def assert_same(actual: Any, expected: Any, what: str = "", tolerance: float | None = None) -> None:
    """Types and shapes are equal; floats are close, and have NaN and infinity in the same places."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), what
    if expected.dtype in TOLERANCES:
        bound = TOLERANCES[expected.dtype] if tolerance is None else tolerance
        np.testing.assert_allclose(actual, expected, rtol=bound, atol=bound, equal_nan=True, err_msg=what)
    else:
        np.testing.assert_array_equal(actual, expected, err_msg=what)


def check_model(model: onnx.ModelProto, inputs: Arrays, compiled: Any = None) -> None:
    """Compares with ONNX Runtime."""
    results = (compiled or load(model)).run(dict(inputs))
    for output, expected in zip(model.graph.output, run_onnxruntime(model, inputs), strict=True):
        assert_same(results[output.name], expected, output.name)


def node_model(
    op_type: str,
    *operands: Operand,
    variants: Sequence[str] = ("run_time",),
    outputs: int = 1,
    opset: int = OPSET,
    **attributes: Any,
) -> tuple[onnx.ModelProto, dict[str, np.ndarray]]:
    """A model with one node for each variant of how the operands arrive, and its inputs.

    run_time: all are inputs.  weights: only the first is.  folded: none is.  symbolic: as run_time, and
    the sizes of the first are dimension variables.
    """
    nodes, inputs, constants, shapes = [], {}, {}, {}
    for variant in variants:
        names = ["" if operand is None else f"{variant}_in{i}" for i, operand in enumerate(operands)]
        for i, (name, operand) in enumerate(zip(names, operands, strict=True)):
            if isinstance(operand, Fixed):
                constants[name] = operand.array
            elif operand is not None:
                is_constant = variant == "folded" or (variant == "weights" and i > 0)
                (constants if is_constant else inputs)[name] = np.asarray(operand)
        if variant == "symbolic" and names[0] in inputs:
            shapes[names[0]] = [f"d{axis}" for axis in range(inputs[names[0]].ndim)]
        nodes.append(
            helper.make_node(
                op_type, names, [f"{variant}_out{i}" for i in range(outputs)], variant, **attributes
            )
        )
    results = [name for node in nodes for name in node.output]
    return make_model(nodes, inputs, results, constants, shapes, opset), inputs


def check(
    op_type: str, *operands: Operand, expected: Any = None, tolerance: float | None = None, **options: Any
) -> None:
    """Checks one operator in every variant against `expected`, or else against ONNX Runtime.

    `expected` is a list if there are several outputs. The options are those of `node_model`.
    """
    if expected is None:
        expected = run_onnxruntime(*node_model(op_type, *operands, **options))
    elif not isinstance(expected, list):
        expected = [expected]

    variants = ["run_time", "folded", "symbolic"]
    if any(isinstance(operand, np.ndarray) for operand in operands[1:]):
        variants.append("weights")
    results = run(*node_model(op_type, *operands, variants=variants, **options))
    for variant in variants:
        for i, wanted in enumerate(expected):
            assert_same(results[f"{variant}_out{i}"], wanted, f"{op_type}, {variant}, output {i}", tolerance)


def run_node(op_type: str, *operands: Operand, **options: Any) -> np.ndarray:
    return run(*node_model(op_type, *operands, **options))["run_time_out0"]
