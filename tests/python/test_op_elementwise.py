"""Elementwise operators against NumPy."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
from onnx import TensorProto, helper

import tilery
from op_harness import SPECIAL, Fixed, assert_same, check, load, make_model, random, run_node

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

Formula = Callable[..., np.ndarray]
erf = np.vectorize(math.erf)
INTEGERS = [np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64]


def sigmoid(x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-x))


def softplus(x: np.ndarray) -> np.ndarray:
    return np.logaddexp(x, 0)


def elu(x: np.ndarray, alpha: float) -> np.ndarray:
    return np.where(x < 0, alpha * np.expm1(x), x)


def gelu_tanh(x: np.ndarray) -> np.ndarray:
    return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


def in_float64(formula: Formula, *operands: np.ndarray) -> np.ndarray:
    result = np.asarray(formula(*(x.astype(np.float64) for x in operands)))
    return result if result.dtype == np.bool_ else result.astype(operands[0].dtype)


UNARY = [
    ("Abs", {}, np.abs),
    ("Acos", {}, np.arccos),
    ("Acosh", {}, np.arccosh),
    ("Asin", {}, np.arcsin),
    ("Asinh", {}, np.arcsinh),
    ("Atan", {}, np.arctan),
    ("Atanh", {}, np.arctanh),
    ("Ceil", {}, np.ceil),
    ("Celu", {"alpha": 2.0}, lambda x: elu(x / 2, 1) * 2),
    ("Cos", {}, np.cos),
    ("Cosh", {}, np.cosh),
    ("Dropout", {}, lambda x: x),
    ("Elu", {"alpha": 0.5}, lambda x: elu(x, 0.5)),
    ("Erf", {}, erf),
    ("Exp", {}, np.exp),
    ("Floor", {}, np.floor),
    ("Gelu", {}, lambda x: x / 2 * (1 + erf(x / math.sqrt(2)))),
    ("Gelu", {"approximate": "tanh"}, gelu_tanh),
    ("HardSigmoid", {}, lambda x: np.clip(0.2 * x + 0.5, 0, 1)),
    ("HardSigmoid", {"alpha": 0.5, "beta": 0.25}, lambda x: np.clip(0.5 * x + 0.25, 0, 1)),
    ("HardSwish", {}, lambda x: x * np.clip(x / 6 + 0.5, 0, 1)),
    ("Identity", {}, lambda x: x),
    ("IsInf", {}, np.isinf),
    ("IsInf", {"detect_negative": 0}, np.isposinf),
    ("IsInf", {"detect_positive": 0}, np.isneginf),
    ("IsNaN", {}, np.isnan),
    ("LeakyRelu", {}, lambda x: np.where(x < 0, 0.01 * x, x)),
    ("Log", {}, np.log),
    ("Mish", {}, lambda x: x * np.tanh(softplus(x))),
    ("Neg", {}, np.negative),
    ("Reciprocal", {}, np.reciprocal),
    ("Relu", {}, lambda x: np.maximum(x, 0)),
    ("Round", {}, np.round),
    ("Selu", {}, lambda x: 1.0507009873554805 * elu(x, 1.6732632423543772)),
    ("Sigmoid", {}, sigmoid),
    ("Sign", {}, np.sign),
    ("Sin", {}, np.sin),
    ("Sinh", {}, np.sinh),
    ("Softplus", {}, softplus),
    ("Softsign", {}, lambda x: x / (1 + np.abs(x))),
    ("Sqrt", {}, np.sqrt),
    ("Swish", {"alpha": 2.0, "opset": 24}, lambda x: x * sigmoid(2 * x)),
    ("Tan", {}, np.tan),
    ("Tanh", {}, np.tanh),
    ("ThresholdedRelu", {"alpha": 0.5}, lambda x: np.where(x > 0.5, x, 0)),
]

BINARY = [
    ("Add", {}, np.add),
    ("Div", {}, np.divide),
    ("Equal", {}, np.equal),
    ("Greater", {}, np.greater),
    ("GreaterOrEqual", {}, np.greater_equal),
    ("Less", {}, np.less),
    ("LessOrEqual", {}, np.less_equal),
    ("Max", {}, np.maximum),
    ("Mean", {}, lambda a, b: (a + b) / 2),
    ("Min", {}, np.minimum),
    ("Mod", {"fmod": 1}, np.fmod),
    ("Mul", {}, np.multiply),
    ("Pow", {}, np.power),
    ("Sub", {}, np.subtract),
    ("Sum", {}, np.add),
]

ON_INTEGERS = [
    ("Add", {}, np.add),
    ("BitwiseAnd", {}, np.bitwise_and),
    ("BitwiseOr", {}, np.bitwise_or),
    ("BitwiseXor", {}, np.bitwise_xor),
    ("Div", {}, lambda a, b: (a - np.fmod(a, b)) // b),
    ("Less", {}, np.less),
    ("Max", {}, np.maximum),
    ("Mod", {}, np.mod),
    ("Mod", {"fmod": 1}, np.fmod),
    ("Mul", {}, np.multiply),
    ("Sub", {}, np.subtract),
]


@pytest.mark.parametrize(("op_type", "attributes", "formula"), UNARY)
def test_unary(op_type: str, attributes: dict[str, Any], formula: Formula) -> None:
    x = np.concatenate([SPECIAL, 2 * random(25)])
    check(op_type, x, expected=in_float64(formula, x), **attributes)


@pytest.mark.parametrize(("op_type", "attributes", "formula"), BINARY)
def test_binary_on_every_pair_of_special_values(
    op_type: str, attributes: dict[str, Any], formula: Formula
) -> None:
    a, b = SPECIAL[:, None], np.concatenate([SPECIAL, random(7)])
    check(op_type, a, b, expected=in_float64(formula, a, b), **attributes)


@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.uint64])
@pytest.mark.parametrize(("op_type", "attributes", "formula"), ON_INTEGERS)
def test_integers_are_exact_and_wrap(
    op_type: str, attributes: dict[str, Any], formula: Formula, dtype: Any
) -> None:
    a, b = random(3, 19, dtype=dtype), random(19, dtype=dtype) >> dtype(3) | dtype(2)
    check(op_type, a, b, expected=formula(a, b), **attributes)


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
@pytest.mark.parametrize(
    ("op_type", "formula"), [("Sigmoid", sigmoid), ("Erf", erf), ("Softplus", softplus), ("Neg", np.negative)]
)
def test_other_float_types(op_type: str, formula: Formula, dtype: Any) -> None:
    x = np.concatenate([SPECIAL, random(9)]).astype(dtype)
    check(op_type, x, expected=in_float64(formula, x))


@pytest.mark.parametrize(
    ("op_type", "formula"),
    [("Abs", np.abs), ("Neg", np.negative), ("Sign", np.sign), ("BitwiseNot", np.invert)],
)
def test_unary_on_integers(op_type: str, formula: Formula) -> None:
    x = np.append(random(9, dtype=np.int64), [0, -(2**63)])
    check(op_type, x, expected=formula(x))


def test_logic() -> None:
    a, b = np.array([[False], [True]]), np.array([False, True])
    check("And", a, b, expected=a & b)
    check("Or", a, b, expected=a | b)
    check("Xor", a, b, expected=a ^ b)
    check("Equal", a, b, expected=a == b)
    check("Not", a, expected=~a)


def test_bit_shift() -> None:
    x, by = random(5, dtype=np.uint32), np.array([0, 1, 7, 31, 32], np.uint32)
    check("BitShift", x, by, direction="LEFT", expected=x << by)
    check("BitShift", x, by, direction="RIGHT", expected=x >> by)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((), ()),
        ((), (3,)),
        ((1,), (1, 1)),
        ((2, 1, 5), (3, 1)),
        ((0, 3), (1, 3)),
        ((1, 130), (7, 1)),
        ((3, 0), ()),
    ],
)
def test_broadcasting(left: tuple[int, ...], right: tuple[int, ...]) -> None:
    a, b = random(*left), random(*right, seed=1)
    check("Sub", a, b, expected=a - b)


def test_symbolic_sizes_broadcast_when_they_turn_out_to_be_one() -> None:
    examples = {"a": random(1), "b": random(1)}
    model = load(
        make_model(
            [helper.make_node("Sub", ["a", "b"], ["y"], "difference")],
            examples,
            ["y"],
            shapes={"a": ["m"], "b": ["n"]},
        )
    )
    for m, n in [(1, 1), (1, 19), (19, 1), (19, 19), (0, 1), (1, 0)]:
        a, b = random(m), random(n, seed=1)
        assert_same(model.run({"a": a, "b": b})["y"], a - b)
    with pytest.raises(tilery.InvalidInput, match=r"'difference'.*do not broadcast"):
        model.run({"a": random(2), "b": random(3)})


def test_variadic() -> None:
    a, b, c = random(2, 1), random(3), random(2, 3)
    check("Sum", a, b, c, expected=a + b + c)
    check("Mean", a, b, c, expected=(a + b + c) / 3)
    check("Max", a, expected=a)


def test_where_and_prelu() -> None:
    condition, a, b = random(3, 1, dtype=np.bool_), SPECIAL, random(3, 12)
    check("Where", condition, a, b, expected=np.where(condition, a, b))
    slope = random(3, 1)
    check("PRelu", b, slope, expected=np.where(b < 0, b * slope, b))


def test_clip() -> None:
    low, high = np.array(-1, np.float32), np.array(0.75, np.float32)
    check("Clip", SPECIAL, low, high, expected=np.clip(SPECIAL, low, high))
    check("Clip", SPECIAL, None, high, expected=np.minimum(SPECIAL, high))
    check("Clip", SPECIAL, high, low, expected=np.clip(SPECIAL, high, low))
    check("Clip", SPECIAL, opset=10, min=-1.0, max=0.75, expected=np.clip(SPECIAL, low, high))
    large = np.array([2**62 + 1, 2**62 + 3, -5])
    check("Clip", large, np.array(0), np.array(2**62 + 2), expected=np.array([2**62 + 1, 2**62 + 2, 0]))


def test_pow_with_mixed_types() -> None:
    check(
        "Pow",
        np.array([3, -3, 2, -1, 7, 0]),
        np.array([39, 3, -1, -3, 0, 0]),
        expected=np.array([3**39, -27, 0, -1, 1, 1]),
    )
    check("Pow", np.array([4, 9], np.int32), np.array(0.5, np.float32), expected=np.array([2, 3], np.int32))
    check(
        "Pow",
        np.array([-1, -2], np.float32),
        np.array([2**24 + 1, 3]),
        expected=np.array([-1, -8], np.float32),
    )
    check("Pow", SPECIAL, np.array(2), expected=SPECIAL * SPECIAL)


@pytest.mark.parametrize("to", [*INTEGERS, np.bool_, np.float16, np.float64])
def test_cast(to: Any) -> None:
    code = helper.np_dtype_to_tensor_dtype(np.dtype(to))
    fractions = np.array([0, 0.5, 1.5, 2.9, 100.25, 127], np.float32)
    check("Cast", fractions, to=code, expected=fractions.astype(to))
    wide = np.append(random(7, dtype=np.int64), [0, -1, 256])
    check("CastLike", wide, np.zeros(1, to), expected=wide.astype(to))


def test_nan_casts_to_true() -> None:
    check("Cast", SPECIAL, to=TensorProto.BOOL, expected=SPECIAL != 0)


def test_dropout_keeps_everything_and_refuses_to_train() -> None:
    x = random(2, 3)
    check("Dropout", x, Fixed(0.5, np.float32), outputs=2, expected=[x, np.ones((2, 3), np.bool_)])


@pytest.mark.parametrize("op_type", ["Div", "Mod"])
def test_integer_division_by_zero_is_an_error(op_type: str) -> None:
    with pytest.raises(tilery.InvalidInput, match=r"'run_time'.*division by zero"):
        run_node(op_type, np.array([1, 2]), np.array([1, 0]))
