"""What the check runs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .layers import Layers, Shape, Tensor, seeded

INPUT_PERIOD = 65521
# The largest relative L2 error.
TOLERANCES = {"float32": 1e-4, "float16": 1e-2, "bfloat16": 1e-2, "tf32": 2e-3}
CUDA_LIBRARIES = ("cublas", "cutlass")


@dataclass(frozen=True)
class Case:
    title: str
    precision: str  # a type, or "tf32"
    network: Callable[..., Tensor]
    shapes: tuple[Shape, ...]
    vocabulary: int = 0  # if it is not zero, the inputs are tokens
    has_symbolic_rows: bool = False
    aim: float | None = None  # on an H100: PyTorch's time over Tilery's
    libs: str = ""  # one of CUDA_LIBRARIES, or none for Tilery's own kernels

    @property
    def native_name(self) -> str:
        return f"{self.title}-{self.precision}"

    @property
    def name(self) -> str:
        return f"{self.native_name}-{self.libs}" if self.libs else self.native_name

    @property
    def is_small(self) -> bool:
        return self.title.startswith("small-")

    @property
    def dtype(self) -> str:
        return "float32" if self.precision == "tf32" else self.precision

    @property
    def input_dtype(self) -> str:
        return "int64" if self.vocabulary else self.dtype

    def inputs(self) -> list[np.ndarray]:
        if self.vocabulary:
            return [np.random.RandomState(0).randint(self.vocabulary, size=shape) for shape in self.shapes]
        return [seeded(1000 + i, shape, self.dtype, 1, INPUT_PERIOD) for i, shape in enumerate(self.shapes)]


def matmul(_: Layers, a: Tensor, b: Tensor) -> Tensor:
    return a @ b


def residual_layer(layers: Layers, x: Tensor) -> Tensor:
    return layers.relu(layers.dense(x, x.shape[-1]) + x)


def convolution(layers: Layers, x: Tensor) -> Tensor:
    return layers.relu(layers.convolution(x, x.shape[1], 3))


def attention(layers: Layers, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    return layers.attention(queries, keys, values)


def resnet(layers: Layers, x: Tensor, widths: Shape, classes: int) -> Tensor:
    """Batch normalisation is folded into the convolutions, for PyTorch too."""
    x = layers.max_pool(layers.relu(layers.convolution(x, widths[0], 7, 2)))
    for width in widths:
        stride = 1 if width == x.shape[1] else 2
        branch = layers.convolution(layers.relu(layers.convolution(x, width, 3, stride)), width, 3)
        x = layers.relu(branch + (x if stride == 1 else layers.convolution(x, width, 1, stride)))
    return layers.dense(x.mean((2, 3)), classes)


def encoder(layers: Layers, ids: Tensor, vocabulary: int, width: int, depth: int) -> Tensor:
    """BERT's, with heads of 32 features."""
    batch, length = ids.shape
    x = layers.normalization(
        layers.rows(layers.weight(vocabulary, width), ids) + layers.weight(length, width)
    )
    for _ in range(depth):
        parts = [layers.dense(x, width).reshape(batch, length, width // 32, 32) for _ in range(3)]
        heads = layers.attention(*(layers.transpose(part, 0, 2, 1, 3) for part in parts))
        merged = layers.transpose(heads, 0, 2, 1, 3).reshape(batch, length, width)
        x = layers.normalization(x + layers.dense(merged, width))
        x = layers.normalization(x + layers.dense(layers.gelu(layers.dense(x, 4 * width)), width))
    return x


def _native_cases() -> list[Case]:
    usual, every = ("float32", "float16"), tuple(TOLERANCES)
    small_resnet = partial(resnet, widths=(8, 16), classes=10)
    small_encoder = partial(encoder, vocabulary=50, width=64, depth=1)
    resnet18 = partial(resnet, widths=(64, 64, 128, 128, 256, 256, 512, 512), classes=1000)
    minilm = partial(encoder, vocabulary=30522, width=384, depth=6)
    square, odd = ((4096, 4096),) * 2, ((37, 43), (43, 29))
    return [
        *(Case("small-matmul", p, matmul, ((128, 96), (96, 128))) for p in every),
        *(Case("small-odd-matmul", p, matmul, odd, has_symbolic_rows=True) for p in usual),
        *(Case("small-residual", p, residual_layer, ((37, 48),), has_symbolic_rows=True) for p in usual),
        *(Case("small-convolution", p, convolution, ((1, 16, 9, 9),)) for p in usual),
        *(Case("small-attention", p, attention, ((1, 1, 72, 32),) * 3) for p in usual),
        *(Case("small-resnet", p, small_resnet, ((1, 3, 24, 24),)) for p in usual),
        *(Case("small-encoder", p, small_encoder, ((1, 16),), vocabulary=50) for p in usual),
        *(Case("matmul-4096", p, matmul, square, aim=0.8 if p == "float16" else None) for p in every),
        Case("matmul-8192", "float16", matmul, ((8192, 8192),) * 2, aim=0.8),
        *(Case("convolution", p, convolution, ((32, 128, 28, 28),)) for p in usual),
        *(Case("attention", p, attention, ((8, 12, 512, 64),) * 3) for p in usual),
        *(Case("resnet18", p, resnet18, ((1, 3, 224, 224),), aim=1.5) for p in usual),
        *(Case("minilm", p, minilm, ((1, 128),), vocabulary=30522, aim=1.5) for p in usual),
    ]


def _libraries_for(case: Case) -> tuple[str, ...]:
    """Each instance of CUTLASS takes nvcc ten seconds, so whole models have it in one precision."""
    title = case.title.removeprefix("small-")
    if title in ("matmul", "odd-matmul", "residual", "matmul-4096") or case.title == "small-attention":
        return CUDA_LIBRARIES
    if title == "convolution" or (title.startswith("resnet") and case.precision == "float16"):
        return ("cutlass",)
    return ("cublas",) if title in ("encoder", "minilm", "matmul-8192") else ()


def _with_libraries(case: Case) -> list[Case]:
    return [case, *(replace(case, libs=libs, aim=None) for libs in _libraries_for(case))]


CASES = {case.name: case for native in _native_cases() for case in _with_libraries(native)}
