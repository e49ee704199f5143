"""Small valid models that compilers get wrong. The expected values follow from the specification."""

from typing import Any

import numpy as np
import pytest
from numpy import inf, nan
from onnx import TensorProto, helper, numpy_helper

from op_harness import Arrays, assert_same, make_model, run

INT64 = np.iinfo(np.int64)


def floats(values: Any, *shape: int) -> np.ndarray:
    array = np.array(values, np.float32)
    return array.reshape(shape) if shape else array


def ints(*values: Any) -> np.ndarray:
    return np.array(values, np.int64)


def node(text: str, **attributes: Any) -> Any:
    """From "y = Add a b"."""
    output, _, op_type, *inputs = text.split()
    return helper.make_node(op_type, inputs, [output], **attributes)


def expect(
    expected: np.ndarray,
    nodes: list[Any],
    inputs: Arrays,
    constants: Arrays | None = None,
    tolerance: float = 0,
    opset: int = 13,
    **options: Any,
) -> None:
    """Checks the last node's result, also with the inputs made constant, which has them folded."""
    output = nodes[-1].output[0]
    model = make_model(nodes, inputs, [output], constants, opset=opset, **options)
    assert_same(run(model, inputs)[output], expected, "compiled", tolerance)
    folded = make_model(nodes, {}, [output], {**inputs, **(constants or {})}, opset=opset)
    assert_same(run(folded, {})[output], expected, "folded", tolerance)


def test_nan_and_infinity_survive() -> None:
    nodes = [node("a = Mul x c"), node("b = Mul x c"), node("y = Sub a b")]
    expect(floats([nan] * 4), nodes, {"x": floats([1, 2, 3, 4])}, {"c": floats([inf] * 4)}, opset=17)
    expect(floats([nan, 1, nan, 0]), [node("y = Relu x")], {"x": floats([nan, 1, nan, -2])}, opset=17)
    inputs = {"a": floats([nan, 2, 4, nan]), "b": floats([7, nan, 9, nan])}
    expect(floats([nan, nan, 4, nan]), [node("y = Min a b")], inputs, opset=17)
    nodes = [node("t = Sqrt x"), node("y = Cast t", to=TensorProto.BOOL)]
    expect(np.array([True, False, True]), nodes, {"x": floats([-1, 0, 4])}, opset=18)
    nodes = [node("y = ReduceMax x", axes=[1], keepdims=0)]
    expect(floats([nan, nan]), nodes, {"x": floats([[nan, 1], [2, nan]])})


def test_a_transpose_may_leave_the_axes_alone() -> None:
    nodes = [node("p = MatMul b c"), node("t = Transpose p", perm=[0, 1]), node("y = MatMul a t")]
    inputs = {"a": np.int32([[1, 2]]), "b": np.int32([[1, 2], [3, 4]]), "c": np.int32([[0, 1], [5, 2]])}
    expect(np.int32([[50, 27]]), nodes, inputs, opset=17)
    nodes = [node("t = Transpose a", perm=[0, 1]), node("p = MatMul t b"), node("y = Add p c")]
    constants = {"b": floats([[5, 6], [7, 8]]), "c": floats([1, 1])}
    expect(floats([[20, 23], [44, 51]]), nodes, {"a": floats([[1, 2], [3, 4]])}, constants, opset=17)


def test_a_lossy_cast_stays() -> None:
    nodes = [node("t = Cast x", to=TensorProto.INT32), node("y = Cast t", to=TensorProto.BOOL)]
    expect(np.array([False, False, False, True, True]), nodes, {"x": floats([-0.2, 0, 0.9, 1.5, -1])})
    nodes = [node("t = Cast x", to=TensorProto.FLOAT16), node("y = Cast t", to=TensorProto.FLOAT)]
    expect(floats([0, inf, 2048]), nodes, {"x": floats([1e-12, 123456.7, 2049])})


