"""GPUs through the runtime's fronts: tensors, models, executors, the commands and servers."""

import json
import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest

import tilery
from gpus import RUNNABLE, TWO_DEVICES
from samples import BUILD, WEIGHTS, Arrays, assert_scores, classifier, cli, edit_member, parse
from servers import KEY, STDIO, Server

RUN = ["run", "gpu.tly", "--inputs", "in.npz", "--outputs", "out.npz"]


def present(kind: str) -> tilery.Device:
    try:
        return tilery.Device(kind)
    except tilery.Unsupported as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module", params=RUNNABLE)
def gpu(request: pytest.FixtureRequest) -> tilery.Device:
    return present(request.param)


@pytest.fixture(scope="module")
def compiled(gpu: tilery.Device) -> tilery.Artifact:
    return tilery.compile(classifier(), gpu.kind, dims={"batch": (0, 64)})


@pytest.fixture
def saved(folder: Path, compiled: tilery.Artifact) -> None:
    compiled.save("gpu.tly")


@pytest.fixture
def saved_for_opencl(folder: Path) -> None:
    tilery.compile(classifier(), present("opencl").kind, dims={"batch": 3}).save("gpu.tly")


def test_a_device_is_its_name(gpu: tilery.Device) -> None:
    assert gpu == f"{gpu.kind}0" == tilery.Device(f"{gpu.kind}:0") == tilery.devices(gpu.kind)[0]
    assert gpu.id == 0 and gpu.model and gpu.threads_per_block >= 128
    assert gpu.memory_bytes >= gpu.largest_buffer_bytes >= 2**27
    assert repr(gpu) == f"tilery.Device('{gpu.kind}0')"
    assert vars(pickle.loads(pickle.dumps(gpu))) == vars(gpu)
    assert tilery.devices()[0] == "cpu0" and gpu in tilery.devices()
    with pytest.raises(tilery.Unsupported, match=f"no device '{gpu.kind}:99'; this runtime has cpu0, {gpu}"):
        tilery.Device(f"{gpu.kind}:99")


def test_what_is_no_device_is_refused() -> None:
    with pytest.raises(tilery.Unsupported, match="the kinds are cuda, rocm"):
        tilery.devices("metal")
    for name in "", "gpu", "cpu:1", "cpu:-0":
        with pytest.raises(tilery.Unsupported, match="there is no device"):
            tilery.Device(name)
    for function in tilery.Device, tilery.devices:
        with pytest.raises(tilery.InvalidInput, match="must be a str"):
            function(0)


@pytest.mark.parametrize("scope", ["global", "host"])
def test_tensors_keep_every_type_shape_and_layout(gpu: tilery.Device, scope: str) -> None:
    for dtype in np.bool_, np.int8, np.float16, ml_dtypes.bfloat16, np.float32, np.uint64:
        for shape in (), (0,), (1,), (3, 0, 2), (7, 1, 3):
            expected = np.random.default_rng(0).integers(0, 99, shape).astype(dtype).T
            tensor = tilery.array(expected, gpu, scope)
            assert (tensor.device, tensor.mem_scope, tensor.shape) == (gpu, scope, expected.shape)
            np.testing.assert_array_equal(tensor.numpy(), expected, strict=True)
            np.testing.assert_array_equal(np.asarray(tensor), expected, strict=True)


def test_views_share_a_devices_memory_and_arrays_do_not(gpu: tilery.Device) -> None:
    tensor = tilery.array(np.arange(6, dtype=np.int8), gpu)
    np.asarray(tensor)[:] = 9
    tensor.view(3, relative_byte_offset=1).copyfrom(tensor.view(3))
    assert tensor.numpy().tolist() == [0, 0, 1, 2, 4, 5]
    for copy in tensor.copyto(present("opencl")), pickle.loads(pickle.dumps(tensor)):
        assert copy.device != "cpu0" and copy.copyto(np.zeros(6, np.int8)).numpy().tolist() == [
            0,
            0,
            1,
            2,
            4,
            5,
        ]
    with pytest.raises(ValueError, match=f"a tensor on {gpu} cannot become a NumPy array without a copy"):
        tensor.__array__(copy=False)


