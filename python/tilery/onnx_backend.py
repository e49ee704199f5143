"""ONNX's backend API. Unlike the rest of Tilery, this module needs the package onnx.

model = tilery.onnx_backend.prepare(onnx.load("model.onnx"))
(logits,) = model.run([image])
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

import tilery

__all__ = ["Backend", "PreparedModel", "is_compatible", "prepare", "run_model", "run_node", "supports_device"]


class PreparedModel(base.BackendRep):
    def __init__(self, model: tilery.Model, graph: onnx.GraphProto) -> None:
        self.model = model
        weights = {tensor.name for tensor in graph.initializer}
        self._inputs = [value.name for value in graph.input if value.name not in weights]
        self._outputs = [value.name for value in graph.output]

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes the inputs by name or in the model's order, and gives the outputs in the model's order."""
        if isinstance(inputs, np.ndarray):
            inputs = [inputs]
        if not isinstance(inputs, Mapping):
            if len(inputs) != len(self._inputs):
                raise tilery.InvalidInput(f"the model takes {len(self._inputs)} inputs, not {len(inputs)}")
            inputs = dict(zip(self._inputs, inputs, strict=True))
        results = self.model.run(inputs)
        outputs = base.namedtupledict("Outputs", self._outputs)
        return outputs(*(results[name] for name in self._outputs))


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        if device.partition(":")[0] == "CUDA":
            try:
                tilery.Target.from_device(device.lower())
            except tilery.Error:
                return False
            return True
        return device.partition(":")[0] == "CPU"

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> PreparedModel:
        """Compiles once, for every size that the model leaves open. Takes `tilery.compile`'s options."""
        if not cls.supports_device(device):
            raise tilery.Unsupported(f"the device {device!r} is not supported")
        options = {name: kwargs[name] for name in ("target", "shapes", "dims") if name in kwargs}
        if device.partition(":")[0] == "CPU":
            return PreparedModel(tilery.compile(model, **options).load(), model.graph)
        options.setdefault("target", tilery.Target.from_device(device.lower()))
        return PreparedModel(tilery.compile(model, **options).load(device=device.lower()), model.graph)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Compiles and runs one node on tensors, in the opset `opset_version` or else the newest."""
        names = [name for name in node.input if name]
        if len(inputs) != len(names):
            raise tilery.InvalidInput(f"the node takes {len(names)} inputs, not {len(inputs)}")
        arrays = {name: np.asarray(value) for name, value in zip(names, inputs, strict=True)}
        declared = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in arrays.items()
        ]
        results = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        opset = helper.make_opsetid("", kwargs.get("opset_version", onnx.defs.onnx_opset_version()))
        model = helper.make_model(helper.make_graph([node], "node", declared, results), opset_imports=[opset])
        return cls.prepare(model, device).run(arrays)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