@pytest.mark.parametrize(
    ("pool", "expected"), [("MaxPool", [0] * 4), ("AveragePool", [-0.25, -0.5, -0.75, -1])]
)
def test_a_pad_is_not_a_pool_s_padding(pool: str, expected: list[float]) -> None:
    nodes = [node("t = Pad x p"), node(f"y = {pool} t", kernel_shape=[2, 2], strides=[2, 2])]
    inputs = {"x": floats([-1, -2, -3, -4], 1, 1, 2, 2)}
    expect(floats(expected, 1, 1, 2, 2), nodes, inputs, {"p": ints(0, 0, 1, 1, 0, 0, 1, 1)})


def test_a_bias_may_widen_a_product() -> None:
    nodes = [node("p = MatMul a b"), node("q = Mul k c"), node("y = Add p q")]
    inputs = {"a": floats(range(9), 3, 3), "b": floats([1, 1, 1], 3, 1), "c": floats([[1, 2, 3, 4]])}
    expect(floats([[5, 7, 9, 11], [14, 16, 18, 20], [23, 25, 27, 29]]), nodes, inputs, {"k": floats(2)})


def test_remainders() -> None:
    expect(
        ints(1, -1, -2, 2), [node("y = Mod a b", fmod=0)], {"a": ints(-5, 5, -5, 5), "b": ints(3, -3, -3, 3)}
    )
    expect(
        floats([-2.5, 2.5]), [node("y = Mod a b", fmod=1)], {"a": floats([-5.5, 5.5]), "b": floats([3, -3])}
    )


@pytest.mark.parametrize("opset", [13, 19, 21])
def test_dequantising_a_constant(opset: int) -> None:
    values = {"q": np.int8([12, -45, 7, -3]), "s": floats(0.02), "shape": ints(2, 2)}
    nodes = [node(f"{name} = Constant", value=numpy_helper.from_array(x)) for name, x in values.items()]
    nodes += [node("d = DequantizeLinear q s"), node("y = Reshape d shape")]
    expect(floats([[0.24, -0.9], [0.14, -0.06]]), nodes, {}, tolerance=1e-6, opset=opset)


@pytest.mark.parametrize(("pad", "width", "centres"), [(3, 4, [0, 0]), (2, 3, [12, 26])])
def test_a_squeeze_after_a_convolution(pad: int, width: int, centres: list[int]) -> None:
    nodes = [node("t = Conv x w", pads=[3, pad, 3, pad], strides=[2, 2]), node("y = Squeeze t axes")]
    expected = np.zeros((2, 3, width), np.float32)
    expected[:, 1, 1] = centres
    constants = {"w": floats(range(1, 7), 1, 2, 3, 1), "axes": ints(1)}
    expect(expected, nodes, {"x": floats([1, 2, 3, 4], 2, 2, 1, 1)}, constants)


def test_fusion_between_a_slice_and_a_concat() -> None:
    nodes = [
        node("a = Slice x s e s"),
        node("b = Sub a a"),
        node("c = Add a b"),
        node("y = Concat c b", axis=1),
    ]
    constants = {"s": ints(1), "e": ints(INT64.max)}
    expect(floats([[2, 3, 0, 0], [5, 6, 0, 0]]), nodes, {"x": floats(range(1, 7), 2, 3)}, constants)


@pytest.mark.parametrize(
    ("start", "end", "step", "expected"),
    [
        (9, 0, -3, [9, 6, 3]),
        (9, 2, -1, range(9, 2, -1)),
        (0, 5, -1, []),
        (-1, INT64.min, -1, range(9, -1, -1)),
    ],
)
def test_negative_steps(start: int, end: int, step: int, expected: Any) -> None:
    x, bounds = {"x": floats(range(10))}, {"s": ints(start), "e": ints(end), "a": ints(0), "t": ints(step)}
    expect(floats(expected), [node("y = Slice x s e a t")], x, bounds)
    expect(floats(expected), [node("y = Slice x s e a t")], x | bounds)


def test_negative_indices() -> None:
    x = floats(range(12), 3, 4)
    expect(floats([5, 3, 1]), [node("y = Gather x i")], {"x": floats(range(1, 6)), "i": ints(-1, -3, 0)})
    inputs = {"x": x, "i": np.full((3, 4), -1)}
    expect(floats([[3] * 4, [7] * 4, [11] * 4]), [node("y = GatherElements x i", axis=1)], inputs)
    expect(floats([11, 2]), [node("y = GatherND x i")], {"x": x, "i": ints([-1, -1], [0, -2])})
    inputs = {"x": 0 * x, "i": ints([-1], [0]), "u": floats(range(1, 9), 2, 4)}
    expect(floats([[5, 6, 7, 8], [0] * 4, [1, 2, 3, 4]]), [node("y = ScatterND x i u")], inputs)


