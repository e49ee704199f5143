"""Compares Tilery with other engines, and prints Markdown tables. It needs a quiet machine.

Engines take turns, each in a new process, so that a change in the machine's speed falls on all alike. A
figure is the median over the rounds, and a speed-up is the median of the rounds' ratios. Every round's
outputs are checked.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean, median

from chart import chart
from commands import TILERY, Subject, compile_model, output_of
from engines import Measurement, measure
from models import MODELS, OTHERS, ROOT, SUITE, TOLERANCE, relative_error
from tables import PAGE, add_write_option, show, table

REFERENCE = "onnxruntime"
PEERS = [REFERENCE, "openvino"]
ENGINES = ["tilery", *PEERS]
SERVED = ["resnet50", "mobilenet-v2", "minilm"]


@dataclass
class Race:
    """One model's rounds, by engine."""

    rounds: dict[str, list[Measurement]]

    def figure(self, engine: str, name: str) -> float:
        return float(median(getattr(measurement, name) for measurement in self.rounds[engine]))

    def figures(self, name: str, digits: int) -> list[str]:
        return [f"{self.figure(engine, name):.{digits}f}" for engine in self.rounds]

    def ratio(self, peer: str, name: str) -> float:
        pairs = zip(self.rounds[peer], self.rounds["tilery"], strict=True)
        return float(median(getattr(theirs, name) / getattr(ours, name) for theirs, ours in pairs))

    def speedup(self) -> float:
        return min(self.ratio(peer, "median_ms") for peer in PEERS)

    def error(self, engine: str) -> float:
        expected = self.rounds[REFERENCE][0].outputs
        return max(relative_error(measurement.outputs, expected) for measurement in self.rounds[engine])


def race(
    subject: Subject, engines: list[str], threads: int, arguments: argparse.Namespace, callers: int = 1
) -> Race:
    print(f"Measuring {subject.name} on {threads} thread(s)", file=sys.stderr)
    model, result = MODELS[subject.name], Race({engine: [] for engine in engines})
    seconds = arguments.seconds * (1 if callers == 1 else 3)
    for _ in range(arguments.rounds):
        for engine, rounds in result.rounds.items():
            file = subject.artifact if engine == "tilery" else subject.source
            rounds.append(measure(engine, file, model.inputs(), threads, seconds, model.dims, callers))
    for engine in engines:
        if not result.error(engine) < TOLERANCE:
            sys.exit(f"{engine} differs from {REFERENCE} on {subject.name} by {result.error(engine):.1e}")
    return result


def latency_table(races: dict[str, list[Race]], threads: list[int]) -> str:
    header = ["Model"] + [
        cell for count in threads for cell in (f"Tilery, {count}", "ORT", "OpenVINO", "Speed-up")
    ]
    rows = [
        [name]
        + [cell for race in row for cell in (*race.figures("median_ms", 1), f"**{race.speedup():.2f}**")]
        for name, row in races.items()
    ]
    means = [
        geometric_mean(race.speedup() for race in column) for column in zip(*races.values(), strict=True)
    ]
    return table(
        header,
        [*rows, ["Geometric mean"] + [cell for mean in means for cell in ("", "", "", f"**{mean:.2f}**")]],
    )


def weight_mb(artifact: Path) -> float:
    return float(json.loads(output_of(TILERY, "inspect", artifact, "--json"))["weight_bytes"]) / 1e6


def cost_row(subject: Subject, race: Race, threads: int, folder: Path) -> list[str]:
    compile_model(subject.source, MODELS[subject.name].dims, folder / "direct.tly", "--no-winograd")
    report = subject.profile(threads, 1, "--roofline")
    totals, peak = report["device_metrics"]["cpu0"], report["configuration"]["Peak FLOP/s"]
    possible = peak * race.figure("tilery", "median_ms") / 1e3
    return [
        subject.name,
        f"{subject.compile_seconds:.1f}",
        " / ".join(race.figures("startup_ms", 0)),
        " / ".join(race.figures("peak_mb", 0)),
        f"{weight_mb(subject.artifact) - weight_mb(folder / 'direct.tly'):.0f}",
        f"{totals['Estimated FLOPs'] / possible:.0%} ({totals['Nominal FLOPs'] / possible:.0%})",
        f"{race.error('tilery'):.0e}",
    ]


