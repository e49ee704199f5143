"""The GPU check, on small cases and with no PyTorch."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from gpu_check.bundle import write_bundle
from gpu_check.cases import CUDA_LIBRARIES
from gpu_check.nvidia_libraries import with_nvidia_libraries
from gpus import SIMULATED_DRIVERS, require

CUDA = "cuda -arch=sm_90a"

pytestmark = pytest.mark.usefixtures("folder")


def unpack_bundle(target: str, only: str, skipped: tuple[str, ...] = CUDA_LIBRARIES) -> None:
    require(target)
    write_bundle(Path("bundle.tar.gz"), target, only, skipped)
    with tarfile.open("bundle.tar.gz") as archive:
        archive.extractall(filter="data")


def check(*options: str, status: int, **variables: str) -> dict:
    """With no way to import Tilery's package, or the check's own sources."""
    environment = os.environ | SIMULATED_DRIVERS | {"PYTHONPATH": ""} | variables
    command = [sys.executable, "-m", "gpu_check", "--skip=pytorch", "--json=results.json", *options]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == status, result.stdout + result.stderr
    return json.loads(Path("results.json").read_text())


def with_sanitizer(script: str) -> dict[str, str]:
    Path("compute-sanitizer").write_text(f"#!/bin/sh\n{script}\n")
    Path("compute-sanitizer").chmod(0o755)
    return {"PATH": f"{Path.cwd()}:{os.environ['PATH']}"}


def test_every_small_case_passes_on_the_simulated_gpu() -> None:
    unpack_bundle(CUDA, "small", skipped=("cutlass",))
    quiet = with_sanitizer(
        'echo "========= COMPUTE-SANITIZER"; shift 4; "$@" && echo "========= ERROR SUMMARY: 0 errors"'
    )
    results = check(status=0, **quiet)
    assert len(results["cases"]) == 28 and results["passed_sanitizers"] == [
        "memcheck",
        "racecheck",
        "synccheck",
    ]
    assert all(case["tilery"]["error"] < 2e-3 for case in results["cases"].values())


def test_libraries_are_sought_in_a_toolkit_and_then_beside_pytorch(monkeypatch: pytest.MonkeyPatch) -> None:
    folders = [Path(name).resolve() for name in ("toolkit/lib64", "packages/nvidia/cu13/lib")]
    for folder in folders:
        folder.mkdir(parents=True)
    monkeypatch.setattr(sys, "path", ["packages"])
    path = with_nvidia_libraries({"LD_LIBRARY_PATH": "own", "CUDA_HOME": "toolkit"})["LD_LIBRARY_PATH"]
    first, second, *_, last = path.split(":")
    assert [first, second, last] == ["own", *map(str, folders)]


def test_a_rehearsal_on_opencl() -> None:
    if not shutil.which("oclgrind"):
        pytest.skip("oclgrind is missing")
    unpack_bundle("opencl", "small-odd-matmul")
    results = check(status=0)
    assert results["passed_sanitizers"] == ["oclgrind"]
    assert all(case["tilery"]["milliseconds"] > 0 for case in results["cases"].values())


def test_a_failure_is_reported_and_the_rest_goes_on() -> None:
    unpack_bundle(CUDA, "small-matmul")
    shutil.copy("gpu_check/small-matmul-tf32.tly", "gpu_check/small-matmul-float32.tly")
    Path("gpu_check/small-matmul-float16.tly").write_text("damaged")
    wrong, damaged = check("--skip=sanitizers", status=1)["failures"]
    assert "float32 in tilery: wrong values" in wrong and "float16 in tilery: exit status 1" in damaged


def test_a_sanitizer_fails_by_its_status_a_warning_or_the_time_limit() -> None:
    unpack_bundle(CUDA, "small-odd-matmul-float32")
    script = 'case $2 in memcheck) exit 9;; racecheck) echo "Warning: Race reported";; *) sleep 600;; esac'
    failures = check("--seconds=12", status=1, **with_sanitizer(script))["failures"]
    causes = ["memcheck: exit status 9", "racecheck: Warning: Race", "synccheck: not finished after"]
    assert len(failures) == 3 and all(map(str.startswith, failures, causes))
