"""Random quantised layers with power-of-two scales, and what NumPy makes of them when ties go up."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Integers = NDArray[np.int64]


@dataclass
class Steps:
    """A tensor of the model, whose real values are (steps - zero_point) * 2**exponent."""

    name: str
    steps: Integers
    exponent: int
    zero_point: int = 0

    @property
    def centered(self) -> Integers:
        return self.steps - self.zero_point


def convolve(x: Integers, w: Integers, strides: list[int], dilations: list[int], pads: list[int]) -> Integers:
    rank = x.ndim - 2
    x = np.pad(x, [(0, 0), (0, 0), *zip(pads[:rank], pads[rank:], strict=True)])
    counts = [
        (x.shape[2 + d] - (w.shape[2 + d] - 1) * dilations[d] - 1) // strides[d] + 1 for d in range(rank)
    ]
    sums = np.zeros((x.shape[0], *counts, w.shape[0]))
    for tap in product(*map(range, w.shape[2:])):
        starts = [t * d for t, d in zip(tap, dilations, strict=True)]
        seen = [slice(a, a + (n - 1) * s + 1, s) for a, n, s in zip(starts, counts, strides, strict=True)]
        # Exact, since float64 holds these integers.
        sums += np.moveaxis(x, 1, -1)[(slice(None), *seen)].astype(np.float64) @ w.T[tap[::-1]]
    return np.moveaxis(sums, -1, 1).astype(np.int64)


class IntegerNet:
    """Each layer takes `shift`, the bits that it drops; `relu`; and the result's `zero_point`."""

    def __init__(self, seed: int = 0) -> None:
        self.rng = np.random.default_rng(seed)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.inputs: dict[str, NDArray[np.int8]] = {}

    def node(self, op_type: str, *operands: Any, **attributes: Any) -> str:
        name = f"{op_type}{len(self.nodes)}"
        names = [x if isinstance(x, str) else f"{name}.{i}" for i, x in enumerate(operands)]
        pairs = zip(names, operands, strict=True)
        self.constants += [numpy_helper.from_array(np.asarray(x), key) for key, x in pairs if key is not x]
        self.nodes.append(helper.make_node(op_type, names, [name], name, **attributes))
        return name

    def random(self, *shape: int) -> Integers:
        return self.rng.integers(-128, 128, shape)

    def input(self, *shape: int, exponent: int = -4, zero_point: int = 0) -> Steps:
        x = Steps(f"x{len(self.inputs)}", self.random(*shape), exponent, zero_point)
        self.inputs[x.name] = x.steps.astype(np.int8)
        return x

    def real(self, x: Steps) -> str:
        return self.node("DequantizeLinear", x.name, np.float32(2.0**x.exponent), np.int8(x.zero_point))

    def quantize(
        self,
        real: str,
        sums: Integers,
        exponent: int,
        shift: int | None = None,
        relu: bool = False,
        zero_point: int = 0,
    ) -> Steps:
        """Without a shift, a few of the results saturate."""
        shift = max(int(2 * sums.std()).bit_length() - 7, 0) if shift is None else shift
        steps = (sums + (1 << shift >> 1)) >> shift if shift >= 0 else sums << -shift
        steps = np.clip(steps + zero_point, zero_point if relu else -128, 127)
        scale = np.float32(2.0 ** (exponent + shift))
        name = self.node(
            "QuantizeLinear", self.node("Relu", real) if relu else real, scale, np.int8(zero_point)
        )
        return Steps(name, steps, exponent + shift, zero_point)

    def parameters(
        self, x: Steps, shape: tuple[int, ...], outputs: int
    ) -> tuple[Integers, Integers, str, str]:
        """Weights whose step is 2**-7, and a bias; and both as real tensors."""
        w, bias = self.random(*shape), self.random(outputs) * 97
        real_w = self.node("DequantizeLinear", w.astype(np.int8), np.float32(2.0**-7))
        return (
            w,
            bias,
            real_w,
            self.node("DequantizeLinear", bias.astype(np.int32), np.float32(2.0 ** (x.exponent - 7))),
        )

    def conv(
        self,
        x: Steps,
        outputs: int,
        kernel: list[int],
        strides: list[int] | None = None,
        dilations: list[int] | None = None,
        pads: list[int] | None = None,
        **result: Any,
    ) -> Steps:
        ones = [1] * len(kernel)
        window = {
            "strides": strides or ones,
            "dilations": dilations or ones,
            "pads": pads or [k // 2 for k in kernel] * 2,
        }
        w, bias, real_w, real_bias = self.parameters(x, (outputs, x.steps.shape[1], *kernel), outputs)
        sums = convolve(x.centered, w, **window) + bias.reshape(-1, *ones)
        real = self.node("Conv", self.real(x), real_w, real_bias, **window)
        return self.quantize(real, sums, x.exponent - 7, **result)

    def dense(self, x: Steps, outputs: int, **result: Any) -> Steps:
        w, bias, real_w, real_bias = self.parameters(x, (x.steps.shape[-1], outputs), outputs)
        real = self.node("Add", self.node("MatMul", self.real(x), real_w), real_bias)
        return self.quantize(real, x.centered @ w + bias, x.exponent - 7, **result)

    def add(self, a: Steps, b: Steps, **result: Any) -> Steps:
        exponent = min(a.exponent, b.exponent)
        sums = (a.centered << (a.exponent - exponent)) + (b.centered << (b.exponent - exponent))
        return self.quantize(self.node("Add", self.real(a), self.real(b)), sums, exponent, **result)

    def model(self, *outputs: Steps) -> onnx.ModelProto:
        def declared(name: str, shape: tuple[int, ...]) -> onnx.ValueInfoProto:
            return helper.make_tensor_value_info(name, onnx.TensorProto.INT8, shape)

        inputs = [declared(name, x.shape) for name, x in self.inputs.items()]
        results = [declared(y.name, y.steps.shape) for y in outputs]
        graph = helper.make_graph(self.nodes, "integers", inputs, results, self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
