"""Evaluates a node with ONNX Runtime and with onnx.reference, and finds how far rounding can move it."""

import warnings
from collections import Counter
from dataclasses import dataclass

import numpy as np
import onnx
import onnxruntime
from onnx.reference import ReferenceEvaluator

from fuzz.verdicts import EXACT, STASHED, Oracle, verdict_on
from op_harness import make_model

# A result with more elements ends the node, and so does one that rounding moves by more than this share.
MOST_ELEMENTS = 20_000
LARGEST_SPREAD = 0.01
ROUNDING = {np.dtype(np.float16): 1e-3, np.dtype(np.float32): 3e-6, np.dtype(np.float64): 1e-12}

# By operator: the nodes that were dropped because the two differ and no verdict covers it.
unsettled: Counter[str] = Counter()


def scale_of(*arrays: np.ndarray) -> float:
    floats = [x[np.isfinite(x)] for x in arrays if x.dtype in ROUNDING]
    return max([1.0, *(float(np.abs(x).max(initial=0)) for x in floats)])


def distance(a: np.ndarray, b: np.ndarray) -> float:
    """Infinite unless they have one type and shape, the same integers, and the same NaN and infinities."""
    if (a.dtype, a.shape) != (b.dtype, b.shape):
        return np.inf
    if a.dtype not in ROUNDING:
        return 0 if np.array_equal(a, b) else np.inf
    finite = np.isfinite(a) & np.isfinite(b)
    if not np.array_equal(a[~finite], b[~finite], equal_nan=True):
        return np.inf
    return float(np.abs(a[finite].astype(np.float64) - b[finite]).max(initial=0))


@dataclass
class Value:
    """A tensor, and two others that it could be if earlier nodes rounded otherwise."""

    array: np.ndarray
    neighbours: tuple[np.ndarray, ...] = ()

    def variant(self, i: int) -> np.ndarray:
        return self.neighbours[i] if self.neighbours else self.array

    @property
    def spread(self) -> float:
        return max((distance(self.array, other) for other in self.neighbours), default=0)

    def admits(self, other: np.ndarray) -> bool:
        return distance(self.array, other) <= 8 * self.spread


def jittered(x: np.ndarray, sign: int, absolute: float = 0) -> np.ndarray:
    if x.dtype not in ROUNDING:
        return x
    noise = np.random.default_rng(x.size).uniform(0.5, 1, x.shape) * np.random.default_rng(1).choice(
        [-1, 1], x.shape
    )
    step = sign * ROUNDING[x.dtype] * noise
    return np.asarray(x * (1 + step) + step * absolute, x.dtype)


def session_of(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def results_of(node: onnx.NodeProto, runner, inputs: dict[str, Value]) -> list[Value] | None:
    """None if the runner refuses the node."""

    def run(arrays: dict[str, np.ndarray]) -> list[np.ndarray]:
        return [np.asarray(y) for y in runner.run(None, arrays)]

    arrays = {name: x.array for name, x in inputs.items()}
    rounds = node.op_type not in EXACT or any(x.dtype == np.float16 for x in arrays.values())
    try:
        results, variants = run(arrays), []
        for i, sign in enumerate((1, -1)):
            moved = {name: x.variant(i) for name, x in inputs.items()}
            if rounds:
                # Scales decide shapes, so they stay.
                moved |= {
                    name: jittered(moved[name], sign)
                    for name in node.input[: 1 if node.op_type == "Resize" else None]
                    if name
                }
            scale = scale_of(*results, *arrays.values())
            if node.op_type in STASHED and results[0].dtype == np.float64:
                scale *= ROUNDING[np.dtype(np.float32)] / ROUNDING[np.dtype(np.float64)]
            variants.append([jittered(y, sign, scale) if rounds else y for y in run(moved)])
    except Exception:  # each has its own kinds
        return None
    return [Value(y, tuple(others)) for y, *others in zip(results, *variants, strict=True)]


def evaluate(node: onnx.NodeProto, values: dict[str, Value]) -> list[Value] | None:
    """None for a node that is invalid, too large or too sensitive, or whose result is not specified."""
    inputs = {name: values[name] for name in node.input if name}
    arrays = {name: x.array for name, x in inputs.items()}
    with np.errstate(all="ignore"):
        trusted = verdict_on(node, [arrays.get(name) for name in node.input])
    if trusted is Oracle.NEITHER:
        return None
    model = make_model([node], arrays, node.output)
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        try:
            session, reference = session_of(model), ReferenceEvaluator(model)
        except Exception:
            return None
        results = results_of(node, reference if trusted is Oracle.REFERENCE else session, inputs)
        if not results or any(
            y.array.size > MOST_ELEMENTS or y.spread > LARGEST_SPREAD * scale_of(y.array) for y in results
        ):
            return None
        if trusted is not Oracle.BOTH:
            return results
        try:
            others = reference.run(None, arrays)
        except Exception:  # it cannot do much with empty tensors, and that is no opinion
            return results
        if all(y.admits(np.asarray(other)) for y, other in zip(results, others, strict=True)):
            return results
    unsettled[node.op_type] += 1
    return None
