"""What the programs that run cases share. They are processes apart, since a fault spoils a GPU's context."""

import argparse
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from .cases import CASES, Case

# A function that runs a case and waits for the device, and one that gives the latest output as float32.
Prepared = tuple[Callable[[], object], Callable[[], np.ndarray]]

WARM_UP_RUNS = 3  # by the last, launches are replayed
MEASURED_SECONDS = 0.5


def median_seconds(run: Callable[[], object], case: Case) -> float:
    times: list[float] = []
    end = time.perf_counter() + MEASURED_SECONDS / (10 if case.is_small else 1)
    while not times or time.perf_counter() < end:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def serve(prepare: Callable[[Case], Prepared]) -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("cases", nargs="+", choices=CASES)
    parser.add_argument("--results", type=Path, help="a folder; without it, each case only runs once")
    arguments = parser.parse_args()
    for name in arguments.cases:
        run, output = prepare(CASES[name])
        for _ in range(WARM_UP_RUNS if arguments.results else 1):
            run()
        if arguments.results:
            seconds = median_seconds(run, CASES[name])
            np.savez(arguments.results / f"{name}.npz", seconds=seconds, output=output())
