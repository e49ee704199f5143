"""The code in the manual's pages."""

import os
import re
import shlex
import time
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import tilery
from boards import BOARDS
from gpus import SIMULATED_DRIVERS, require
from models import MODELS, tokens
from op_harness import random
from pages import blocks_of, run_page
from programs import run
from samples import BUILD, ROOT, assert_scores, classifier, cli, parse
from small_models import with_weights

pytestmark = pytest.mark.usefixtures("folder")


@pytest.fixture
def shell(monkeypatch):
    """Runs a page's commands, but for `make`, on a model of fixed sizes. Their `ssh` stays here."""
    Path("ssh").write_text('#!/bin/sh\nshift\nexec "$@"\n')
    Path("ssh").chmod(0o755)
    Path("tilery-runner").symlink_to(BUILD / "bin/tilery-runner")
    monkeypatch.setenv("PATH", f"{Path.cwd()}:{BUILD / 'bin'}", prepend=os.pathsep)
    model = onnx.load("model.onnx")
    for value in *model.graph.input, *model.graph.output:
        value.type.tensor_type.shape.dim[0].dim_value = 3
    onnx.save(model, "model.onnx")

    def run_block(block: str, **replacements: str) -> str:
        for old, new in replacements.items():
            block = block.replace(old, new)
        return run("sh", "-ec", re.sub(r"^make .*", "", block, flags=re.M))

    return run_block


# The machine that the stand-in for ssh reaches is this one.
ON_THIS_BOARD = {"raspberry-pi/5-aarch64": "cpu"}


def test_the_readme(shell, inputs) -> None:
    require("vulkan")
    printed = shell(blocks_of("../README.md", "sh")[2], **ON_THIS_BOARD, **{"10m": "3s"})
    assert printed.count("median") == 2 and "FLOP/s" in printed
    assert_scores(np.load("out.npz")["scores"], inputs)
    assert all(Path(name).exists() for name in ("records.jsonl", "gpu.tly", "firmware/model.c"))
    assert_scores(run_page("../README.md", inputs=inputs)["outputs"]["scores"], inputs)


def test_the_page_on_remote_devices(shell, inputs) -> None:
    assert "FLOP/s" in shell(blocks_of("remote.md", "sh")[0], **ON_THIS_BOARD)
    assert_scores(run_page("remote.md", tilery=tilery, inputs=inputs)["outputs"]["scores"], inputs)


def test_the_page_on_remote_gpus(shell, monkeypatch) -> None:
    require("cuda -arch=sm_80")
    for name, value in SIMULATED_DRIVERS.items():
        monkeypatch.setenv(name, value)
    assert "median" in shell(blocks_of("remote.md", "sh")[1], sm_90a="sm_80")


def test_the_page_on_emulation(shell) -> None:
    board = BOARDS["neon"]
    assert board.remote
    Path("build-cross").symlink_to(ROOT / "build-cross")
    tilery.compile("model.onnx", board.target).save("model.tly")
    assert "scores" in shell(blocks_of("remote.md", "sh")[2])


def test_the_page_on_targets(shell) -> None:
    assert "neoverse-v1" in shell(blocks_of("targets.md", "sh")[0])
    assert len(tilery.load("any.tly").variants) > 1
    assert run_page("targets.md", tilery=tilery)["artifact"].variants == ("raspberry-pi/5-aarch64",)


def test_the_page_on_partitions(shell) -> None:
    shell(blocks_of("partition.md", "sh")[0])
    assert "dnnl" in Path("report.json").read_text()
    cli("verify", "model.tly", "model.onnx")


def test_the_page_on_profiling(shell, inputs) -> None:
    tilery.compile(classifier()).save("model.tly")
    # Counters have tests of their own, since a machine may forbid them.
    assert "FLOP/s" in shell(blocks_of("profiling.md", "sh")[0], seq="batch", **{"--counters": ""})
    assert "project" in Path("profile.html").read_text()

    model = tilery.load("model.tly")
    page = run_page("profiling.md", tilery=tilery, time=time, model=model, inputs=inputs)
    assert page["measure"](inputs)["Duration (us)"] > 0
    assert "CPU (us)" in tilery.profiling.profile(model, inputs, collectors=[page["CpuTime"]()]).calls[0]


