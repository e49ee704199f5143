"""Pretrained models against ONNX Runtime. One compilation, with no options, serves several sizes."""

import os
import re
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import pytest

import tilery
from boards import BOARDS
from engines import Setup, import_onnxruntime, measure
from generate import empty_cache, greedy_tokens
from gpus import COMPILED_ONLY, RUNNABLE, assert_no_spills, compiled_files, dense_layer, require
from models import MINILM, MODELS, ROOT, TOLERANCE, Arrays, download, export, relative_error
from op_harness import run_onnxruntime
from samples import cli

pytestmark = pytest.mark.models


def normal(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def token_ids(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).integers(1000, 30000, shape)


def sentences(batch: int, length: int) -> Arrays:
    """Each is shorter than the one before, and padded."""
    positions = np.tile(np.arange(length), (batch, 1))
    return {
        "input_ids": token_ids(batch, length),
        "attention_mask": (positions < length - 3 * np.arange(batch)[:, None]).astype(np.int64),
        "token_type_ids": (positions > length // 2).astype(np.int64),
    }


def images(batch: int) -> Arrays:
    return {"pixel_values": normal(batch, 3, 224, 224)}


def spectrograms(batch: int) -> Arrays:
    return {"input_features": normal(batch, 80, 3000) / 2}


def transcripts(batch: int, tokens: int, frames: int) -> Arrays:
    return {"input_ids": token_ids(batch, tokens), "encoder_hidden_states": normal(batch, frames, 384)}


def phonemes(count: int) -> Arrays:
    # The scales are those of the noise, of the length, and of the noise in the lengths.
    ids = token_ids(1, count) % 100
    return {"input": ids, "input_lengths": np.array([count]), "scales": np.array([0, 1, 0], np.float32)}


SENTENCES = [(1, 1), (3, 17), (1, 130)]
PIPER = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
DYNAMIC: dict[str, tuple[Callable[[], Path], Callable[..., Arrays], list[tuple[int, ...]]]] = {
    "minilm": (MODELS["minilm"].fetch, sentences, SENTENCES),
    "bert-dynamo": (partial(export, "bert", "dynamo"), sentences, SENTENCES),
    "vit": (partial(export, "vit"), images, [(1,), (2,)]),
    "whisper-encoder": (partial(export, "whisper-encoder"), spectrograms, [(1,), (2,)]),
    "whisper-decoder-dynamo": (
        partial(export, "whisper-decoder", "dynamo"),
        transcripts,
        [(1, 1, 1500), (2, 11, 37)],
    ),
    "piper": (partial(download, *PIPER), phonemes, [(3,), (41,)]),
}


@pytest.mark.parametrize("name", MODELS)
def test_with_fixed_sizes(name: str) -> None:
    model = MODELS[name]
    source: Path = model.fetch()
    expected = measure("onnxruntime", source, model.inputs(), threads=1, seconds=0).outputs
    artifact = tilery.compile(source, dims=model.dims)
    for threads in 1, 2:
        assert relative_error(artifact.load(threads=threads).run(model.inputs()), expected) < TOLERANCE


@pytest.mark.parametrize("partition", ["prefer-external", "measured"])
@pytest.mark.parametrize("name", ["resnet50", "minilm"])
def test_with_onednn_in_a_new_process(name: str, partition: str, tmp_path: Path) -> None:
    """MiniLM's sizes stay symbolic."""
    source, inputs = MODELS[name].fetch(), sentences(2, 17) if name == "minilm" else images(1)
    where = (
        ["--at=batch_size=2", "--at=sequence_length=17"]
        if (name, partition) == ("minilm", "measured")
        else []
    )
    path, given, got = (tmp_path / file for file in ("model.tly", "in.npz", "out.npz"))
    summary = cli(
        "compile", source, "-o", path, "--target=cpu -libs=dnnl", f"--partition={partition}", *where
    ).stderr
    assert "warning" not in summary
    assert partition == "measured" or f"{54 if name == 'resnet50' else 36} dnnl" in summary
    np.savez(given, **inputs)
    cli("run", path, "--inputs", given, "--outputs", got, program="tilery-runner")
    expected = measure("onnxruntime", source, inputs, threads=1, seconds=0).outputs
    error = relative_error(dict(np.load(got)), expected)
    print(name, partition, error)
    assert error < TOLERANCE


@pytest.mark.parametrize("board", ["neon", "sve256"])
@pytest.mark.parametrize(("name", "inputs"), [("resnet18", None), ("minilm", sentences(2, 17))])
def test_on_an_emulated_aarch64(name: str, inputs: Arrays | None, board: str) -> None:
    source, inputs = MODELS[name].fetch(), inputs or MODELS[name].inputs()
    with tilery.connect(BOARDS[board].remote) as remote:
        outputs = remote.load(tilery.compile(source, target=BOARDS[board].target)).run(inputs)
    error = relative_error(outputs, tilery.compile(source).load().run(inputs))
    print(name, board, error)
    assert error < TOLERANCE


def gpu_case(name: str) -> tuple[Path | tilery.Graph, list[Arrays]]:
    if name == "dense":
        graph, inputs = dense_layer()
        return graph, [inputs]
    return MODELS[name].fetch(), [sentences(*each) for each in SENTENCES] if name == "minilm" else [images(1)]


@pytest.mark.parametrize("target", RUNNABLE)
@pytest.mark.parametrize("name", ["dense", "resnet18", "minilm"])
def test_on_a_gpu(name: str, target: str) -> None:
    require(target)
    source, all_inputs = gpu_case(name)
    artifact = tilery.compile(source, target)
    assert {kernel["backend"] for kernel in artifact.report["kernels"]} == {target}
    on_gpu, on_cpu = artifact.load(), tilery.compile(source).load(spin=False)
    errors = [relative_error(on_gpu.run(inputs), on_cpu.run(inputs)) for inputs in all_inputs]
    print(name, target, errors)
    assert all(error < TOLERANCE for error in errors)


@pytest.mark.parametrize("target", COMPILED_ONLY)
@pytest.mark.parametrize("name", ["dense", "resnet18", "minilm"])
def test_compiles_for_a_gpu_without_spills(name: str, target: str, tmp_path: Path) -> None:
    require(target)
    binaries = compiled_files(gpu_case(name)[0], target, tmp_path)
    assert binaries
    for binary in binaries:
        assert_no_spills(binary, target)


@pytest.mark.parametrize("name", ["resnet18", "mobilenet-v2", "minilm"])
def test_three_levels_take_little_more_room_than_one(name: str, tmp_path: Path) -> None:
    model, sizes = MODELS[name], []
    for target in "llvm -mcpu=x86-64-v4", "portable -mtriple=x86_64-linux-gnu":
        tilery.compile(model.fetch(), target=target, dims=model.dims).save(tmp_path / "model.tly")
        sizes.append((tmp_path / "model.tly").stat().st_size)
    assert sizes[1] <= 1.3 * sizes[0]


@pytest.mark.parametrize("name", DYNAMIC)
def test_with_any_sizes(name: str) -> None:
    fetch, make_inputs, all_sizes = DYNAMIC[name]
    model = tilery.compile(fetch()).load(spin=False)
    oracle = import_onnxruntime()(Setup(str(fetch()), threads=1))
    errors = {}
    for sizes in all_sizes:
        inputs = make_inputs(*sizes)
        errors[sizes] = relative_error(model.run(inputs), oracle(inputs))
    print(name, errors)
    assert all(error < TOLERANCE for error in errors.values()), errors


def test_quantized_minilm() -> None:
    """A number that rounds the other way grows to a difference of 10%, also between ONNX Runtime's own levels
    of optimisation. So each quantiser is given ONNX Runtime's operand, and all that lies between is compared.
    """
    source = download(MINILM, "onnx/model_quantized.onnx")
    whole = onnx.load(source)
    cut = onnx.load(source)
    for node in cut.graph.node:
        if node.op_type != "DynamicQuantizeLinear":
            continue
        name = node.input[0]
        node.input[0] = f"given {name}"
        cut.graph.input.append(
            onnx.helper.make_tensor_value_info(node.input[0], onnx.TensorProto.FLOAT, [None] * 3)
        )
        for model in whole, cut:
            model.graph.output.append(onnx.helper.make_empty_tensor_value_info(name))
    pieces, compiled = tilery.compile(cut).load(spin=False), tilery.compile(source).load(spin=False)
    unquantized = import_onnxruntime()(Setup(str(MODELS["minilm"].fetch()), threads=1))

    for sizes in SENTENCES:
        inputs = sentences(*sizes)
        names = [output.name for output in whole.graph.output]
        expected = dict(zip(names, run_onnxruntime(whole, inputs), strict=True))
        error = relative_error(
            pieces.run(inputs | {f"given {name}": expected[name] for name in names[1:]}), expected
        )
        print("minilm-quantized", sizes, error)
        assert error < TOLERANCE
        # From end to end, quantising must cost about as much accuracy as it does there.
        exact = unquantized(inputs)
        assert relative_error(compiled.run(inputs), exact) < 1.25 * relative_error(expected, exact)


@pytest.mark.parametrize("exporter", ["torchscript", "dynamo"])
def test_greedy_generation_with_a_cache(exporter: str) -> None:
    source = export("distilgpt2", exporter)
    model = tilery.compile(source).load(spin=False)
    oracle = import_onnxruntime()(Setup(str(source), threads=1))
    errors = []

    def run_and_compare(inputs: Arrays) -> Arrays:
        outputs = model.run(inputs)
        errors.append(relative_error(outputs, oracle(inputs)))
        return outputs

    prompt = [32, 17050, 318, 257, 1430, 326]
    tokens = list(greedy_tokens(run_and_compare, empty_cache(model), prompt, 32))
    print(exporter, max(errors))
    assert tokens == list(greedy_tokens(oracle, empty_cache(model), prompt, 32))
    assert all(error < TOLERANCE for error in errors)


def test_the_example_of_generation() -> None:
    command = [sys.executable, ROOT / "examples/generate.py", "One, two, three, four,", "--tokens", "4"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    printed = subprocess.run(command, env=environment, check=True, capture_output=True, text=True).stdout
    assert printed == "One, two, three, four, five, six,\n"


def test_the_example_for_vta() -> None:
    """It fails unless every photograph's logits have the bits of the CPU's."""
    example = [sys.executable, ROOT / "examples/vta_resnet.py"]
    printed = subprocess.run(example, check=True, capture_output=True, text=True).stdout
    print(printed)
    assert "19 convolutions run on sim" in printed
    classes = re.findall(r"class +(\d+), in floats +(\d+)", printed)
    assert 2 * sum(ours == floats for ours, floats in classes) > len(classes)
