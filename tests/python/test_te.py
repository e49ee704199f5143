"""Tensor expressions against NumPy."""

import ml_dtypes
import numpy as np
import pytest

import tilery
from op_harness import random
from samples import HOSTILE_NAME
from tilery import te


def matmul(dtype="float32"):
    m, n, depth = te.dim("m"), te.dim("n"), te.dim("depth")
    a, b = te.placeholder((m, depth), dtype, "a"), te.placeholder((depth, n), dtype, "b")
    k = te.reduce_axis(depth)
    return te.Kernel([a, b], te.compute((m, n), lambda i, j: te.sum(b[k, j] * a[i, k], k), "c"))


def mapped(formula, *arrays):
    inputs = [te.placeholder(array.shape, array.dtype) for array in arrays]
    result = te.compute(arrays[0].shape, lambda *at: formula(*(x[at] for x in inputs)))
    return te.build(te.Kernel(inputs, result))(*arrays)


def test_one_build_serves_every_size() -> None:
    function = te.build(matmul())
    assert any("tensorize" in step for step in function.artifact.report["kernels"][0]["schedule"])
    for m, n, depth in (37, 53, 19), (1, 1, 1), (0, 3, 2), (3, 2, 0):
        a, b = random(m, depth), random(depth, n, seed=1)
        np.testing.assert_allclose(function(a, b), a @ b, atol=1e-5)
    with pytest.raises(tilery.InvalidInput, match="depth"):
        function(random(2, 3), random(4, 2))
    with pytest.raises(tilery.InvalidInput, match="takes 2 arrays"):
        function(random(2, 3))


def test_a_sum_of_no_terms_is_zero() -> None:
    a, b, k = te.placeholder((13, 0)), te.placeholder((0, 35)), te.reduce_axis(0)
    product = te.build(te.Kernel([a, b], te.compute((13, 35), lambda i, j: te.sum(a[i, k] * b[k, j], k))))
    np.testing.assert_array_equal(
        product(random(13, 0), random(0, 35)), np.zeros((13, 35), np.float32), strict=True
    )


@pytest.mark.parametrize("n", [70000, te.dim("n")])
def test_a_count_may_be_too_large_for_float16(n) -> None:
    x, k = te.placeholder(n, "float16"), te.reduce_axis(n)
    mean = te.build(te.Kernel(x, te.compute((), lambda: te.sum(x[k], k) / n)))
    np.testing.assert_allclose(mean(np.full(70000, 0.5, np.float16)), 0.5, rtol=2**-10)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_short_floats_accumulate_in_float32(dtype) -> None:
    a, b = np.ones((2, 4096), dtype), np.ones((4096, 3), dtype)
    result = te.build(matmul(dtype))(a, b)
    assert result.dtype == dtype and (result == 4096).all()


def test_integers_are_exact_and_divide_as_in_python() -> None:
    a = np.array([7, -7, 2**62 + 1, -(2**63), 0, 9])
    b = np.array([2, 2, -3, 5, -1, -9])
    for formula in (
        lambda x, y: x // y * 3 - x % y,
        lambda x, y: (x >> 3) ^ (y << 2) | (x & ~y),
        lambda x, y: abs(x) + -y + (2**62 - x),
        lambda x, y: (x != y) & ~(x >= 0) | (x == 7),
    ):
        np.testing.assert_array_equal(mapped(formula, a, b), formula(a, b), strict=True)
    unsigned = a.astype(np.uint64)
    np.testing.assert_array_equal(mapped(lambda x: x * (2**64 - 59), unsigned), unsigned * (2**64 - 59))


@pytest.mark.parametrize(
    "name", ["floor", "ceil", "round", "sqrt", "exp", "log", "tanh", "sin", "cos", "tan", "sinh", "cosh"]
)
def test_functions(name: str) -> None:
    x = np.array([-2.5, -0.0, 0.5, 1.5, 3.25, np.nan, np.inf], np.float32)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(mapped(getattr(te, name), x), getattr(np, name)(x), rtol=1e-6)


def test_numbers_and_positions_take_the_type_of_elements() -> None:
    x = np.array([0.1, -2, np.nan])
    np.testing.assert_array_equal(
        mapped(lambda v: te.maximum(v**2 * 0.1, 0) / 3, x), np.maximum(x**2 * 0.1, 0) / 3
    )
    small = te.placeholder(300, "int8")
    outputs = [
        te.compute(300, lambda i: small[i] + i),
        te.compute(300, lambda i: small[i] + 100),
        te.compute(300, lambda i: i / 4),
        te.compute((), lambda: 1.5),
    ]
    values = np.full(300, 100, np.int8)
    expected = [np.arange(100, 400), values + 100, np.arange(300, dtype=np.float32) / 4, np.float32(1.5)]
    for actual, wanted in zip(te.build(te.Kernel(small, outputs))(values), expected, strict=True):
        np.testing.assert_array_equal(actual, wanted, strict=True)


def test_reductions_may_stand_anywhere_in_a_formula() -> None:
    x = te.placeholder((te.dim("rows"), te.dim("n")))
    rows, n = x.shape
    k = te.reduce_axis(n)
    most = te.compute(rows, lambda i: te.max(x[i, k], k))
    spread = te.compute(rows, lambda i: te.log(te.sum(te.exp(x[i, k] - most[i]), k) / n) - te.min(x[i, k], k))
    values = random(5, 77)
    values[1, 70] = np.nan
    expected = np.log(np.exp(values - values.max(1, keepdims=True)).mean(1)) - values.min(1)
    np.testing.assert_allclose(te.build(te.Kernel(x, spread))(values), expected, atol=1e-5)


