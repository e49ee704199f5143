"""A slice of `make fuzz-graphs`, and what that and `make fuzz-parsers` have found."""

import numpy as np
import pytest

import tilery
from fuzz.check import Subject, at_other_sizes, shrink
from fuzz.graph import Case
from fuzz.recipes import generate
from gpus import require
from op_harness import check_model, random, run
from samples import parse


@pytest.mark.parametrize(
    ("target", "first"), [*(("cpu", 25 * i) for i in range(8)), ("c", 200), ("opencl", 225)]
)
def test_random_graphs(target: str, first: int) -> None:
    require(target)
    for seed in range(first, first + (25 if target == "cpu" else 8)):
        case = generate(seed)
        fault = case.nodes and Subject(target).fault_in(case, *at_other_sizes(case, seed))
        assert not fault, f"seed {seed}: {fault[1]}"


class WrongRelu(Subject):
    """It compiles Abs in place of Relu."""

    def load(self, case: Case):
        nodes = [type(node).FromString(node.SerializeToString()) for node in case.nodes]
        for node in nodes:
            node.op_type = "Abs" if node.op_type == "Relu" else node.op_type
        return super().load(case.pruned(nodes=nodes))


def test_a_wrong_operator_is_found_and_the_graph_shrinks_to_it() -> None:
    subject = WrongRelu()
    cases = (case for case in map(generate, range(200)) if len(case.nodes) > 5)
    case = next(c for c in cases if "Relu" in [node.op_type for node in c.nodes] and subject.fault_in(c))
    assert [node.op_type for node in shrink(case, subject.fault_in).nodes] == ["Relu"]


def test_five_sizes_that_are_sums_of_run_time_values() -> None:
    model = parse("""
        g (float[2, 2, 3, 3, 3] x, int64[10] pads) => (float[a, b] y) {
            padded = Pad <mode = "wrap"> (x, pads)
            turned = Transpose <perm = [2, 0, 3, 1, 4]> (padded)
            both = Concat <axis = 0> (turned, turned)
            y = Flatten <axis = 2> (both)
        }""")
    check_model(model, {"x": random(2, 2, 3, 3, 3), "pads": np.array([1, 0, 2, 0, 1, 1, 1, 0, 2, 0])})


def test_weights_whose_window_is_symbolic() -> None:
    model = parse(
        "g (float[1, 2, 9] x, float[4, 2, k] w) => (float[1, 4, n] y) {y = Conv <kernel_shape = [3]> (x, w)}"
    )
    check_model(model, {"x": random(1, 2, 9), "w": random(4, 2, 3)})
    with pytest.raises(tilery.InvalidInput, match="do not suit"):
        run(model, {"x": random(1, 2, 9), "w": random(4, 2, 2)})


def test_an_empty_axis_needs_no_largest_element_if_there_are_no_rows() -> None:
    check_model(parse("g (float[0, 0] x) => (int64[1, 0] y) { y = ArgMax(x) }"), {"x": random(0, 0)})


def test_weights_reshaped_to_a_symbolic_size_and_read_twice() -> None:
    model = parse("""
        g (float[n, 2] x) => (float[n, 2] y, float[n, 2] z) <float[6] w = {1, 2, 3, 4, 5, 6}> {
            shape = Shape(x)
            shaped = Reshape(w, shape)
            y = Add(x, shaped)
            z = Mul(x, shaped)
        }""")
    check_model(model, {"x": random(3, 2)})


def test_a_constant_index_that_only_the_run_can_find_out_of_range() -> None:
    model = parse("""
        g (float[2, n] x) => (float[2] z) <float[3] w = {1, 2, 3}, int64[2] y = {1, 6}> {
            z = NegativeLogLikelihoodLoss <reduction = "none"> (x, y, w)
        }""")
    with pytest.raises(tilery.InvalidInput, match="not one of the classes"):
        run(model, {"x": random(2, 3)})


def test_a_product_whose_columns_only_a_proof_shows_to_be_few() -> None:
    model = parse("""
        g (float[18, n] x, int64[1] end, float[n, 18] w) => (float[n, m] y)
            <int64[1] start = {-1}, int64[1] axis = {1}, int64[1] step = {2}> {
            last = Slice(x, start, end, axis, step)
            y = MatMul(w, last)
        }""")
    compiled = tilery.compile(model, dims={"n": (0, 256)}).load()
    for end in 9, 3:
        check_model(model, {"x": random(18, 9), "end": np.array([end]), "w": random(9, 18)}, compiled)