def test_bad_allocations_name_the_device(gpu: tilery.Device) -> None:
    with pytest.raises(tilery.InvalidInput, match=f"out of memory on {gpu}"):
        tilery.empty(gpu.memory_bytes + 1, "uint8", gpu)
    if gpu.kind != "vulkan" and gpu.largest_buffer_bytes < gpu.memory_bytes // 2:
        with pytest.raises(tilery.Unsupported, match=f"on {gpu}, whose largest allocation is"):
            tilery.empty(gpu.largest_buffer_bytes + 1, "uint8", gpu)
    with pytest.raises(tilery.InvalidInput, match=f"{gpu} has no memory scope 'huge_pages'"):
        tilery.empty(1, device=gpu, mem_scope="huge_pages")


def test_dlpack_offers_only_a_copy_on_the_cpu(gpu: tilery.Device) -> None:
    tensor = tilery.array(np.arange(3), gpu)
    assert tensor.__dlpack_device__() == ({"opencl": 4, "vulkan": 7, "sycl": 14}[gpu.kind], 0)
    for version in None, (1, 0):
        with pytest.raises(BufferError, match="copy through the CPU"):
            tensor.__dlpack__(max_version=version)
        copy = tilery.from_dlpack(tensor.__dlpack__(max_version=version, dl_device=(1, 0)))
        assert (copy.device, copy.numpy().tolist()) == ("cpu0", [0, 1, 2])
    with pytest.raises(BufferError, match=f"the tensor is on {gpu}"):
        tensor.__dlpack__(dl_device=(1, 0), copy=False)


def test_any_model_takes_inputs_from_any_device(gpu, compiled, artifact, inputs: Arrays) -> None:
    for model in compiled.load(), artifact.load():
        for device in "cpu", gpu, present("vulkan"):
            given = {name: tilery.array(value, device) for name, value in inputs.items()}
            scores = model.run(given)["scores"]
            assert isinstance(scores, np.ndarray)
            assert_scores(scores, inputs)
        assert_scores(model.run(inputs | {"x": np.asfortranarray(inputs["x"])})["scores"], inputs)
        with pytest.raises(
            tilery.InvalidInput, match="input 'x' has type float64, but the model takes float32"
        ):
            model.run(inputs | {"x": tilery.empty((3, 20), "float64", gpu)})


def test_a_sequences_items_may_be_on_a_device(gpu: tilery.Device) -> None:
    graph = parse("g (seq(float[n]) items) => (float[m] y) { y = ConcatFromSequence <axis = 0> (items) }")
    items = [tilery.array(np.float32([1, 2]), gpu), np.float32([3])]
    assert tilery.compile(graph).load().run({"items": items})["y"].tolist() == [1, 2, 3]


def test_a_model_runs_only_on_its_kind(gpu: tilery.Device, compiled: tilery.Artifact) -> None:
    assert compiled.load().device == compiled.load(device=gpu).device == gpu
    with pytest.raises(tilery.Unsupported, match=f"compiled for {gpu.kind}, so it cannot run on 'cpu'"):
        compiled.load(device="cpu")
    with pytest.raises(tilery.Unsupported, match=f"no device '{gpu.kind}:99'"):
        compiled.load(device=f"{gpu.kind}:99")


def test_an_executor_keeps_its_tensors_on_the_device(gpu, compiled, inputs: Arrays) -> None:
    executor = compiled.load().executor()
    executor.run(inputs)
    first = executor.get_output("scores")
    assert first.device == executor.get_input("x").device == gpu

    # At offsets that no grid can take directly.
    x, out = (tilery.empty(99, device=gpu).view(shape, relative_byte_offset=4) for shape in [(3, 20), (3, 9)])
    executor.set_input_zero_copy("x", x)
    executor.set_output_zero_copy("scores", out)
    for scale in -1, 0.5:
        changed = inputs | {"x": inputs["x"] * np.float32(scale)}
        x.copyfrom(changed["x"])
        executor.run()
        assert_scores(out.numpy(), changed)
    assert_scores(np.asarray(executor.get_output(0, np.empty((3, 9), np.float32))), changed)
    assert_scores(np.asarray(first), inputs)
    for end_to_end in False, True:
        assert executor.benchmark(number=1, repeat=2, end_to_end=end_to_end).min > 0
    with pytest.raises(tilery.InvalidInput, match=f"input 'x' is on cpu0, but the model runs on {gpu}"):
        executor.set_input_zero_copy("x", inputs["x"])


