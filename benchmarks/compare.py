"""Compares Tilery with other engines, and prints Markdown tables.

Outputs are checked before anything is timed. Engines then take turns, each in a new process, so that a
change in the machine's speed falls on all alike. A figure is the median over the rounds.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from engines import ENGINES, Measurement, measure
from models import MODELS, ROOT, TOLERANCE, Arrays, relative_error

REFERENCE = "onnxruntime"
PEERS = [engine for engine in ENGINES if engine != "tilery"]


def compile_model(source: Path, dims: dict[str, int], artifact: Path) -> float:
    """Returns the seconds that the whole command took."""
    flags = [f"--dim={name}={size}" for name, size in dims.items()]
    start = time.perf_counter()
    subprocess.run(
        [ROOT / "build/bin/tilery", "compile", source, "-o", artifact, "--quiet", *flags], check=True
    )
    return time.perf_counter() - start


def check_outputs(files: dict[str, Path], inputs: Arrays, threads: int) -> float:
    """Returns Tilery's error."""
    outputs = {engine: measure(engine, file, inputs, threads, 0).outputs for engine, file in files.items()}
    errors = {engine: relative_error(outputs[engine], outputs[REFERENCE]) for engine in files}
    for engine, error in errors.items():
        if not error < TOLERANCE:
            sys.exit(f"{engine} differs from {REFERENCE} on {files[engine]}: relative error {error:.1e}")
    return errors["tilery"]


def cells(figures: dict[str, float]) -> list[str]:
    ratio = figures["tilery"] / min(figures[peer] for peer in PEERS)
    return [*(f"{figures[engine]:.1f}" for engine in ENGINES), f"{ratio:.2f}"]


def print_table(title: str, header: list[str], rows: list[list[str]]) -> None:
    print(f"\n{title}\n")
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in [header, ["-" * width for width in widths], *rows]:
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) + " |")


def stripped_runtime_size(folder: Path) -> int:
    subprocess.run(
        ["strip", "-o", folder / "stripped.so", ROOT / "build/lib/libtilery_runtime.so"], check=True
    )
    return (folder / "stripped.so").stat().st_size


def compare(arguments: argparse.Namespace, folder: Path) -> None:
    latency, startup, compiling = [], [], []
    for name in arguments.models:
        print(f"Measuring {name}", file=sys.stderr)
        model = MODELS[name]
        source, inputs, artifact = model.fetch(), model.inputs(), folder / f"{name}.tly"
        files = dict.fromkeys(ENGINES, source) | {"tilery": artifact}
        seconds = compile_model(source, model.dims, artifact)
        error = max(check_outputs(files, inputs, threads) for threads in arguments.threads)
        compiling.append([name, f"{seconds:.1f}", f"{artifact.stat().st_size / 1e6:.0f}", f"{error:.1e}"])

        for threads in arguments.threads:
            rounds: dict[str, list[Measurement]] = {engine: [] for engine in files}
            for _ in range(arguments.rounds):
                for engine, file in files.items():
                    rounds[engine].append(measure(engine, file, inputs, threads, arguments.seconds))
            label = [name, str(threads)]
            latency.append(label + cells({e: median(m.median_ms for m in ms) for e, ms in rounds.items()}))
            startup.append(label + cells({e: median(m.startup_ms for m in ms) for e, ms in rounds.items()}))

    header = ["Model", "Threads", *ENGINES, "Ratio to best peer"]
    print_table("Latency, ms", header, latency)
    print_table("Load and first call, ms", header, startup)
    print_table("Compiling", ["Model", "Seconds", "Artifact, MB", "Relative L2 error"], compiling)
    print(f"\nThe stripped runtime library is {stripped_runtime_size(folder) / 1e3:.0f} kB.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=1, help="for each engine in each round")
    with tempfile.TemporaryDirectory() as folder:
        compare(parser.parse_args(), Path(folder))


if __name__ == "__main__":
    main()
