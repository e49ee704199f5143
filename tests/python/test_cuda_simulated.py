"""The values of CUDA's kernels. A simulated driver interprets the PTX that NVRTC made of them.

It faults on a misaligned or stray access, a race in shared memory, and a barrier that some threads miss.
"""

import json

import ml_dtypes
import numpy as np
import pytest

import tilery
from gpus import SIMULATED_DRIVERS, check_outputs, require, run_apart
from op_harness import assert_same, random
from samples import Arrays, classifier, cli
from small_models import arithmetic, cnn, images, numbers, sentences, transformer
from tilery import ops, te

TARGET = "cuda -arch=sm_80"

pytestmark = pytest.mark.usefixtures("folder")


@pytest.fixture(autouse=True)
def _simulator(monkeypatch: pytest.MonkeyPatch) -> None:
    require(TARGET)
    for name, value in SIMULATED_DRIVERS.items():
        monkeypatch.setenv(name, value)


def run(model, inputs: Arrays, options: str = "") -> Arrays:
    return run_apart(tilery.compile(model, TARGET + options), inputs)[0]


def run_on_tensor_cores(model, inputs: Arrays, options: str = "") -> np.ndarray:
    (output,) = run(model, inputs, options).values()
    with open("apart.tly", "rb") as artifact:
        assert b"mma.sync" in artifact.read()
    return output


def small_integers(*shape: int, dtype, seed: int = 0) -> np.ndarray:
    """Every type holds their products exactly, so results must be equal."""
    return (random(*shape, dtype=np.int8, seed=seed) // 16).astype(dtype)


def test_whole_models() -> None:
    for model, inputs in [(cnn(), images()), *((transformer(), inputs) for inputs in sentences()[1:])]:
        check_outputs(model, inputs, run(model, inputs))


def test_arithmetic_means_what_it_does_on_the_cpu() -> None:
    expected = tilery.compile(arithmetic(), "cpu").load().run(numbers())
    for name, result in run(arithmetic(), numbers()).items():
        assert_same(result, expected[name], name)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32])
@pytest.mark.parametrize(
    ("transposed", "sizes", "tile", "thread_tile", "stages"),
    [
        ("", (136, 64, 72), (128, 64, 16), (8, 8), 2),
        ("a", (40, 48, 24), (32, 32, 32), (2, 4), 1),
        ("b", (24, 80, 72), (16, 64, 16), (2, 16), 2),
        ("ab", (37, 43, 29), (64, 16, 16), (4, 4), 2),
    ],
)
def test_tensor_cores_in_every_layout(dtype, transposed: str, sizes, tile, thread_tile, stages: int) -> None:
    rows, depth, columns = sizes
    left, right = (
        small_integers(rows, depth, dtype=dtype),
        small_integers(depth, columns, dtype=dtype, seed=1),
    )
    inputs = {name: x.T.copy() if name in transposed else x for name, x in [("a", left), ("b", right)]}
    a, b = (te.placeholder(x.shape, x.dtype, name=name) for name, x in inputs.items())
    k = te.reduce_axis(depth)

    def term(i, j):
        factors = a[k, i] if "a" in transposed else a[i, k], b[j, k] if "b" in transposed else b[k, j]
        return factors[0].astype("float32") * factors[1].astype("float32")

    schedule = te.Schedule(
        te.Kernel([a, b], te.compute((rows, columns), lambda i, j: te.sum(term(i, j), k), "c"))
    )
    schedule.cooperate("c", tile, thread_tile, stages=stages, tensor_cores=True)
    expected = left.astype(np.float32) @ right.astype(np.float32)
    np.testing.assert_array_equal(run_on_tensor_cores(schedule, inputs), expected)


def test_a_convolution_of_any_batch_on_tensor_cores() -> None:
    w = small_integers(24, 8, 3, 3, dtype=np.float16)
    g = tilery.GraphBuilder()
    graph = g.finish(y=ops.relu(ops.conv(g.input("x", ["batch", 8, 9, 7], "float16"), w, pads=[1] * 4)))
    inputs = {"x": small_integers(3, 8, 9, 7, dtype=np.float16)}
    expected = tilery.compile(graph, "cpu").load().run(inputs)["y"]
    np.testing.assert_array_equal(run_on_tensor_cores(graph, inputs), expected)


@pytest.mark.parametrize("length", [5, 150])
def test_attention_of_any_length_on_tensor_cores(length: int) -> None:
    g = tilery.GraphBuilder()
    q, k, v = (g.input(name, [2, "length", 32], "float16") for name in "qkv")
    graph = g.finish(y=ops.softmax(q @ k.transpose(0, 2, 1) * 0.125) @ v)
    inputs = {name: random(2, length, 32, dtype=np.float16, seed=seed) for seed, name in enumerate("qkv")}
    q, k, v = (x.astype(np.float64) for x in inputs.values())
    powers = np.exp(q @ k.transpose(0, 2, 1) * 0.125)
    expected = powers / powers.sum(-1, keepdims=True) @ v
    assert_same(run_on_tensor_cores(graph, inputs), expected.astype(np.float16))


def test_tf32_rounds_to_the_nearest_and_only_on_request() -> None:
    g = tilery.GraphBuilder()
    graph = g.finish(y=g.input("a", [32, 32]) @ g.input("b", [32, 32]))
    inputs = {"a": np.full((32, 32), 1 + 3 * 2.0**-12, np.float32), "b": np.eye(32, dtype=np.float32)}
    np.testing.assert_array_equal(run(graph, inputs)["y"], inputs["a"])
    np.testing.assert_array_equal(run_on_tensor_cores(graph, inputs, " -tf32"), 1 + 2.0**-10)


def test_a_failed_check_names_its_node(inputs: Arrays) -> None:
    tilery.compile(classifier(), TARGET).save("gpu.tly")
    np.savez("bad.npz", **inputs | {"ids": np.array([0, 10**12, 1])})
    assert "lookup" in cli("run", "gpu.tly", "--inputs=bad.npz", "--outputs=out.npz", status=1).stderr


def test_the_device_gives_the_target_and_times_the_profile() -> None:
    cli("compile", "model.onnx", "-o", "gpu.tly", "--target=cuda")
    assert "sm_90" in cli("inspect", "gpu.tly").stdout
    cli("verify", "gpu.tly", "model.onnx")
    calls = json.loads(cli("profile", "gpu.tly", "--format=json", "--device=cuda:1").stdout)["calls"]
    # The simulator's clock gains a millisecond with each launch.
    assert {(call["Device"], round(call["Duration (us)"])) for call in calls} == {("cuda1", 1000)}
