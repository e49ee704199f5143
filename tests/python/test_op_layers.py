"""Matrix products against NumPy; convolutions and pools against ONNX Runtime and worked examples."""

from typing import Any

import numpy as np
import pytest

import tilery
from op_harness import check, random, run_node

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

Shape = tuple[int, ...]


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((1, 1), (1, 1)),
        ((7, 13), (13, 37)),
        ((33, 5), (5, 130)),
        ((1, 17), (17, 65)),
        ((5,), (5,)),
        ((5,), (2, 5, 3)),
        ((2, 3, 5), (5,)),
        ((2, 3, 5), (5, 19)),
        ((3, 5), (2, 5, 19)),
        ((2, 1, 3, 4), (3, 4, 17)),
        ((0, 4), (4, 3)),
        ((3, 0), (0, 5)),
        ((3, 4), (4, 0)),
    ],
)
def test_matmul(left: Shape, right: Shape) -> None:
    a, b = random(*left), random(*right, seed=1)
    check("MatMul", a, b, expected=a @ b)


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.float64])
def test_matmul_in_other_types(dtype: Any) -> None:
    a, b = random(5, 9, dtype=dtype), random(9, 19, dtype=dtype)
    check("MatMul", a, b, expected=a @ b)


def test_float16_matmul_accumulates_in_float32() -> None:
    # A float16 sum of ones would stop growing at 2048.
    check(
        "MatMul",
        np.ones((2, 4000), np.float16),
        np.ones((4000, 3), np.float16),
        expected=np.full((2, 3), 4000, np.float16),
    )


def test_matmul_keeps_nan_and_infinity_in_their_rows() -> None:
    a, b = random(4, 5), random(5, 19)
    a[0, 1], a[2, 3], b[3, 4] = np.nan, np.inf, 0
    check("MatMul", a, b, expected=a @ b)


@pytest.mark.parametrize(
    ("trans_a", "trans_b", "bias"), [(0, 0, None), (1, 0, (19,)), (0, 1, (3, 1)), (1, 1, ()), (0, 1, (3, 19))]
)
def test_gemm(trans_a: int, trans_b: int, bias: Shape | None) -> None:
    a, b = random(3, 7), random(7, 19)
    c = None if bias is None else random(*bias)
    expected = 0.5 * a @ b + (0 if c is None else -2 * c)
    check(
        "Gemm",
        a.T.copy() if trans_a else a,
        b.T.copy() if trans_b else b,
        c,
        alpha=0.5,
        beta=-2.0,
        transA=trans_a,
        transB=trans_b,
        expected=expected,
    )


@pytest.mark.parametrize(
    ("image", "weights", "attributes"),
    [
        ((1, 3, 9, 7), (5, 3, 3, 3), {}),
        ((2, 3, 9, 7), (19, 3, 3, 2), {"pads": [1, 0, 2, 1], "strides": [2, 1]}),
        ((1, 5, 6, 6), (33, 5, 1, 1), {}),
        ((1, 5, 7, 6), (4, 5, 1, 1), {"strides": [2, 2]}),
        ((1, 2, 9, 9), (3, 2, 3, 3), {"dilations": [2, 3], "pads": [2, 2, 2, 2]}),
        ((1, 1, 1, 1), (1, 1, 3, 3), {"pads": [3, 3, 3, 3], "strides": [2, 2]}),
        ((1, 6, 5, 5), (9, 2, 3, 3), {"group": 3, "pads": [1, 1, 1, 1]}),
        ((2, 19, 5, 6), (19, 1, 3, 3), {"group": 19, "pads": [1, 1, 1, 1], "strides": [2, 2]}),
        ((1, 3, 5, 5), (6, 1, 2, 2), {"group": 3}),
        ((1, 2, 6, 7), (3, 2, 3, 4), {"auto_pad": "SAME_UPPER", "strides": [2, 2]}),
        ((1, 2, 6, 7), (3, 2, 3, 4), {"auto_pad": "SAME_LOWER", "strides": [2, 2]}),
        ((1, 2, 6, 7), (3, 2, 3, 3), {"auto_pad": "VALID", "kernel_shape": [3, 3]}),
        ((2, 3, 21), (5, 3, 4), {"pads": [3, 0], "dilations": [2]}),
        ((1, 2, 4, 5, 3), (3, 2, 2, 3, 1), {"pads": [1, 1, 0, 0, 1, 0], "strides": [1, 2, 1]}),
        ((0, 2, 4, 4), (3, 2, 3, 3), {}),
    ],
)
def test_conv(image: Shape, weights: Shape, attributes: dict[str, Any]) -> None:
    check("Conv", random(*image), random(*weights), random(weights[0]), **attributes)


def test_conv_without_bias_spreads_nan_only_over_its_windows() -> None:
    x = np.ones((1, 1, 7), np.float32)
    x[0, 0, 3] = np.nan
    expected = np.array([[[2, 3, np.nan, np.nan, np.nan, 3, 2]]], np.float32)
    check("Conv", x, np.ones((1, 1, 3), np.float32), pads=[1, 1], expected=expected)


