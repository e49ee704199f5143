"""Compiles ONNX models to native code, and runs them.

artifact = tilery.compile("model.onnx", dims={"seq": 128})
artifact.save("model.tly")
outputs = tilery.load("model.tly").run({"input_ids": ids})
"""

import importlib
from types import ModuleType

from tilery._compile import compile
from tilery._errors import Error, InternalError, InvalidInput, InvalidModel, Unsupported
from tilery._model import Artifact, Model, TensorInfo, load
from tilery._runtime import version as __version__

__all__ = [
    "Artifact",
    "Error",
    "InternalError",
    "InvalidInput",
    "InvalidModel",
    "Model",
    "TensorInfo",
    "Unsupported",
    "__version__",
    "compile",
    "load",
]


def __getattr__(name: str) -> ModuleType:
    """Imports `onnx_backend` on first use, since it needs the package onnx."""
    if name != "onnx_backend":
        raise AttributeError(f"module 'tilery' has no attribute {name!r}")
    return importlib.import_module("tilery.onnx_backend")
