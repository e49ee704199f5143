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


def image() -> Arrays:
    return {"pixel_values": np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32)}


def tokens() -> Arrays:
    ids = np.random.default_rng(0).integers(1000, 30000, (1, 128))
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}


MODELS = {
    "minilm": Model(
        partial(download, MINILM, "onnx/model.onnx"), tokens, {"batch_size": 1, "sequence_length": 128}
    ),
    "resnet18": Model(partial(export, "resnet18"), image),
    "resnet50": Model(partial(export, "resnet50"), image),
}


def relative_error(actual: Arrays, expected: Arrays) -> float:
    """The largest relative L2 error among the outputs; NaN if any holds one."""
    errors = []
    for name, reference in expected.items():
        if actual[name].shape != reference.shape:
            return float("inf")
        wide = reference.astype(np.float64)
        errors.append(np.linalg.norm(actual[name] - wide) / (np.linalg.norm(wide) or 1))
    return float(np.max(errors))
