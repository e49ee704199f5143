"""If, Loop, Scan, functions and sizes that depend on data, against ONNX Runtime or NumPy."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import tilery
from op_harness import assert_same, check_model, random
from samples import parse


def agree(text, *feeds):
    model = parse(text)
    compiled = tilery.compile(model).load()
    for feed in feeds:
        check_model(model, {name: np.asarray(value) for name, value in feed.items()}, compiled)
    return compiled


BRANCH = """
f (bool c, float[n, 3] x, int64[1] row) => (float[?, 3] y, float[?, 3] z) {
  twice = Add(x, x)
  y, z = If(c) <
    then_branch = a () => (float[?, 3] p, float[?, 3] q) { p = Concat<axis = 0>(twice, x)  q = Identity(x) },
    else_branch = b () => (float[?, 3] p, float[?, 3] q) <float[3] w = {1, 2, 3}> {
      p = Gather(twice, row)
      q = Mul(x, w)
    }
  >
}"""


def test_branches_may_differ_in_size_and_only_one_runs():
    model = agree(
        BRANCH,
        *({"c": c, "x": random(n, 3), "row": [-1]} for n in (5, 1, 130) for c in (True, False)),
        {"c": True, "x": random(0, 3), "row": [9]},
    )
    with pytest.raises(tilery.InvalidInput, match="node 'p'"):
        model.run({"c": np.array(False), "x": random(2, 3), "row": np.array([9])})


def test_a_known_condition_never_imports_the_other_branch():
    text = """f (float[2, 3] x) => (float[2, 3] y) {
      n = Size(x)
      six = Constant<value = int64 {6}>()
      c = Equal(n, six)
      y = If(c) <then_branch = a () => (float p) { p = Neg(x) },
                 else_branch = b () => (float p) { p = Odd(x) }>
    }"""
    assert_same(tilery.compile(parse(text)).load().run({"x": random(2, 3)})["y"], -random(2, 3))


def test_branches_of_different_rank_are_refused():
    text = """f (bool c, float[1, 3] x) => (float y) {
      y = If(c) <then_branch = a () => (float p) { p = Neg(x) },
                 else_branch = b () => (float p) { p = Squeeze(x) }>
    }"""
    with pytest.raises(tilery.Unsupported, match="rank cannot depend on the run"):
        tilery.compile(parse(text))


LOOP = """
f (int64 trips, bool go, float[n] x, float limit) => (float[?] a, float[?] b, float[?, n] steps) {
  none = Constant<value = float[0] {}>()
  a, b, steps = Loop(trips, go, x, none) <body = g (int64 i, bool c, float[?] p, float[?] q)
      => (bool more, float[?] p2, float[?] q2, float[n] seen) {
    k = Cast<to = 1>(i)
    seen = Add(x, k)
    p2 = Concat<axis = 0>(q, seen)
    q2 = Identity(p)
    more = Less(k, limit)
  }>
}"""


def test_a_loop_swaps_and_grows_its_values_and_stops_either_way():
    cases = ((5, 3, 100), (9, 7, 2), (1, 1, -1), (4, 0, 100), (300, 130, 1000))
    feeds = [{"trips": t, "go": True, "x": random(n), "limit": np.float32(k)} for t, n, k in cases]
    model = agree(LOOP, *feeds)
    for trips, go in ((0, True), (-2, True), (3, False)):
        results = model.run(
            {"trips": np.array(trips), "go": np.array(go), "x": random(4), "limit": np.float32(9)}
        )
        assert_same(results["a"], random(4))
        assert (results["b"].shape, results["steps"].shape) == ((0,), (0, 4))


def test_loops_and_branches_nest_and_see_outer_names():
    text = """f (int64 trips, float[n, 5] x) => (float[n, 5] y, float[?] sums) <float[5, 5] w = {%s}> {
      yes = Constant<value = bool {1}>()
      two = Constant<value = int64 {2}>()
      y, sums = Loop(trips, yes, x) <body = outer (int64 i, bool c, float[n, 5] h)
          => (bool c2, float[n, 5] h2, float s) {
        c2 = Identity(c)
        h2 = Loop(i, yes, h) <body = inner (int64 j, bool d, float[n, 5] u) => (bool d2, float[n, 5] u2) {
          d2 = Identity(d)
          odd = Mod(j, two)
          is_odd = Cast<to = 9>(odd)
          u2 = If(is_odd) <then_branch = a () => (float[n, 5] r) { m = MatMul(u, w)  r = Tanh(m) },
                           else_branch = b () => (float[n, 5] r) { r = Sub(u, x) }>
        }>
        s = ReduceSum<keepdims = 0>(h2)
      }>
    }""" % ", ".join(f"{v:.3f}" for v in random(25) / 4)  # noqa: UP031
    agree(text, {"trips": 4, "x": random(7, 5)}, {"trips": 1, "x": random(1, 5)})


def test_a_scanned_output_must_keep_its_shape():
    text = """f (int64 trips) => (int64[?, ?] y) <int64 zero = {0}, int64 one = {1}, bool yes = {1}> {
      y = Loop(trips, yes) <body = g (int64 i, bool c) => (bool c2, int64[?] r) {
        c2 = Identity(c)
        r = Range(zero, i, one)
      }>
    }"""
    model = tilery.compile(parse(text)).load()
    assert model.run({"trips": np.array(1)})["y"].shape == (1, 0)
    with pytest.raises(tilery.InvalidInput, match="node 'y': a scanned output changes its shape"):
        model.run({"trips": np.array(2)})


def test_scan_takes_axes_and_directions():
    text = """f (float[2] start, float[2, n] x, float[n, 2] w)
        => (float[2] total, float[2, n] y, float[n, 2] z) {
      total, y, z = Scan<num_scan_inputs = 2, scan_input_axes = [-1, 0], scan_input_directions = [1, 0],
                         scan_output_axes = [1, 0], scan_output_directions = [0, 1],
          body = g (float[2] s, float[2] a, float[2] b) => (float[2] s2, float[2] p, float[2] q) {
            p = Mul(a, b)
            s2 = Add(s, p)
            q = Neg(s2)
          }>(start, x, w)
    }"""
    agree(text, *({"start": random(2), "x": random(2, n), "w": random(n, 2)} for n in (1, 7)))


FUNCTIONS = """
f (float[n] x) => (float[n] y) { h = local.twice<slope = 0.5>(x)  y = local.twice(h) }
<domain: "local", opset_import: ["" : 17, "local" : 1]>
twice <slope: float = 0.25> (a) => (b) { t = local.leak<alpha: float = @slope>(a)  b = Add(t, t) }
<domain: "local", opset_import: ["" : 17]>
leak <alpha> (a) => (b) { b = LeakyRelu<alpha: float = @alpha>(a) }
"""


def test_functions_pass_attributes_on_and_have_defaults():
    artifact = tilery.compile(parse(FUNCTIONS))
    result = artifact.load().run({"x": np.array([-8, 3], np.float32)})["y"]
    assert_same(result, np.array([-4, 12], np.float32))
    assert "h/t/b" in artifact.report["kernels"][0]["nodes"]


def test_recursion_and_deep_nesting_are_refused():
    recursive = """f (float x) => (float y) { y = local.again(x) }
    <domain: "local", opset_import: ["" : 17, "local" : 1]> again (a) => (b) { b = local.again(a) }"""
    with pytest.raises(tilery.Unsupported, match="deeper than 32"):
        tilery.compile(parse(recursive))
    model = parse("f (bool c, float x) => (float y) { y = Neg(x) }")
    graph = model.graph
    for _ in range(33):
        graph.node[0].op_type = "If"
        attribute = graph.node[0].attribute.add(name="then_branch", type=onnx.AttributeProto.GRAPH)
        graph = attribute.g
        graph.node.add()
    with pytest.raises(tilery.Unsupported, match="deeper than 32"):
        tilery.compile(model)


def test_sizes_from_data_are_checked():
    text = """f (float[n] x, int64[2] shape) => (float[?, ?] y) { t = Expand(x, shape)  y = Neg(t) }"""
    model = agree(text, *({"x": random(n), "shape": s} for n, s in ((3, [2, 3]), (1, [0, 7]), (5, [4, 1]))))
    for shape in ([2, 4], [-1, 3], [2**62, 3], [2**40, 3]):
        with pytest.raises((tilery.InvalidInput, MemoryError)):
            model.run({"x": random(3), "shape": np.array(shape)})
    assert model.run({"x": random(3), "shape": np.array([1, 1])})["y"].shape == (1, 3)


def test_a_tensor_that_is_never_stored_still_has_a_size_limit():
    text = "f (int64[2] shape) => (float y) { t = ConstantOfShape(shape)  y = ReduceSum<keepdims = 0>(t) }"
    model = agree(text, {"shape": [3, 4]})
    for shape, message in ([2**40, 2**40], "overflows"), ([2**30, 2**30], "'t': its result has more"):
        with pytest.raises(tilery.InvalidInput, match=message):
            model.run({"shape": np.array(shape)})


def test_ctrl_c_ends_an_endless_loop(tmp_path: Path):
    text = """f (bool go, float x) => (float y) {
      y = Loop("", go, x) <body = g (int64 i, bool c, float a) => (bool c2, float b) {
        c2 = Identity(c)
        b = Neg(a)
      }>
    }"""
    tilery.compile(parse(text)).save(tmp_path / "endless.tly")
    script = """
import os, signal, sys, threading, numpy as np, tilery
model = tilery.load(sys.argv[1])
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    model.run({"go": np.array(True), "x": np.float32(1)})
except KeyboardInterrupt:
    print("interrupted", model.run({"go": np.array(False), "x": np.float32(2)})["y"])
"""
    command = [sys.executable, "-c", script, tmp_path / "endless.tly"]
    assert subprocess.run(command, capture_output=True, text=True, timeout=120).stdout == "interrupted 2.0\n"
