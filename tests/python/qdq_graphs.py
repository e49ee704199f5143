"""Small quantised graphs, by how Tilery should compute them."""

from collections.abc import Callable
from random import Random

import numpy as np
import onnx
from onnx import helper

from op_harness import make_model, random

F32 = np.float32


class Qdq:
    """A graph whose inputs, weights and one output are quantised."""

    def __init__(self, dtype=np.int8) -> None:
        self.dtype, self.nodes, self.inputs, self.constants = dtype, [], {}, {}

    def __call__(self, op_type: str, *operands, **attributes) -> str:
        name = f"{op_type}{len(self.nodes)}"
        names = [x if isinstance(x, str) else f"{name}.{i}" for i, x in enumerate(operands)]
        self.constants |= {key: np.asarray(x) for key, x in zip(names, operands, strict=True) if key is not x}
        self.nodes.append(helper.make_node(op_type, names, [name], name, **attributes))
        return name

    def step(self, signed: int) -> np.ndarray:
        return np.array(signed + 128 * (self.dtype == np.uint8), self.dtype)

    def input(self, *shape: int, scale: float = 0.031, zero_point: int = -19) -> str:
        name = f"x{len(self.inputs)}"
        self.inputs[name] = random(*shape, dtype=self.dtype, seed=len(self.inputs))
        return self("DequantizeLinear", name, F32(scale), self.step(zero_point))

    def weights(self, *shape: int, axis: int | None = None, zero_points: bool = False) -> str:
        count = () if axis is None else (shape[axis],)
        scales = (np.abs(random(*count)) + 0.5) / F32(90 * np.sqrt(max(shape[1:], default=1) * 4))
        zeros = random(*count, dtype=np.int8) // 8 * zero_points
        return self(
            "DequantizeLinear",
            random(*shape, dtype=np.int8, seed=7),
            F32(scales),
            np.int8(zeros),
            axis=axis or 0,
        )

    def finish(self, real: str, scale: float = 0.047, zero_point: int = 5, **options) -> onnx.ModelProto:
        output = self("QuantizeLinear", real, F32(scale), self.step(zero_point))
        return make_model(self.nodes, self.inputs, [output], self.constants, **options)


def convolution(image: tuple[int, ...], weights: tuple[int, ...], **window) -> Callable[[Qdq], str]:
    return lambda g: g("Conv", g.input(*image), g.weights(*weights, axis=0), random(weights[0]), **window)


def clipped(g: Qdq, x: str) -> str:
    return g("Clip", x, F32(-1.5), F32(2))


def swish(g: Qdq) -> str:
    x = g.input(1, 5, 7, 3)
    return g("Mul", x, g("Sigmoid", x))


