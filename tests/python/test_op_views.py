"""Operators that move or make elements, against NumPy."""

from typing import Any

import numpy as np
import pytest
from onnx import numpy_helper

import tilery
from op_harness import Fixed, Operand, check, random, run_node

Shape = tuple[int, ...]
INT64_MIN, INT64_MAX = -(2**63), 2**63 - 1


@pytest.mark.parametrize(
    ("shape", "asked", "result"),
    [
        ((2, 3, 4), [4, 6], (4, 6)),
        ((2, 3, 4), [0, -1], (2, 12)),
        ((2, 3, 4), [-1, 0, 2, 1], (4, 3, 2, 1)),
        ((1, 1), [], ()),
        ((), [1, 1], (1, 1)),
        ((0, 4), [-1, 2], (0, 2)),
    ],
)
def test_reshape(shape: Shape, asked: list[int], result: Shape) -> None:
    x = random(*shape)
    check("Reshape", x, Fixed(asked), expected=x.reshape(result))


def test_reshape_with_a_real_zero() -> None:
    check("Reshape", random(0, 3), Fixed([3, 0]), allowzero=1, expected=random(3, 0))


def test_flatten_squeeze_and_unsqueeze() -> None:
    x = random(2, 1, 3)
    check("Flatten", x, expected=x.reshape(2, 3))
    check("Flatten", x, axis=0, expected=x.reshape(1, 6))
    check("Flatten", x, axis=3, expected=x.reshape(6, 1))
    check("Squeeze", x, Fixed([-2]), expected=x[:, 0])
    check("Squeeze", x, axes=[1], opset=11, expected=x[:, 0])
    check("Unsqueeze", x, Fixed([-1, 0]), expected=x[None, ..., None])
    assert run_node("Squeeze", random(1, 3, 1)).shape == (3,)


@pytest.mark.parametrize("perm", [None, (0, 1, 2, 3), (0, 2, 3, 1), (3, 1, 0, 2), (0, 2, 1, 3)])
def test_transpose(perm: Shape | None) -> None:
    x = random(2, 19, 1, 7)
    check("Transpose", x, perm=perm, expected=x.transpose(perm))


@pytest.mark.parametrize("dtype", [np.bool_, np.uint8, np.int64, np.float16])
def test_views_take_every_type(dtype: Any) -> None:
    x = random(5, 19, dtype=dtype)
    check("Transpose", x, expected=x.T)
    check("Concat", x, x, axis=1, expected=np.concatenate([x, x], 1))


@pytest.mark.parametrize(
    ("sizes", "axis"), [((3,), 0), ((1, 19, 2), -1), ((2, 0, 3), 0), ((0, 0), 1), ((1,) * 70, 1)]
)
def test_concat(sizes: Shape, axis: int) -> None:
    parts = [np.moveaxis(random(size, 3, seed=i), 0, axis).copy() for i, size in enumerate(sizes)]
    check("Concat", *parts, axis=axis, expected=np.concatenate(parts, axis))


def test_split() -> None:
    x = random(4, 7)
    check("Split", x, Fixed([2, 0, 5]), axis=1, outputs=3, expected=np.split(x, [2, 2], 1))
    check("Split", x, axis=-1, num_outputs=3, outputs=3, expected=np.split(x, [3, 6], 1))
    check("Split", x, opset=13, outputs=2, expected=np.split(x, 2))
    check("Split", x, split=[1, 3], opset=11, outputs=2, expected=np.split(x, [1]))


@pytest.mark.parametrize(
    ("start", "end", "step"),
    [
        (2, 17, 1),
        (-5, INT64_MAX, 1),
        (INT64_MIN, -1, 3),
        (7, 3, 1),
        (100, 200, 1),
        (INT64_MAX, INT64_MIN, -1),
        (-2, 3, -4),
        (3, 7, -1),
        (5, -100, -2),
        (1, INT64_MAX, INT64_MAX),
        (-1, INT64_MIN, INT64_MIN),
    ],
)
def test_slice(start: int, end: int, step: int) -> None:
    x = random(2, 19)
    check("Slice", x, Fixed([start]), Fixed([end]), Fixed([-1]), Fixed([step]), expected=x[:, start:end:step])


def test_slice_of_several_axes() -> None:
    x = random(4, 5, 6)
    check("Slice", x, Fixed([1, 2], np.int32), Fixed([3, -1], np.int32), expected=x[1:3, 2:-1])
    check("Slice", x, starts=[1, 2], ends=[3, 4], axes=[2, 0], opset=9, expected=x[2:4, :, 1:3])
    check("Slice", random(0), Fixed([-1]), Fixed([INT64_MIN]), None, Fixed([-1]), expected=random(0))


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
def test_pad(mode: Any) -> None:
    x = random(1, 3, 19)
    check("Pad", x, Fixed([1, 7, 0, 0, 2, 3]), mode=mode, expected=np.pad(x, [(1, 0), (7, 2), (0, 3)], mode))
    check(
        "Pad",
        x,
        Fixed([-15, 5]),
        None,
        Fixed([-1]),
        mode=mode,
        expected=np.pad(x[..., 15:], [(0, 0), (0, 0), (0, 5)], mode),
    )


def test_pad_with_a_value() -> None:
    x = random(2, 3)
    expected = np.pad(x, [(1, 0), (0, 2)], constant_values=-1.5)
    check("Pad", x, Fixed([1, 0, 0, 2]), np.array(-1.5, np.float32), expected=expected)
    check("Pad", x, pads=[1, 0, 0, 2], value=-1.5, opset=10, expected=expected)
    check("Pad", random(0), Fixed([1, 1]), expected=np.zeros(2, np.float32))


