"""Checks the profiler against independent measurements, and prints Markdown tables. It needs a quiet machine.

The two sides of each comparison take turns, each in a new process. A time or its difference is the median
over the rounds, and a peak is the best. The exit status is 1 if a figure misses its limit.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from commands import Subject, output_of
from models import MODELS, ROOT
from tables import add_write_option, show, table

# 4.1 billion multiply-adds, as torchvision lists for ResNet-50 at 224 x 224.
PUBLISHED_OPERATIONS = {"resnet50": 8.2e9}


def compared(measured: float, expected: float, limit: float, ratio: float | None = None) -> list[str]:
    difference = (ratio or measured / expected) - 1
    verdict = "yes" if abs(difference) <= limit else "NO"
    return [f"{measured:.2f}", f"{expected:.2f}", f"{difference:+.1%}", verdict]


def sum_rows(subject: Subject, arguments: argparse.Namespace) -> list[list[str]]:
    """Whatever the profiler costs while off lies outside the calls, so that share bounds it."""
    rows = []
    for threads in arguments.threads:
        calls, between, benched = [], [], []
        for _ in range(arguments.rounds):
            benched.append(subject.bench_ms(threads, arguments.runs))
            report = subject.profile(threads, arguments.runs)
            calls.append(sum(call["Duration (us)"] for call in report["calls"]) / 1e3)
            between.append(1 - sum(call["Percent"] for call in report["calls"]) / 100)
        ratio = median(ours / theirs for ours, theirs in zip(calls, benched, strict=True))
        figures = compared(median(calls), median(benched), 0.05, ratio)
        rows.append([subject.name, str(threads), *figures, f"{median(between):.2%}"])
    return rows


def count_row(subject: Subject) -> list[str]:
    totals = subject.profile(1, 1, "--roofline")["device_metrics"]["cpu0"]
    executed, nominal = totals["Estimated FLOPs"] / 1e9, totals["Nominal FLOPs"] / 1e9
    published = PUBLISHED_OPERATIONS.get(subject.name)
    figures = compared(nominal, published / 1e9, 0.02) if published else [f"{nominal:.2f}", "", "", ""]
    return [subject.name, f"{executed:.2f}", *figures]


def peak_rows(subject: Subject, arguments: argparse.Namespace, folder: Path) -> list[list[str]]:
    loop = folder / "fma_loop"
    flags = ["-O2", "-march=native", "-ffp-contract=fast", "-fopenmp"]
    output_of("cc", *flags, ROOT / "benchmarks/fma_loop.c", "-o", loop)
    rows = []
    for threads in arguments.threads:
        ours, theirs = [], []
        for _ in range(arguments.rounds):
            ours.append(subject.profile(threads, 1, "--roofline")["configuration"]["Peak FLOP/s"])
            theirs.append(float(output_of(loop, str(threads))))
        rows.append([str(threads), *compared(max(ours) / 1e9, max(theirs) / 1e9, 0.1)])
    return rows


def take_screenshot(subject: Subject, path: Path, folder: Path) -> None:
    page = folder / "profile.html"
    page.write_text(subject.run("profile", 1, "--format=html"), "utf-8")
    flags = ["--headless", "--no-sandbox", "--disable-background-networking", "--hide-scrollbars"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={folder}/browser"]
    command = ["chromium", *flags, "--window-size=1400,1150", f"--screenshot={path}", page.as_uri()]
    subprocess.run(command, capture_output=True, check=True)


def measure(arguments: argparse.Namespace, folder: Path) -> bool:
    """Returns whether every figure is within its limit."""
    subjects = [Subject(name, MODELS[name], folder) for name in arguments.models]
    sums = [row for subject in subjects for row in sum_rows(subject, arguments)]
    counts = [count_row(subject) for subject in subjects]
    peaks = peak_rows(subjects[0], arguments, folder)

    if arguments.screenshot:
        take_screenshot(subjects[0], arguments.screenshot.resolve(), folder)

    header = ["Model", "Threads", "Sum of calls, ms", "bench", "Difference", "Within 5%", "Outside the calls"]
    show("Profiled time, ms", table(header, sums), arguments.write)
    header = ["Model", "Executed GFLOP", "Nominal", "Published", "Difference", "Within 2%"]
    show("Operations", table(header, counts), arguments.write)
    header = ["Threads", "Peak GFLOP/s", "C loop", "Difference", "Within 10%"]
    show("Peak", table(header, peaks), arguments.write)
    return not any("NO" in row for row in [*sums, *counts, *peaks])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=["resnet50", "minilm"])
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--runs", type=int, default=10, help="for each side in each round")
    parser.add_argument("--screenshot", type=Path, metavar="FILE.png", help="of the first model's page")
    add_write_option(parser)
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(0 if measure(parser.parse_args(), Path(folder)) else 1)


if __name__ == "__main__":
    main()
