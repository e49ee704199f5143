"""Compiles ONNX models to native code, and runs them.

artifact = tilery.compile("model.onnx", dims={"seq": 128})
artifact.save("model.tly")
outputs = tilery.load("model.tly").run({"input_ids": ids})
"""

import importlib.util
from typing import TYPE_CHECKING, Any

from tilery import backends, profiling, target, vta
from tilery._compile import compile
from tilery._device import Device, devices
from tilery._emit import emit
from tilery._errors import Error, InternalError, InvalidInput, InvalidModel, Unsupported
from tilery._executor import Executor
from tilery._model import Artifact, Model, load, num_threads, set_num_threads
from tilery._quantize import QuantizedLayer, QuantizedModel, quantize
from tilery._remote import Connection, connect
from tilery._runtime import version as __version__
from tilery._signature import TensorInfo
from tilery._target import Target, TargetKind
from tilery._tensor import Tensor, array, empty, from_dlpack, wrap
from tilery._timing import BenchmarkResult
from tilery._tune import TuningResult, tune

if TYPE_CHECKING:
    from tilery import modules, ops, te
    from tilery._builder import GraphBuilder
    from tilery._graph import Graph, from_onnx
    from tilery._value import Value

__all__ = [
    "Artifact",
    "BenchmarkResult",
    "Connection",
    "Device",
    "Error",
    "Executor",
    "Graph",
    "GraphBuilder",
    "InternalError",
    "InvalidInput",
    "InvalidModel",
    "Model",
    "QuantizedLayer",
    "QuantizedModel",
    "Target",
    "TargetKind",
    "Tensor",
    "TensorInfo",
    "TuningResult",
    "Unsupported",
    "Value",
    "__version__",
    "array",
    "backends",
    "compile",
    "connect",
    "devices",
    "emit",
    "empty",
    "from_dlpack",
    "from_onnx",
    "load",
    "modules",
    "num_threads",
    "ops",
    "profiling",
    "quantize",
    "set_num_threads",
    "target",
    "te",
    "tune",
    "vta",
    "wrap",
]


_HOMES = {"GraphBuilder": "_builder", "Value": "_value", "Graph": "_graph", "from_onnx": "_graph"}


def __getattr__(name: str) -> Any:
    """Imports on first use what loads LLVM, and `onnx_backend`, which needs the package onnx."""
    if name == "_compiler" and not importlib.util.find_spec("tilery._compiler"):
        raise Unsupported("tilery-runtime only runs models; to compile, install the package tilery instead")
    if name in ("modules", "onnx_backend", "ops", "te"):
        return importlib.import_module(f"tilery.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"tilery.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'tilery' has no attribute {name!r}")