def test_expand_and_tile() -> None:
    x = random(3, 1)
    check("Expand", x, Fixed([2, 1, 19]), expected=np.broadcast_to(x, (2, 3, 19)))
    check("Expand", x, Fixed([1]), expected=x)
    check("Expand", x, Fixed([3, 0]), expected=random(3, 0))
    check("Tile", random(2, 3), Fixed([3, 2]), expected=np.tile(random(2, 3), (3, 2)))


@pytest.mark.parametrize(("indices", "axis"), [(2, 0), ([-1, 0, -3], 1), ([[18, -19], [0, 5]], -1), ([], 1)])
@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_gather(indices: Any, axis: int, dtype: Any) -> None:
    x, indices = random(4, 3, 19), np.array(indices, dtype)
    check("Gather", x, indices, axis=axis, expected=np.take(x, indices, axis))


def test_gather_elements() -> None:
    x, indices = random(3, 4), np.array([[-1, 0, 3, 3, -4], [2, 2, 1, 0, -2]])
    check("GatherElements", x, indices, axis=1, expected=np.take_along_axis(x[:2], indices, 1))


@pytest.mark.parametrize("index", [4, -5, 2**32, INT64_MAX, INT64_MIN])
def test_an_index_out_of_range_is_an_error(index: int) -> None:
    with pytest.raises(tilery.InvalidInput, match=r"'run_time'.*out of range for an axis of size 4"):
        run_node("Gather", random(4, 19), np.array([0, index]))
    with pytest.raises(tilery.InvalidModel, match=r"'folded'.*out of range"):
        run_node("Gather", random(4, 19), np.array([0, index]), variants=["folded"])


def test_shape_and_size() -> None:
    x = random(2, 0, 5)
    check("Shape", x, expected=np.array([2, 0, 5]))
    check("Shape", x, start=-2, end=100, expected=np.array([0, 5]))
    check("Shape", x, start=2, end=1, expected=np.array([], np.int64))
    check("Size", random(3, 7), expected=np.array(21))


def test_constants() -> None:
    assert run_node("Constant", value_int=INT64_MAX).tolist() == INT64_MAX
    assert run_node("Constant", value_ints=[1, -2]).tolist() == [1, -2]
    assert run_node("Constant", value_float=0.5).tolist() == 0.5
    assert run_node("Constant", value_floats=[0.5, -2.0]).tolist() == [0.5, -2.0]
    check("ConstantOfShape", Fixed([2, 3]), expected=np.zeros((2, 3), np.float32))
    seven = numpy_helper.from_array(np.array([7], np.int8))
    check("ConstantOfShape", Fixed([100, 101]), value=seven, expected=np.full((100, 101), 7, np.int8))
    check("ConstantOfShape", Fixed([]), value=seven, expected=np.int8(7))


@pytest.mark.parametrize(
    ("start", "limit", "delta", "dtype"),
    [
        (0, 5000, 1, np.int64),
        (10, -3, -4, np.int32),
        (5, 2, 1, np.int64),
        (2**62, 2**62 + 3, 1, np.int64),
        (0.5, 3, 0.75, np.float32),
    ],
)
def test_range(start: float, limit: float, delta: float, dtype: Any) -> None:
    bounds = [Fixed(number, dtype) for number in (start, limit, delta)]
    check("Range", *bounds, expected=np.arange(start, limit, delta, dtype))


@pytest.mark.parametrize(
    ("op_type", "operands", "attributes", "message"),
    [
        ("Reshape", [Fixed([4, -1])], {}, "cannot reshape"),
        ("Reshape", [Fixed([-1, -1])], {}, "negative size"),
        ("Reshape", [Fixed([2**40, 2**40, -1])], {}, "too large"),
        ("Reshape", [Fixed([6], np.float32)], {}, "list of integers"),
        ("Expand", [Fixed([2**31, 2**31, 1, 1])], {}, "too large"),
        ("Expand", [Fixed([4])], {}, "do not broadcast"),
        ("Tile", [Fixed([INT64_MAX, 1])], {}, "too large"),
        ("Squeeze", [Fixed([0])], {}, "cannot squeeze"),
        ("Unsqueeze", [Fixed([0, 0])], {}, "twice"),
        ("Transpose", [], {"perm": [0, 0]}, "twice"),
        ("Transpose", [], {"perm": [0]}, "cannot transpose"),
        ("Concat", [random(3, 2)], {"axis": 0}, "cannot join"),
        ("Concat", [random(2, 3, dtype=np.int8)], {"axis": 0}, "one type"),
        ("Split", [Fixed([1, 2])], {"outputs": 2}, "cannot split"),
        ("Slice", [Fixed([0]), Fixed([1]), Fixed([0]), Fixed([0])], {}, "step cannot be 0"),
        ("Pad", [Fixed([0, 0, -3, 0])], {}, "cannot pad"),
        ("Pad", [Fixed([INT64_MAX, 0, INT64_MAX, 0])], {}, "too large"),
        ("Pad", [Fixed([0, 0, 0, 0])], {"mode": "mirror"}, "must be one of"),
        ("Gather", [random(2)], {}, "indices must be"),
    ],
)
def test_bad_views_are_refused(
    op_type: str, operands: list[Operand], attributes: dict[str, Any], message: str
) -> None:
    with pytest.raises(tilery.InvalidModel, match=rf"node 'run_time' \({op_type}\).*{message}"):
        run_node(op_type, random(2, 3), *operands, **attributes)