def describe_setup(folder: Path) -> str:
    cpu = json.loads(output_of(TILERY, "inspect", folder / "direct.tly", "--json"))["variants"][0]["name"]
    output_of("strip", "-o", folder / "stripped.so", ROOT / "build/lib/libtilery_runtime.so")
    kilobytes = (folder / "stripped.so").stat().st_size / 1e3
    return (
        f"The CPU is `{cpu}`, and the peers are ONNX Runtime (ORT) {version('onnxruntime')} and OpenVINO "
        f"{version('openvino')}.\nThe stripped runtime library is {kilobytes:.0f} kB.\n"
    )


def suite(arguments: argparse.Namespace, folder: Path) -> None:
    races, costs = {}, []
    for name in arguments.models or SUITE:
        subject = Subject(name, MODELS[name], folder)
        races[name] = [race(subject, ENGINES, threads, arguments) for threads in arguments.threads]
        costs.append(cost_row(subject, races[name][0], arguments.threads[0], folder))
        subject.artifact.unlink()
    show("Setup", describe_setup(folder), arguments.write)
    show("Latency, ms", latency_table(races, arguments.threads), arguments.write)
    header = ["Model", "Compiling, s", "Load and first call, ms", "Peak memory, MB", "Winograd's weights, MB"]
    show("Costs", table([*header, "Share of peak", "Error"], costs), arguments.write)
    if arguments.write:
        speedups = {name: [race.speedup() for race in row] for name, row in races.items()}
        series = [f"{count} thread{'s' * (count > 1)}" for count in arguments.threads]
        title = "Speed-up over the faster of ONNX Runtime and OpenVINO"
        PAGE.with_name("speed.svg").write_text(chart(title, series, speedups))


def others(arguments: argparse.Namespace, folder: Path) -> None:
    races = {}
    for name in arguments.models or OTHERS:
        subject = Subject(name, MODELS[name], folder)
        races[name] = [race(subject, ENGINES, threads, arguments) for threads in arguments.threads]
    show("Other models, ms", latency_table(races, arguments.threads), arguments.write)


def server(arguments: argparse.Namespace, folder: Path) -> None:
    rows = []
    for name in arguments.models or SERVED:
        subject = Subject(name, MODELS[name], folder)
        for callers in 2, 8:
            result = race(subject, ["tilery", REFERENCE], max(arguments.threads), arguments, callers)
            ratio = f"**{1 / result.ratio(REFERENCE, 'calls_per_second'):.2f}**"
            rows.append(
                [
                    name,
                    str(callers),
                    *result.figures("calls_per_second", 1),
                    ratio,
                    *result.figures("p99_ms", 0),
                ]
            )
    header = ["Model", "Callers", "Tilery, calls/s", "ORT", "Ratio", "Tilery's p99, ms", "ORT's"]
    show("Server", table(header, rows), arguments.write)


def tvm(arguments: argparse.Namespace, _: Path) -> None:
    rows = []
    for name in arguments.models or SUITE:
        model = MODELS[name]
        try:
            theirs = measure("tvm", model.fetch(), model.inputs(), 1, 0)
        except subprocess.CalledProcessError:
            rows.append([name, "fails", "", ""])
            continue
        error = relative_error(
            theirs.outputs, measure(REFERENCE, model.fetch(), model.inputs(), 1, 0).outputs
        )
        compiling = (theirs.startup_ms - theirs.median_ms) / 1e3
        rows.append([name, f"{theirs.median_ms:.0f}", f"{compiling:.0f}", f"{error:.0e}"])
    show(
        "TVM",
        table([f"apache-tvm {version('apache-tvm')}", "Latency, ms", "Compiling, s", "Error"], rows),
        arguments.write,
    )


def main() -> None:
    parts: dict[str, Callable[[argparse.Namespace, Path], None]] = {
        part.__name__: part for part in (suite, others, server, tvm)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=["suite"])
    parser.add_argument("--models", nargs="+", choices=MODELS, help="in place of each part's own")
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=1, help="for each engine in each round")
    add_write_option(parser)
    arguments = parser.parse_args()
    for name in arguments.parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](arguments, Path(folder))


if __name__ == "__main__":
    main()