def test_negative_pads() -> None:
    nodes = [node("y = Pad x p")]
    expect(floats([[0, 4, 5], [0, 8, 9]]), nodes, {"x": floats(range(12), 3, 4)}, {"p": ints(-1, 1, 0, -2)})
    x = floats(range(1, 17), 1, 1, 4, 4)
    expect(0 * x, nodes, {"x": x}, {"p": ints(0, 0, 4, 1, 0, 0, -4, -1)})


@pytest.mark.parametrize("opset", [19, 22])
def test_a_window_may_not_start_in_the_last_padding(opset: int) -> None:
    window = {"kernel_shape": [2, 2], "pads": [1] * 4, "strides": [2, 2]}
    nodes = [node("y = AveragePool x", ceil_mode=1, count_include_pad=1, **window)]
    expect(
        floats([0.25, 1.25, 2.75, 7], 1, 1, 2, 2), nodes, {"x": floats(range(1, 10), 1, 1, 3, 3)}, opset=opset
    )


def test_automatic_padding_counts_in_an_average() -> None:
    nodes = [node("y = AveragePool x", auto_pad="SAME_LOWER", count_include_pad=1, kernel_shape=[5, 1])]
    expected = floats([1.2, 1.8, 2.4, 3.2, 4, 5, 6, 7, 5.6, 6.4, 4.8, 5.4], 1, 1, 6, 2)
    expect(expected, nodes, {"x": floats(range(12), 1, 1, 6, 2)}, tolerance=1e-6, opset=19)


@pytest.mark.parametrize(("opset", "share"), [(11, 1 / 12), (13, 1 / 4)])
def test_softmax_changes_with_the_opset(opset: int, share: float) -> None:
    x = np.zeros((2, 3, 4), np.float32)
    expect(x + share, [node("y = Softmax x")], {"x": x}, tolerance=1e-6, opset=opset)


def test_a_large_mean_does_not_cancel_the_variance() -> None:
    inputs, constants = {"x": floats([range(80000, 80004)])}, {"s": floats([1] * 4), "b": floats([0] * 4)}
    expected = floats([[-1.341635, -0.447212, 0.447212, 1.341635]])
    expect(expected, [node("y = LayerNormalization x s b")], inputs, constants, tolerance=1e-4, opset=17)


def test_ties_round_to_even() -> None:
    expect(np.array(0.0), [node("t = Sigmoid x"), node("y = Round t")], {"x": np.array(0.0)}, opset=18)
    expect(floats([0, 2, 2, -2]), [node("y = Round x")], {"x": floats([0.5, 1.5, 2.5, -2.5])}, opset=18)


def test_unusual_ranks_and_broadcasts() -> None:
    expect(
        floats([32]),
        [node("y = MatMul x w")],
        {"x": floats([1, 2, 3])},
        {"w": floats([4, 5, 6], 3, 1)},
        opset=14,
    )
    x, slopes = floats([-1, 2, -3, 4], 1, 2, 1, 2), floats([0.5, 2], 2, 1, 1)
    expect(floats([-0.5, 2, -6, 4], 1, 2, 1, 2), [node("y = PRelu x s")], {"x": x}, {"s": slopes}, opset=16)
    inputs = {"x": floats([[1, 5, 3, 7]]), "z": floats([[2] * 4, [6] * 4])}
    expect(floats([[1, 2, 2, 2], [1, 5, 3, 6]]), [node("y = Min x z")], inputs, shapes={"x": ["n", 4]})


def test_names_that_collide_once_cleaned() -> None:
    nodes = [node("a = Sub input:0 input_0"), node("b = Mul a input.0"), node("out/y:0 = Add b 0")]
    inputs = {"input:0": floats([10]), "input_0": floats([3]), "input.0": floats([2]), "0": floats([1])}
    expect(floats([15]), nodes, inputs)
