"""Machines that run short of something, and long-lived processes."""

import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import tilery
from samples import BUILD, parse

pytestmark = pytest.mark.usefixtures("folder")


def limited(limit: int, most: int, program: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    def apply() -> None:
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(limit, (most, most))

    return subprocess.run(
        [BUILD / "bin" / program, *arguments], preexec_fn=apply, capture_output=True, text=True
    )


def contents() -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def save_filler() -> None:
    """A model whose output is as large as it is told."""
    model = parse("g (int64[1] size) => (float[n] y) { y = ConstantOfShape <value = float[1] {1}> (size) }")
    tilery.compile(model).save("fill.tly")


def test_a_write_that_runs_out_of_room_loses_nothing() -> None:
    save_filler()
    np.savez("size.npz", size=[1 << 20])
    weights = onnx.numpy_helper.from_array(np.random.default_rng(0).random((1024, 1024), np.float32), "w")
    large = parse("g (float[1, 1024] x) => (float[1, 1024] y) { y = MatMul(x, w) }")
    large.graph.initializer.append(weights)
    onnx.save(large, "large.onnx")
    before = contents()
    for command in (
        ["compile", "large.onnx", "-o", "model.tly"],
        ["run", "fill.tly", "--inputs=size.npz", "--outputs=in.npz"],
    ):
        result = limited(resource.RLIMIT_FSIZE, 1 << 20, "tilery", *command)
        assert result.returncode == 1 and "File too large" in result.stderr
        assert contents() == before


def test_a_full_device_is_an_error() -> None:
    with open("/dev/full", "w") as full:
        result = subprocess.run(
            [BUILD / "bin/tilery", "inspect", "model.tly"], stdout=full, stderr=subprocess.PIPE
        )
    assert result.returncode == 1 and b"standard output" in result.stderr


def test_a_run_beyond_a_memory_cap_is_refused_with_its_size() -> None:
    save_filler()
    command = "tilery-runner", "run", "fill.tly", "--inputs=size.npz", "--outputs=out.npz", "--threads=1"
    np.savez("size.npz", size=[1 << 30])
    result = limited(resource.RLIMIT_AS, 1 << 29, *command)
    assert result.returncode == 1 and "memory" in result.stderr and not Path("out.npz").exists()
    np.savez("size.npz", size=[5])
    assert limited(resource.RLIMIT_AS, 1 << 29, *command).returncode == 0


def test_threads_that_cannot_be_started_are_an_error() -> None:
    result = limited(resource.RLIMIT_AS, 1 << 27, "tilery-runner", "bench", "model.tly", "--threads=1000")
    assert result.returncode in (1, 3) and "thread" in result.stderr


def product() -> tuple[tilery.Artifact, dict[str, np.ndarray], np.ndarray]:
    """Large enough for threads, and exact."""
    x = np.float32(np.random.default_rng(0).integers(-9, 9, (300, 300)))
    return (
        tilery.compile(parse("g (float[300, 300] x) => (float[300, 300] y) { y = MatMul(x, x) }")),
        {"x": x},
        x @ x,
    )


def test_more_threads_than_cores() -> None:
    artifact, inputs, expected = product()
    model = artifact.load(threads=8 * len(os.sched_getaffinity(0)) + 1)
    for _ in range(20):
        np.testing.assert_array_equal(model.run(inputs)["y"], expected)


def test_a_forked_child_runs_its_parents_model_and_compiles_its_own() -> None:
    script = """
import os, numpy as np
from test_hardship import product
artifact, inputs, expected = product()
model = artifact.load(threads=2)
model.run(inputs)
child = os.fork()
for each in model, product()[0].load():
    np.testing.assert_array_equal(each.run(inputs)["y"], expected)
assert child == 0 or os.waitpid(child, 0)[1] == 0
"""
    subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        check=True,
        timeout=120,
    )


def test_a_thousand_loads_and_unloads_leave_nothing_behind(inputs) -> None:

    def held() -> list[int]:
        return [
            *(len(os.listdir(f"/proc/self/{kind}")) for kind in ("fd", "task")),
            len(Path("/proc/self/maps").read_text().splitlines()),
        ]

    def cycle(times: int) -> None:
        for _ in range(times):
            tilery.load("model.tly", threads=2).run(inputs)

    cycle(10)
    before = held()
    cycle(1000)
    assert all(now <= then + 20 for now, then in zip(held(), before, strict=True)), (held(), before)