def test_a_guarded_window_needs_no_check_when_it_runs() -> None:
    n = te.dim("n")
    x, taps = te.placeholder(n), te.weight(np.array([1, -2, 4], np.float32))
    padded = te.compute(n + 2, lambda i: te.where((i < 1) | (i > n), 0, x[i - 1]))
    k = te.reduce_axis(3)
    kernel = te.Kernel(x, te.compute(n, lambda i: te.sum(padded[i + k] * taps[k], k)))
    assert "checked" not in str(te.Schedule(kernel))
    values = random(41)
    np.testing.assert_allclose(te.build(kernel)(values), np.correlate(values, [1, -2, 4], "same"), atol=1e-5)


@pytest.mark.parametrize("dtype", ["int8", "int64", "uint64"])
def test_an_index_from_data_is_checked(dtype: str) -> None:
    table, ids = te.placeholder((5, 20), name=HOSTILE_NAME), te.placeholder(te.dim("n"), dtype)
    lookup = te.build(te.Kernel([table, ids], te.compute((ids.shape[0], 20), lambda i, j: table[ids[i], j])))
    rows = random(5, 20)
    np.testing.assert_array_equal(lookup(rows, np.array([4, 0], dtype)), rows[[4, 0]])
    for bad in 5, np.iinfo(dtype).max, np.iinfo(dtype).min or 6:
        with pytest.raises(tilery.InvalidInput, match=r"axis 0 of '=cmd.* is out of range"):
            lookup(rows, np.array([1, bad], dtype))


def test_an_index_that_depends_on_sizes_is_checked() -> None:
    x, y = te.placeholder(te.dim("n")), te.placeholder(te.dim("m"))
    both = te.build(te.Kernel([x, y], te.compute(x.shape, lambda i: x[i] + y[i])))
    wrapped = te.build(te.Kernel([x, y], te.compute(x.shape, lambda i: y[i % y.shape[0]])))
    three = np.arange(3, dtype=np.float32)
    assert both(three[:2], three).tolist() == [0, 2] and wrapped(three, three[:2]).tolist() == [0, 1, 0]
    with pytest.raises(tilery.InvalidInput, match="out of range"):
        both(three, three[:2])
    with pytest.raises(tilery.InvalidInput, match="the divisor m is zero"):
        wrapped(three, three[:0])


X, WHOLE, K = te.placeholder((4, 4)), te.placeholder(4, "uint8", "whole"), te.reduce_axis(4)


def deep(count):
    value = X[0, 0]
    for _ in range(count):
        value = value + 1
    return value


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: te.compute(4, lambda i: X[i + 1, 0]), "reads x at 4 along axis 0, whose size is 4"),
        (lambda: te.compute(4, lambda i: X[i, -1]), "reads x at -1"),
        (lambda: te.compute(4, lambda i: X[i]), "has rank 2"),
        (lambda: te.compute(4, lambda i, j: X[i, j]), "a function of 1 indices"),
        (lambda: te.compute(4, lambda i: X[i, K]), "outside its reduction"),
        (lambda: te.compute(4, lambda i: te.sum(X[i, i], i)), "not from reduce_axis"),
        (lambda: te.compute(4, lambda i: te.sum(te.sum(X[i, K], K), K)), "cannot hold another"),
        (lambda: te.compute(4, lambda i: X), "not a Tensor; index it"),
        (lambda: te.compute(4, lambda i: max(X[i, 0], 0)), "no truth value"),
        (lambda: te.compute(-1, lambda i: 0), "negative"),
        (lambda: te.compute(2.5, lambda i: 0), "a size must be made of integers"),
        (lambda: X[0, 0] + WHOLE[0], "float32 and uint8"),
        (lambda: X[X[0, 0], 0], "an index must be an integer"),
        (lambda: WHOLE[0] + 256, "uint8 cannot hold 256"),
        (lambda: X[0, 0].astype("float16") * 1e5, "float16 cannot hold 100000"),
        (lambda: WHOLE[0] / 2, "takes floats"),
        (lambda: WHOLE[0] % 0, "divisor is zero"),
        (lambda: te.where(X[0, 0], 1, 2), "not bool"),
        (lambda: te.placeholder(4, "complex64"), "no element type"),
        (lambda: te.Kernel([], te.compute(4, lambda i: WHOLE[i])), "'whole', which is not among its inputs"),
        (lambda: te.Kernel(X, X), "not computed"),
        (
            lambda: te.Kernel(X, te.compute(te.dim("n"), lambda i: 0)),
            "'n' must be a whole axis of some input",
        ),
        (lambda: deep(1001), "at most 1000 deep"),
    ],
)
def test_mistakes_are_named(mistake, message: str) -> None:
    with pytest.raises(tilery.Error, match=message):
        mistake()


def test_the_deepest_expression_compiles() -> None:
    assert te.build(te.Kernel(X, te.compute((), lambda: deep(998))))(np.ones((4, 4), np.float32)) == 999


def test_names_stay_text() -> None:
    x, same = te.placeholder(3, name=HOSTILE_NAME), te.placeholder(3, name=HOSTILE_NAME)
    middle = te.compute(3, lambda i: x[i] - same[i], "input")
    result = te.compute(3, lambda i: middle[i] * 2, "a b\n")
    schedule = te.Schedule(te.Kernel([x, same], result, HOSTILE_NAME))
    schedule.compute_at(middle, schedule.loops(result)[0])
    function = te.build(schedule)
    assert function(np.float32([3, 4, 5]), np.float32([1, 1, 1])).tolist() == [4, 6, 8]
    assert function.artifact.outputs[0].name == "a b\n"