def test_an_executor_survives_a_failed_check_and_an_empty_batch(compiled, inputs: Arrays) -> None:
    executor = compiled.load().executor()
    with pytest.raises(tilery.InvalidInput, match="lookup"):
        executor.run(inputs | {"ids": np.array([0, 5, 0])})
    executor.run({name: value[:0] for name, value in inputs.items()})
    assert executor.get_output(0).numpy().shape == (0, 9)
    executor.run(inputs)
    assert_scores(executor.get_output(0).numpy(), inputs)


def test_threads_share_a_model(compiled: tilery.Artifact) -> None:
    model = compiled.load()

    def run(batch: int) -> None:
        random = np.random.default_rng(batch)
        inputs = {"x": random.standard_normal((batch, 20), np.float32), "ids": random.integers(0, 5, batch)}
        assert_scores(model.run(inputs)["scores"], inputs)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(run, range(1, 25)))


def test_the_profile_shows_the_device(gpu, compiled, inputs: Arrays) -> None:
    model = compiled.load()
    report = tilery.profiling.profile(model, inputs | {"x": tilery.array(inputs["x"], gpu)}, runs=2)
    assert {call["Device"] for call in report.calls} == {gpu}
    assert all(call["Duration (us)"] > 0 for call in report.calls)
    assert 0 < report.device_metrics[gpu]["Duration (us)"] <= report.device_metrics["cpu0"]["Duration (us)"]
    assert report.configuration[f"Device {gpu}"] == gpu.model
    assert report.configuration["Copies between devices"] == 0
    assert tilery.profiling.profile_function(model, report.calls[0]["Kernel"])(inputs)["Device"] == gpu


@pytest.mark.usefixtures("saved")
@pytest.mark.parametrize("remote", [[], ["--remote", STDIO]], ids=["here", "remote"])
def test_the_commands_take_a_device(gpu: tilery.Device, inputs: Arrays, remote: list[str]) -> None:
    flags = ["--device", f"{gpu.kind}:0", *remote]
    cli(*RUN, *flags, program="tilery-runner")
    assert_scores(np.load("out.npz")["scores"], inputs)
    assert json.loads(cli("bench", "gpu.tly", "--json", "--repeat=2", *flags).stdout)["device"] == gpu
    profile = json.loads(cli("profile", "gpu.tly", "--format=json", "--runs=1", *flags).stdout)
    assert {call["Device"] for call in profile["calls"]} == {gpu}
    assert "agrees" in cli("verify", "gpu.tly", "model.onnx", *flags).stdout
    assert f"has cpu0, {gpu}" in cli(*RUN, "--device", f"{gpu.kind}:99", *remote, status=3).stderr


@pytest.mark.usefixtures("saved")
@pytest.mark.parametrize("remote", [[], ["--remote", STDIO]], ids=["here", "remote"])
def test_verify_finds_the_kernel_that_differs(remote: list[str]) -> None:
    other = classifier()
    other.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(WEIGHTS * 2, "weights"))
    onnx.save(other, "other.onnx")
    assert "'project'" in cli("verify", "gpu.tly", "other.onnx", *remote, status=1).stderr


def test_each_client_of_a_server_gets_the_device(gpu, compiled, inputs: Arrays, tmp_path: Path) -> None:
    server = Server(tmp_path)
    try:
        for _ in range(2):
            with tilery.connect(server.address, KEY) as connection:
                model = connection.load(compiled, device=gpu)
                assert model.device == gpu
                assert_scores(model.run(inputs | {"x": tilery.array(inputs["x"], gpu)})["scores"], inputs)
                executor = model.executor()
                executor.run(inputs)
                assert executor.get_output(0).device == "cpu0"
        server.wait_until_clean()
    finally:
        server.stop()


