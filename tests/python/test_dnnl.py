"""The oneDNN back end, against ONNX Runtime. Compiling takes seconds, so each model has many cases."""

import concurrent.futures
import os
from pathlib import Path

import numpy as np
import onnx
import pytest

import tilery
from op_harness import random, run_onnxruntime
from programs import c_array, run
from samples import cli, parse
from small_models import with_weights
from toy_backends import regions

pytestmark = pytest.mark.usefixtures("folder")
TARGET = "cpu -libs=dnnl -num-cores=3"
NUMBERS = {"zero": 0, "half": 0.5, "one": 1, "root": 2**0.5, "six": 6, "low": -0.5}
# Each makes y from s, and is followed by the operators that oneDNN should take.
ACTIVATIONS = [
    ("y = Identity(s)", ""),
    ("y = Relu(s)", "relu"),
    ("y = LeakyRelu <alpha = 0.3> (s)", "leaky_relu"),
    ("y = Clip(s, low, six)", "max min"),
    ("y = Sigmoid(s)", "sigmoid"),
    ("y = Tanh(s)", "tanh"),
    ("y = HardSwish(s)", "hard_swish"),
    ("y = Gelu(s)", "gelu"),
    ('y = Gelu <approximate = "tanh"> (s)', "gelu_tanh"),
    ("a = Sigmoid(s) y = Mul(s, a)", "sigmoid mul"),
    ("a = Div(s, root) e = Erf(a) c = Add(one, e) d = Mul(s, c) y = Mul(d, half)", "div erf add mul mul"),
    ("a = Div(s, six) e = Erf(a) c = Add(one, e) d = Mul(s, c) y = Mul(d, half)", ""),
    ("y = Clip(s, six, low)", ""),
]


def model_of(cases: list[tuple[str, dict, dict]]) -> onnx.ModelProto:
    """Each case is nodes that make y, the shapes of its inputs, and those of its weights."""
    whole = parse("g () => () {}", 20)
    for i, (nodes, inputs, weights) in enumerate(cases):
        declared = ", ".join(f"float[{','.join(map(str, shape))}] {name}" for name, shape in inputs.items())
        numbers = " ".join(
            f"{name} = Constant <value = float {{{value}}}> ()" for name, value in NUMBERS.items()
        )
        model = with_weights(parse(f"g ({declared}) => (y) {{ {numbers} {nodes} }}", 20), **weights)
        graph = onnx.compose.add_prefix_graph(model.graph, f"c{i}_")
        for field in "node", "input", "output", "initializer":
            getattr(whole.graph, field).extend(getattr(graph, field))
    return whole


def inputs_for(model: onnx.ModelProto, sizes: dict[str, int]) -> dict[str, np.ndarray]:
    return {
        each.name: random(
            *(sizes.get(d.dim_param, d.dim_value) for d in each.type.tensor_type.shape.dim), seed=i
        )
        for i, each in enumerate(model.graph.input)
    }


def check(cases, *all_sizes: dict[str, int]) -> list[str]:
    model = model_of(cases)
    artifact = tilery.compile(model, TARGET)
    loaded = artifact.load()
    for sizes in all_sizes or [{}]:
        inputs = inputs_for(model, sizes)
        for (name, actual), expected in zip(
            loaded.run(inputs).items(), run_onnxruntime(model, inputs), strict=True
        ):
            np.testing.assert_allclose(actual, expected, rtol=2e-5, atol=2e-5, err_msg=f"{name} at {sizes}")
    return regions(artifact)


def test_epilogues() -> None:
    product = "p = MatMul(x, w) q = Add(b, p) s = Add(r, q) "
    convolution = "p = Conv <pads = [1, 1, 1, 1]> (x, w, b) s = Add(p, r) "
    cases, expected = [], []
    for nodes, taken in ACTIVATIONS:
        cases.append((product + nodes, {"x": (2, 5, 7), "r": (2, 5, 19)}, {"w": (7, 19), "b": (19,)}))
        cases.append(
            (convolution + nodes, {"x": (1, 8, 5, 4), "r": (1, 24, 5, 4)}, {"w": (24, 8, 3, 3), "b": (24,)})
        )
        expected += [f"matmul add add {taken}".strip(), f"conv add {taken}".strip()]
    assert check(cases) == expected


def test_random_convolutions() -> None:
    choose = np.random.default_rng(0)
    cases = []
    for _ in range(60):
        axes, groups = int(choose.choice([1, 2, 2, 2, 3])), int(choose.choice([1, 1, 2, 8]))
        size, stride, dilation = (choose.integers(1, most + 1, axes) for most in (3, 3, 2))
        reach = (size - 1) * dilation + 1
        pads = [int(choose.integers(each)) for each in [*reach, *reach]]
        inner, outer = (int(choose.choice([1, 3, 16])) for _ in range(2))
        x = (choose.choice([1, 1, 2, 3, 14, "n"]), groups * inner, *(reach + choose.integers(0, 7, axes)))
        options = (
            f"strides = {stride.tolist()}, dilations = {dilation.tolist()}, pads = {pads}, group = {groups}"
        )
        cases.append((f"y = Conv <{options}> (x, w)", {"x": x}, {"w": (groups * outer, inner, *size)}))
    cases.append(
        (
            "y = Conv <pads = [1, 1, 1, 1], strides = [2, 2]> (x, w)",
            {"x": (1, 3, "h", "h")},
            {"w": (5, 3, 3, 3)},
        )
    )
    cases.append(("y = Conv(x, w)", {"x": ("n", 3, "h", 2)}, {"w": (5, 3, 1, 1)}))
    assert check(cases, {"n": 1, "h": 1}, {"n": 5, "h": 10}, {"n": 0, "h": 4}) == ["conv"] * len(cases)


