"""Kernels as operators of ONNX models."""

import numpy as np
import pytest

import tilery
from op_harness import random
from samples import parse
from small_models import with_weights
from tilery import te

X = random(2, 8, 9, 7)


def between_convolutions(nodes: str):
    model = parse(f"""
        g (float[batch, 8, 9, 7] x) => (float[batch, 8, 9, 7] y) {{
            a = Conv(x, w)
            {nodes}
            y = Conv <pads = [1, 1, 1, 1]> (b, v)
        }}""")
    return with_weights(model, w=(16, 8, 1, 1), v=(8, 16, 3, 3), slope=(16,))


def run(artifact: tilery.Artifact, x=X):
    return artifact.load().run({"x": x})["y"]


def leaky(x, slope, shift=0.0):
    return te.compute(
        x.shape, lambda n, c, h, w: te.where(x[n, c, h, w] < 0, slope[c], 1) * x[n, c, h, w] + shift
    )


@pytest.mark.parametrize("dims", [{}, {"batch": 2}])
def test_an_elementwise_kernel_fuses_as_the_built_in_operator_does(dims) -> None:
    custom = tilery.compile(
        between_convolutions("b = local.Leaky <shift = 0.5> (a, slope)"),
        dims=dims,
        custom_ops={"local::Leaky": leaky},
    )
    built_in = tilery.compile(
        between_convolutions("""
            shape = Constant <value_ints = [16, 1, 1]> ()
            half = Constant <value_float = 0.5> ()
            slopes = Reshape(slope, shape)
            leaky = PRelu(a, slopes)
            b = Add(leaky, half)"""),
        dims=dims,
    )
    np.testing.assert_allclose(run(custom), run(built_in), atol=1e-5)
    assert len(custom.report["kernels"]) == len(built_in.report["kernels"])
    assert any({"a", "b"} <= set(kernel["nodes"]) for kernel in custom.report["kernels"])


def squared_distances():
    x, y = te.placeholder((te.dim("m"), te.dim("d"))), te.placeholder((te.dim("n"), 5))
    k = te.reduce_axis(5)
    return te.Kernel(
        [x, y], te.compute((x.shape[0], y.shape[0]), lambda i, j: te.sum((x[i, k] - y[j, k]) ** 2, k), "d")
    )


DISTANCES = """
    g (float[rows, 5] x) => (float[rows, rows] y) {
        a = Abs(x)
        d = local.Distances(a, x)
        y = Sqrt(d)
    }"""


@pytest.mark.parametrize(("by_hand", "kernels"), [(False, 1), (True, 3)])
def test_a_reduction_fuses_unless_it_has_a_schedule_of_its_own(by_hand: bool, kernels: int) -> None:
    kernel = squared_distances()
    if by_hand:
        kernel = te.Schedule(kernel)
        kernel.parallel("d.i0")
    graph = tilery.from_onnx(parse(DISTANCES), {"local::Distances": kernel})
    artifact = tilery.compile(graph)
    assert len(artifact.report["kernels"]) == kernels
    assert any(each["schedule"] == ["parallel d.i0"] for each in artifact.report["kernels"]) == by_hand
    x = random(11, 5)
    np.testing.assert_allclose(run(artifact, x), np.linalg.norm(abs(x)[:, None] - x, axis=2), atol=1e-5)


def test_a_kernel_with_two_outputs_takes_the_place_of_a_standard_operator() -> None:
    def halves(x, axis):
        return [te.compute((x.shape[0] // 2,), lambda i, odd=odd: x[2 * i + odd] + axis) for odd in (0, 1)]

    model = parse("""
        g (float[n] x) => (float[m] y) {
            twice = Concat <axis = 0> (x, x)
            a, b = Split <axis = 0> (twice)
            y = Sub(a, b)
        }""")
    artifact = tilery.compile(model, custom_ops={"Split": halves})
    assert run(artifact, np.float32([1, 2, 4])).tolist() == [-1, 3, -2]


@pytest.mark.parametrize(
    ("node", "given", "message"),
    [
        ("local.Op(a)", None, "of the domain 'local' is not supported"),
        ("local.Op <alpha = 1> (a, slope)", leaky, "'local::Op'.*unexpected keyword argument 'alpha'"),
        ("local.Op(a)", leaky, "'local::Op'.*missing a required argument"),
        ("local.Op(a)", lambda x: x, "the output 'x0' is not computed"),
        ("local.Op(a, a)", squared_distances(), r"node 'b' \(Op\): input 'x' must be float32\[m, d\]"),
        ("local.Op <alpha = 1> (a, a)", squared_distances(), "which only a function takes"),
        ("local.Op(a)", 5, "must be a kernel or a function"),
    ],
)
def test_a_mismatch_is_named(node: str, given, message: str) -> None:
    with pytest.raises(tilery.Error, match=message):
        tilery.compile(between_convolutions(f"b = {node}"), custom_ops={"local::Op": given} if given else {})


def test_a_slip_in_a_standard_name_does_not_leave_the_built_in_operator() -> None:
    def twice(x):
        return te.compute(x.shape, lambda i: 2 * x[i])

    model = parse("g (float[2] x) => (float[2] y) { y = Relu(x) }")
    assert run(tilery.compile(model, custom_ops={"ai.onnx::Relu": twice}), np.float32([-1, 2])).tolist() == [
        -2,
        4,
    ]
    for slip, meant in ("relu", "Relu"), ("FastGelu", "com.microsoft::FastGelu"):
        with pytest.raises(tilery.InvalidInput, match=f"did you mean '{meant}'"):
            tilery.compile(model, custom_ops={slip: twice})


def test_the_users_own_exception_reaches_them() -> None:
    with pytest.raises(ZeroDivisionError):
        tilery.compile(between_convolutions("b = local.Op(a)"), custom_ops={"local::Op": lambda x: 1 / 0})
