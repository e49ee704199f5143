"""Tilery's commands, as the benchmarks use them."""

import json
import subprocess
import time
from pathlib import Path
from typing import Any

import numpy as np

from models import ROOT, Model

TILERY = ROOT / "build/bin/tilery"
RUNNER = ROOT / "build/bin/tilery-runner"


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def compile_model(source: Path, dims: dict[str, int], artifact: Path, *flags: str) -> float:
    """Returns the seconds that the whole command took."""
    sizes = [f"--dim={name}={size}" for name, size in dims.items()]
    start = time.perf_counter()
    output_of(TILERY, "compile", source, "-o", artifact, "--quiet", *sizes, *flags)
    return time.perf_counter() - start


class Subject:
    """A compiled model with its inputs."""

    def __init__(self, name: str, model: Model, folder: Path) -> None:
        self.name, self.source = name, model.fetch()
        self.artifact, self.inputs = folder / f"{name}.tly", folder / f"{name}.npz"
        self.compile_seconds = compile_model(self.source, model.dims, self.artifact)
        arrays: dict[str, Any] = model.inputs()
        np.savez(self.inputs, **arrays)

    def run(self, command: str, threads: int, *flags: str) -> str:
        return output_of(
            RUNNER, command, self.artifact, "--inputs", self.inputs, f"--threads={threads}", *flags
        )

    def bench_ms(self, threads: int, runs: int) -> float:
        return float(json.loads(self.run("bench", threads, "--json", f"--repeat={runs}"))["median_ms"])

    def profile(self, threads: int, runs: int, *flags: str) -> Any:
        return json.loads(self.run("profile", threads, "--format=json", f"--runs={runs}", *flags))
