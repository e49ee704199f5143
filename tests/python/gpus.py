"""What the tests of GPU targets share. Drivers that compute on the CPU stand in for the hardware."""

import os
import re
import struct
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

import tilery
from cuda_tools import resource_usage
from op_harness import random, run_onnxruntime
from random_networks import assert_close
from samples import BUILD, Arrays, parse

RUNNABLE = ["opencl", "vulkan", "sycl"]
COMPILED_ONLY = ["cuda -arch=sm_80", "cuda -arch=sm_90a", "rocm -mcpu=gfx90a", "rocm -mcpu=gfx942"]
ELF_MACHINES = {"cuda": 190, "rocm": 224}
# PoCL then has two devices.
TWO_DEVICES = {"POCL_DEVICES": "pthread pthread"}
# A new process then has two CUDA devices, which interpret PTX.
SIMULATED_DRIVERS = {"LD_LIBRARY_PATH": str(BUILD / "simulator")}


def require(target: str) -> None:
    """Skips the test unless this machine can compile for the target, and run it if it is RUNNABLE."""
    try:
        artifact = tilery.compile(parse("negate (float x) => (float y) { y = Neg(x) }"), target)
        if target.split()[0] in RUNNABLE:
            artifact.load()
    except tilery.Unsupported as error:
        pytest.skip(str(error))


def check_outputs(model: onnx.ModelProto, inputs: Arrays, outputs: Arrays) -> None:
    for output, expected in zip(model.graph.output, run_onnxruntime(model, inputs), strict=True):
        assert_close(np.asarray(outputs[output.name]), expected)


def run_apart(
    artifact: tilery.Artifact, inputs: Arrays, *wrapper: str, environment: dict[str, str] | None = None
) -> tuple[Arrays, str]:
    """In a new process that has only the runtime. Returns the outputs, and all that it printed."""
    artifact.save("apart.tly")
    np.savez("apart-in.npz", **inputs)
    command = [*wrapper, BUILD / "bin/tilery-runner", "run", "apart.tly"]
    command += ["--inputs=apart-in.npz", "--outputs=apart-out.npz"]
    result = subprocess.run(command, env=os.environ | (environment or {}), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return dict(np.load("apart-out.npz")), result.stdout + result.stderr


def dense_layer(size: int = 1024) -> tuple[tilery.Graph, Arrays]:
    g = tilery.GraphBuilder()
    y = tilery.ops.relu(g.input("x", ["batch", size]) @ random(size, size, seed=1) + random(size))
    return g.finish(y=y), {"x": random(size, size)}


def compiled_files(model: object, target: str, folder: Path, **options) -> list[bytes]:
    """What the device's compiler made of each of the model's grids."""
    tilery.compile(model, target, dump=folder, **options)
    pattern = "*.cubin" if target.startswith("cuda") else "*.hsaco"
    return [path.read_bytes() for path in sorted(folder.glob(f"kernels/k*/{pattern}"))]


def assert_no_spills(binary: bytes, target: str) -> None:
    assert binary[:4] == b"\x7fELF" and struct.unpack_from("<H", binary, 18)[0] == ELF_MACHINES[target[:4]]
    if target.startswith("cuda"):
        assert set(re.findall(r"(?:STACK|LOCAL):(\d+)", resource_usage(binary))) == {"0"}
    else:
        # In the code object's MessagePack, a zero follows each key.
        assert b".vgpr_spill_count\0" in binary and b".private_segment_fixed_size\0" in binary