@pytest.mark.usefixtures("saved_for_opencl")
def test_only_the_server_needs_the_driver(inputs: Arrays, monkeypatch: pytest.MonkeyPatch) -> None:
    vendors = os.environ.get("OCL_ICD_VENDORS", "/etc/OpenCL/vendors")
    monkeypatch.setenv("OCL_ICD_VENDORS", str(Path("no drivers").absolute()))
    assert "pocl-opencl-icd" in cli(*RUN, status=3).stderr
    assert "pocl-opencl-icd" in cli(*RUN, "--remote", STDIO, status=3).stderr
    assert "opencl0" in cli("inspect", "gpu.tly").stdout
    cli(*RUN, "--remote", STDIO.replace("exec:", f"exec:OCL_ICD_VENDORS={vendors} "))
    assert_scores(np.load("out.npz")["scores"], inputs)


@pytest.mark.usefixtures("saved_for_opencl")
def test_a_second_device_can_be_chosen(inputs: Arrays, monkeypatch: pytest.MonkeyPatch) -> None:
    for variable, value in TWO_DEVICES.items():
        monkeypatch.setenv(variable, value)
    cli(*RUN, "--device", "opencl:1")
    assert_scores(np.load("out.npz")["scores"], inputs)
    profile = json.loads(cli("profile", "gpu.tly", "--format=json", "--device=opencl1").stdout)
    assert {call["Device"] for call in profile["calls"]} == {"opencl1"}


@pytest.mark.usefixtures("saved_for_opencl")
def test_opencl_programs_are_cached(inputs: Arrays, folder: Path) -> None:
    """On Oclgrind, because PoCL is left to its own cache."""
    if not (oclgrind := shutil.which("oclgrind")):
        pytest.skip("oclgrind is missing")

    def run() -> dict[Path, int]:
        environment = os.environ | {"TILERY_CACHE": str(folder / "cache")}
        subprocess.run([oclgrind, BUILD / "bin/tilery-runner", *RUN], env=environment, check=True)
        assert_scores(np.load("out.npz")["scores"], inputs)
        return {path: path.stat().st_mtime_ns for path in (folder / "cache/opencl").iterdir()}

    written = run()
    assert written and run() == written
    damaged = next(iter(written))
    size = damaged.stat().st_size
    damaged.write_bytes(damaged.read_bytes()[:-9])
    assert run().keys() == written.keys() and damaged.stat().st_size == size


@pytest.mark.usefixtures("saved_for_opencl")
@pytest.mark.parametrize(("member", "subject"), [("gpu-0.bin", "the GPU code"), ("plan.bin", "the plan")])
def test_another_version_is_refused(member: str, subject: str) -> None:
    edit_member("gpu.tly", f"variants/0/{member}", lambda old: old[:4] + b"\x63" + old[5:], fix_checksum=True)
    with pytest.raises(tilery.Unsupported, match=f"{subject} has version 99.*compile the model again"):
        tilery.load("gpu.tly")


@pytest.mark.usefixtures("saved_for_opencl")
def test_damaged_gpu_code_never_reaches_the_driver() -> None:
    edit_member("gpu.tly", "variants/0/gpu-0.bin", lambda old: old.replace(b"kernel", b"kennel"), False)
    with pytest.raises(tilery.InvalidModel, match=r"gpu-0\.bin is corrupt"):
        tilery.load("gpu.tly")


@pytest.mark.usefixtures("saved")
def test_a_process_ends_cleanly_with_a_model_and_tensors_alive(gpu: tilery.Device) -> None:
    script = """
import numpy as np, os, tilery
executor = tilery.load("gpu.tly").executor()
executor.run(dict(np.load("in.npz")))
scores = executor.get_output(0)
if os.fork() == 0:
    try:
        scores.numpy()
    except tilery.Unsupported as error:
        print(error, flush=True)
    os._exit(0)
os.wait()
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    assert f"the {gpu.kind} driver was opened before this process was forked" in result.stdout
