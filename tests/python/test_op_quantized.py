"""Quantisation, and products of quantised tensors."""

from typing import Any

import numpy as np
import pytest
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator

import tilery
from op_harness import check, node_model, random, run_node

F32 = np.float32


def check_reference(op_type: str, *operands: Any, **attributes: Any) -> None:
    """For the types that ONNX Runtime's Python interface cannot take."""
    model, inputs = node_model(op_type, *operands, opset=25, **attributes)
    check(op_type, *operands, expected=ReferenceEvaluator(model).run(None, inputs), opset=25, **attributes)


def scales(*shape: int) -> np.ndarray:
    return np.asarray(np.abs(random(*shape, seed=1)) / 16 + 0.01, F32)


GRANULARITIES = [((), {}), ((7,), {}), ((5,), {"axis": -1}), ((3, 4, 5), {"axis": 1, "block_size": 2})]


@pytest.mark.parametrize("dtype", [np.int8, np.uint16])
@pytest.mark.parametrize(("shape", "attributes"), GRANULARITIES)
def test_linear(dtype: Any, shape: tuple[int, ...], attributes: dict[str, int]) -> None:
    zero_point = random(*shape, dtype=dtype)
    check("QuantizeLinear", random(3, 7, 5) * 5, scales(*shape), zero_point, **attributes)
    check("DequantizeLinear", random(3, 7, 5, dtype=dtype), scales(*shape), zero_point, **attributes)


@pytest.mark.parametrize("name", ["int4", "uint4", "int2", "uint2", "float8_e4m3fn", "float4_e2m1fn"])
def test_linear_with_storage_types(name: str) -> None:
    zero_point = (np.arange(6).reshape(3, 2) % 2 * ("int" in name)).astype(name)
    x, scale = random(3, 7) + 0.3, scales(3, 2)
    check_reference("QuantizeLinear", x, scale, zero_point, block_size=4)
    check_reference(
        "DequantizeLinear", np.clip(x, 0, 1).round().astype(name), scale, zero_point, block_size=4
    )


def test_quantizing_rounds_to_even_and_saturates() -> None:
    x = np.array([1, 3, 5, -1, -3, 1e30, -1e30, np.inf, -np.inf, np.nan], F32)
    expected = np.array([1, 3, 3, 1, -1, 127, -128, 127, -128, 0], np.int8)
    check("QuantizeLinear", x, np.array(2, F32), np.array(1, np.int8), expected=expected)
    check("QuantizeLinear", random(0, 3), scales(), output_dtype=TensorProto.INT16)


def test_types_of_scales_and_results() -> None:
    check("DequantizeLinear", random(9, dtype=np.int32), scales())
    check_reference("DequantizeLinear", random(9, dtype=np.int8), scales().astype(np.float16))
    power = np.array(0.25, "float8_e8m0fnu")
    x = np.array([-3, 5], np.int8)
    check("DequantizeLinear", x, power, output_dtype=TensorProto.FLOAT, opset=24, expected=x / F32(4))


@pytest.mark.parametrize("x", [random(3, 11), np.abs(random(5)), -np.abs(random(1)), np.zeros(4, F32)])
def test_dynamic_quantize_linear(x: np.ndarray) -> None:
    check("DynamicQuantizeLinear", x, outputs=3)


def test_integer_products_are_exact() -> None:
    a, b = np.full((3, 1001), 255, np.uint8), random(1001, 21, dtype=np.int8) | np.int8(0x70)
    rows, columns = np.array([0, 1, 200], np.uint8), random(21, dtype=np.int8)
    expected = (a.astype(np.int32) - rows[:, None]) @ (b.astype(np.int32) - columns)
    assert np.abs(expected).max() > 2**24
    check("MatMulInteger", a, b, rows, columns, expected=expected)
    check("MatMulInteger", random(2, 1, 5, dtype=np.uint8), random(5, 3, dtype=np.uint8))


def test_qlinear_matmul() -> None:
    a = random(2, 5, 9, dtype=np.uint8), scales(), np.array(120, np.uint8)
    b = random(9, 7, dtype=np.uint8), scales(7), random(7, dtype=np.uint8)
    check("QLinearMatMul", *a, *b, np.array(0.7, F32), np.array(99, np.uint8))


def test_convolutions_pad_with_the_zero_point() -> None:
    x, zero_point = random(2, 4, 7, 5, dtype=np.uint8), np.array(131, np.uint8)
    w = random(6, 2, 3, 2, dtype=np.uint8)
    window = {"pads": [1, 2, 0, 1], "strides": [2, 1], "group": 2}
    check("ConvInteger", x, w, zero_point, np.array(7, np.uint8), **window)
    weights = w, scales(6), np.full(6, 125, np.uint8)
    bias = random(6, dtype=np.int16).astype(np.int32)
    check("QLinearConv", x, scales(), zero_point, *weights, np.array(0.9, F32), zero_point, bias, **window)


@pytest.mark.parametrize(
    ("bits", "zero_points"), [(4, None), (4, "packed"), (4, "float"), (2, "packed"), (8, None), (8, "packed")]
)
def test_matmul_n_bits(bits: int, zero_points: str | None) -> None:
    depth, columns, blocks = 41, 7, 3
    choices = {
        "packed": random(columns, -(-blocks * bits // 8), dtype=np.uint8),
        "float": random(columns, blocks),
    }
    weights = random(columns, blocks, 2 * bits, dtype=np.uint8), scales(columns, blocks) / 2**bits
    sizes = {"K": depth, "N": columns, "bits": bits, "block_size": 16}
    operands = random(2, 3, depth), *weights, choices.get(zero_points), None, random(columns)
    check("MatMulNBits", *operands, domain="com.microsoft", **sizes)


@pytest.mark.parametrize(
    ("operands", "attributes", "message"),
    [
        ((), {}, "input 1 is missing"),
        ((scales(4),), {}, "does not suit axis 1"),
        ((scales(3, 2),), {"block_size": 2}, "one element for each block"),
        ((scales(3, 2),), {"block_size": -1}, "cannot have -1 elements"),
        ((scales(), np.array(0, np.int8)), {"output_dtype": TensorProto.UINT8}, "must be uint8"),
        ((scales(),), {"output_dtype": TensorProto.FLOAT}, "cannot quantize to float32"),
    ],
)
def test_bad_parameters(operands: tuple[np.ndarray, ...], attributes: dict[str, int], message: str) -> None:
    with pytest.raises(tilery.InvalidModel, match=f"'run_time'.*{message}"):
        run_node("QuantizeLinear", random(3, 7), *operands, **attributes)
