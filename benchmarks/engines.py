"""The engines to compare. Run as a program, this measures one of them in a process of its own."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from models import Arrays

Runner = Callable[[Arrays], Arrays]
Loader = Callable[[str, int], Runner]


def import_tilery() -> Loader:
    import tilery

    return lambda path, threads: tilery.load(path, threads=threads).run


def import_onnxruntime() -> Loader:
    import onnxruntime

    def load(path: str, threads: int) -> Runner:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        names = [output.name for output in session.get_outputs()]
        return lambda inputs: dict(zip(names, session.run(names, inputs), strict=True))

    return load


# Importing an engine is not timed; loading a model with it is.
ENGINES = {"tilery": import_tilery, "onnxruntime": import_onnxruntime}


@dataclass
class Measurement:
    outputs: Arrays
    startup_ms: float  # loading and the first call
    median_ms: float


def measure(engine: str, model: Path, inputs: Arrays, threads: int, seconds: float) -> Measurement:
    """Engines' idle threads spin, so two in one process would slow each other."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.savez(folder / "inputs.npz", *inputs.values())
        request = json.dumps([engine, str(model), list(inputs), threads, seconds])
        subprocess.run([sys.executable, __file__, folder, request], check=True)
        names, startup_ms, median_ms = json.loads((folder / "result.json").read_text())
        return Measurement(read_arrays(folder / "outputs.npz", names), startup_ms, median_ms)


def read_arrays(path: Path, names: list[str]) -> Arrays:
    with np.load(path) as arrays:
        return {name: arrays[f"arr_{i}"] for i, name in enumerate(names)}


def measure_here(
    folder: Path, engine: str, model: str, names: list[str], threads: int, seconds: float
) -> None:
    inputs = read_arrays(folder / "inputs.npz", names)
    load = ENGINES[engine]()
    start = time.perf_counter()
    run = load(model, threads)
    outputs = run(inputs)
    startup = time.perf_counter() - start

    times: list[float] = []
    end = time.perf_counter() + seconds
    while (start := time.perf_counter()) < end or not times:
        run(inputs)
        times.append(time.perf_counter() - start)
    np.savez(folder / "outputs.npz", *outputs.values())
    (folder / "result.json").write_text(
        json.dumps([list(outputs), 1e3 * startup, 1e3 * float(np.median(times))])
    )


if __name__ == "__main__":
    measure_here(Path(sys.argv[1]), *json.loads(sys.argv[2]))
