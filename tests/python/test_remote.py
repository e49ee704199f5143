"""A remote model has the interface of a local one."""

import json
import os
import signal
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest

import tilery
from samples import WEIGHTS, assert_scores, classifier, cli, parse
from servers import STDIO, wait_until
from small_models import endless
from tilery import profiling

pytestmark = pytest.mark.usefixtures("folder")


@pytest.fixture
def remote():
    with tilery.connect(STDIO) as connection:
        yield connection


def test_running(remote, artifact, inputs):
    for source in artifact, "model.tly", Path("model.tly").read_bytes():
        model = remote.load(source, threads=3)
        assert (model.threads, model.device, model.inputs) == (3, "cpu0", artifact.inputs)
        assert_scores(model.run(inputs | {"x": np.asfortranarray(inputs["x"])})["scores"], inputs)


def test_errors_are_the_local_ones_and_leave_it_connected(remote, artifact, inputs):
    local, model = artifact.load(), remote.load(artifact)
    for wrong in {"ids": np.array([0, 1, 99])}, {"x": np.zeros((3, 21), np.float32)}, {"other": np.zeros(1)}:
        with pytest.raises(tilery.InvalidInput) as expected:
            local.run(inputs | wrong)
        with pytest.raises(tilery.InvalidInput) as actual:
            model.run(inputs | wrong)
        assert str(actual.value) == str(expected.value)
    with pytest.raises(tilery.Unsupported, match="compiled for cpu"):
        remote.load(artifact, device="cuda")
    assert_scores(model.run(inputs)["scores"], inputs)


def test_empty_tensors_scalars_and_sequences(remote):
    model = parse(
        "g (float[n] x, bool b) => (seq(float[n]) s, bool c) { s = SequenceConstruct(x, x) c = Not(b) }"
    )
    loaded = remote.load(tilery.compile(model))
    for size in 0, 1, 3_000_001:
        x = np.arange(size, dtype=np.float32)
        outputs = loaded.run({"x": x, "b": np.array(False)})
        assert outputs["c"] and len(outputs["s"]) == 2 and np.array_equal(outputs["s"][1], x)


def test_the_executor_and_timing(remote, artifact, inputs):
    executor, scores = remote.load(artifact).executor(), np.zeros((3, 9), np.float32)
    executor.set_input(inputs)
    executor.set_output_zero_copy("scores", scores)
    executor.run()
    assert_scores(scores, inputs)
    assert len(executor.benchmark(number=2, repeat=7).results) == 7
    with pytest.raises(tilery.Unsupported, match="remote"):
        executor.benchmark(f_preproc=print)


def test_profiling(remote, artifact, inputs):
    model = remote.load(artifact, threads=1)
    there, here = (
        profiling.profile(m, inputs, runs=1, roofline=True) for m in (model, artifact.load(threads=1))
    )
    for column in "Name", "Kernel", "Estimated FLOPs":
        assert [call[column] for call in there.calls] == [call[column] for call in here.calls]
    kernel = here.calls[0]["Kernel"]
    assert profiling.profile_function(model, kernel)(inputs)["Name"] == kernel
    assert "Count" in cli("profile", "model.tly", "--remote", STDIO).stdout
    assert "collectors" in cli("profile", "model.tly", "--counters", "--remote", STDIO, status=3).stderr


def test_late_weights_are_uploaded(remote, inputs):
    thin = tilery.compile(classifier(), weights="the weights", weights_limit=0)
    with zipfile.ZipFile("the weights") as archive:
        named = {name: archive.read(name) for name in archive.namelist() if name.startswith("const_")}
    for weights in "the weights", named:
        assert_scores(remote.load(thin, weights=weights, verify_weights=True).run(inputs)["scores"], inputs)
    with pytest.raises(tilery.InvalidInput, match="const_0"):
        remote.load(thin, weights={"../const_0": b""})


def test_verify_finds_the_node_that_diverges():
    altered = classifier()
    altered.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(WEIGHTS[::-1].copy(), "weights"))
    onnx.save(altered, "altered.onnx")
    there = cli("verify", "model.tly", "altered.onnx", "--remote", STDIO, status=1).stderr
    assert "'project'" in there and there == cli("verify", "model.tly", "altered.onnx", status=1).stderr


def test_threads_take_turns(remote, artifact, inputs):
    model = remote.load(artifact)
    feeds = [inputs | {"x": inputs["x"] * np.float32(i / 40)} for i in range(40)]
    with ThreadPoolExecutor(4) as pool:
        for feed, outputs in zip(feeds, pool.map(model.run, feeds), strict=True):
            assert_scores(outputs["scores"], feed)


def test_a_model_keeps_its_connection_until_that_is_closed(artifact, inputs):
    assert_scores(tilery.connect(STDIO).load(artifact).run(inputs)["scores"], inputs)
    with tilery.connect(STDIO) as connection:
        model = connection.load(artifact)
    with pytest.raises(tilery.InvalidInput, match="no longer connected: it was closed"):
        model.run(inputs)


def test_a_dropped_model_frees_its_room(artifact):
    with tilery.connect(f"{STDIO} --max-size={Path('model.tly').stat().st_size + 100}") as connection:
        model = connection.load(artifact)
        with pytest.raises(tilery.InvalidInput, match="--max-size"):
            connection.load(artifact)
        del model
        connection.load(artifact)


def test_a_signal_interrupts_a_run(remote):
    def interrupt(*_):
        raise KeyboardInterrupt

    model, inputs = endless()
    loaded, previous = remote.load(tilery.compile(model)), signal.signal(signal.SIGUSR1, interrupt)
    threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGUSR1]).start()
    with pytest.raises(KeyboardInterrupt):
        loaded.run(inputs)
    signal.signal(signal.SIGUSR1, previous)
    with pytest.raises(tilery.InvalidInput, match="a request was interrupted"):
        loaded.run(inputs)


def test_the_target_of_this_machine_through_a_server():
    there, here = (
        json.loads(cli("target", *flags, "--json").stdout) for flags in (["--remote", STDIO], ["cpu"])
    )
    assert there["variant"]["features"] == here["variant"]["features"]


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("exec:no-such-program", "the command exited with status 127"),
        ("exec:echo Welcome to the board", "it began with 'Welcome '"),
        (r"exec:printf 'TileryRP\002\0\0\0'", "version 2 of the protocol"),
        ("exec:", "the command is missing"),
        ("", "expected HOST:PORT"),
        ("127.0.0.1:http", "expected HOST:PORT"),
        ("127.0.0.1:70000", "no port 70000"),
    ],
)
def test_a_bad_remote(address, message):
    with pytest.raises(tilery.Error, match=message):
        tilery.connect(address)


def test_a_command_that_hangs_is_ended():
    with pytest.raises(tilery.InvalidInput, match="sent nothing for 1 s"):
        tilery.connect("exec:sleep 100 & echo $! > id; wait", timeout=1)
    command_line = Path("/proc", Path("id").read_text().strip(), "cmdline")
    wait_until(lambda: not command_line.exists() or not command_line.read_bytes())
