"""The expected values, computed in float32 whatever a case's precision."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .cases import Case
from .layers import Layers, Tensor


def windows(x: Tensor, size: int, stride: int, padding: int, fill: float) -> Tensor:
    padded = np.pad(x, [(0, 0), (0, 0), (padding, padding), (padding, padding)], constant_values=fill)
    return sliding_window_view(padded, (size, size), (2, 3))[:, :, ::stride, ::stride]


class NumpyLayers(Layers):
    def constant(self, values: np.ndarray) -> Tensor:
        return values

    def convolve(self, x: Tensor, w: Tensor, bias: Tensor, stride: int, padding: int) -> Tensor:
        sums = np.tensordot(windows(x, w.shape[-1], stride, padding, 0), w, ([1, 4, 5], [1, 2, 3]))
        return (sums + bias).transpose(0, 3, 1, 2)

    def max_pool(self, x: Tensor) -> Tensor:
        return windows(x, 3, 2, 1, -math.inf).max((4, 5))

    def relu(self, x: Tensor) -> Tensor:
        return np.maximum(x, 0)

    def gelu(self, x: Tensor) -> Tensor:
        return x / 2 * (1 + np.vectorize(math.erf, otypes=[np.float32])(x / math.sqrt(2)))

    def layer_norm(self, x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
        return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5) * scale + bias

    def attention(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        scores = queries @ keys.swapaxes(-1, -2) / math.sqrt(keys.shape[-1])
        powers = np.exp(scores - scores.max(-1, keepdims=True))
        return powers / powers.sum(-1, keepdims=True) @ values


def expected(case: Case) -> np.ndarray:
    return np.asarray(NumpyLayers(case.dtype).apply(case.network, case.inputs()))