WINDOWS = [
    ((1, 19, 7, 8), {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 1]}),
    ((2, 3, 7, 8), {"kernel_shape": [2, 3]}),
    ((1, 3, 7, 8), {"kernel_shape": [3, 3], "strides": [2, 2], "ceil_mode": 1}),
    ((1, 3, 6, 5), {"kernel_shape": [3, 2], "strides": [2, 3], "pads": [1, 0, 0, 1], "ceil_mode": 1}),
    ((1, 3, 8, 8), {"kernel_shape": [2, 3], "dilations": [3, 2], "pads": [1, 1, 1, 2]}),
    ((1, 3, 7, 6), {"kernel_shape": [2, 3], "strides": [2, 2], "auto_pad": "SAME_UPPER"}),
    ((1, 3, 7, 6), {"kernel_shape": [2, 3], "strides": [2, 2], "auto_pad": "SAME_LOWER"}),
    ((2, 3, 11), {"kernel_shape": [4], "strides": [3], "pads": [2, 1]}),
    ((1, 2, 4, 5, 3), {"kernel_shape": [2, 2, 3], "strides": [2, 1, 1]}),
]


@pytest.mark.parametrize(("image", "attributes"), WINDOWS)
def test_max_pool(image: Shape, attributes: dict[str, Any]) -> None:
    # Mostly negative, so that padding with zero would show.
    check("MaxPool", random(*image) - 2, **attributes)


@pytest.mark.parametrize("count_include_pad", [0, 1])
@pytest.mark.parametrize(("image", "attributes"), WINDOWS)
def test_average_pool(image: Shape, attributes: dict[str, Any], count_include_pad: int) -> None:
    check("AveragePool", random(*image), count_include_pad=count_include_pad, **attributes)


def test_ceil_mode_drops_a_window_that_starts_in_the_padding() -> None:
    x = np.array([[[2, 4, 6]]], np.float32)
    window = {"kernel_shape": [2], "strides": [2], "pads": [1, 1], "ceil_mode": 1}
    check("AveragePool", x, count_include_pad=1, expected=np.array([[[1, 5]]], np.float32), **window)


def test_max_pool_keeps_nan_and_takes_integers() -> None:
    x = np.array([[[1, np.nan, 3, -np.inf, -np.inf]]], np.float32)
    check("MaxPool", x, kernel_shape=[2], expected=np.array([[[np.nan, np.nan, 3, -np.inf]]], np.float32))
    small = np.array([[[-128, -7, -9]]], np.int8)
    check("MaxPool", small, kernel_shape=[2], pads=[1, 1], expected=np.array([[[-128, -7, -7, -9]]], np.int8))


@pytest.mark.parametrize("shape", [(2, 19, 7, 7), (1, 3, 5), (1, 1, 1, 1), (1, 2, 3, 2, 3)])
def test_global_pools(shape: Shape) -> None:
    x, axes = random(*shape), tuple(range(2, len(shape)))
    check("GlobalAveragePool", x, expected=x.mean(axes, keepdims=True))
    check("GlobalMaxPool", x, expected=x.max(axes, keepdims=True))


@pytest.mark.parametrize(
    ("op_type", "shapes", "attributes", "message"),
    [
        ("MatMul", [(2, 3), (4, 5)], {}, r"cannot multiply the shapes \[2, 3\] and \[4, 5\]"),
        ("MatMul", [(), (4, 5)], {}, "cannot multiply"),
        ("Gemm", [(2, 2, 2), (2, 2)], {}, "not that of a matrix"),
        ("Conv", [(1, 3, 5, 5), (2, 4, 3, 3)], {}, "do not suit"),
        ("Conv", [(1, 4, 5, 5), (3, 2, 3, 3)], {"group": 2}, "do not suit"),
        ("Conv", [(1, 3, 5, 5), (2, 3, 3, 3), (3,)], {}, "a bias of shape"),
        ("Conv", [(1, 3, 5, 5), (2, 3, 3, 3)], {"strides": [0, 1]}, "stride is 0"),
        ("Conv", [(1, 3, 2, 2), (2, 3, 5, 5)], {}, "does not fit"),
        ("MaxPool", [(1, 3, 5, 5)], {"kernel_shape": [2, 2], "pads": [2**62, 0, 2**62, 0]}, "padding is"),
        ("MaxPool", [(1, 3, 5)], {"kernel_shape": [2, 2]}, "cannot slide"),
    ],
)
def test_bad_layers_are_refused(
    op_type: str, shapes: list[Shape], attributes: dict[str, Any], message: str
) -> None:
    with pytest.raises(tilery.InvalidModel, match=rf"node 'run_time' \({op_type}\).*{message}"):
        run_node(op_type, *(random(*shape) for shape in shapes), **attributes)
