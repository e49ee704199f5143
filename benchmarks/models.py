"""The models that `make bench` and `make test-models` use. They are fetched on first use, and cached."""

import os
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("TILERY_CACHE") or Path.home() / ".cache/tilery")
MINILM = "Xenova/all-MiniLM-L6-v2"
# The largest relative L2 error that counts as the same answer.
TOLERANCE = 1e-4


@dataclass(frozen=True)
class Model:
    fetch: Callable[[], Path]
    inputs: Callable[[], Arrays]
    dims: dict[str, int] = field(default_factory=dict)


def download(repository: str, file: str) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repository, file))


def export(name: str, exporter: str = "torchscript") -> Path:
    """A model of export.py, from one of PyTorch's two exporters."""
    path = CACHE / "models" / f"{name}-{exporter}.onnx"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        torch = CACHE / "torch"
        subprocess.run([ROOT / "scripts/torch-env.sh", torch], check=True)
        subprocess.run(
            [torch / "bin/python", ROOT / "benchmarks/export.py", name, exporter, path], check=True
        )
    return path


def noise(name: str, *shape: int) -> Arrays:
    return {name: np.random.default_rng(0).standard_normal(shape, np.float32)}


def tokens(batch: int, length: int) -> Arrays:
    ids = np.random.default_rng(0).integers(1000, 30000, (batch, length))
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}


def classifier(name: str, batch: int = 1, side: int = 224, dims: dict[str, int] | None = None) -> Model:
    file = name if (batch, side) == (1, 224) else f"{name}-{batch}-{side}"
    return Model(partial(export, file), partial(noise, "pixel_values", batch, 3, side, side), dims or {})


def network(name: str, *shape: int) -> Model:
    return Model(partial(export, name), partial(noise, "input", *shape))


def minilm(batch: int, length: int) -> Model:
    dims = {"batch_size": batch, "sequence_length": length}
    return Model(partial(download, MINILM, "onnx/model.onnx"), partial(tokens, batch, length), dims)


SUITE = {
    "resnet18": classifier("resnet18"),
    "resnet50": classifier("resnet50"),
    "mobilenet-v2": classifier("mobilenet_v2"),
    "efficientnet-b0": classifier("efficientnet_b0"),
    "convnext-t": classifier("convnext_tiny"),
    "vit-b16": classifier("vit", dims={"batch": 1}),
    "bert-base": Model(partial(export, "bert"), partial(tokens, 1, 128), {"batch": 1, "tokens": 128}),
    "minilm": minilm(1, 128),
}
# Other architectures and sizes, to show how general the speed is.
OTHERS = {
    "resnext50": classifier("resnext50_32x4d"),
    "densenet121": classifier("densenet121"),
    "googlenet": classifier("googlenet"),
    "squeezenet": classifier("squeezenet1_1"),
    "shufflenet-v2": classifier("shufflenet_v2_x1_0"),
    "resnet34-batch8": classifier("resnet34", 8, 160),
    "mobilenet-v3-320px": classifier("mobilenet_v3_large", 1, 320),
    "minilm-512-tokens": minilm(1, 512),
    "minilm-batch8": minilm(8, 33),
    "dilated": network("dilated", 1, 128, 65, 65),
    "transposed": network("transposed", 1, 512, 8, 8),
    "waveform": network("waveform", 1, 1, 16000),
    "odd-channels": network("odd_channels", 1, 3, 199, 151),
    "one-row": network("one_row", 1, 1024),
}
MODELS = SUITE | OTHERS


def relative_error(actual: Arrays, expected: Arrays) -> float:
    """The largest relative L2 error among the outputs; NaN if any holds one."""
    errors = []
    for name, reference in expected.items():
        if actual[name].shape != reference.shape:
            return float("inf")
        wide = reference.astype(np.float64)
        errors.append(np.linalg.norm(actual[name] - wide) / (np.linalg.norm(wide) or 1))
    return float(np.max(errors))
