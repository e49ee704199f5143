"""The engines to compare. Run as a program, this measures one of them in a process of its own."""

import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np

from models import Arrays

Runner = Callable[[Arrays], Arrays]


@dataclass
class Setup:
    path: str
    threads: int
    # Peers are told the sizes that Tilery was compiled for.
    shapes: dict[str, list[int]] = field(default_factory=dict)
    dims: dict[str, int] = field(default_factory=dict)
    callers: int = 1


Loader = Callable[[Setup], Runner]


def import_tilery() -> Loader:
    import tilery

    return lambda setup: tilery.load(setup.path, threads=setup.threads).run


def import_onnxruntime() -> Loader:
    import onnxruntime

    def load(setup: Setup) -> Runner:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = setup.threads
        for name, size in setup.dims.items():
            options.add_free_dimension_override_by_name(name, size)
        session = onnxruntime.InferenceSession(setup.path, options, providers=["CPUExecutionProvider"])
        names = [output.name for output in session.get_outputs()]
        return lambda inputs: dict(zip(names, session.run(names, inputs), strict=True))

    return load


def import_openvino() -> Loader:
    # Without this module, OpenVINO sends no usage statistics.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    def load(setup: Setup) -> Runner:
        core = openvino.Core()
        model = core.read_model(setup.path)
        model.reshape(setup.shapes)
        settings = {
            "INFERENCE_PRECISION_HINT": "f32",
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": setup.threads,
            "ENABLE_HYPER_THREADING": True,
        }
        request = core.compile_model(model, "CPU", settings).create_infer_request()
        return lambda inputs: {
            port.any_name: array for port, array in request.infer(inputs, share_inputs=True).items()
        }

    return load


def import_tvm() -> Loader:
    import onnx
    import tvm
    from tvm.relax.frontend.onnx import from_onnx

    def load(setup: Setup) -> Runner:
        model = onnx.load(setup.path)
        module = from_onnx(model, shape_dict=setup.shapes)
        main = tvm.relax.VirtualMachine(tvm.compile(module, target="llvm"), tvm.cpu())["main"]
        order = [tensor.name for tensor in model.graph.input if tensor.name in setup.shapes]
        names = [tensor.name for tensor in model.graph.output]

        def run(inputs: Arrays) -> Arrays:
            results = main(*(tvm.runtime.tensor(inputs[name]) for name in order))
            listed = [results] if len(names) == 1 else list(results)
            return {name: result.numpy() for name, result in zip(names, listed, strict=True)}

        return run

    return load


# Importing an engine is not timed; loading a model with it is.
ENGINES = {
    "tilery": import_tilery,
    "onnxruntime": import_onnxruntime,
    "openvino": import_openvino,
    "tvm": import_tvm,
}


@dataclass
class Measurement:
    outputs: Arrays
    startup_ms: float  # loading and the first call
    median_ms: float
    p99_ms: float
    calls_per_second: float
    peak_mb: float  # resident memory, above what the process held before loading


def measure(
    engine: str,
    model: Path,
    inputs: Arrays,
    threads: int,
    seconds: float,
    dims: dict[str, int] | None = None,
    callers: int = 1,
) -> Measurement:
    """Engines' idle threads spin, so two in one process would slow each other."""
    shapes = {name: list(array.shape) for name, array in inputs.items()}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.savez(folder / "inputs.npz", *inputs.values())
        request = json.dumps(
            [engine, asdict(Setup(str(model), threads, shapes, dims or {}, callers)), seconds]
        )
        subprocess.run([sys.executable, __file__, folder, request], check=True)
        names, *figures = json.loads((folder / "result.json").read_text())
        return Measurement(read_arrays(folder / "outputs.npz", names), *figures)


def read_arrays(path: Path, names: list[str]) -> Arrays:
    with np.load(path) as arrays:
        return {name: arrays[f"arr_{i}"] for i, name in enumerate(names)}


def memory_mb(kind: str) -> float:
    return int(re.findall(rf"{kind}:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def time_calls(run: Runner, inputs: Arrays, end: float) -> list[float]:
    times: list[float] = []
    while (start := time.perf_counter()) < end or not times:
        run(inputs)
        times.append(time.perf_counter() - start)
    return times


def measure_here(folder: Path, engine: str, setup: Setup, seconds: float) -> None:
    inputs = read_arrays(folder / "inputs.npz", list(setup.shapes))
    load = ENGINES[engine]()
    baseline = memory_mb("VmRSS")
    start = time.perf_counter()
    run = load(setup)
    outputs = run(inputs)
    startup = time.perf_counter() - start

    start = time.perf_counter()
    with ThreadPoolExecutor(setup.callers) as pool:
        others = [pool.submit(time_calls, run, inputs, start + seconds) for _ in range(setup.callers - 1)]
        times = time_calls(run, inputs, start + seconds) + [t for other in others for t in other.result()]
    rate = len(times) / (time.perf_counter() - start)
    peak = memory_mb("VmHWM") - baseline
    median, p99 = (1e3 * float(t) for t in np.percentile(times, [50, 99]))
    np.savez(folder / "outputs.npz", *outputs.values())
    (folder / "result.json").write_text(json.dumps([list(outputs), 1e3 * startup, median, p99, rate, peak]))


if __name__ == "__main__":
    engine, setup, seconds = json.loads(sys.argv[2])
    measure_here(Path(sys.argv[1]), engine, Setup(**setup), seconds)
