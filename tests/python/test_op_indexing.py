"""Operators that choose elements by positions, conditions or order."""

from typing import Any

import numpy as np
import pytest

import tilery
from op_harness import SPECIAL, Fixed, assert_same, check, load, node_model, random, run_node

X = random(2, 3, 4)


def test_gather_nd() -> None:
    check("GatherND", X, np.array([[1, -1], [0, 0]]))
    check("GatherND", X, np.array([[[2]], [[-3]]]), batch_dims=1)
    check("GatherND", X, np.zeros((0, 2), np.int64), expected=np.zeros((0, 4), np.float32))


@pytest.mark.parametrize("reduction", ["none", "add", "mul", "min", "max"])
def test_scatter(reduction: str) -> None:
    check("ScatterND", X, np.array([[1, -1], [0, 0], [1, 2]]), random(3, 4), reduction=reduction)
    check("ScatterElements", X, np.array([[[1, -1, 3]]]), random(1, 1, 3), axis=-1, reduction=reduction)


def test_scatter_in_opset_9() -> None:
    check("Scatter", random(3, 2), np.int32([[2, 0]]), random(1, 2), opset=9)


@pytest.mark.parametrize(
    "x", [SPECIAL.reshape(3, 4), random(2, 3, 2, dtype=np.bool_), np.zeros(3), random(0, 2)]
)
def test_nonzero(x: np.ndarray) -> None:
    check("NonZero", x, expected=np.array(np.nonzero(x)))


def test_compress() -> None:
    check("Compress", X, np.array([True, False, True]), axis=-1)
    check("Compress", X, np.array([False, False]))


@pytest.mark.parametrize(("size", "k"), [(1, 1), (7, 0), (7, 7), (300, 11)])
@pytest.mark.parametrize("largest", [0, 1])
def test_top_k(size: int, k: int, largest: int) -> None:
    check("TopK", np.round(random(size, 2) * 2), np.array([k]), axis=0, largest=largest, outputs=2)


def test_top_k_ranks_nan_highest() -> None:
    order = np.array([0, 1, 10])
    check("TopK", SPECIAL, k=3, opset=9, outputs=2, expected=[SPECIAL[order], order])


@pytest.mark.parametrize("is_sorted", [0, 1])
def test_unique(is_sorted: int) -> None:
    check("Unique", np.round(random(5, 9) * 2) + 0.5, sorted=is_sorted, outputs=4)
    check("Unique", random(2, 9, dtype=np.int8) % 2, axis=1, sorted=is_sorted, outputs=4)
    check("Unique", random(0), sorted=is_sorted, outputs=4, expected=[random(0), *[np.int64([])] * 3])


def test_one_hot() -> None:
    check("OneHot", np.array([[0, -1], [7, 2]]), np.array(3), np.float32([-1, 5]), axis=1)


@pytest.mark.parametrize("k", [-9, -1, 0, 2])
def test_triangles(k: int) -> None:
    check("Trilu", SPECIAL.reshape(1, 3, 4), np.array(k), upper=k % 2)
    check("EyeLike", random(3, 4), k=k, expected=np.eye(3, 4, k, np.float32))


def test_rearrangements() -> None:
    check("ReverseSequence", X, np.array([3, 1]), batch_axis=0, time_axis=1)
    check("DepthToSpace", random(2, 8, 1, 3), blocksize=2)
    check("DepthToSpace", random(2, 8, 1, 3), blocksize=2, mode="CRD")
    check("SpaceToDepth", random(1, 2, 6, 3), blocksize=3)
    check("BitCast", SPECIAL, to=6, opset=26, expected=SPECIAL.view(np.int32))


@pytest.mark.parametrize(
    ("op_type", "operands", "message"),
    [
        ("GatherND", [X, np.array([[0, 3]])], "index is out of range"),
        ("ScatterND", [X, np.array([[-3]]), random(1, 3, 4)], "index is out of range"),
        ("ScatterElements", [random(2), np.array([2**62]), random(1)], "index is out of range"),
        ("Compress", [random(2), np.array([True] * 3)], "index is out of range"),
        ("TopK", [X, np.array([5])], "cannot take"),
        ("ReverseSequence", [X, np.array([1, 3, 1])], "length is out of range"),
        ("NegativeLogLikelihoodLoss", [random(1, 2), np.array([2])], "not one of the classes"),
        ("NegativeLogLikelihoodLoss", [random(1, 2), np.array([-1])], "not one of the classes"),
    ],
)
def test_bad_data_fails_the_run(op_type: str, operands: list[Any], message: str) -> None:
    with pytest.raises(tilery.InvalidInput, match=f"'run_time'.*{message}"):
        run_node(op_type, *operands)


@pytest.mark.parametrize(
    ("op_type", "operands"),
    [
        ("GatherND", [X, Fixed([0, 0, 0, 0])]),
        ("GatherND", [X, Fixed(0)]),
        ("ScatterND", [X, Fixed([[0]]), X]),
        ("ScatterElements", [X, Fixed([0]), random(1)]),
        ("OneHot", [np.array([1]), Fixed(-1), random(2)]),
        ("Trilu", [random(3)]),
        ("Det", [X]),
        ("GridSample", [X, X]),
        ("LSTM", [X, random(1, 4, 3), random(1, 4, 1)]),
        ("ConvTranspose", [X, random(2, 1, 1)]),
        ("Resize", [X, None, Fixed([1, 1, -1], np.float32)]),
        ("DFT", [X]),
    ],
)
def test_bad_operands_name_the_node(op_type: str, operands: list[Any]) -> None:
    with pytest.raises(tilery.InvalidModel, match="'run_time'"):
        run_node(op_type, *operands)


def test_tensors_of_different_shapes_make_a_sequence() -> None:
    tensors = [random(2, 3), random(0, 1)]
    model, inputs = node_model("SequenceConstruct", *tensors)
    for actual, expected in zip(load(model).run(inputs)["run_time_out0"], tensors, strict=True):
        assert_same(actual, expected)
