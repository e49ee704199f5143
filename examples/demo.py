"""Compiles a model, runs it, and times it beside ONNX Runtime. Run it with `make demo [MODEL=my.onnx]`."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
from tokenizers import Tokenizer

import tilery
from engines import measure
from models import MINILM, ROOT, Arrays, download, relative_error

TOKENS = 128
QUERY = "How do I make my neural network run faster?"
SENTENCES = [
    "The bakery on the corner sells warm bread every morning.",
    "A compiler can fuse layers to speed up deep learning inference.",
    "She trained for months to run a faster marathon.",
    "Smaller models need less computation and answer sooner.",
    "Heavy rain is expected over the weekend.",
]


def compile_model(source: Path, *flags: str) -> Path:
    artifact = ROOT / "build/demo.tly"
    print(f"Compiling {source.name}", flush=True)
    if status := subprocess.run(
        [ROOT / "build/bin/tilery", "compile", source, "-o", artifact, *flags]
    ).returncode:
        sys.exit(status)
    return artifact


def race(source: Path, artifact: Path, inputs: Arrays) -> None:
    threads = tilery.load(artifact).threads
    ours = measure("tilery", artifact, inputs, threads, seconds=2)
    theirs = measure("onnxruntime", source, inputs, threads, seconds=2)
    print(f"\nOn {threads} threads{'latency':>14}{'load and first call':>24}")
    for name, result in ("Tilery", ours), ("ONNX Runtime", theirs):
        print(f"{name:<14}{result.median_ms:9.2f} ms{result.startup_ms:21.1f} ms")
    print(f"The outputs differ by {relative_error(ours.outputs, theirs.outputs):.1e} (relative L2).")


def rank_sentences(source: Path, vocabulary: Path) -> None:
    artifact = compile_model(source, "--dim=batch_size=1", f"--dim=sequence_length={TOKENS}")
    model = tilery.load(artifact)
    tokenizer = Tokenizer.from_file(str(vocabulary)).compile()

    def encode(sentence: str) -> Arrays:
        tokens = [token for token in tokenizer.encode(sentence).ids if token != 0][:TOKENS]
        ids = np.array([tokens + [0] * (TOKENS - len(tokens))], np.int64)
        return {"input_ids": ids, "attention_mask": np.sign(ids), "token_type_ids": np.zeros_like(ids)}

    def embed(sentence: str) -> np.typing.NDArray[np.float32]:
        inputs = encode(sentence)
        mean = model.run(inputs)["last_hidden_state"][inputs["attention_mask"] == 1].mean(axis=0)
        return np.asarray(mean / np.linalg.norm(mean))

    print(f"\nBy similarity to: {QUERY}")
    query = embed(QUERY)
    for score, sentence in sorted(((float(query @ embed(s)), s) for s in SENTENCES), reverse=True):
        print(f"  {score:5.2f}  {sentence}")
    race(source, artifact, encode(QUERY))


def run_on_random_inputs(source: Path) -> None:
    artifact = compile_model(source)
    random = np.random.default_rng(0)
    inputs = {}
    for name, dtype, shape in tilery.load(artifact).inputs:
        sizes = [size if isinstance(size, int) else 1 for size in shape]
        # Floats lie in [0, 2), so integers are 0 or 1.
        inputs[name] = np.asarray(2 * random.random(sizes)).astype(dtype)
        print(f"Input {name!r}: random {dtype}{sizes}")
    race(source, artifact, inputs)


def build_perceptron() -> Path:
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        perceptron (float[128, 384] x) => (float[128, 384] y) {
            hidden = MatMul(x, up)
            active = Relu(hidden)
            logits = MatMul(active, down)
            y = Softmax(logits)
        }""")
    random = np.random.default_rng(0)
    for name, shape in ("up", (384, 1536)), ("down", (1536, 384)):
        model.graph.initializer.append(
            onnx.numpy_helper.from_array(random.standard_normal(shape, np.float32) / 32, name)
        )
    path = ROOT / "build/perceptron.onnx"
    onnx.save(model, path)
    return path


def main() -> None:
    if len(sys.argv) > 1:
        return run_on_random_inputs(Path(os.path.expanduser(sys.argv[1])))
    print(f"Fetching {MINILM} (90 MB, cached afterwards)", flush=True)
    try:
        files = download(MINILM, "onnx/model.onnx"), download(MINILM, "tokenizer.json")
    except Exception as error:  # each of the hub's HTTP libraries has its own
        print(f"Cannot download it ({type(error).__name__}), so the demo uses a small model built here.")
        return run_on_random_inputs(build_perceptron())
    return rank_sentences(*files)


if __name__ == "__main__":
    try:
        main()
    except (tilery.Error, subprocess.CalledProcessError) as failure:
        sys.exit(f"error: {failure}")
