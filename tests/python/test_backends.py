"""Back ends that are written outside Tilery."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import tilery
from op_harness import random, run_onnxruntime
from programs import STRICT, c_array, run
from samples import ROOT, cli, parse
from tilery import ops, te
from tilery.backends import Backend, Module, Rule, Source, Tensor, anything, constant, either, op
from toy_backends import backends_of, count_of, elementwise, function, regions, toy

pytestmark = pytest.mark.usefixtures("folder")
X = random(3, 5)


def graph_of(compute, *shapes):
    builder = tilery.GraphBuilder()
    results = compute(*(builder.input("xyz"[i], shape) for i, shape in enumerate(shapes or [X.shape])))
    results = results if isinstance(results, tuple) else [results]
    return builder.finish(**{f"out{i}": each for i, each in enumerate(results)})


def outputs(artifact, *inputs):
    return [np.asarray(each) for each in artifact.load().run(dict(zip("xyz", inputs, strict=False))).values()]


RECTIFIER = graph_of(ops.relu)


def test_the_example_is_short_and_runs() -> None:
    path = ROOT / "examples/backend.py"
    assert len(path.read_text().splitlines()) < 100
    assert "'dense')" in run(sys.executable, path).splitlines()[0]


def test_a_region_describes_its_nodes() -> None:
    seen = []

    def accepts(match):
        seen.append(match)

    rule = Rule("scaled", op("mul", op("conv", anything("x"), constant("w")), constant("scale")), accepts)
    builder = tilery.GraphBuilder()
    x = builder.input("x", ["n", 2, 9, 7], "float16")
    graph = builder.finish(
        y=0.5
        * ops.conv(
            x,
            random(4, 1, 3, 2, dtype=np.float16),
            strides=[2, 1],
            pads=[1, 0, 0, 1],
            dilations=[1, 2],
            group=2,
        )
    )
    with pytest.warns(UserWarning, match="the back end 'spy' takes no node of this model"):
        tilery.compile(graph, backends=[Backend("spy", [rule], elementwise)])
    (match,) = seen
    assert match["x"] == Tensor("float16", ("dims[0]", 9, 7, 2), 0)
    assert match["w"] == Tensor("float16", (4, 1, 3, 2), 1, True)
    assert match["scale"].number == 0.5
    assert [node.op for node in match.nodes] == ["conv", "mul"]
    assert match.nodes[1].output == Tensor("float16", ("dims[0]", 4, 6, 4), 3)
    assert match.nodes[0].attributes == {
        "size": [3, 2],
        "stride": [2, 1],
        "dilation": [1, 2],
        "pad_before": [1, 0],
        "pad_after": [0, 1],
        "groups": [2],
        "channels_last": [1],
    }


def with_rules(*rules, name="toy"):
    return Backend(name, list(rules), elementwise)


SUM = op("add", anything(), anything())


@pytest.mark.parametrize(
    ("backends", "expected"),
    [
        ([with_rules(Rule("a", either(SUM, op("relu", SUM))))], ["add relu"]),
        ([with_rules(Rule("a", SUM), Rule("b", op("relu", SUM)))], ["add"]),
        ([with_rules(Rule("a", SUM), name="first"), with_rules(Rule("b", op("relu", SUM)))], ["add"]),
        ([with_rules(Rule("a", op("add", op("neg", anything()), anything())))], ["neg add"]),
        (
            [with_rules(Rule("a", op("add", anything("v"), op("neg", anything("v")))), Rule("b", SUM))],
            ["add"],
        ),
        (
            [with_rules(Rule("a", op("add", op("mul", anything(), anything()), anything())), Rule("b", SUM))],
            ["add"],
        ),
    ],
    ids=["larger", "earlier rule", "earlier back end", "either order", "one label", "no escaping value"],
)
@pytest.mark.filterwarnings("ignore:.*takes no node")
def test_which_match_wins(backends, expected) -> None:
    graph = graph_of(lambda x, y: (ops.relu((square := x * x) + -y), square), X.shape, X.shape)
    artifact = tilery.compile(graph, backends=backends)
    assert regions(artifact) == expected
    np.testing.assert_array_equal(outputs(artifact, X, X[::-1]), [np.maximum(X * X - X[::-1], 0), X * X])


def test_regions_merge_unless_a_path_leaves_and_returns() -> None:
    def network(x):
        early = ops.relu(x * x - x)
        return -(early + ops.sin(early)), early

    artifact = tilery.compile(graph_of(network), backends=[toy(merges=True)])
    assert regions(artifact) == ["mul sub relu", "add neg"]
    early = np.maximum(X * X - X, 0)
    np.testing.assert_allclose(outputs(artifact, X), [-(early + np.sin(early)), early], rtol=1e-6)
    assert len(regions(tilery.compile(graph_of(network), backends=[toy()]))) == 5


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.filterwarnings("ignore:.*takes no node")
def test_random_graphs_with_two_merging_back_ends(seed: int) -> None:
    def network(x, library):
        choose = np.random.default_rng(seed)
        values = [x, library.sin(x)]
        for _ in range(30):
            a, b = (values[-min(int(choose.geometric(0.3)), len(values))] for _ in range(2))
            steps = [lambda a, b: a + b, lambda a, b: a - b, lambda a, _: -a, lambda a, _: library.sin(a)]
            values.append(steps[choose.integers(4)](a, b))
        return tuple(values[:-9:-2])

    backends = [toy(only=("add", "neg"), merges=True), toy(name="other", only=("sub",), merges=True)]
    artifact = tilery.compile(graph_of(lambda x: network(x, ops), ["n", 5]), backends=backends)
    assert any(" " in region for region in regions(artifact))
    np.testing.assert_allclose(outputs(artifact, X), network(X.astype(np.float64), np), rtol=1e-4, atol=1e-4)
    assert outputs(artifact, X[:0])[0].shape == (0, 5)


def test_regions_in_branches_and_loops_and_after_sizes_from_data() -> None:
    model = parse("""
        g (float[n] x, int64 count) => (float[m] y) {
            negated = Neg(x)
            limit = Constant <value = float {0}> ()
            is_kept = Less(negated, limit)
            kept = Compress(negated, is_kept)
            doubled = Add(kept, kept)
            y = Loop (count, , doubled) <body = b (int64 i, bool go, float[m] v)
                                                   => (bool more, float[m] next) {
                more = Identity(go)
                square = Mul(v, v)
                next = Sub(v, square)
            }>
        }""")
    artifact = tilery.compile(model, backends=[toy(merges=True)])
    assert sorted(regions(artifact)) == ["add", "mul sub", "neg"]
    inputs = {"x": random(9), "count": np.array(2)}
    np.testing.assert_allclose(artifact.load().run(inputs)["y"], run_onnxruntime(model, inputs)[0], rtol=1e-6)


def test_equal_regions_are_implemented_once_and_a_pin_keeps_a_node() -> None:
    asked = []
    backend = toy(lambda region: asked.append(region) or elementwise(region), only=("neg",))
    graph = graph_of(lambda x: ops.neg(ops.sin(-ops.sin(-x)), name="last"))
    artifact = tilery.compile(graph, backends=[backend], pins={"last": "cpu"})
    assert (len(asked), backends_of(artifact)["toy"]) == (1, 2)
    assert tilery.Target(asked[0].target).kind.name == "llvm"
    artifact.save("toy.tly")
    calls = json.loads(cli("inspect", "toy.tly", "--json").stdout)["variants"][0]["calls"]
    assert [call["backend"] for call in calls] == ["toy", "cpu", "toy", "cpu", "cpu"]
    rows = tilery.profiling.profile(artifact.load(), {"x": X}).calls
    assert [row["Kernel"] for row in rows] == [call["kernel"] for call in calls]


def test_layouts_become_transposes_that_cancel_between_regions() -> None:
    def implement(region):
        body = "for (int i = 0; i < 24; ++i) ((float*)buffers[1])[i] = ((float*)buffers[0])[i] + i;"
        return Module([Source(function(region.function, body))], layouts={0: (2, 0, 1), 1: (2, 0, 1)})

    x = random(2, 3, 4)
    artifact = tilery.compile(graph_of(lambda x: -ops.relu(x), x.shape), backends=[toy(implement)])
    assert backends_of(artifact) == {"toy": 2, "cpu": 2}
    ramp = np.arange(24, dtype=np.float32).reshape(4, 2, 3).transpose(1, 2, 0)
    np.testing.assert_array_equal(outputs(artifact, x)[0], x + ramp + ramp)


def compiled(name: str, text: str, compiler: str = "cc") -> str:
    Path(f"{name}.c").write_text(text)
    run(compiler, "-fPIC", "-c", f"{name}.c")
    return f"{name}.o"


NEGATE = "for (int i = 0; i < 15; ++i) ((float*)buffers[1])[i] = -((float*)buffers[0])[i];"


def test_a_static_library_gives_only_the_members_that_are_needed() -> None:
    unused = compiled("unused", "void nowhere(void); void unused(void) { nowhere(); }")
    run("ar", "rcs", "libvendor.a", unused, compiled("negate", function("vendor_negate", NEGATE)))
    for path in "libvendor.a", "negate.o":
        module = Module(objects=[Path(path).read_bytes()], function="vendor_negate")
        artifact = tilery.compile(graph_of(lambda x: -x), backends=[toy(lambda _, module=module: module)])
        np.testing.assert_array_equal(outputs(artifact, X)[0], -X)
    with pytest.raises(
        tilery.InvalidInput, match=r"'toy'.*an object file is for x86_64, and the target for aarch64"
    ):
        tilery.compile(
            graph_of(lambda x: -x), "llvm -mtriple=aarch64-linux-gnu", backends=[toy(lambda _: module)]
        )


def test_an_artifact_names_the_library_that_it_lacks() -> None:
    run(
        "cc",
        "-shared",
        "-Wl,-soname,libvendor.so.7",
        compiled("v", function("vendor", NEGATE)),
        "-o",
        "libvendor.so.7",
    )

    def implement(region):
        body = "int vendor(void* const*, const int64_t*, const void*); vendor(buffers, dims, threads);"
        return Module([Source(function(region.function, body))], libraries=["libvendor.so.7"])

    tilery.compile(graph_of(lambda x: -x), backends=[toy(implement)]).save("needy.tly")
    assert "library    libvendor.so.7" in cli("inspect", "needy.tly").stdout
    with pytest.raises(tilery.Unsupported, match=r"the library libvendor\.so\.7, which this artifact calls"):
        tilery.load("needy.tly")
    tilery.emit(graph_of(lambda x: -x), "out", "shared", name="needy", backends=[toy(implement)])
    with pytest.raises(tilery.Unsupported, match=r"the library libvendor\.so\.7, which this artifact calls"):
        tilery.load("out/libneedy.so")
    np.savez("x.npz", x=X)
    command = [
        ROOT / "build/bin/tilery-runner",
        "run",
        "needy.tly",
        "--inputs",
        "x.npz",
        "--outputs",
        "y.npz",
    ]
    run(*command, LD_LIBRARY_PATH=str(Path.cwd()))
    np.testing.assert_array_equal(np.load("y.npz")["out0"], -X)


def test_cpp_source_and_the_release_function(capfd) -> None:
    def implement(region):
        text = f"""
        #include <algorithm>
        #include <cstdio>
        #include <functional>
        extern "C" int {region.function}(float* const* buffers, const void*, const void*) {{
          std::transform(buffers[0], buffers[0] + {count_of(region.inputs[0])}, buffers[1], std::SIGN<>());
          return 0;
        }}
        extern "C" void {region.function}_release() {{ std::fputs("released", stderr); }}"""
        return Module([Source("#include <cstdint>" + text, "cc", ["-DSIGN=negate"])])

    model = tilery.compile(graph_of(lambda x: -x), backends=[toy(implement)]).load()
    np.testing.assert_array_equal(np.array(model.run({"x": X})["out0"]), -X)
    assert capfd.readouterr().err == ""
    del model
    assert capfd.readouterr().err == "released"


@pytest.mark.parametrize("status", [1, 42, -3])
def test_a_status_names_the_back_end_and_the_node(status: int) -> None:
    backend = toy(lambda region: elementwise(region, f"return {status};"))
    graph = graph_of(lambda x: ops.relu(x, name="r"))
    with pytest.raises(
        tilery.InvalidInput, match=f"node 'r': the back end 'toy' failed with status {status}$"
    ):
        outputs(tilery.compile(graph, backends=[backend]), X)
    tilery.emit(graph, "out", "shared", name="net", backends=[backend])
    with pytest.raises(tilery.InvalidInput, match=r"node 'r': the back end 'toy' failed$"):
        tilery.load("out/libnet.so").run({"x": X})


def transposed(tensor):
    x = tensor.placeholder()
    return te.Kernel(x, te.compute(x.shape[::-1], lambda i, j: x[j, i]), "pack")


DRIVER = """
#include <stdint.h>
int32_t npu_product(void* const* buffers, const int64_t* dims, void* device) {
  const float *x = buffers[0], *w = buffers[1];
  float* y = buffers[2];
  const int64_t m = dims[0], k = dims[1], n = dims[2];
  if (device && ++*(int*)device > 2) return 9;
  for (int64_t i = 0; i < m * n; ++i) {
    y[i] = 0;
    for (int64_t p = 0; p < k; ++p) y[i] += x[i / n * k + p] * w[i % n * k + p];
  }
  return dims[3] != k || dims[4] != m || dims[5] != n;
}
"""


def npu_loops(region) -> Module:
    builder, (x, w) = region.builder()
    (y,) = region.outputs
    product = builder.call_driver("npu_product", [x, transposed(region.inputs[1])(w)], y.shape, y.dtype)
    sums = y.placeholder()
    schedule = te.Schedule(
        te.Kernel(sums, te.compute(sums.shape, lambda i, j: te.maximum(sums[i, j], 0)), "clamp")
    )
    return Module([Source(DRIVER)], loops=builder.finish(y=schedule(product)))


NPU = Backend("npu", [Rule("dense", op("relu", op("matmul", anything(), constant())))], npu_loops)
W, V = random(5, 70, seed=1), random(70, 2, seed=2)
TWO_LAYERS = graph_of(lambda x: ops.relu(ops.relu(x @ W) @ V, name="last"), ["n", 5])
EXPECTED = np.maximum(np.maximum(X @ W, 0) @ V, 0)


@pytest.mark.parametrize("target", ["cpu", "c"])
def test_loops_and_driver_calls_in_an_artifact(target: str) -> None:
    artifact = tilery.compile(TWO_LAYERS, target, backends=[NPU])
    assert [kernel["origin"] for kernel in artifact.report["kernels"]] == ["hand", "hand", "external"]
    np.testing.assert_allclose(outputs(artifact, X)[0], EXPECTED, rtol=1e-5, atol=1e-5)


def test_emitted_c_passes_the_callers_handle_and_shares_its_pool() -> None:
    with pytest.warns(UserWarning, match="no example, since the model needs a device's driver"):
        manifest = tilery.emit(TWO_LAYERS, "out", "c", dims={"n": (1, 3)}, name="net", backends=[NPU])
    # The first product and its clamp. The second product fits where the first was.
    assert 2 * 3 * 70 * 4 <= manifest["pools"][0]["bytes"] < 2 * 3 * 70 * 4 + 64
    Path("main.c").write_text(f"""
        #include <stdio.h>
        #include "out/net.h"
        {DRIVER}
        static uint64_t pool[NET_POOL_RAM_BYTES / 8 + 1] __attribute__((aligned(NET_ALIGNMENT)));
        int main(void) {{
          const float x[] = {c_array(X)};
          float y[6];
          int calls = 0;
          net_call call = {{.in_x = x, .out_out0 = y, .pool_ram = pool, .dim_n = 3, .device_npu = &calls}};
          if (net_run(&call) != 0) return 1;
          for (int i = 0; i < 6; ++i) printf("%.9g ", y[i]);
          printf("%d\\n", calls);
          return puts(net_message(net_run(&call))) < 0;
        }}""")
    run("cc", *STRICT, "main.c", "out/net.c", "out/net-constants.c", "-lm", "-o", "main")
    numbers, message = run("./main").splitlines()
    np.testing.assert_allclose(np.float32(numbers.split()), [*EXPECTED.ravel(), 2], rtol=1e-5, atol=1e-5)
    assert message.endswith("the back end 'npu' failed")


def test_loops_alone_need_no_driver_and_keep_the_example() -> None:
    def implement(region):
        x = region.inputs[0].placeholder()
        return Module(
            loops=te.Kernel(x, te.compute(x.shape, lambda i, j: te.maximum(x[i, j], 0)), "own_relu")
        )

    tilery.emit(RECTIFIER, "out", "c", name="net", backends=[toy(implement)])
    assert "own_relu" in Path("out/net.c").read_text()
    assert run("make", "-s", "-C", "out/example", "host").endswith("PASS\n")
    with pytest.raises(tilery.Unsupported, match=r"'toy'.*only a module of loops can be part of emitted C"):
        tilery.emit(RECTIFIER, "out", "c", backends=[toy()])


def changed(**fields):
    return lambda region: replace(elementwise(region), **fields)


def wrong_loops(region):
    builder, (x,) = region.builder()
    return Module(loops=builder.finish(y=x.T))


def lost_driver(region):
    builder, (x,) = region.builder()
    return Module(loops=builder.finish(y=builder.call_driver("absent", [x], x.shape, "float32")))


@pytest.mark.parametrize(
    ("implement", "message"),
    [
        (lambda _: 1 / 0, r"it raised ZeroDivisionError: division by zero \(.*test_backends.py, line \d+\)"),
        (lambda _: None, "the result of `implement` must be a Module, not a NoneType"),
        (lambda _: Module(), "its module does not define the function 'toy_relu_"),
        (changed(function="other"), "does not define the function 'other'"),
        (changed(function="a b"), "'a b' is not an identifier"),
        (changed(sources="text"), "the sources must be a list"),
        (changed(sources=[Source("nonsense")]), "could not compile a source module"),
        (changed(sources=[Source("", "rs")]), "not 'rs'"),
        (changed(sources=[Source(3)]), "what it returned cannot be used"),
        (changed(objects=[b"\x7fELF"]), "not an ELF object file|damaged object file"),
        (changed(objects=[b"!<arch>\nshort"]), "damaged"),
        (changed(libraries=["-lm"]), "by its SONAME"),
        (changed(layouts={2: (0, 1)}), "tensor 2, which is no input or output"),
        (changed(layouts={0: (1, 1)}), r"\[1, 1\] is not an order of the axes of tensor 0"),
        (changed(workspaces=[Tensor("float32", ("dims[0]",))]), r"has no size dims\[0\]"),
        (changed(workspaces=[Tensor("float33", ())]), "unknown type 'float33'"),
        (changed(workspaces=[Tensor("uint8", (-1,))]), "negative"),
        (wrong_loops, r"its loops give float32\[5, 3\], but the region gives float32\[3, 5\]"),
        (lost_driver, "does not define the function 'absent'"),
    ],
)
def test_a_bad_module_names_its_back_end(implement, message: str) -> None:
    with pytest.raises(tilery.Error, match=f"the back end 'toy', for node 'Relu_1': .*({message})") as raised:
        tilery.compile(RECTIFIER, backends=[toy(implement)])
    assert not isinstance(raised.value, tilery.InternalError)


def nested(depth: int, width: int = 1):
    pattern = anything()
    for _ in range(depth):
        pattern = either(*[pattern] * width)
    return pattern


@pytest.mark.parametrize(
    ("backends", "message"),
    [
        (toy(), "backends must be a list"),
        ([toy(), toy()], "two back ends are named 'toy'"),
        ([toy(name="My Chip")], "'My Chip' is not"),
        ([toy(name="cuda")], "names no device"),
        ([toy(device="tpu")], "'cpu' or 'cuda', not 'tpu'"),
        ([toy(device="cuda")], "needs a target of the kind 'cuda'"),
        ([toy(only=())], "it needs rules"),
        ([with_rules(Rule("r", op("Relu", anything())))], "'Relu' is not an operator of Tilery's graphs"),
        ([with_rules(Rule("r", either()))], "needs a choice"),
        ([with_rules(Rule("r", nested(500)))], "nests at most 64 deep"),
        ([with_rules(Rule("r", nested(40, 2)))], "at most 10000 terms"),
        (
            [with_rules(Rule("r", op("relu", anything()), lambda match: match["x"]))],
            "'toy'.*raised KeyError: 'x'",
        ),
        ([toy(variants=lambda _: [])], "'toy'.*names no variant"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_back_end_is_refused(backends, message: str) -> None:
    with pytest.raises(tilery.InvalidInput, match=message):
        tilery.compile(RECTIFIER, backends=backends)


def test_other_mistakes() -> None:
    assert (
        "the back ends are 'dnnl'"
        in cli("compile", "model.onnx", "-o", "o", "--target=cpu -libs=dnn", status=3).stderr
    )
    assert (
        "are for --partition measured"
        in cli("compile", "model.onnx", "-o", "o", "--threads=1", status=2).stderr
    )
    with pytest.raises(tilery.InvalidInput, match="'prefer-external' or 'measured', not 'best'"):
        tilery.compile(RECTIFIER, partition="best")
    with pytest.raises(tilery.InvalidInput, match="only a back end's module can call a driver"):
        tilery.compile(graph_of(lambda x: x.builder.call_driver("f", [x], [2], "int8")))

    def interrupted(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tilery.compile(RECTIFIER, backends=[toy(interrupted)], partition="measured")


def test_defining_a_back_end_does_not_load_the_compiler() -> None:
    code = "import sys, tilery; tilery.backends.op('relu'); assert 'tilery._compiler' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
