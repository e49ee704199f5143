"""Networks for microcontrollers, with seeded weights."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from onnxruntime import quantization


class Network:
    """A chain of nodes, each of which reads the one before."""

    def __init__(self, *shape: int) -> None:
        self._shape = shape
        self._last = "x"
        self._nodes: list[onnx.NodeProto] = []
        self._weights: list[onnx.TensorProto] = []
        self._random = np.random.default_rng(0)

    def add(self, op_type: str, *weights: NDArray[Any], **attributes: Any) -> None:
        name = f"{op_type.lower()}{len(self._nodes)}"
        names = [f"{name}.{i}" for i in range(len(weights))]
        self._weights += map(numpy_helper.from_array, weights, names)
        self._nodes.append(helper.make_node(op_type, [self._last, *names], [name], name, **attributes))
        self._last = name

    def layer(self, op_type: str, *shape: int, **attributes: Any) -> None:
        weights = self._random.standard_normal(shape) * np.sqrt(2 / np.prod(shape[1:]))
        bias = self._random.standard_normal(shape[0]) / 10
        self.add(op_type, weights.astype(np.float32), bias.astype(np.float32), **attributes)

    def convolution(self, *shape: int, **attributes: Any) -> None:
        self.layer("Conv", *shape, **attributes)
        self.add("Relu")

    def classify(self, classes: int, features: int) -> onnx.ModelProto:
        self.add("Flatten")
        self.layer("Gemm", classes, features, transB=1)
        self.add("Softmax")
        self._nodes[-1].output[0] = "y"
        x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, self._shape)
        y = helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [1, classes])
        graph = helper.make_graph(self._nodes, "network", [x], [y], self._weights)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)


def digits() -> onnx.ModelProto:
    """A small CNN in floats."""
    net = Network(1, 1, 28, 28)
    for inputs, outputs in (1, 7), (7, 14):
        net.convolution(outputs, inputs, 3, 3, pads=[1] * 4)
        net.add("MaxPool", kernel_shape=[2, 2], strides=[2, 2])
    return net.classify(10, 14 * 7 * 7)


def keyword_spotter() -> onnx.ModelProto:
    """The small DS-CNN, of 2.7 million multiply-adds, in int8."""
    net = Network(1, 1, 49, 10)
    net.convolution(64, 1, 10, 4, strides=[2, 2], pads=[4, 1, 5, 1])
    for _ in range(4):
        net.convolution(64, 1, 3, 3, group=64, pads=[1] * 4)
        net.convolution(64, 64, 1, 1)
    net.add("AveragePool", kernel_shape=[25, 5])
    return quantized(net.classify(12, 64), {"x": (1, 1, 49, 10)})


class _Samples:
    def __init__(self, shapes: dict[str, tuple[int, ...]]) -> None:
        random = np.random.default_rng(1)
        self._left = [
            {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}
            for _ in range(4)
        ]

    def get_next(self) -> dict[str, NDArray[np.float32]] | None:
        return self._left.pop() if self._left else None


def quantized(
    model: onnx.ModelProto | Path, shapes: dict[str, tuple[int, ...]], **options: Any
) -> onnx.ModelProto:
    """By ONNX Runtime's tool, for normal noise of these shapes. By default: QDQ, int8 and per channel."""
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "float.onnx"), Path(folder, "quantized.onnx")
        onnx.save(onnx.load(model) if isinstance(model, Path) else model, source)
        quantization.quantize_static(source, result, _Samples(shapes), **{"per_channel": True} | options)
        return onnx.load(result)