def test_products() -> None:
    dense = "p = MatMul(x, w) q = Add(p, b) y = Add(q, r)"
    cases = [
        (dense, {"x": (rows, 33), "r": (rows, n)}, {"w": (33, n), "b": (n,)})
        for rows in (1, 2, "n")
        for n in (1, 2, 70)
    ]
    batches = [
        ((), ()),
        ((4,), ()),
        ((), (4,)),
        ((2, 1), (1, 5)),
        ((1, 3), (3,)),
        (("n",), ("n",)),
        ((1,), (1,)),
    ]
    for left, right in batches:
        for rows in 1, 5:
            cases.append(("y = MatMul(x, w)", {"x": (*left, rows, 3), "w": (*right, 3, 7)}, {}))
    cases.append(("y = MatMul(x, w)", {"x": (2, 4, 3)}, {"w": (2, 3, 5)}))
    cases.append(("p = MatMul(x, w) y = Add(p, b)", {"x": (4, "n"), "w": ("n", 5), "b": (1, 5)}, {}))
    assert len(check(cases, {"n": 1}, {"n": 50}, {"n": 0})) == len(cases)


def test_what_it_cannot_do_stays_with_tilery() -> None:
    cases = [
        ("y = Conv(x, w)", {"x": (1, 2, 4, 4), "w": (3, 2, 1, 1)}, {}),
        ("y = Conv <pads = [2, 2]> (x, w)", {"x": (1, 2, 4)}, {"w": (3, 2, 2)}),
        ("a = Cast <to = 11> (x) p = MatMul(a, a) y = Cast <to = 1> (p)", {"x": (3, 3)}, {}),
        ("p = MatMul(x, x) y = Add(p, b)", {"x": (3, 3)}, {"b": (3, 1)}),
        ("p = MatMul(x, x) y = Add(p, p)", {"x": (3, 3)}, {}),
        ("p = MatMul(x, x) y = Add(p, b)", {"x": (3, 3)}, {"b": (2, 3, 3)}),
    ]
    assert check(cases) == ["matmul"] * 3


LAYERS = [
    (
        "p = Conv(x, w) q = Relu(p) s = Conv(q, v) y = Relu(s)",
        {"x": (1, 16, 7, 7)},
        {"w": (16, 16, 1, 1), "v": (16, 16, 1, 1)},
    )
]


def test_an_artifact_in_a_new_process_in_threads_and_after_a_fork() -> None:
    """Its two layers share a function, but not their weights."""
    model = model_of(LAYERS)
    onnx.save(model, "layers.onnx")
    cli("compile", "layers.onnx", "-o", "layers.tly", "--target", "portable -libs=dnnl")
    inputs = inputs_for(model, {})
    np.savez("x.npz", **inputs)
    (expected,) = run_onnxruntime(model, inputs)
    cli("run", "layers.tly", "--inputs", "x.npz", "--outputs", "y.npz", program="tilery-runner")
    np.testing.assert_allclose(np.load("y.npz")["c0_y"], expected, atol=1e-5)

    loaded = tilery.load("layers.tly")

    def is_right(_=None) -> bool:
        return np.allclose(loaded.run(inputs)["c0_y"], expected, atol=1e-5)

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert all(pool.map(is_right, range(200)))
    if (child := os.fork()) == 0:
        os._exit(0 if is_right() else 1)
    assert os.waitpid(child, 0)[1] == 0


def test_a_static_library_brings_its_flags() -> None:
    model = model_of(LAYERS)
    inputs = inputs_for(model, {})
    tilery.emit(model, "out", "static", TARGET, name="net")
    Path("main.c").write_text(f"""
        #include <stdio.h>
        #include "net.h"
        static const float x[] = {c_array(inputs["c0_x"])};
        static float y[NET_OUT_C0_Y_COUNT];
        static char pool[NET_POOL_RAM_BYTES] __attribute__((aligned(NET_ALIGNMENT)));
        int main(void) {{
          net_call call = {{.in_c0_x = x, .out_c0_y = y, .pool_ram = pool}};
          if (net_run(&call) != 0) return 1;
          for (int i = 0; i < NET_OUT_C0_Y_COUNT; ++i) printf("%.9g ", y[i]);
        }}""")
    run(
        "cc",
        "main.c",
        *run("pkg-config", "--cflags", "--libs", "net", PKG_CONFIG_PATH="out").split(),
        "-o",
        "main",
    )
    np.testing.assert_allclose(
        np.float32(run("./main").split()), run_onnxruntime(model, inputs)[0].ravel(), atol=1e-5
    )


def test_only_relu_and_clip_lose_a_nan() -> None:
    model = model_of(
        [("s = MatMul(x, w) " + nodes, {"x": (1, 1)}, {"w": (1, 9)}) for nodes, _ in ACTIVATIONS[:11]]
    )
    outputs = (
        tilery.compile(model, TARGET)
        .load()
        .run({each.name: np.float32([[np.nan]]) for each in model.graph.input})
    )
    kept = [np.isnan(each).all() for each in outputs.values()]
    assert all(
        keeps
        for keeps, (_, taken) in zip(kept, ACTIVATIONS, strict=False)
        if taken not in ("relu", "max min")
    )


def test_missing_headers(monkeypatch) -> None:
    monkeypatch.setenv("DNNLROOT", ".")
    with pytest.raises(tilery.Unsupported, match=r"needs oneDNN's headers, and '\.' has none"):
        tilery.compile(model_of(LAYERS), TARGET)
