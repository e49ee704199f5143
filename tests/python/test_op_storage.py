"""The types that only store values, against ml_dtypes."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import tilery
from op_harness import Fixed, assert_same, check, make_model, node_model, run, run_node

FLOAT8 = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"]
INTEGERS = ["int4", "uint4", "int2", "uint2"]
ALL = [*FLOAT8, "float8_e8m0fnu", "float4_e2m1fn", *INTEGERS]


def number_of(name: str) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(name))


def every_value(name: str) -> np.ndarray:
    bits = (ml_dtypes.iinfo if name in INTEGERS else ml_dtypes.finfo)(name).bits
    return np.arange(1 << bits).astype(np.uint8).view(name)


def assert_casts_to(x: np.ndarray, expected: np.ndarray, **attributes: object) -> None:
    to = number_of(expected.dtype.name)
    model = node_model("Cast", x, variants=["run_time", "folded"], to=to, opset=25, **attributes)
    for result in run(*model).values():
        assert result.dtype == expected.dtype
        actual, wanted = result.astype(np.float64), expected.astype(np.float64)
        np.testing.assert_array_equal(actual, wanted)
        np.testing.assert_array_equal(np.signbit(actual[wanted == 0]), np.signbit(wanted[wanted == 0]))


@pytest.mark.parametrize("name", ALL)
def test_every_value_widens_exactly(name: str) -> None:
    assert_casts_to(every_value(name), every_value(name).astype(np.float32))


@pytest.mark.parametrize("saturate", [0, 1])
@pytest.mark.parametrize("name", [*FLOAT8, "float4_e2m1fn"])
def test_narrowing_rounds_to_nearest_even(name: str, saturate: int) -> None:
    values = np.unique(every_value(name).astype(np.float32))
    values = values[np.isfinite(values)]
    beyond = 2 * values[-1] - values[-2]
    values = np.concatenate([[-beyond], values, [beyond]])
    ties = (values[1:] + values[:-1]) / 2
    special = [np.inf, -np.inf, -0.0, 1e30, -1e-30] + [np.nan] * (name in FLOAT8)
    x = np.concatenate(
        [values, ties, np.nextafter(ties, 0), np.nextafter(ties, 2 * ties), special], dtype="f4"
    )
    limit = np.float32(ml_dtypes.finfo(name).max)
    assert_casts_to(x, (np.clip(x, -limit, limit) if saturate else x).astype(name), saturate=saturate)


def test_a_float64_is_rounded_once() -> None:
    assert_casts_to(np.array([1.0625 + 1e-12, 1.0625]), np.array([1.125, 1], "float8_e4m3fn"))


@pytest.mark.parametrize(
    ("mode", "rounded"), [("up", [2, 2, 2, 4]), ("down", [1, 1, 1, 4]), ("nearest", [1, 2, 2, 4])]
)
def test_rounding_to_a_power_of_two(mode: str, rounded: list[int]) -> None:
    x = np.array([1.25, 1.5, 1.75, 4, np.nan, 0, 1e-40, np.inf], np.float32)
    for saturate, extremes in (1, [2.0**-127, 2.0**-127, 2.0**127]), (0, [np.nan] * 3):
        expected = np.array([*rounded, np.nan, *extremes]).astype("float8_e8m0fnu")
        assert_casts_to(x, expected, round_mode=mode, saturate=saturate)


@pytest.mark.parametrize("name", INTEGERS)
def test_small_integers_wrap(name: str) -> None:
    x = np.arange(-21, 22, dtype=np.int32)
    assert_casts_to(x, (x & (every_value(name).size - 1)).astype(np.uint8).view(name))


def test_views_and_where_keep_the_type() -> None:
    x = every_value("int4").reshape(2, 8)
    check("Transpose", x, expected=x.T)
    check("Concat", x, x[:, :3], axis=1, expected=np.concatenate([x, x[:, :3]], 1))
    check("Pad", x, Fixed([0, 1, 0, 2]), expected=np.pad(x, [(0, 0), (1, 2)]))
    chosen = np.array([[True], [False]])
    check("Where", chosen, x, x[0, :1], expected=np.where(chosen, x, x[0, :1]))


def test_special_values_are_recognised() -> None:
    x = every_value("float8_e5m2")
    check("IsNaN", x, expected=np.isnan(x.astype(np.float32)))
    check("IsInf", x, expected=np.isinf(x.astype(np.float32)))


@pytest.mark.parametrize("op_type", ["Add", "Equal", "BitwiseAnd", "MatMul", "Max"])
def test_arithmetic_is_refused(op_type: str) -> None:
    x = every_value("int4").reshape(4, 4)
    with pytest.raises(tilery.InvalidModel, match=r"'run_time'.*type int4"):
        run_node(op_type, x, x)


@pytest.mark.parametrize(("name", "bits"), [("int4", 4), ("uint2", 2), ("float4_e2m1fn", 4)])
def test_large_weights_stay_packed(name: str, bits: int) -> None:
    weights = np.random.default_rng(0).choice(every_value(name), (301, 333))
    x = {"x": np.ones((2, 301), np.float32)}
    nodes = [
        helper.make_node("Cast", ["w"], ["wide"], to=TensorProto.FLOAT),
        helper.make_node("MatMul", ["x", "wide"], ["y"]),
    ]
    artifact = tilery.compile(make_model(nodes, x, ["y"], {"w": weights}, opset=25))
    assert artifact.report["weight_bytes"] == -(-weights.size * bits // 8)
    assert_same(artifact.load().run(x)["y"], x["x"] @ weights.astype(np.float32))


def test_packed_numbers_in_the_field_for_integers() -> None:
    tensor = helper.make_tensor("w", TensorProto.INT4, [3], [-8, 7, -1])
    assert tensor.int32_data
    model = make_model([helper.make_node("Constant", [], ["y"], value=tensor)], {}, ["y"])
    assert_same(run(model, {})["y"], numpy_helper.to_array(tensor))