class Camera:
    def __init__(self, *frames: list[int]) -> None:
        self.frames = list(frames)

    def read_into(self, frame: np.ndarray) -> bool:
        if not self.frames:
            return False
        frame[:] = self.frames.pop(0)
        return True


def test_the_page_on_executors() -> None:
    require("opencl")
    detector = parse("g (float[2] image) => (float[2] boxes) { boxes = Neg(image) }")
    choosing, filming, timing = blocks_of("executor.md", "python")
    tilery.compile(detector, "opencl").save("model.tly")
    names = {"tilery": tilery}
    exec(choosing, names)
    assert names["model"].device == names["largest"]

    shown = []
    names["model"] = tilery.compile(detector).load()
    names |= {"frame": np.zeros(2, np.float32), "camera": Camera([1, -2], [3, 4]), "show": shown.append}
    exec(filming + timing, names)
    assert [boxes.numpy().tolist() for boxes in shown] == [[-1, 2], [-3, -4]]


CPP_PROGRAM = """
#include <tilery/runtime.hpp>
#include <cstdio>
using namespace tilery::api;
int main() {{
  const int64_t shape[] = {{1, 2}};
  float elements[] = {{1.5f, -2}};
  {}
  const float* values = static_cast<const float*>(scores.ref().data);
  std::printf("%g %g", values[0], values[1]);
}}"""


@pytest.mark.parametrize(("block", "target"), [(0, "cpu"), (1, "cuda -arch=sm_80")])
def test_the_page_on_c_and_cpp(block: int, target: str) -> None:
    require(target)
    tilery.compile(parse("g (float[n, 2] x) => (float[n, 2] y) { y = Neg(x) }"), target).save("model.tly")
    Path("main.cc").write_text(CPP_PROGRAM.format(blocks_of("c-api.md", "cpp")[block]))
    library = BUILD / "lib"
    run(
        "c++",
        "-std=c++17",
        f"-I{ROOT}/include",
        "main.cc",
        f"-L{library}",
        f"-Wl,-rpath,{library}",
        "-ltilery_runtime",
    )
    assert run("./a.out", **SIMULATED_DRIVERS) == "-1.5 2"


def test_the_page_on_python() -> None:
    small_stand_ins()
    names = {"tilery": tilery, "onnx": onnx, "ids": np.array([[3, 1]])}
    first, second = blocks_of("python.md", "python")
    onnx.save(
        parse("g (int64[batch, seq] input_ids) => (int64[batch, seq] y) { y = Neg(input_ids) }"), "model.onnx"
    )
    exec(first, names)
    assert names["outputs"]["y"].tolist() == [[-3, -1]]
    Path("resnet18.onnx").rename("model.onnx")
    names["image"] = random(1, 3, 224, 224)
    exec(second, names)
    assert names["logits"].shape == (1, 5)


def test_the_tutorial_ends_with_the_kinds_of_step_that_the_rules_take() -> None:
    """Its own code checks each step's values, and `make bench-matmul` their speed."""
    page = run_page("tutorial.md")

    def kinds(schedule) -> set[str]:
        return {step.split()[0] for step in schedule.trace.splitlines()}

    assert list(page["built"]) == [
        "plain loops",
        "vectors",
        "threads",
        "tiles",
        "register tile",
        "automatic",
    ]
    assert {"cache_read", "tensorize", "parallel"} <= kinds(page["s"]) & kinds(page["automatic"])


def small_stand_ins() -> None:
    images = parse("""
        g (float[1, 3, 224, 224] pixel_values) => (float[1, 5] logits) {
            features = Conv <strides = [7, 7]> (pixel_values, w)
            most = GlobalMaxPool(features)
            logits = Flatten(most)
        }""")
    encoder = parse("""
        g (int64[b, n] input_ids, int64[b, n] attention_mask, int64[b, n] token_type_ids)
            => (float[b, n, 7] states) {
            types = Add(token_type_ids, attention_mask)
            rows = Sub(input_ids, types)
            states = Gather(table, rows)
        }""")
    onnx.save(with_weights(images, w=(5, 3, 7, 7)), "resnet18.onnx")
    onnx.save(with_weights(encoder, table=(30000, 7)), "minilm.onnx")


def real_models() -> None:
    for name in "resnet18", "minilm":
        Path(f"{name}.onnx").write_bytes(MODELS[name].fetch().read_bytes())


