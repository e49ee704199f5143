"""Seeded networks that are large enough for the CPU back end's pipelines, and small enough to be quick."""

import platform

import numpy as np
from onnx import helper

import tilery
from op_harness import make_model

# The cost model's choices follow the hardware, so tests that expect one name it.
TARGET = "llvm -mcpu=haswell" if platform.machine() == "x86_64" else "cpu"


class Network:
    """Builds a graph from its input on. Weights are scaled to keep the activations near 1."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.nodes, self.inputs, self.constants, self.shapes = [], {}, {}, {}

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def between(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def input(self, *shape, symbolic=()):
        name = f"x{len(self.inputs)}"
        self.inputs[name] = self.rng.standard_normal(shape, np.float32)
        self.shapes[name] = [f"{name}_{i}" if i in symbolic else size for i, size in enumerate(shape)]
        return name

    def constant(self, values, dtype=np.float32):
        name = f"c{len(self.constants)}"
        self.constants[name] = np.asarray(values, dtype)
        return name

    def weights(self, *shape, fan_in=1):
        return self.constant(self.rng.standard_normal(shape) / np.sqrt(fan_in))

    def add(self, op_type, *inputs, **attributes):
        name = f"{op_type}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, inputs, [name], name, **attributes))
        return name

    def conv(self, x, inputs, outputs, window, group=1, **attributes):
        depth = inputs // group
        weights = self.weights(outputs, depth, *window, fan_in=depth * np.prod(window))
        bias = [self.weights(outputs)] * self.pick(0, 1, 1)
        return self.add("Conv", x, weights, *bias, group=group, **attributes)

    def dense(self, x, inputs, outputs):
        product = self.add("MatMul", x, self.weights(inputs, outputs, fan_in=inputs))
        return self.add("Add", product, self.weights(outputs))

    def activate(self, x):
        kind = self.pick("none", "Relu", "silu", "Gelu", "HardSwish")
        if kind == "silu":
            return self.add("Mul", x, self.add("Sigmoid", x))
        return x if kind == "none" else self.add(kind, x)

    def model(self, *outputs):
        return make_model(self.nodes, self.inputs, outputs, self.constants, self.shapes)


def compiled(model, **options):
    return tilery.compile(model, TARGET, **options)


def kernel_names(artifact):
    return [kernel["name"] for kernel in artifact.report["kernels"]]


def assert_close(actual, expected):
    """NaN and infinity are in the same places, and the rest differs only by rounding."""
    finite = expected[np.isfinite(expected)]
    scale = np.abs(finite).max(initial=1)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=2e-5 * scale, equal_nan=True, strict=True)