IN_INTEGERS = {
    "padded": convolution((2, 5, 9, 7), (11, 5, 3, 3), pads=[1, 2, 0, 1], strides=[2, 1]),
    "even channels": convolution((1, 18, 6, 5), (35, 18, 3, 3), pads=[1] * 4),
    "pointwise": convolution((1, 37, 3, 5), (6, 37, 1, 1)),
    "one column": convolution((1, 3, 8), (1, 3, 3), dilations=[2]),
    "depthwise": convolution((1, 71, 6, 9), (71, 1, 3, 3), group=71, pads=[1] * 4),
    "multiplier": convolution((1, 3, 5, 5), (6, 1, 2, 2), group=3),
    "groups": convolution((1, 8, 5, 4), (10, 4, 3, 1), group=2, pads=[1, 0, 1, 0]),
    "relu and pool": lambda g: g(
        "MaxPool", g("Relu", convolution((1, 2, 7, 7), (5, 2, 3, 3))(g)), kernel_shape=[2, 2], pads=[1] * 4
    ),
    "zero points": lambda g: g(
        "Conv", g.input(1, 4, 5, 5), g.weights(6, 4, 3, 3, axis=0, zero_points=True), pads=[1] * 4
    ),
    "gemm": lambda g: clipped(
        g, g("Gemm", g("Flatten", g.input(3, 5, 10)), g.weights(13, 50, axis=0), random(13), transB=1)
    ),
    "many columns": lambda g: g("MatMul", g.input(1, 2), g.weights(2, 4100, axis=1)),
    "batch": lambda g: g("MatMul", g.input(2, 3, 19), g.weights(19, 4)),
    "two inputs": lambda g: g("MatMul", g.input(2, 3, 9, scale=0.004), g.input(2, 9, 5, zero_point=100)),
    "empty": lambda g: g("MatMul", g.input(0, 6), g.weights(6, 4)),
    "add": lambda g: g("Relu", g("Add", g.input(2, 3, 7), g.input(3, 1, scale=0.0071, zero_point=127))),
    "subtract": lambda g: g("Sub", random(7), g.input(3, 7)),
    "multiply": lambda g: g("Mul", g.input(5, 9), g.input(5, 9, scale=0.01, zero_point=-128)),
    "scale": lambda g: g("Mul", g.input(5, 9), random(9)),
    "coarser": lambda g: clipped(g, g.input(33, scale=7)),
    "average": lambda g: g(
        "AveragePool", g.input(1, 6, 7, 5), kernel_shape=[3, 2], pads=[1] * 4, count_include_pad=1
    ),
    "mean": lambda g: g("GlobalAveragePool", g.input(2, 9, 3, 3, scale=0.2)),
    "concat": lambda g: g("Concat", g.input(2, 3, scale=0.047, zero_point=5), g.input(2, 5), axis=1),
    "pad": lambda g: g("Pad", g("Transpose", g.input(2, 3)), np.int64([1, 0, 0, 2]), F32(0.3)),
}
BY_TABLE = {"sigmoid": lambda g: g("Sigmoid", g.input(300)), "swish": swish}
IN_FLOATS = {
    "uneven average": lambda g: g("AveragePool", g.input(1, 2, 4, 4), kernel_shape=[3, 3], pads=[1] * 4),
    "coarse bias": lambda g: g(
        "Gemm",
        g.input(2, 1, scale=0.5, zero_point=0),
        g("DequantizeLinear", np.int8([[0, 0]]), F32(2)),
        F32([0.4, -1.3]),
    ),
    "huge bias": lambda g: g("Gemm", g.input(2, 3), g.weights(3, 2), F32([1e9, -1e9])),
    "logarithm": lambda g: g("Log", g("Abs", g("Softmax", g.input(3, 9)))),
    "long sum": lambda g: g(
        "MatMul",
        g.input(1, 70000, scale=1e-5),
        g("DequantizeLinear", np.full((70000, 2), -128, np.int8), F32(0.01)),
    ),
}


