"""NVIDIA's programs for looking into a cubin, from a toolkit or from scripts/cuda-tools.sh."""

import os
import subprocess
import tempfile
from pathlib import Path

import pytest


def find_in_toolkit(*names: str) -> Path:
    """The first of these files. Skips the test if all are missing."""
    cache = os.environ.get("TILERY_CACHE") or Path(
        os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "tilery"
    )
    roots = [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), "/usr/local/cuda", Path(cache, "cuda")]
    for root in filter(None, roots):
        for name in names:
            if (path := Path(str(root), name)).exists():
                return path
    pytest.skip(f"{names[0]} is missing; run scripts/cuda-tools.sh")


def find_tool(name: str) -> Path:
    return find_in_toolkit(f"bin/{name}")


def _run_on(cubin: bytes, tool: str, option: str) -> str:
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(cubin)
        file.flush()
        return subprocess.check_output([find_tool(tool), option, file.name], text=True)


def disassemble(cubin: bytes) -> str:
    """In the result, HMMA is a tensor core's product, and STL and LDL use the stack, as spills do."""
    return _run_on(cubin, "nvdisasm", "--print-code")


def resource_usage(cubin: bytes) -> str:
    """A line such as "REG:32 STACK:0 SHARED:1024 LOCAL:0" for each function."""
    return _run_on(cubin, "cuobjdump", "--dump-resource-usage")
