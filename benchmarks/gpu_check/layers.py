"""The layers that the cases are written in, so that one definition serves Tilery, PyTorch and NumPy."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

Shape = tuple[int, ...]
Tensor = Any  # of the library at hand

# Weights repeat after this many, so that they compress to almost nothing. It is prime, so rows still differ.
WEIGHT_PERIOD = 4093


def to_stored(values: np.ndarray, dtype: str) -> np.ndarray:
    """NumPy has no bfloat16, so those become their bits."""
    if dtype == "bfloat16":
        return (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
    return values.astype(dtype)


def from_stored(stored: np.ndarray, dtype: str) -> np.ndarray:
    if dtype == "bfloat16":
        return (stored.astype(np.uint32) << 16).view(np.float32)
    return stored.astype(np.float32)


def seeded(seed: int, shape: Shape, dtype: str, scale: float, period: int) -> np.ndarray:
    """Float32 numbers that `dtype` holds exactly. RandomState gives the same in every version of NumPy."""
    values = scale * np.random.RandomState(seed).standard_normal(period)
    return np.resize(from_stored(to_stored(values, dtype), dtype), shape)


class Layers(ABC):
    def __init__(self, dtype: str) -> None:
        self.dtype = dtype
        self._weights: list[Tensor] = []
        self._used = 0

    def apply(self, network: Callable[..., Tensor], inputs: Sequence[Tensor]) -> Tensor:
        """The first call makes the weights, and later ones meet them in the same order."""
        self._used = 0
        return network(self, *inputs)

    def weight(self, *shape: int, scale: float = 1) -> Tensor:
        if self._used == len(self._weights):
            self._weights.append(self.constant(seeded(self._used, shape, self.dtype, scale, WEIGHT_PERIOD)))
        self._used += 1
        return self._weights[self._used - 1]

    def convolution(self, x: Tensor, channels: int, size: int, stride: int = 1) -> Tensor:
        shape = (channels, x.shape[1], size, size)
        w = self.weight(*shape, scale=math.prod(shape[1:]) ** -0.5)
        return self.convolve(x, w, self.weight(channels, scale=0.1), stride, size // 2)

    def dense(self, x: Tensor, width: int) -> Tensor:
        w = self.weight(width, x.shape[-1], scale=x.shape[-1] ** -0.5)
        return self.linear(x, w, self.weight(width, scale=0.1))

    def normalization(self, x: Tensor) -> Tensor:
        return self.layer_norm(x, self.weight(x.shape[-1]), self.weight(x.shape[-1], scale=0.1))

    def linear(self, x: Tensor, w: Tensor, bias: Tensor) -> Tensor:
        return x @ w.T + bias

    def transpose(self, x: Tensor, *axes: int) -> Tensor:
        return x.transpose(*axes)

    def rows(self, table: Tensor, ids: Tensor) -> Tensor:
        return table[ids]

    @abstractmethod
    def constant(self, values: np.ndarray) -> Tensor: ...

    @abstractmethod
    def convolve(self, x: Tensor, w: Tensor, bias: Tensor, stride: int, padding: int) -> Tensor: ...

    @abstractmethod
    def max_pool(self, x: Tensor) -> Tensor:
        """Of 3 by 3, with a stride of 2 and a padding of 1."""

    @abstractmethod
    def relu(self, x: Tensor) -> Tensor: ...

    @abstractmethod
    def gelu(self, x: Tensor) -> Tensor: ...

    @abstractmethod
    def layer_norm(self, x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
        """With an epsilon of 1e-5."""

    @abstractmethod
    def attention(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        """Each has the axes batch, head, token and feature."""
