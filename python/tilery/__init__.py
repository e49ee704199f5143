"""Compiles ONNX models to native code, and runs them.

artifact = tilery.compile("model.onnx", dims={"seq": 128})
artifact.save("model.tly")
outputs = tilery.load("model.tly").run({"input_ids": ids})
"""

import importlib
from types import ModuleType

from tilery import profiling, target
from tilery._compile import compile
from tilery._errors import Error, InternalError, InvalidInput, InvalidModel, Unsupported
from tilery._executor import Executor
from tilery._model import Artifact, Model, load, num_threads, set_num_threads
from tilery._remote import Connection, connect
from tilery._runtime import version as __version__
from tilery._signature import TensorInfo
from tilery._target import Target, TargetKind
from tilery._tensor import Tensor, array, empty, from_dlpack, wrap
from tilery._timing import BenchmarkResult

__all__ = [
    "Artifact",
    "BenchmarkResult",
    "Connection",
    "Error",
    "Executor",
    "InternalError",
    "InvalidInput",
    "InvalidModel",
    "Model",
    "Target",
    "TargetKind",
    "Tensor",
    "TensorInfo",
    "Unsupported",
    "__version__",
    "array",
    "compile",
    "connect",
    "empty",
    "from_dlpack",
    "load",
    "num_threads",
    "profiling",
    "set_num_threads",
    "target",
    "wrap",
]


def __getattr__(name: str) -> ModuleType:
    """Imports `onnx_backend` on first use, since it needs the package onnx."""
    if name != "onnx_backend":
        raise AttributeError(f"module 'tilery' has no attribute {name!r}")
    return importlib.import_module("tilery.onnx_backend")
