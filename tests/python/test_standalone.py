"""Libraries that need no runtime."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest

import tilery
from boards import BOARDS
from op_harness import assert_same, check_model, random, run_onnxruntime
from programs import STRICT, STRICT_CC, c_array, run
from qdq_graphs import IN_INTEGERS, Qdq
from random_networks import assert_close
from samples import ROOT, assert_scores, cli, named, parse
from small_models import with_weights

pytestmark = pytest.mark.usefixtures("folder")

both_generators = pytest.mark.parametrize("target", ["cpu", "c"])


@pytest.fixture(autouse=True)
def _strict_compiler(monkeypatch: pytest.MonkeyPatch, request: pytest.FixtureRequest) -> None:
    if "cmake" not in request.node.name:
        monkeypatch.setenv("CC", STRICT_CC)


def load(model, target: str = "cpu", **options) -> tilery.Model:
    tilery.emit(model, "out", "shared", target, name="net", **options)
    return tilery.load("out/libnet.so")


def classifier_program(inputs) -> str:
    return f"""
        #include <stdio.h>
        #include "model.h"
        static const float x[] = {c_array(inputs["x"])};
        static const int64_t ids[] = {c_array(inputs["ids"])};
        static float scores[MODEL_OUT_SCORES_COUNT];
        static uint64_t ram[MODEL_POOL_RAM_BYTES / 8 + 1] __attribute__((aligned(MODEL_ALIGNMENT)));
        int main(void) {{
          model_call call = {{.in_x = x, .in_ids = ids, .out_scores = scores, .pool_ram = ram}};
          call.dim_batch = 3;
          const tly_model* about = model_metadata();
          if (model_run(&call) != 0) return 1;
          for (int i = 0; i < call.shape_scores[0] * call.shape_scores[1]; ++i) printf("%.9g ", scores[i]);
          call.dim_batch = about->dimensions[0].max + 1;
          printf("\\n%s\\n", model_message(model_run(&call)));
          printf("%s %s %d %d %d", about->inputs[0].name, about->inputs[0].type,
                 (int)about->inputs[0].shape[0],
                 (int)about->inputs[0].largest_shape[0], (int)about->outputs[0].largest_bytes);
          return 0;
        }}"""


def check_classifier(printed: str, inputs) -> None:
    scores, refusal, metadata = printed.splitlines()
    assert_scores(np.float32(scores.split()).reshape(3, 9), inputs)
    assert (refusal, metadata) == ("the dimension 'batch' must be from 1 to 8", "x float32 -1 8 288")


@pytest.mark.parametrize("kind", ["shared", "static"])
def test_a_program_builds_from_the_emitted_files_with_cmake_and_pkg_config(kind: str, inputs) -> None:
    cli("compile", "model.onnx", "--emit", kind, "--dim=batch=1..8", "-o", "made here")
    Path("made here").rename("moved")
    Path("main.c").write_text(classifier_program(inputs))
    Path("CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.16)
        project(user C)
        find_package(model CONFIG REQUIRED)
        add_executable(main main.c)
        target_link_libraries(main model::model)""")
    run("cmake", "-S", ".", "-B", "build", f"-DCMAKE_PREFIX_PATH={Path('moved').absolute()}")
    run("cmake", "--build", "build")
    check_classifier(run("build/main"), inputs)

    flags = run("pkg-config", "--cflags", "--libs", "model", PKG_CONFIG_PATH="moved").split()
    run("cc", *STRICT, "main.c", *flags, "-o", "main")
    check_classifier(run("./main", LD_LIBRARY_PATH="moved"), inputs)
    assert "tilery" not in run("ldd", "./main", LD_LIBRARY_PATH="moved")
    run("c++", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", "-xc++", "moved/model.h")


def test_the_same_program_builds_from_source(inputs) -> None:
    cli("compile", "model.onnx", "--emit=c", "--dim=batch=1..8", "-o", "c")
    Path("main.c").write_text(classifier_program(inputs))
    run(
        "cc",
        *STRICT,
        "-fsanitize=address,undefined",
        "-Ic",
        "main.c",
        "c/model.c",
        "c/model-constants.c",
        "-lm",
        "-o",
        "main",
    )
    check_classifier(run("./main"), inputs)


def test_the_commands_and_the_executor_run_a_shared_library(inputs) -> None:
    model = load("model.onnx", dims={"batch": (0, 8)})
    executor = model.executor()
    executor.set_input(inputs)
    executor.run()
    assert_scores(np.asarray(executor.get_output(0)), inputs)
    assert model.metadata == {"author": "Zoë"} and model.outputs[0].shape == ("batch", 9)
    assert model.run({name: x[:0] for name, x in inputs.items()})["scores"].shape == (0, 9)
    with pytest.raises(tilery.InvalidInput, match=r"'lookup'.*out of range"):
        model.run(inputs | {"ids": np.array([0, 5, 0])})
    cli("run", "out/libnet.so", "--inputs=in.npz", "--outputs=out.npz", program="tilery-runner")
    assert_scores(np.load("out.npz")["scores"], inputs)
    cli("verify", "out/libnet.so", "model.onnx")


def pipeline() -> onnx.ModelProto:
    model = parse("""
        g (float[1, 32, 40, 40] x) => (float[1, 32, 40, 40] y) {
            a = Conv <pads = [1, 1, 1, 1]> (x, w)
            b = Relu(a)
            y = Conv <pads = [1, 1, 1, 1]> (b, w)
        }""")
    return with_weights(model, w=(32, 32, 3, 3))


def test_the_callers_threads_and_none_give_the_same() -> None:
    manifest = tilery.emit(pipeline(), "out", "static", name="net")
    assert manifest["scratch_bytes"] > 0
    x = random(1, 32, 40, 40)
    x.tofile("x.bin")
    Path("main.c").write_text("""
        #include <stdio.h>
        #include <stdlib.h>
        #include "out/net.h"
        static int loops;
        static int32_t parallel_for(const tly_threads* threads, tly_task task, void* closure, int64_t count) {
          int32_t status = 0;
          ++loops;
          #pragma omp parallel for reduction(max : status) num_threads(3)
          for (int64_t i = 0; i < count; ++i) {
            static __thread char scratch[NET_SCRATCH_BYTES] __attribute__((aligned(NET_ALIGNMENT)));
            status |= task(closure, i, i + 1, scratch);
          }
          return status;
        }
        int main(void) {
          static float x[NET_IN_X_COUNT], y[2][NET_OUT_Y_COUNT];
          const tly_threads threads = {parallel_for};
          if (!fread(x, sizeof x, 1, fopen("x.bin", "rb"))) return 1;
          for (int i = 0; i < 2; ++i) {
            net_call call = {x, y[i], aligned_alloc(NET_ALIGNMENT, NET_POOL_RAM_BYTES), i ? &threads : NULL};
            if (net_run(&call) || (loops > 0) != i) return 2;
          }
          return !fwrite(y, sizeof y, 1, fopen("y.bin", "wb"));
        }""")
    run("cc", "-fopenmp", "main.c", "out/libnet.a", "-lm", "-o", "main")
    run("./main")
    alone, together = np.fromfile("y.bin", np.float32).reshape(2, *x.shape)
    np.testing.assert_array_equal(alone, together)
    assert_close(alone, run_onnxruntime(pipeline(), {"x": x})[0])


@both_generators
def test_branches_loops_and_outputs_that_no_kernel_writes(target: str) -> None:
    model = parse("""
        g (float[n, 3] x, bool c, int64 count) => (float[?, 3] picked, float[n, 3] last, float[?, n, 3] all,
                                                   float[n, 3] x, float[n, 3] again, float[2] fixed)
            <int64 five = {5}, bool yes = {1}, float[2] fixed = {1, -2}, float limit = {500}> {
            outer = Exp(x)
            picked = If (c) <
                then_branch = a () => (float[?, 3] both) { both = Concat <axis = 0> (outer, x) },
                else_branch = b () => (float[?, 3] one) { one = Neg(outer) }>
            last, all = Loop (five, yes, x) <
                body = step (int64 i, bool go, float[n, 3] v)
                        => (bool more, float[n, 3] next, float[n, 3] seen) {
                    sums = Softmax(v)
                    mixed = MatMul(sums, w)
                    next = Add(mixed, outer)
                    seen = Sub(v, next)
                    more = Less(i, count)
                }>
            again = Identity(last)
        }""")
    model = with_weights(model, w=(3, 3))
    compiled = load(model, target, dims={"n": (0, 7)})
    for n, c, count in (7, True, 9), (1, False, 2), (3, True, 0):
        check_model(model, {"x": random(n, 3), "c": np.array(c), "count": np.array(count)}, compiled)


@both_generators
def test_sizes_from_data_work_where_they_have_a_bound(target: str) -> None:
    model = parse(
        """g (float[n, 4] x, int64[1] a, int64[1] b) => (int64[2, ?] at, float[?, 4] rows) {
            at = NonZero(x)
            rows = Slice(x, a, b)
        }"""
    )
    compiled = load(model, target, dims={"n": (1, 5)})
    for x, a, b in (np.maximum(random(5, 4), 0), 1, 2**63 - 1), (np.zeros((1, 4), np.float32), -9, 0):
        check_model(model, {"x": x, "a": np.array([a]), "b": np.array([b])}, compiled)


@both_generators
def test_later_pools_take_what_does_not_fit(target: str) -> None:
    x = {"x": random(1, 32, 40, 40)}
    expected = load(pipeline(), target, winograd=False).run(x)["y"]
    whole = json.loads(Path("out/net.json").read_text())["pools"][0]["bytes"]
    pools = {"tiny": 8, "fast": whole - 1, "slow": None}
    assert_same(load(pipeline(), target, winograd=False, pools=pools).run(x)["y"], expected)
    sizes = [pool["bytes"] for pool in json.loads(Path("out/net.json").read_text())["pools"]]
    assert sizes[0] == 0 and 0 < sizes[1] < whole and 0 < sizes[2] < whole


@pytest.mark.parametrize("kind", ["static", "c"])
def test_two_models_link_together_and_share_a_workspace(kind: str) -> None:
    text = "g (float[2, 5] x) => (float[2, 5] y) { a = MatMul(x, w)\nb = %s(a)\ny = MatMul(b, w) }"
    models = {
        name: with_weights(parse(text % op), w=(5, 5))
        for name, op in {"one": "Relu", "two": "Softmax"}.items()
    }
    for name, model in models.items():
        assert tilery.emit(model, "out", kind, name=name)["pools"][0]["bytes"] > 0
    x = random(2, 5)
    Path("main.c").write_text(f"""
        #include <stdio.h>
        #include "out/one.h"
        #include "out/two.h"
        static union {{ char one[ONE_POOL_RAM_BYTES], two[TWO_POOL_RAM_BYTES]; }} ram
            __attribute__((aligned(ONE_ALIGNMENT)));
        int main(void) {{
          float x[] = {c_array(x)}, between[10], y[10];
          one_call first = {{.in_x = x, .out_y = between, .pool_ram = &ram}};
          two_call second = {{.in_x = between, .out_y = y, .pool_ram = &ram}};
          if (one_run(&first) || two_run(&second)) return 1;
          for (int i = 0; i < 10; ++i) printf("%.9g ", y[i]);
          return 0;
        }}""")
    run("cc", *STRICT, "main.c", *Path("out").glob("*.[ac]"), "-lm", "-o", "main")
    (between,) = run_onnxruntime(models["one"], {"x": x})
    assert_close(
        np.float32(run("./main").split()).reshape(2, 5), run_onnxruntime(models["two"], {"x": between})[0]
    )


# With no C library, it says by its exit status whether every element is right.
BARE_PROGRAM = """
    #include "out/net.h"
    static const int8_t x[] = %s, expected[] = %s;
    static int8_t y[NET_OUT_STEPS_COUNT];
    static char ram[NET_POOL_RAM_BYTES + 1] __attribute__((aligned(128)));
    int main(void) {
      net_call call = {x, y, ram, 0};
      int wrong = net_run(&call);
      for (int i = 0; i < NET_OUT_STEPS_COUNT; ++i) wrong |= y[i] != expected[i];
      return wrong ? 1 : 0;
    }"""


def emit_convolution(target: str) -> None:
    g = Qdq()
    model = g.finish(IN_INTEGERS["even channels"](g))
    model.graph.node[-1].output[0] = model.graph.output[0].name = "steps"
    (expected,) = tilery.compile(model).load().run(g.inputs).values()
    tilery.emit(model, "out", "static", target, name="net")
    Path("main.c").write_text(BARE_PROGRAM % (c_array(g.inputs["x0"]), c_array(expected)))


def test_an_integer_convolution_runs_on_hexagon_with_hvx() -> None:
    emit_convolution("hexagon -mcpu=hexagonv67 -mattr=+hvxv67,+hvx-length128b")
    Path("start.c").write_text("""
        int main(void);
        void _start(void) {
          register int status __asm__("r0") = main();
          register int call __asm__("r6") = 93;
          __asm__ volatile("trap0(#1)" : : "r"(status), "r"(call));
        }""")
    clang, objdump = (
        run(ROOT / "scripts/system-packages.sh", "--tool", name).strip() for name in ("clang", "llvm-objdump")
    )
    flags = [
        "--target=hexagon-unknown-linux-musl",
        "-mv67",
        "-O1",
        "-ffreestanding",
        "-nostdlib",
        "-static",
        "-fuse-ld=lld",
    ]
    run(clang, *flags, "main.c", "start.c", "out/libnet.a", "-o", "main")
    run("qemu-hexagon", "main")
    assert "vmpy" in run(objdump, "-d", "--mattr=+hvxv67,+hvx-length128b", "out/libnet.a")


@pytest.mark.parametrize("board", ["neon", "arm-neon", "riscv-scalar"])
def test_a_static_library_runs_on_other_linux_machines(board: str) -> None:
    emit_convolution(BOARDS[board].target)
    run(f"{BOARDS[board].triple}-gcc", "-static", "main.c", "out/libnet.a", "-lm", "-o", "main")
    run(f"qemu-{BOARDS[board].architecture}", "-cpu", BOARDS[board].cpu, "main")


def test_a_static_library_runs_on_a_cortex_m() -> None:
    tilery.emit(parse("g (float x) => (float y) { y = Neg(x) }"), "c", "c", "c -mcpu=cortex-m3")
    emit_convolution("llvm -mcpu=cortex-m3")
    run("make", "-C", "c/example", "SOURCES=../../main.c board.c ../../out/libnet.a")


HEAP = "g (int64[2] sizes) => (float[?, ?] y) { y = ConstantOfShape(sizes) }"
ENDLESS = """g (int64 n, bool go, float x) => (float last, float[?] all) { last, all = Loop (n, go, x) <body =
    step (int64 i, bool c, float v) => (bool c, float w, float seen) { w = Neg(v)\nseen = Abs(v) }> }"""


@pytest.mark.parametrize(
    ("text", "arguments", "status", "message"),
    [
        (None, ["--emit=static"], 3, "the dimension 'batch' has no upper bound"),
        (HEAP, ["--emit=c"], 3, "node 'culprit': it needs a heap"),
        (ENDLESS, ["--emit=shared"], 3, "node 'culprit': it needs a heap"),
        (
            None,
            ["--emit=c", "--dim=batch=900", "--pool=sram=1K"],
            3,
            "32400 bytes  float32[900, 9] of node 'project'",
        ),
        (
            None,
            ["--emit=c", "--dim=batch=1", "--constant-pool=rom=800"],
            3,
            "720 bytes  float32 of node 'project'",
        ),
        (None, ["--emit=c", "--pool=sram=1X"], 2, "'1X' is not a size"),
        (None, ["--emit=c", "--pool=a b"], 1, "'a b' does not"),
        (None, ["--emit=c", "--pool=flash"], 1, "two pools have the name 'flash'"),
        (None, ["--emit=c", "--name=../x"], 1, "'x' could"),
        (None, ["--emit=c", "--name=math"], 1, "'model_math' could"),
        (None, ["--emit=c", "--target=cpu"], 1, "needs a target of the kind 'c'"),
        (None, ["--emit=c", "--target=c -mcpu=cortex-m44"], 1, "did you mean 'cortex-m4'"),
        (None, ["--emit=c", "--target=c -mcpu=cortex-m4+$(x)"], 1, "as GCC spells it"),
        (None, ["--emit=static", "--target=vulkan"], 3, "needs the runtime"),
        (None, ["--emit=static", "--target=portable"], 1, "several variants"),
        (None, ["--emit=static", "--target=llvm -mtriple=x86_64-apple-darwin"], 3, "ELF"),
        (None, ["--emit=shared", "--target=qcom/hexagon-v66"], 3, "use --emit static"),
        (None, ["--target=qcom/hexagon-v66"], 3, "use --emit static"),
        (None, ["--emit=static", "--weights=w"], 2, "only an artifact"),
        (None, ["--pool=sram"], 2, "are for --emit"),
    ],
)
def test_what_cannot_stand_alone_is_refused_and_nothing_is_written(
    text, arguments, status: int, message: str
) -> None:
    if text:
        onnx.save(named(parse(text), y="culprit", last="culprit"), "model.onnx")
    assert message in cli("compile", "model.onnx", "-o", "out", *arguments, status=status).stderr
    assert not Path("out").exists()
