"""Shapes, bounds and axes that are inputs. One compiled model must serve every value of them."""

from collections.abc import Callable, Iterable, Sequence
from itertools import permutations, product
from typing import Any

import numpy as np
import pytest

import tilery
from op_harness import assert_same, check, load, node_model, random, run_onnxruntime
from samples import parse

INT64 = np.iinfo(np.int64)
X = random(2, 3, 4)


def compiled(op_type: str, *operands: Any, **options: Any) -> Callable[..., np.ndarray]:
    """Compiles for operands like these, and gives a function of the operands."""
    model, inputs = node_model(op_type, *map(np.asarray, operands), **options)
    loaded = load(model)
    return lambda *values: loaded.run(dict(zip(inputs, map(np.asarray, values), strict=True)))[
        "run_time_out0"
    ]


def sweep(op_type: str, x: np.ndarray, cases: Iterable[Sequence[Any]], **options: Any) -> None:
    """Compares with ONNX Runtime for each list of further operands."""
    cases = [[x, *map(np.asarray, case)] for case in cases]
    model, inputs = node_model(op_type, *cases[0], **options)
    run = compiled(op_type, *cases[0], **options)
    for case in cases:
        assert_same(
            run(*case), run_onnxruntime(model, dict(zip(inputs, case, strict=True)))[0], str(case[1:])
        )


def test_reshape() -> None:
    sweep("Reshape", X, [[s] for s in ([4, 3, 2], [-1, 2, 2], [0, 0, -1], [0, -1, 1], [1, 1, 24])])
    sweep("Reshape", random(0, 3), [[[3, 0]], [[0, 7]]], allowzero=1)
    check("Reshape", X, np.array([0, -1]))
    reshape = compiled("Reshape", X, [1, 24])
    for shape in ([5, 5], [-1, -1], [-2, -12], [-1, 5], [INT64.max, INT64.max], [INT64.min, -1]):
        with pytest.raises(tilery.InvalidInput):
            reshape(X, shape)


def test_slice() -> None:
    bounds = [INT64.min, -5, -1, 0, 2, 9, INT64.max]
    run = compiled("Slice", X, [0], [0], [0], [1])
    for start, end, axis, step in product(bounds[2:], bounds, [0, -1], [1, 3, -1, -2, INT64.max, INT64.min]):
        expected = np.moveaxis(np.moveaxis(X, axis, 0)[start:end:step], 0, axis)
        assert_same(run(X, [start], [end], [axis], [step]), expected, str((start, end, axis, step)))
    sweep("Slice", X, [[[a, b], [b, a]] for a, b in product(bounds, bounds)])
    check("Slice", X, np.array([-1, 0]), np.array([-9, 9]), np.array([2, 1]), np.array([-2, 2]))
    with pytest.raises(tilery.InvalidInput, match="step cannot be 0"):
        run(X, [0], [1], [0], [0])
    with pytest.raises(tilery.InvalidInput, match="axis is out of range"):
        run(X, [0], [1], [3], [1])


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
def test_pad(mode: str) -> None:
    run = compiled("Pad", X, [0, 0], np.float32(0), [0], mode=mode)
    for axis, (before, after) in product([0, -1], [(0, 0), (1, 2), (5, 0)]):
        widths = [(before, after) if i == axis % 3 else (0, 0) for i in range(3)]
        assert_same(run(X, [before, after], np.float32(0), [axis]), np.pad(X, widths, mode))
    assert_same(run(X, [-1, -2], np.float32(0), [2]), X[:, :, 1:2])
    with pytest.raises(tilery.InvalidInput):
        run(X, [-3, -3], np.float32(0), [2])


@pytest.mark.parametrize("keepdims", [0, 1])
@pytest.mark.parametrize("op_type", ["ReduceMean", "ReduceLogSumExp"])
def test_reductions(op_type: str, keepdims: int) -> None:
    sweep(op_type, X, [[[axis]] for axis in range(-3, 3)], keepdims=keepdims)
    sweep(op_type, X, [[axes] for axes in permutations(range(3), 2)], keepdims=keepdims)


def test_squeeze_and_unsqueeze() -> None:
    x = random(1, 2, 1, 3, 1)
    sweep("Squeeze", x, [[axes] for axes in permutations([0, 2, -1], 2)])
    sweep("Unsqueeze", random(2, 3), [[axes] for axes in permutations([0, 1, -2, 3], 2)])
    squeeze = compiled("Squeeze", x, [0, 2])
    with pytest.raises(tilery.InvalidInput, match="cannot squeeze axis 1"):
        squeeze(x, [0, 1])
    with pytest.raises(tilery.InvalidInput, match="listed twice"):
        squeeze(x, [4, -1])


@pytest.mark.parametrize(("exclusive", "reverse"), [(0, 0), (1, 1)])
def test_running_totals(exclusive: int, reverse: int) -> None:
    sweep("CumSum", X, [[axis] for axis in range(-3, 3)], exclusive=exclusive, reverse=reverse)
    check("CumSum", random(3, 0, 2), np.array(0), exclusive=exclusive, reverse=reverse)
    check("CumProd", X, np.array(1), opset=26, expected=np.cumprod(X, 1))


def test_sizes() -> None:
    sweep("Expand", random(3, 1), [[s] for s in ([1, 1, 1], [2, 3, 4], [2, 1, 0])])
    sweep("Tile", random(2, 3), [[r] for r in ([1, 1], [2, 3], [0, 2])])
    sweep("CenterCropPad", X, [[s] for s in ([2, 4], [5, 1], [1, 7])], axes=[0, -1])
    check("Split", X, np.array([1, 0, 3]), axis=2, outputs=3)
    fill = compiled("ConstantOfShape", [1, 1])
    assert_same(fill([2, 3]), np.zeros((2, 3), np.float32))
    with pytest.raises(tilery.InvalidInput, match="negative size"):
        fill([2, -3])


@pytest.mark.parametrize("dtype", [np.int32, np.float32])
def test_range(dtype: Any) -> None:
    run = compiled("Range", *[dtype(1)] * 3)
    for bounds in [(0, 5, 1), (10, 3, -3), (3, 3, 2), (5, 0, 1), (-4, 5, 4)]:
        assert_same(run(*map(dtype, bounds)), np.arange(*bounds, dtype=dtype))
    with pytest.raises(tilery.InvalidInput, match="step cannot be 0"):
        run(dtype(0), dtype(1), dtype(0))


def test_a_range_up_to_a_size_that_became_a_float() -> None:
    model = parse("""
        g (float[n] x) => (float[n] y) <float zero = {0}, float one = {1}> {
            count = Size(x)
            limit = Cast <to = 1> (count)
            y = Range(zero, limit, one)
        }""")
    loaded = tilery.compile(model).load()
    for size in 0, 5:
        assert_same(loaded.run({"x": np.ones(size, np.float32)})["y"], np.arange(size, dtype=np.float32))
