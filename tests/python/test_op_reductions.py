"""Reductions, softmax and normalisations against NumPy."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytest

import tilery
from op_harness import Fixed, check, random, run_node

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

Axes = tuple[int, ...]

REDUCTIONS: dict[str, Callable[..., np.ndarray]] = {
    "ReduceL1": lambda x, **where: np.abs(x).sum(**where),
    "ReduceL2": lambda x, **where: np.sqrt((x * x).sum(**where)),
    "ReduceLogSum": lambda x, **where: np.log(x.sum(**where)),
    "ReduceLogSumExp": lambda x, **where: np.log(np.exp(x).sum(**where)),
    "ReduceMax": lambda x, **where: x.max(initial=-np.inf, **where),
    "ReduceMean": np.mean,
    "ReduceMin": lambda x, **where: x.min(initial=np.inf, **where),
    "ReduceProd": np.prod,
    "ReduceSum": np.sum,
    "ReduceSumSquare": lambda x, **where: (x * x).sum(**where),
}


def check_reduction(op_type: str, x: np.ndarray, axes: Axes, keepdims: bool) -> None:
    expected = REDUCTIONS[op_type](x.astype(np.float64), axis=axes, keepdims=keepdims).astype(x.dtype)
    check(op_type, x, Fixed(axes), keepdims=int(keepdims), expected=expected)


def log_softmax(x: np.ndarray, axes: Axes) -> np.ndarray:
    shifted = x.astype(np.float64) - x.max(axes, keepdims=True, initial=-np.inf)
    return shifted - np.log(np.exp(shifted).sum(axes, keepdims=True))


def standardized(x: np.ndarray, axes: Axes, epsilon: float = 1e-5) -> np.ndarray:
    wide = x.astype(np.float64)
    return (
        (wide - wide.mean(axes, keepdims=True)) / np.sqrt(wide.var(axes, keepdims=True) + epsilon)
    ).astype(x.dtype)


@pytest.mark.parametrize("op_type", REDUCTIONS)
def test_reductions_with_nan_and_infinity(op_type: str) -> None:
    x = random(6, 19) + 0.5
    x[0, 17], x[1, 2], x[2, 5], x[3] = np.nan, np.inf, -np.inf, -np.inf
    check_reduction(op_type, x, (-1,), keepdims=False)


@pytest.mark.parametrize("op_type", REDUCTIONS)
def test_reducing_nothing_gives_the_identity(op_type: str) -> None:
    check_reduction(op_type, random(3, 0), (1,), keepdims=True)


@pytest.mark.parametrize("axes", [(0,), (1,), (2, 0), (1, 2), (0, 1, 2), (3,)])
@pytest.mark.parametrize("op_type", ["ReduceMean", "ReduceMax"])
def test_axes(op_type: str, axes: Axes) -> None:
    check_reduction(op_type, random(3, 5, 37, 1), axes, keepdims=len(axes) == 1)


def test_default_axes_and_older_opsets() -> None:
    x = random(3, 5)
    check("ReduceSum", x, keepdims=0, expected=x.sum())
    check("ReduceSum", x, Fixed([]), noop_with_empty_axes=1, expected=x)
    check("ReduceSumSquare", x, noop_with_empty_axes=1, expected=x * x)
    check("ReduceSum", x, axes=[0], opset=11, expected=x.sum(0, keepdims=True))
    check("ReduceMin", x, axes=[-1], opset=17, expected=x.min(1, keepdims=True))
    check("ReduceMax", random(), expected=random())


def test_reductions_in_other_types() -> None:
    large = random(3, 19, dtype=np.int64)
    check("ReduceSum", large, Fixed([1]), keepdims=0, expected=large.sum(1))
    check("ReduceMax", large, Fixed([0]), keepdims=0, expected=large.max(0))
    check("ReduceMean", np.array([2**31 - 1, 2**31 - 3], np.int32), keepdims=0, expected=np.int32(2**31 - 2))
    flags = np.array([[True, False], [True, True], [False, False]])
    check("ReduceMin", flags, Fixed([1]), keepdims=0, expected=flags.all(1))
    check("ReduceSum", np.ones(4000, np.float16), keepdims=0, expected=np.float16(4000))


def test_log_sum_exp_does_not_overflow() -> None:
    check("ReduceLogSumExp", np.full(2, 1000, np.float32), keepdims=0, expected=np.float32(1000 + np.log(2)))


@pytest.mark.parametrize("axis", [0, -1])
@pytest.mark.parametrize(("op_type", "find"), [("ArgMax", np.argmax), ("ArgMin", np.argmin)])
def test_positions_of_extremes(op_type: str, find: Callable[..., np.ndarray], axis: int) -> None:
    x = np.round(random(5, 19))  # with ties
    x[1, 4] = x[1, 9] = np.nan
    check(op_type, x, axis=axis, expected=find(x, axis, keepdims=True))
    last = x.shape[axis] - 1 - find(np.flip(x, axis), axis)
    check(op_type, x, axis=axis, keepdims=0, select_last_index=1, expected=last)


@pytest.mark.parametrize(
    ("shape", "axis"), [((3, 130), -1), ((2, 7, 19), 1), ((5, 3), 0), ((4, 1), 1), ((0, 3), 1), ((3, 0), 1)]
)
def test_softmax(shape: Axes, axis: int) -> None:
    x = 30 * random(*shape)
    check("Softmax", x, axis=axis, expected=np.exp(log_softmax(x, (axis,))).astype(np.float32))
    check("LogSoftmax", x, axis=axis, expected=log_softmax(x, (axis,)).astype(np.float32))


def test_softmax_before_opset_13_covers_all_later_axes() -> None:
    x = random(2, 3, 5)
    check("Softmax", x, opset=11, expected=np.exp(log_softmax(x, (1, 2))).astype(np.float32))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_softmax_with_masks_and_nan(dtype: Any) -> None:
    x = random(4, 19, dtype=dtype)
    x[0, 3:], x[1], x[2, 18] = -np.inf, -np.inf, np.nan
    check("Softmax", x, expected=np.exp(log_softmax(x, (1,))).astype(dtype))


@pytest.mark.parametrize(
    ("shape", "axis"), [((3, 130), 1), ((2, 3, 7), 1), ((5,), 0), ((3, 1), 1), ((0, 4), 1)]
)
def test_layer_normalization(shape: Axes, axis: int) -> None:
    x, scale, bias = random(*shape), random(*shape[axis:], seed=1), random(*shape[axis:], seed=2)
    expected = standardized(x, tuple(range(axis, len(shape))), 0.01) * scale + bias
    check("LayerNormalization", x, scale, bias, axis=axis, epsilon=0.01, expected=expected)


def test_layer_normalization_gives_its_statistics() -> None:
    check("LayerNormalization", random(2, 3, 19), random(19), outputs=3)


def test_layer_normalization_does_not_cancel() -> None:
    x = np.array([[10000, 10001, 10002, 10003]], np.float32)
    check("LayerNormalization", x, np.ones(4, np.float32), expected=standardized(x, (1,)))


def test_rms_and_instance_normalization() -> None:
    x, scale, bias = random(2, 3, 5, 3), random(3), random(3, seed=1)
    check(
        "RMSNormalization",
        x,
        scale,
        opset=23,
        expected=x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * scale,
    )
    check(
        "InstanceNormalization",
        x,
        scale,
        bias,
        expected=standardized(x, (2, 3)) * scale[:, None, None] + bias[:, None, None],
    )


@pytest.mark.parametrize("shape", [(2, 3), (2, 3, 7), (1, 3, 5, 4)])
def test_batch_normalization(shape: Axes) -> None:
    scale, bias, mean, variance = (random(3, seed=i) for i in range(4))
    check(
        "BatchNormalization", random(*shape), scale, bias, mean, np.abs(variance), epsilon=0.01, momentum=0.5
    )


def test_bad_reductions_are_refused() -> None:
    x = random(2, 3)
    with pytest.raises(tilery.InvalidModel, match="no axis 2"):
        run_node("ReduceSum", x, Fixed([2]))
    with pytest.raises(tilery.InvalidModel, match="axis 1 is listed twice"):
        run_node("ReduceSum", x, Fixed([1, -1]))
    with pytest.raises(tilery.InvalidModel, match="empty axis"):
        run_node("ArgMax", random(0, 3))
    with pytest.raises(tilery.Unsupported, match="training mode"):
        run_node("BatchNormalization", x, *[random(3)] * 4, opset=9, outputs=5)