class RandomLayer:
    """One layer of a seed's choosing, with what commutes with quantising after it."""

    def __init__(self, seed: int) -> None:
        self.random = Random(seed)
        self.g = Qdq(self.random.choice([np.int8, np.uint8]))
        first = self.random.choice([self.convolution, self.convolution, self.product, self.map, self.mean])
        real, shape = first()
        for _ in range(self.random.randint(0, 3)):
            real, shape = self.after(real, shape)
        self.model = self.g.finish(real, 10 ** self.random.uniform(-2, -0.5), self.zero_point())

    def size(self) -> int:
        return self.random.choice([1, 1, 2, 3, 4, 5, 8, 16, 17, 34])

    def zero_point(self) -> int:
        return self.random.choice([0, -128, 127, self.random.randint(-60, 60), self.random.randint(-60, 60)])

    def input(self, *shape: int) -> str:
        return self.g.input(*shape, scale=10 ** self.random.uniform(-2.5, -1), zero_point=self.zero_point())

    def weights(self, shape: list[int], axis: int) -> str:
        axis = self.random.choice([axis, axis, None, self.random.randrange(len(shape))])
        return self.g.weights(*shape, axis=axis, zero_points=self.random.random() < 0.2)

    def convolution(self) -> tuple[str, list[int]]:
        pick, rank = self.random.randint, self.random.choice([1, 2, 2, 3])
        groups = self.random.choice([1, 1, 2, self.size()])
        reads, writes = (self.size() if groups < 3 else pick(1, 2) for _ in range(2))
        kernel, strides, dilations = ([pick(1, most) for _ in range(rank)] for most in (3, 2, 2))
        pads = [pick(0, 2) for _ in range(2 * rank)]
        spans = [(size - 1) * step + 1 for size, step in zip(kernel, dilations, strict=True)]
        image, batch = [span + pick(0, 6) for span in spans], pick(1, 2)
        operands = [
            self.input(batch, groups * reads, *image),
            self.weights([groups * writes, reads, *kernel], 0),
        ]
        operands += [random(groups * writes)] * pick(0, 1)
        result = [(image[i] + pads[i] + pads[rank + i] - spans[i]) // strides[i] + 1 for i in range(rank)]
        real = self.g("Conv", *operands, group=groups, strides=strides, dilations=dilations, pads=pads)
        return real, [batch, groups * writes, *result]

    def product(self) -> tuple[str, list[int]]:
        left = [self.size() for _ in range(self.random.randint(1, 3))]
        right = self.random.choice([[left[-1]], [left[-1], self.size()], [1, left[-1], self.size()]])
        shape = list((np.zeros(left) @ np.zeros(right)).shape)
        other = self.input(*right) if self.random.random() < 0.3 else self.weights(right, len(right) - 1)
        real = self.g("MatMul", self.input(*left), other)
        return self.g(
            "Add", real, random(*self.broadcastable(shape))
        ) if self.random.random() < 0.5 else real, shape

    def broadcastable(self, shape: list[int]) -> list[int]:
        return [self.random.choice([1, size]) for size in shape[self.random.randint(0, len(shape)) :]]

    def map(self) -> tuple[str, list[int]]:
        shape = [self.size() for _ in range(self.random.randint(0, 3))]
        other = self.random.choice([self.input, random])(*self.broadcastable(shape))
        operands = self.random.sample([self.input(*shape), other], 2)
        return self.g(self.random.choice(["Add", "Sub", "Mul", "Max", "Min"]), *operands), shape

    def mean(self) -> tuple[str, list[int]]:
        shape = [self.size() for _ in range(3)]
        x, axis = self.input(*shape), self.random.randrange(3)
        if self.random.random() < 0.5:
            real = self.g(self.random.choice(["ReduceMean", "ReduceMax"]), x, np.int64([axis]), keepdims=0)
            return real, shape[:axis] + shape[axis + 1 :]
        window = {"kernel_shape": [3], "pads": [1, 1], "count_include_pad": self.random.randint(0, 1)}
        return self.g("AveragePool", x, **window), shape

    def after(self, real: str, shape: list[int]) -> tuple[str, list[int]]:
        g, kind = self.g, self.random.randrange(7 if shape else 3)
        if kind == 0:
            return g(self.random.choice(["Relu", "Relu", "Tanh"]), real), shape
        if kind == 1:
            return g("Clip", real, *sorted(F32(self.random.uniform(-3, 3)) for _ in range(2))), shape
        if kind == 2:
            return g(self.random.choice(["Max", "Min"]), real, F32(self.random.uniform(-3, 3))), shape
        if kind == 3:
            return g("Transpose", real), shape[::-1]
        if kind == 4:
            pads = np.int64([0] * (2 * len(shape) - 1) + [1])
            return g("Pad", real, pads, F32(self.random.uniform(-3, 3))), [*shape[:-1], shape[-1] + 1]
        if kind == 5 and len(shape) > 2:
            rank = len(shape) - 2
            return g("MaxPool", real, kernel_shape=[3] * rank, pads=[1] * 2 * rank), shape
        return g("Concat", self.input(*shape), real, axis=-1), [*shape[:-1], 2 * shape[-1]]
