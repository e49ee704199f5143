"""What tuning gains, and guided search beside random search. It needs a quiet machine.

The tuner picks its winners by their times, so its own figure is too kind. Every gain here is measured afresh:
the artifacts take turns in a process that had no part in the search.
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path
from statistics import median, quantiles
from typing import Any

import tilery
from commands import TILERY, Subject, compile_model, output_of
from models import MODELS, TOLERANCE, relative_error
from tables import add_write_option, show, table

PARTS = ["budget", "search"]
BATCHES = 12  # each loads the artifacts anew, since their place in memory matters
SECONDS_PER_BATCH = 1.0  # for each artifact
RUNS_PER_TURN = 3


def tuned(subject: Subject, label: str, *flags: str) -> tuple[Path, Any]:
    """The artifact, and the tuner's summary."""
    print(f"Tuning {subject.name}: {' '.join(flags)}", file=sys.stderr)
    dims = MODELS[subject.name].dims
    db, artifact = (subject.artifact.with_suffix(f".{label}.{suffix}") for suffix in ("jsonl", "tly"))
    options = [
        f"--db={db}",
        f"--inputs={subject.inputs}",
        *(f"--dim={name}={size}" for name, size in dims.items()),
    ]
    summary = json.loads(output_of(TILERY, "tune", subject.source, "--json", *options, *flags))
    print(f"The tuner's figure is {summary['speedup'] - 1:.1%}", file=sys.stderr)
    compile_model(subject.source, dims, artifact, f"--db={db}")
    return artifact, summary


def turn(model: tilery.Model, inputs: Any) -> float:
    times = []
    for _ in range(1 + RUNS_PER_TURN):
        start = time.perf_counter()
        model.run(inputs)
        times.append(time.perf_counter() - start)
    return median(times[1:])


def gains(subject: Subject, artifacts: list[Path]) -> list[str]:
    """Over the default: the median of the batches, and their quartiles."""
    inputs = MODELS[subject.name].inputs()
    batches: list[list[float]] = [[] for _ in artifacts]
    for _ in range(BATCHES):
        models = [tilery.load(path.read_bytes()) for path in [subject.artifact, *artifacts]]
        if not all(relative_error(each.run(inputs), models[0].run(inputs)) < TOLERANCE for each in models):
            sys.exit(f"tuning has changed the results of {subject.name}")
        rounds, end = [], time.perf_counter() + SECONDS_PER_BATCH * len(models)
        while time.perf_counter() < end:
            rounds.append([turn(model, inputs) for model in models])
        for i, ratios in enumerate(batches, 1):
            ratios.append(median(times[0] / times[i] for times in rounds) - 1)
    return ["**{1:.1%}** ({0:.1%} to {2:.1%})".format(*quantiles(ratios)) for ratios in batches]


def budget_row(subject: Subject, budget: str) -> list[str]:
    artifact, summary = tuned(subject, "budget", f"--budget={budget}")
    changed = sum(kernel["speedup"] != 1 for kernel in summary["kernels"])
    counts = [f"{summary[name]:.0f}" for name in ("seconds", "trials", "failures")]
    own = f"{summary['speedup'] - 1:.1%}"
    return [
        subject.name,
        *counts,
        f"{changed} of {len(summary['kernels'])}",
        own,
        *gains(subject, [artifact]),
    ]


def typical_trial(db: Path) -> str:
    """The median of the candidates' times over their defaults'."""
    records = map(json.loads, db.read_text().splitlines())
    ratios = {
        (each["kernel"], *each["schedule"]): each["ratio"] for each in records if each["kind"] == "trial"
    }
    return f"{median(ratios.values()):.2f}"


def search_row(subject: Subject, trials: int) -> list[str]:
    searches = [
        tuned(subject, name, f"--search={name}", f"--trials={trials}", "--budget=2h")
        for name in ("guided", "random")
    ]
    candidates = (sum(kernel["candidates"] for kernel in summary["kernels"]) for _, summary in searches)
    artifacts = [artifact for artifact, _ in searches]
    typical = " / ".join(typical_trial(artifact.with_suffix(".jsonl")) for artifact in artifacts)
    return [subject.name, " / ".join(map(str, candidates)), typical, *gains(subject, artifacts)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=["mobilenet-v2", "resnet50", "minilm"])
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--budget", default="10m", help="for each model")
    parser.add_argument(
        "--trials", type=int, default=12, help="for each kernel, in the comparison of searches"
    )
    parser.add_argument("--keep", type=Path, help="an empty folder for the records and the artifacts")
    add_write_option(parser)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        subjects = [Subject(name, MODELS[name], arguments.keep or Path(folder)) for name in arguments.models]
        if "budget" in arguments.parts:
            header = [
                "Model",
                "Seconds",
                "Trials",
                "Failures",
                "Kernels changed",
                "The tuner's figure",
                "Gain",
            ]
            rows = [budget_row(subject, arguments.budget) for subject in subjects]
            show("Tuning", table(header, rows), arguments.write)
        if "search" in arguments.parts:
            rows = [search_row(subject, arguments.trials) for subject in subjects]
            header = ["Model", "Candidates", "Their median time", "Gain, guided", "Gain, random"]
            show("Searches", table(header, rows), arguments.write)


if __name__ == "__main__":
    main()
