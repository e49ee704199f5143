"""Whole models on the GPU back ends that can run here. `--target` takes the operators' tests there too."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

import tilery
from gpus import RUNNABLE, check_outputs, require, run_apart
from op_harness import assert_same, check_model, random
from random_networks import assert_close
from samples import assert_scores, classifier, cli, parse
from small_models import arithmetic, cnn, images, numbers, sentences, transformer
from tilery import te
from tuning import as_winner, layers, records, save

pytestmark = pytest.mark.usefixtures("folder")


@pytest.fixture(params=RUNNABLE)
def target(request) -> str:
    require(request.param)
    return request.param


def backends(artifact: tilery.Artifact) -> set[str]:
    return {kernel["backend"] for kernel in artifact.report["kernels"]}


def test_a_convolutional_network(target: str) -> None:
    artifact = tilery.compile(cnn(), target)
    assert backends(artifact) == {target}
    model = artifact.load()
    assert model.device == f"{target}0"
    for _ in range(4):  # later runs are replayed
        check_outputs(cnn(), images(), model.run(images()))


def test_a_transformer_of_any_size(target: str) -> None:
    artifact = tilery.compile(transformer(), target)
    assert backends(artifact) == {target}
    model, on_cpu = artifact.load(), tilery.compile(transformer()).load()
    for inputs in sentences():
        assert_close(np.asarray(model.run(inputs)["y"]), np.asarray(on_cpu.run(inputs)["y"]))


def test_arithmetic_means_what_it_does_on_the_cpu(target: str) -> None:
    expected = tilery.compile(arithmetic()).load().run(numbers())
    for name, result in tilery.compile(arithmetic(), target).load().run(numbers()).items():
        assert_same(result, expected[name], name)


def test_a_failed_check_names_its_node_and_the_model_goes_on(target: str, inputs) -> None:
    model = tilery.compile(classifier(), target).load()
    with pytest.raises(tilery.InvalidInput, match="lookup"):
        model.run(inputs | {"ids": np.array([0, 10**12, 1])})
    assert_scores(np.asarray(model.run(inputs)["scores"]), inputs)


def test_control_flow_and_sizes_that_depend_on_values(target: str) -> None:
    model = parse("""
        flow (float[n] x, int64 count) => (float[n] y, float[m] kept) <float zero = {0}, bool go = {1}> {
            y = Loop(count, go, x) <body = body (int64 i, bool on, float[n] a) => (bool still, float[n] b) {
                still = Identity(on)
                total = ReduceSum <keepdims = 0> (a)
                is_positive = Greater(total, zero)
                b = If(is_positive) <then_branch = up () => (float[n] c) { c = Sub(a, total) },
                                     else_branch = down () => (float[n] d) { d = Abs(a) }>
            }>
            is_kept = Less(y, zero)
            kept = Compress(y, is_kept)
        }""")
    compiled = tilery.compile(model, target).load()
    for size, count in (5, 3), (70, 0), (1, 4):
        check_model(model, {"x": random(size), "count": np.array(count)}, compiled)


def test_an_artifact_reloads_in_a_new_process_that_leaves_no_file(
    target: str, inputs, tmp_path: Path
) -> None:
    artifact = tilery.compile(classifier(), target)
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    # Making a file, even for a moment, would change this.
    os.utime(temporary, (0, 0))
    outputs, _ = run_apart(artifact, inputs, environment={"TMPDIR": str(temporary)})
    assert_scores(outputs["scores"], inputs)
    assert temporary.stat().st_mtime == 0


def test_the_same_model_gives_the_same_bytes(target: str) -> None:
    for name in "first.tly", "second.tly":
        tilery.compile(classifier(), target).save(name)
    assert Path("first.tly").read_bytes() == Path("second.tly").read_bytes()


def small_cases() -> list:
    return [(cnn(), images()), (transformer(), sentences()[3]), (transformer(), sentences()[1])]


def oclgrind(artifact: tilery.Artifact, inputs) -> tuple[dict, str]:
    if not shutil.which("oclgrind"):
        pytest.skip("oclgrind is missing")
    checker = ["oclgrind", "--check-api", "--data-races", "--uniform-writes", "--log", "oclgrind.log"]
    outputs, printed = run_apart(artifact, inputs, *checker)
    return outputs, printed + Path("oclgrind.log").read_text()


@pytest.mark.parametrize("case", range(3))
def test_oclgrind_finds_no_race_or_bad_access(case: int) -> None:
    model, inputs = small_cases()[case]
    outputs, log = oclgrind(tilery.compile(model, "opencl"), inputs)
    assert "Invalid" not in log and "race" not in log and "divergence" not in log and "error" not in log, log
    check_outputs(model, inputs, outputs)


def test_the_validation_layers_are_silent() -> None:
    require("vulkan")
    checked = {"VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation", "VK_LOADER_DEBUG": "layer"}
    checked["VK_LAYER_ENABLES"] = "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT"
    for model, inputs in [*small_cases(), (arithmetic(), numbers())]:
        _, printed = run_apart(tilery.compile(model, "vulkan"), inputs, environment=checked)
        assert 'Insert instance layer "VK_LAYER_KHRONOS_validation"' in printed
        assert "VUID" not in printed and "Validation " not in printed, printed


def test_a_kernel_scheduled_by_hand(target: str) -> None:
    a, b = te.placeholder((te.dim("m"), 37), name="a"), te.placeholder((37, 50), name="b")
    k = te.reduce_axis(37)
    c = te.compute((a.shape[0], 50), lambda i, j: te.sum(a[i, k] * b[k, j], k), "c")
    kernel = te.Kernel([a, b], c)
    tiled, bound = te.Schedule(kernel), te.Schedule(kernel)
    tiled.cooperate(c, (16, 32, 8), (2, 4), stages=2)
    bound.bind("c.i0", "blockIdx.x")
    bound.bind("c.i1", "threadIdx.x")
    x, w = random(21, 37), random(37, 50)
    for schedule in tiled, bound:
        assert_close(np.asarray(te.build(schedule, target)(x, w)), x @ w)
    assert "cooperate" in te.Schedule.automatic(kernel, target).trace


def test_tuning() -> None:
    require("vulkan")
    onnx.save(layers(), "layers.onnx")
    common = ["layers.onnx", "--dim=batch=40", "--db=db.jsonl", "--target=vulkan"]
    summary = json.loads(cli("tune", *common, "--trials=3", "--json").stdout)
    assert [kernel["candidates"] for kernel in summary["kernels"]] == [3, 3] and summary["failures"] == 0

    winner = as_winner(records()[0])
    save([winner])
    cli("compile", *common, "-o", "tuned.tly", "--report=report.json")
    kernels = json.loads(Path("report.json").read_text())["kernels"]
    assert [kernel["schedule"] for kernel in kernels if kernel["origin"] == "tuned"] == [winner["schedule"]]
    cli("verify", "tuned.tly", "layers.onnx")
    for other in "cpu", "opencl":
        with pytest.warns(UserWarning, match="another target|no record"):
            report = tilery.compile(layers(), other, dims={"batch": 40}, db="db.jsonl").report
        assert {kernel["origin"] for kernel in report["kernels"]} == {"default"}


def test_the_profile_names_the_device(target: str) -> None:
    tilery.compile(classifier(), target, dims={"batch": 3}).save("gpu.tly")
    calls = json.loads(cli("profile", "gpu.tly", "--format=json").stdout)["calls"]
    assert calls and all(call["Device"] == f"{target}0" for call in calls)


def test_what_is_past_the_targets_limits_is_refused() -> None:
    x = te.placeholder((64, 512), name="x")
    kernel = te.Kernel(x, te.compute(x.shape, lambda i, j: -x[i, j], "y"))
    wide = te.Schedule(kernel)
    wide.bind("y.i1", "threadIdx.x")
    with pytest.raises(tilery.Unsupported, match=r"512 threads in a block.* has 256 .*max_num_threads"):
        te.build(wide, "opencl")
    with pytest.raises(tilery.Unsupported, match=r"more than the 1000 bytes.*max_storage_buffer_range"):
        te.build(kernel, "vulkan -max_storage_buffer_range=1000")

    require("vulkan")
    model = tilery.compile(layers(), "vulkan -max_storage_buffer_range=100000").load()
    model.run({"x": random(200, 70)})
    with pytest.raises(tilery.InvalidInput, match="more than the 100000 bytes"):
        model.run({"x": random(400, 70)})


def test_what_is_past_the_devices_limits_is_refused_when_loading() -> None:
    require("vulkan")
    a = te.placeholder((256, 256), name="a")
    k = te.reduce_axis(256)
    large = te.Schedule(te.Kernel(a, te.compute(a.shape, lambda i, j: te.sum(a[i, k] * a[k, j], k), "c")))
    large.cooperate("c", (128, 128, 256), (8, 8))
    with pytest.raises(tilery.Unsupported, match="shared memory"):
        te.build(large, "vulkan -max_shared_memory_per_block=1000000").artifact.load()


@pytest.mark.parametrize(
    ("spelling", "message"),
    [
        ("opencl -max_num_threads=0", "at least 1"),
        ("sycl -vendor=amd", "needs an architecture"),
        ("sycl -vendor=arm", "'intel', 'nvidia' or 'amd'"),
        ("cuda -arch=sm_75 -tf32", "TF32 needs sm_80"),
        (["vulkan", "cpu"], "a composite target mixes devices"),
    ],
)
def test_bad_targets(spelling, message: str) -> None:
    with pytest.raises(tilery.Error, match=message):
        tilery.compile(classifier(), spelling)


def test_a_target_from_a_device(target: str, inputs) -> None:
    asked = tilery.Target.from_device(target)
    assert asked.kind.name == target and asked.attrs["max_shared_memory_per_block"] >= 16384
    assert_scores(np.asarray(tilery.compile(classifier(), asked).load().run(inputs)["scores"]), inputs)
    with pytest.raises(tilery.Unsupported, match=f"{target}0"):
        tilery.Target.from_device(f"{target}:99")
