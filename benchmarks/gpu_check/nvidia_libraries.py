"""Where a machine may keep libcublasLt and libcudart, which the cases with `-libs` load."""

import sys
from collections.abc import Mapping
from pathlib import Path


def with_nvidia_libraries(environment: Mapping[str, str]) -> dict[str, str]:
    """Adds a toolkit's folders, and those that come with PyTorch, to the end of the loader's path."""
    toolkits = filter(None, [environment.get("CUDA_HOME"), environment.get("CUDA_PATH"), "/usr/local/cuda"])
    folders = [Path(toolkit, name) for toolkit in toolkits for name in ("lib64", "lib")]
    for packages in map(Path, sys.path):
        folders += [*sorted(packages.glob("nvidia/*/lib")), packages / "torch/lib"]
    found = [str(folder.resolve()) for folder in folders if folder.is_dir()]
    path = filter(None, [environment.get("LD_LIBRARY_PATH"), *dict.fromkeys(found)])
    return {**environment, "LD_LIBRARY_PATH": ":".join(path)}