@pytest.mark.parametrize("provide", [small_stand_ins, pytest.param(real_models, marks=pytest.mark.models)])
def test_processing_around_a_model_matches_onnx_runtime_and_numpy(provide) -> None:
    provide()
    page = run_page("graphs.md")

    pixels = np.random.default_rng(0).integers(0, 256, (1, 224, 224, 3), np.uint8)
    image = ((pixels / np.float32(255) - page["mean"]) / page["deviation"]).transpose(0, 3, 1, 2)
    (logits,) = onnxruntime.InferenceSession("resnet18.onnx").run(None, {"pixel_values": image})
    (probabilities,) = page["classifier"].load().run({"pixels": pixels}).values()
    np.testing.assert_allclose(probabilities, np.exp(logits) / np.exp(logits).sum(), rtol=1e-4)

    lengths = [9, 1, 4, 0]
    inputs = tokens(4, 9) | {"attention_mask": np.int64(np.arange(9) < np.array(lengths)[:, None])}
    (states,) = onnxruntime.InferenceSession("minilm.onnx").run(None, inputs)
    expected = [row[:length].sum(0) / max(length, 1) for row, length in zip(states, lengths, strict=True)]
    outputs = page["encoder"].load().run({"ids": inputs["input_ids"], "mask": inputs["attention_mask"]})
    np.testing.assert_allclose(outputs["embedding"], expected, atol=1e-5)


def test_the_custom_operator_computes_its_formula() -> None:
    model = parse("g (float[n, 9] x) => (float[n, 9] y) { y = audio.Snake <alpha = 0.5> (x) }")
    model.opset_import.append(onnx.helper.make_opsetid("audio", 1))
    onnx.save(model, "vocoder.onnx")
    x = random(3, 9)
    (y,) = run_page("kernels.md")["artifact"].load().run({"x": x}).values()
    np.testing.assert_allclose(y, x + np.sin(x / 2) ** 2 * 2, atol=1e-6)


def test_the_page_on_gpus() -> None:
    require("vulkan")
    assert run_page("gpu.md")["artifact"].variants == ("vulkan",)
    for line in blocks_of("gpu.md", "sh")[0].strip().splitlines():
        cli(*shlex.split(line)[1:])


def test_the_page_on_shipping_without_a_runtime() -> None:
    for tool in "pkg-config", "arm-none-eabi-gcc":
        run(tool, "--version")
    Path("main.c").write_text(blocks_of("standalone.md", "c")[0])
    script = "".join(blocks_of("standalone.md", "sh"))
    printed = run("sh", "-ec", script, PATH=f"{BUILD / 'bin'}:{os.environ['PATH']}")
    assert "success: 2 rows" in printed and printed.count("PASS\n") == 2


@pytest.mark.filterwarnings("ignore:there is no example")
def test_the_page_on_back_ends() -> None:
    page = run_page("backends.md")
    assert np.array(page["y"]).tolist() == [-1, 2]
    assert page["artifact"].report["kernels"][0]["backend"] == "mine"
    assert "void* device_npu;" in Path("firmware/net.h").read_text()


def test_the_commands_for_onednn(shell) -> None:
    shell(blocks_of("backends.md", "sh")[0])
    assert "dnnl" in Path("records.jsonl").read_text()
    cli("verify", "model.tly", "model.onnx")


def test_the_page_on_modules() -> None:
    assert run_page("modules.md")["x"].any()


def test_tuning_leaves_an_artifact_that_verifies() -> None:
    assert run_page("tuning.md")["result"].summary["trials"] > 0
    for line in blocks_of("tuning.md", "sh")[0].strip().splitlines():
        cli(*shlex.split(line.replace("10m", "3s"))[1:])
    assert Path("gain.svg").exists()
    cli("verify", "model.tly", "model.onnx")


def test_the_page_for_users_of_tvm(inputs, monkeypatch) -> None:
    monkeypatch.setenv("PATH", str(BUILD / "bin"), prepend=os.pathsep)
    page = run_page("from-tvm.md")
    assert_scores(page["scores"], inputs)
    assert_scores(page["remote_scores"], inputs)
    assert "FLOP/s" in page["report"].table() and "project" in page["remote_report"].table()


def test_the_page_for_users_of_onnx_runtime(inputs) -> None:
    assert_scores(run_page("from-onnxruntime.md")["scores"], inputs)
    for line in blocks_of("from-onnxruntime.md", "sh")[0].strip().splitlines():
        cli(*shlex.split(line)[1:])
