"""Quantised models in integer arithmetic."""

from fractions import Fraction
from math import floor

import numpy as np
import onnx
import pytest
from onnx import helper
from onnxruntime.quantization import QuantFormat, QuantType

import tilery
from op_harness import random, run_onnxruntime
from programs import STRICT_CC
from qdq_graphs import BY_TABLE, F32, IN_FLOATS, IN_INTEGERS, Qdq, RandomLayer
from tiny_networks import digits, keyword_spotter, quantized

C_TARGETS = ["c", "c -mcpu=cortex-m4", "c -mcpu=cortex-m55"]


@pytest.fixture(autouse=True)
def _strict_compiler(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("CC", STRICT_CC)


def run(model: onnx.ModelProto, inputs, target: str = "cpu", **options) -> list[np.ndarray]:
    return list(tilery.compile(model, target, **options).load().run(inputs).values())


def assert_within_a_step(actual: np.ndarray, expected: np.ndarray) -> None:
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    difference = np.abs(actual.astype(int) - expected)
    assert difference.max(initial=0) <= 1 and difference.sum() <= 1 + difference.size // 50


def float_kernels(model: onnx.ModelProto, folder) -> list[dict]:
    return [
        kernel for kernel in tilery.emit(model, folder, "static", "c")["kernels"] if kernel["uses_floats"]
    ]


@pytest.mark.parametrize(
    ("name", "dtype"),
    [(name, np.int8) for name in IN_INTEGERS | BY_TABLE]
    + [(name, np.uint8) for name in ("padded", "gemm", "add", "concat", "swish")],
)
def test_integers_are_within_a_step_of_floats_and_the_same_everywhere(name: str, dtype, tmp_path) -> None:
    g = Qdq(dtype)
    model = g.finish((IN_INTEGERS | BY_TABLE)[name](g))
    (here,) = run(model, g.inputs)
    assert_within_a_step(here, run_onnxruntime(model, g.inputs)[0])
    assert not float_kernels(model, tmp_path)
    for target in ["llvm", *C_TARGETS]:
        np.testing.assert_array_equal(run(model, g.inputs, target)[0], here, target)


@pytest.mark.parametrize("name", IN_FLOATS)
def test_what_integers_would_get_wrong_stays_in_floats(name: str, tmp_path) -> None:
    g = Qdq()
    model = g.finish(IN_FLOATS[name](g))
    assert_within_a_step(run(model, g.inputs)[0], run_onnxruntime(model, g.inputs)[0])
    assert float_kernels(model, tmp_path)


@pytest.mark.parametrize("seed", range(30))
def test_random_layers_are_within_a_step_of_floats(seed: int) -> None:
    layer = RandomLayer(seed)
    (expected,) = run_onnxruntime(layer.model, layer.g.inputs)
    for target in "cpu", C_TARGETS[seed % 3]:
        (actual,) = run(layer.model, layer.g.inputs, target)
        np.testing.assert_allclose(
            actual.astype(int), expected.astype(int), atol=1, err_msg=target, strict=True
        )


def test_sizes_may_be_symbolic() -> None:
    g = Qdq()
    model = g.finish(IN_INTEGERS["even channels"](g), shapes={"x0": ["n", 18, "h", 5]})
    for target in "cpu", "c -mcpu=cortex-m55":
        compiled = tilery.compile(model, target, dims={"n": (0, 3), "h": (1, 9)}).load()
        for n, h in (1, 1), (3, 9):
            inputs = {"x0": random(n, 18, h, 5, dtype=np.int8)}
            assert_within_a_step(*compiled.run(inputs).values(), run_onnxruntime(model, inputs)[0])


@pytest.mark.parametrize("ties", ["even", "up"])
@pytest.mark.parametrize("factors", [[2**-1, 1.5, 2**-2, 0.3], [2**-3, 3 * 2**-5, 2**-9, 0.0123, 1e-12]])
def test_requantising_rounds_the_exact_product_once(factors: list[float], ties: str) -> None:
    g, count = Qdq(), len(factors)
    g.inputs["x"] = np.stack([np.arange(-128, 128), np.arange(256) % 3], 1).astype(np.int8)
    weights = g("DequantizeLinear", np.int8([[1] * count, [64] * count]), F32(factors), np.int8([0] * count))
    model = g.finish(g("MatMul", g("DequantizeLinear", "x", F32(1)), weights), scale=1, zero_point=-3)

    exact = [[(int(a) + 64 * int(b)) * Fraction(float(F32(m))) for m in factors] for a, b in g.inputs["x"]]
    nearest = round if ties == "even" else lambda x: floor(x + Fraction(1, 2))
    expected = np.clip([[nearest(x) - 3 for x in row] for row in exact], -128, 127)
    for target in "cpu", *C_TARGETS:
        np.testing.assert_array_equal(run(model, g.inputs, target, ties=ties)[0], expected, target)


def test_weights_stay_bytes_however_small() -> None:
    g = Qdq()
    model = g.finish(g("MatMul", g.input(1, 32), g.weights(32, 64)))
    for target in "cpu", "c":
        assert 32 * 64 <= tilery.compile(model, target).report["weight_bytes"] <= 32 * 64 + 4 * 64


def layers_of(model: onnx.ModelProto, op_types: tuple[str, ...]) -> tuple[onnx.ModelProto, dict, dict]:
    """A model in which each layer reads ONNX Runtime's steps; its inputs; and ONNX Runtime's outputs."""
    steps = [node.output[0] for node in model.graph.node if node.op_type in op_types]
    model.graph.ClearField("output")
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, steps))
    inputs = {"x": random(*(size.dim_value for size in model.graph.input[0].type.tensor_type.shape.dim))}
    expected = dict(zip(steps, run_onnxruntime(model, inputs), strict=True))
    for node in model.graph.node:
        node.input[:] = [f"given {name}" if name in expected else name for name in node.input]
    for name, array in expected.items():
        inputs[f"given {name}"] = array
        dtype = helper.np_dtype_to_tensor_dtype(array.dtype)
        model.graph.input.append(helper.make_tensor_value_info(f"given {name}", dtype, array.shape))
    return model, inputs, expected


@pytest.mark.parametrize("target", ["cpu", "c -mcpu=cortex-m55"])
def test_each_layer_of_the_keyword_spotter_is_within_a_step_of_onnx_runtime(target: str) -> None:
    model, inputs, expected = layers_of(keyword_spotter(), ("QuantizeLinear",))
    outputs = tilery.compile(model, target).load().run(inputs)
    assert len(outputs) >= 13
    for name, steps in expected.items():
        assert len(np.unique(steps)) > 3
        assert_within_a_step(outputs[name], steps)


def test_qlinear_operators_take_the_same_way(tmp_path) -> None:
    # Without VNNI, ONNX Runtime's sums of uint8 by int8 saturate unless the weights have 7 bits.
    options = {
        "quant_format": QuantFormat.QOperator,
        "activation_type": QuantType.QUInt8,
        "reduce_range": True,
    }
    whole = quantized(digits(), {"x": (1, 1, 28, 28)}, op_types_to_quantize=["Conv"], **options)
    products = [node.name for node in whole.graph.node if node.op_type == "QLinearConv"]
    model, inputs, expected = layers_of(whole, ("QuantizeLinear", "QLinearConv"))
    outputs = tilery.compile(model).load().run(inputs)
    for name, steps in expected.items():
        assert_within_a_step(outputs[name], steps)
    assert len(products) == 2
    assert not {node for kernel in float_kernels(model, tmp_path) for node in kernel["nodes"]} & set(products)
