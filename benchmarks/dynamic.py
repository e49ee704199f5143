"""What symbolic sizes, huge weights and large graphs cost. Prints Markdown tables."""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import onnx
from onnx import TensorProto, helper

import tilery
from commands import TILERY, compile_model
from engines import measure
from models import MODELS, TOLERANCE, relative_error, tokens
from tables import add_write_option, show, table


def latency(folder: Path) -> tuple[str, str]:
    source, rows = MODELS["minilm"].fetch(), []
    files = {"static": folder / "static.tly", "dynamic": folder / "dynamic.tly"}
    compile_model(source, {}, files["dynamic"])
    for length in 16, 128, 384:
        compile_model(source, {"batch_size": 1, "sequence_length": length}, files["static"])
        inputs = tokens(1, length)
        for threads in 1, 2:
            # Rounds are short and paired, since the machine's speed drifts by more than the difference.
            pairs = [
                [measure("tilery", file, inputs, threads, 0.4) for file in files.values()] for _ in range(7)
            ]
            if not relative_error(pairs[0][1].outputs, pairs[0][0].outputs) < TOLERANCE:
                raise SystemExit(f"the two builds differ at {length} tokens")
            static, dynamic = (median(pair[i].median_ms for pair in pairs) for i in (0, 1))
            ratio = median(second.median_ms / first.median_ms for first, second in pairs)
            rows.append([str(length), str(threads), f"{static:.1f}", f"{dynamic:.1f}", f"{ratio:.2f}"])
    return "MiniLM latency, ms", table(["Tokens", "Threads", "Static, ms", "Dynamic, ms", "Ratio"], rows)


def resident_mb() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6


def memory(_: Path) -> tuple[str, str]:
    model, rng, rows = tilery.compile(MODELS["minilm"].fetch()).load(), np.random.default_rng(0), []
    for run in range(1, 10_001):
        model.run(tokens(int(rng.integers(1, 4)), int(rng.integers(1, 25))))
        if run in (100, 1000, 5000, 10_000):
            rows.append([str(run), f"{resident_mb():.1f}"])
    return "MiniLM on random shapes", table(["Runs", "Resident, MB"], rows)


def save_chain(nodes: list[onnx.NodeProto], weights: list[TensorProto], width: int, path: Path) -> None:
    """A model from t0 to the last node's output."""
    first, last = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, ["rows", width])
        for name in ("t0", nodes[-1].output[0])
    )
    graph = helper.make_graph(nodes, "chain", [first], [last], weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)


def peak_of(*arguments: str | Path) -> tuple[float, float]:
    """The seconds and peak resident MB of a command."""
    start = time.perf_counter()
    process = subprocess.Popen([TILERY, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"tilery {arguments[0]} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def huge(folder: Path) -> tuple[str, str]:
    width, layers, rng = 4096, 45, np.random.default_rng(0)
    size = 4 * width * width
    weights = []
    with open(folder / "weights.bin", "wb") as data:
        for i in range(layers):
            data.write((rng.random((width, width), np.float32) - 0.5).tobytes())
            weight = TensorProto(name=f"w{i}", data_type=TensorProto.FLOAT, dims=[width, width])
            weight.data_location = TensorProto.EXTERNAL
            for key, value in ("location", "weights.bin"), ("offset", i * size), ("length", size):
                weight.external_data.add(key=key, value=str(value))
            weights.append(weight)
    nodes = [helper.make_node("MatMul", [f"t{i}", f"w{i}"], [f"t{i + 1}"]) for i in range(layers)]
    save_chain(nodes, weights, width, folder / "huge.onnx")

    seconds, peak = peak_of("compile", folder / "huge.onnx", "-o", folder / "huge.tly", "--quiet")
    before, start = resident_mb(), time.perf_counter()
    model = tilery.load(folder / "huge.tly")
    load_ms, grown = 1e3 * (time.perf_counter() - start), resident_mb() - before
    del model
    row = [f"{layers * size / 1e6:.0f}", f"{seconds:.1f}", f"{peak:.0f}", f"{load_ms:.1f}", f"{grown:.1f}"]
    header = ["Weights, MB", "Compiling, s", "Its peak, MB", "Loading, ms", "Resident after it, MB"]
    return "Huge weights", table(header, [row])


def large(folder: Path) -> tuple[str, str]:
    rows, rng = [], np.random.default_rng(0)
    for count in 2000, 20_000:
        nodes, weights = [], []
        for i in range(count // 5):
            weights.append(onnx.numpy_helper.from_array(rng.random((16, 16), np.float32), f"w{i}"))
            nodes += [
                helper.make_node("MatMul", [f"t{i}", f"w{i}"], [f"a{i}"]),
                helper.make_node("Relu", [f"a{i}"], [f"b{i}"]),
                helper.make_node("Add", [f"b{i}", f"t{i}"], [f"c{i}"]),
                helper.make_node("Softmax", [f"c{i}"], [f"d{i}"]),
                helper.make_node("Mul", [f"d{i}", f"c{i}"], [f"t{i + 1}"]),
            ]
        source = folder / "large.onnx"
        save_chain(nodes, weights, 16, source)
        compiling = median(compile_model(source, {}, folder / "large.tly") for _ in range(3))
        rows.append([str(count), f"{compiling:.2f}", f"{peak_of('check', source)[0]:.2f}"])
    return "Large graphs", table(["Nodes", "Compiling, s", "Checking, s"], rows)


def main() -> None:
    parts = {part.__name__: part for part in (latency, memory, huge, large)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    add_write_option(parser)
    arguments = parser.parse_args()
    for name in arguments.parts:
        with tempfile.TemporaryDirectory() as folder:
            show(*parts[name](Path(folder)), arguments.write)


if __name__ == "__main__":
    main()
