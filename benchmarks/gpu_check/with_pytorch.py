"""Runs cases in eager PyTorch."""

import numpy as np
import torch
from torch.nn import functional

from .cases import Case
from .layers import Layers, Tensor
from .worker import Prepared, serve

# PyTorch calls AMD's GPUs "cuda" too.
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class TorchLayers(Layers):
    def constant(self, values: np.ndarray) -> Tensor:
        dtype = getattr(torch, self.dtype) if values.dtype.kind == "f" else torch.int64
        return torch.from_numpy(values).to(DEVICE, dtype)

    def linear(self, x: Tensor, w: Tensor, bias: Tensor) -> Tensor:
        return functional.linear(x, w, bias)

    def transpose(self, x: Tensor, *axes: int) -> Tensor:
        return x.permute(axes)

    def rows(self, table: Tensor, ids: Tensor) -> Tensor:
        return functional.embedding(ids, table)

    def convolve(self, x: Tensor, w: Tensor, bias: Tensor, stride: int, padding: int) -> Tensor:
        return functional.conv2d(x, w, bias, stride, padding)

    def max_pool(self, x: Tensor) -> Tensor:
        return functional.max_pool2d(x, 3, 2, 1)

    def relu(self, x: Tensor) -> Tensor:
        return torch.relu(x)

    def gelu(self, x: Tensor) -> Tensor:
        return functional.gelu(x)

    def layer_norm(self, x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
        return functional.layer_norm(x, scale.shape, scale, bias)

    def attention(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        return functional.scaled_dot_product_attention(queries, keys, values)


def prepare(case: Case) -> Prepared:
    torch.backends.cudnn.benchmark = True
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = case.precision == "tf32"
    layers = TorchLayers(case.dtype)
    inputs = [layers.constant(values) for values in case.inputs()]

    def run() -> Tensor:
        output = layers.apply(case.network, inputs)
        if DEVICE != "cpu":
            torch.cuda.synchronize()
        return output

    return run, lambda: run().float().cpu().numpy()


if __name__ == "__main__":
    print(torch.__version__, "on", "the CPU" if DEVICE == "cpu" else torch.cuda.get_device_name(), flush=True)
    with torch.inference_mode():
        serve(prepare)
