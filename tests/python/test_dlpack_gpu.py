"""DLPack on CUDA and ROCm, against the simulated drivers of tests/simulator."""

import multiprocessing
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

import tilery
from gpus import require
from samples import BUILD, Arrays, assert_scores, classifier

DLPACK_TYPES = {"cuda": 2, "rocm": 10}
DEFAULT_STREAMS = {"cuda": 1, "rocm": 0}


@pytest.fixture(scope="module")
def simulated() -> Iterator[Callable]:
    """Calls a function in a new process, since a library path counts only when one starts."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("LD_LIBRARY_PATH", str(BUILD / "simulator"), prepend=":")
            patch.delenv("ROCM_PATH", raising=False)
            assert pool.submit(tilery.devices, "cpu").result() == ["cpu0"]
        yield lambda function, *arguments: pool.submit(function, *arguments).result()


class Foreign:
    """Another library's tensor, which notes the streams that it is asked to order its work before."""

    def __init__(self, values: np.ndarray, device: str) -> None:
        self.tensor = tilery.array(values, device)
        self.streams: list[int | None] = []

    def __dlpack__(self, *, stream=None, max_version=None):
        self.streams.append(stream)
        return self.tensor.__dlpack__(max_version=max_version)

    def __dlpack_device__(self):
        return self.tensor.__dlpack_device__()


class Legacy(Foreign):
    def __dlpack__(self, stream=None):
        return super().__dlpack__(stream=stream)


def check_importing(kind: str, producer: type[Foreign]) -> None:
    foreign = producer(np.arange(6, dtype=np.int32).reshape(2, 3), f"{kind}:1")
    assert foreign.__dlpack_device__() == (DLPACK_TYPES[kind], 1)
    shared, copied = tilery.from_dlpack(foreign), tilery.array(foreign)
    elsewhere = tilery.empty((2, 3), "int32", f"{kind}:0").copyfrom(foreign)
    assert foreign.streams == [DEFAULT_STREAMS[kind]] * 3
    assert (shared.device, copied.device) == (f"{kind}1", "cpu0")

    foreign.tensor.view(1, relative_byte_offset=4).copyfrom(np.int32([-7]))
    del foreign
    assert shared.numpy().tolist() == [[0, -7, 2], [3, 4, 5]]
    assert copied.numpy().tolist() == elsewhere.numpy().tolist() == [[0, 1, 2], [3, 4, 5]]


@pytest.mark.parametrize("producer", [Foreign, Legacy])
@pytest.mark.parametrize("kind", DLPACK_TYPES)
def test_importing_shares_memory_and_names_the_default_stream(simulated, kind: str, producer) -> None:
    simulated(check_importing, kind, producer)


def check_exporting(kind: str) -> None:
    tensor = tilery.array(np.float32([1, 2]), kind)
    shared = [
        tilery.from_dlpack(tensor.__dlpack__(stream=stream))
        for stream in (None, -1, DEFAULT_STREAMS[kind], 2**63 + 8)
    ]
    copied = tilery.from_dlpack(tensor.__dlpack__(max_version=(1, 0), copy=True))
    tensor.copyfrom(np.float32([3, 4]))
    assert [each.numpy().tolist() for each in shared] == [[3, 4]] * 4
    assert (copied.device, copied.numpy().tolist()) == (f"{kind}0", [1, 2])
    for stream in -2, "default", *{"cuda": [0], "rocm": [1, 2]}[kind]:
        with pytest.raises(tilery.InvalidInput, match="stream"):
            tensor.__dlpack__(stream=stream)


@pytest.mark.parametrize("kind", DLPACK_TYPES)
def test_exporting_takes_the_streams_that_dlpack_allows(simulated, kind: str) -> None:
    simulated(check_exporting, kind)


def check_running(inputs: Arrays) -> None:
    artifact = tilery.compile(classifier(), "cuda -arch=sm_80", dims={"batch": 3})
    model = artifact.load(device="cuda:1")
    for device in "cuda:1", "cuda:0", "rocm:0":
        given = {name: Foreign(value, device) for name, value in inputs.items()}
        for runner in model, tilery.compile(classifier()).load():
            assert_scores(runner.run(given)["scores"], inputs)

    x, scores = Foreign(inputs["x"], "cuda:1"), Foreign(np.zeros((3, 9), np.float32), "cuda:1")
    executor = model.executor()
    executor.set_input(ids=given["ids"])
    executor.set_input_zero_copy("x", x)
    executor.set_output_zero_copy("scores", scores)
    for scale in np.float32([1, -1, 0.5]):  # enough for the launches to be replayed
        x.tensor.copyfrom(inputs["x"] * scale)
        executor.run()
        assert_scores(scores.tensor.numpy(), inputs | {"x": inputs["x"] * scale})
    with pytest.raises(tilery.InvalidInput, match="is on cuda0, but the model runs on cuda1"):
        executor.set_input_zero_copy("x", Foreign(inputs["x"], "cuda:0"))


def test_models_take_another_librarys_tensors(simulated, inputs: Arrays) -> None:
    require("cuda -arch=sm_80")
    simulated(check_running, inputs)


def test_a_tensor_on_a_missing_device_is_an_error_that_names_the_input(artifact, inputs: Arrays) -> None:
    class Unreachable:
        def __dlpack__(self, **options):
            raise BufferError("the device has gone")

        def __dlpack_device__(self):
            return DLPACK_TYPES["cuda"], 0

    with pytest.raises(tilery.InvalidInput, match=r"input 'x': .*the device has gone"):
        artifact.load().run(inputs | {"x": Unreachable()})
