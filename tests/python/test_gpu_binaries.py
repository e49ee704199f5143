"""What NVRTC and clang make for CUDA and ROCm, whose hardware the tests do not have."""

from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import tilery
from cuda_tools import disassemble
from gpus import COMPILED_ONLY, assert_no_spills, compiled_files, require
from op_harness import random
from small_models import arithmetic, cnn, transformer
from tilery import ops

CUDA = [target for target in COMPILED_ONLY if target.startswith("cuda")]


def product(dtype) -> tilery.Graph:
    g = tilery.GraphBuilder()
    return g.finish(y=ops.relu(g.input("a", [4096, 4096], dtype) @ g.input("b", [4096, 4096], dtype)))


def convolution(dtype) -> tilery.Graph:
    g = tilery.GraphBuilder()
    x = g.input("x", ["batch", 64, 56, 56], dtype)
    return g.finish(y=ops.conv(x, random(128, 64, 3, 3).astype(dtype), pads=[1] * 4))


def attention(dtype) -> tilery.Graph:
    g = tilery.GraphBuilder()
    q, k, v = (g.input(name, [8, 12, "length", 64], dtype) for name in "qkv")
    return g.finish(y=ops.softmax(q @ k.transpose(0, 1, 3, 2) * 0.125) @ v)


@pytest.mark.parametrize("target", COMPILED_ONLY)
def test_models_compile_without_spills(target: str, tmp_path: Path) -> None:
    require(target)
    for number, model in enumerate([cnn(), transformer(), product(np.float32), attention(np.float32)]):
        binaries = compiled_files(model, target, tmp_path / str(number))
        assert binaries
        for binary in binaries:
            assert_no_spills(binary, target)
    assert compiled_files(arithmetic(), target, tmp_path / "arithmetic")


@pytest.mark.parametrize("target", CUDA)
@pytest.mark.parametrize(
    ("make", "dtype", "options", "instruction"),
    [
        (product, np.float16, "", "HMMA.16816.F32 "),
        (product, ml_dtypes.bfloat16, "", "HMMA.16816.F32.BF16"),
        (product, np.float32, " -tf32", "HMMA.1688.F32.TF32"),
        (convolution, np.float16, "", "HMMA.16816.F32 "),
        (attention, np.float16, "", "HMMA.16816.F32 "),
    ],
)
def test_tensor_cores(target: str, make, dtype, options: str, instruction: str, tmp_path: Path) -> None:
    require(target)
    binaries = compiled_files(make(dtype), target + options, tmp_path)
    assert instruction in "".join(map(disassemble, binaries))
    for binary in binaries:
        assert_no_spills(binary, target)


def test_float32_is_not_rounded_unasked_and_moves_in_vectors(tmp_path: Path) -> None:
    require(CUDA[0])
    (binary,) = compiled_files(product(np.float32), CUDA[0], tmp_path)
    listing = disassemble(binary)
    assert "HMMA" not in listing
    assert all(instruction in listing for instruction in ("FFMA", "LDG.E.128", "LDS.128", "STG.E.128"))


@pytest.mark.parametrize(("target", "name"), [("cuda -arch=sm_12", "sm_12"), ("rocm -mcpu=gfx123", "gfx123")])
def test_an_unknown_architecture(target: str, name: str) -> None:
    require(next(each for each in COMPILED_ONLY if each[:4] == target[:4]))
    with pytest.raises(tilery.Unsupported, match=name):
        tilery.compile(cnn(), target)
