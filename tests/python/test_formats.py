"""Files that earlier versions wrote must still open. Add to tests/formats, and never remake what is there."""

import platform

import numpy as np
import onnx
import pytest

import tilery
from gpus import require
from op_harness import run_onnxruntime
from samples import ROOT
from tilery import te

FOLDER = ROOT / "tests/formats"


def check(model, source: str) -> None:
    proto = onnx.load(FOLDER / source)
    (x,) = model.inputs
    shape = [n if isinstance(n, int) else 3 for n in x.shape]
    inputs = {x.name: np.random.default_rng(0).integers(-9, 9, shape).astype(x.dtype)}
    (actual,), (expected,) = model.run(inputs).values(), run_onnxruntime(proto, inputs)
    # On VTA ties go up.
    assert np.isin(np.asarray(actual) - expected, (0, 1) if expected.dtype == np.int8 else 0).all()


def test_an_artifact() -> None:
    check(tilery.load(FOLDER / "dense-1.tly", verify_weights=True), "dense.onnx")


def test_an_artifact_and_its_weights_file() -> None:
    check(tilery.load(FOLDER / "apart-1.tly", weights=FOLDER / "apart-1.weights"), "dense.onnx")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="hardware: its host is x86-64")
def test_an_artifact_for_opencl() -> None:
    require("opencl")
    check(tilery.load(FOLDER / "opencl-1.tly"), "dense.onnx")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="hardware: its host is x86-64")
def test_an_artifact_for_vta() -> None:
    check(tilery.load(FOLDER / "vta-1.tly"), "conv.onnx")


def test_tuning_records() -> None:
    artifact = tilery.compile(FOLDER / "conv.onnx", "vta", ties="up", db=FOLDER / "records-1.jsonl")
    assert [kernel["origin"] for kernel in artifact.report["kernels"] if kernel["backend"] == "vta"] == [
        "tuned"
    ]
    check(artifact.load(), "conv.onnx")


def test_a_schedule() -> None:
    x = te.placeholder((5, 19), "int32")
    k = te.reduce_axis(19)
    doubled = te.compute(x.shape, lambda i, j: 2 * x[i, j], "doubled")
    kernel = te.Kernel([x], te.compute((5,), lambda i: te.sum(doubled[i, k], k), "sums"))
    schedule = te.Schedule.load(kernel, FOLDER / "schedule-1.txt")
    assert len(schedule.trace.splitlines()) == 5
    data = np.arange(95, dtype=np.int32).reshape(5, 19)
    np.testing.assert_array_equal(te.build(schedule)(data), 2 * data.sum(1))


def test_a_profile() -> None:
    report = tilery.profiling.Report.from_json((FOLDER / "profile-1.json").read_bytes())
    assert [call["gemm_counter"] for call in report.calls if "gemm_counter" in call] == [28 * 28 * 4 * 4]
