"""A measured partition, beside Tilery alone and oneDNN wherever it matches. It needs a quiet machine."""

import argparse
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from statistics import median

import tilery
from models import MODELS, Arrays
from tables import add_write_option, show, table

ROUNDS = 60
RUNS = 4


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def times_in_turns(artifacts: list[tilery.Artifact], inputs: Arrays, threads: int) -> list[list[float]]:
    """For each round, each artifact's median. They share one pool, so that none spins beside another."""
    tilery.set_num_threads(threads)
    models = [artifact.load() for artifact in artifacts]

    def turn(model: tilery.Model) -> float:
        model.run(inputs)
        return median(timed(lambda: model.run(inputs)) for _ in range(RUNS))

    return [[turn(model) for model in models] for _ in range(ROUNDS)]


def print_wins(artifact: tilery.Artifact) -> None:
    """The regions where oneDNN, timed alone, beats Tilery's kernels for the same nodes."""
    times: dict[tuple[str, str], dict[str, float]] = {}
    for region in artifact.report["regions"]:
        for each in region, *region["alternatives"]:
            key = each["nodes"][0] if each["nodes"] else "", " ".join(each["operators"])
            times.setdefault(key, {})[each["backend"]] = each["seconds"]
    seen = set()
    for (node, operators), found in times.items():
        if "dnnl" in found and found["dnnl"] < found["native"] and found["dnnl"] not in seen:
            seen.add(found["dnnl"])
            print(
                f"  {operators} at {node}: {found['dnnl'] * 1e6:.0f} us, against {found['native'] * 1e6:.0f}"
            )


def row(name: str, threads: int, folder: Path) -> list[str]:
    db = folder / f"{name}-{threads}.jsonl"
    model, target = MODELS[name], f"cpu -num-cores={threads}"
    path, with_dnnl = model.fetch(), f"{target} -libs=dnnl"
    artifacts = [tilery.compile(path, each, dims=model.dims) for each in (target, with_dnnl)]

    def compile_measured() -> None:
        where = tilery.backends.Measured(threads=threads)
        artifacts[2:] = [tilery.compile(path, with_dnnl, dims=model.dims, partition=where, db=db)]

    first, again = timed(compile_measured), timed(compile_measured)
    rounds = times_in_turns(artifacts, model.inputs(), threads)
    native, dnnl, measured = (median(each) for each in zip(*rounds, strict=True))
    ratio = median(each[2] / each[0 if native < dnnl else 1] for each in rounds)
    taken = Counter(region["backend"] for region in artifacts[2].report["regions"])
    print(f"{name} on {threads}: {artifacts[2].report['covers']}", flush=True)
    print_wins(artifacts[2])
    latencies = [f"{seconds * 1e3:.1f}" for seconds in (native, dnnl, measured)]
    share = f"{taken['dnnl']} of {taken.total()}"
    return [name, str(threads), *latencies, f"{ratio:.2f}", share, f"{first:.0f}", f"{again:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=["resnet50", "minilm"])
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    add_write_option(parser)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        rows = [
            row(name, threads, Path(folder)) for name in arguments.models for threads in arguments.threads
        ]
    header = [
        "Model",
        "Threads",
        "Tilery, ms",
        "oneDNN, ms",
        "Measured, ms",
        "Over the better",
        "Regions on oneDNN",
    ]
    show("Partition", table([*header, "Finding it, s", "From records, s"], rows), arguments.write)


if __name__ == "__main__":
    main()
