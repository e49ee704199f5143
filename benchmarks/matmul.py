"""Each step of docs/tutorial.md, beside the automatic schedule and NumPy. It needs a quiet machine."""

import argparse
import contextlib
import io
import os
import tempfile
import time
from collections.abc import Callable
from statistics import median
from typing import Any

import numpy as np

from pages import run_page
from tables import add_write_option, show, table

ROUNDS = 11
SECONDS_PER_TURN = 0.2
# OpenBLAS's idle threads spin for about 0.1 s, and would take a core from the next turn.
SECONDS_TO_SETTLE = 0.3


def seconds_of(call: Callable[..., Any], *arrays: Any) -> float:
    time.sleep(SECONDS_TO_SETTLE)
    times: list[float] = []
    while sum(times) < SECONDS_PER_TURN:
        start = time.perf_counter()
        call(*arrays)
        times.append(time.perf_counter() - start)
    return median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_write_option(parser)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        os.chdir(folder)
        page = run_page("tutorial.md")
    calls = page["built"] | {"NumPy": np.matmul}
    rounds = [
        {name: seconds_of(call, page["x"], page["y"]) for name, call in calls.items()} for _ in range(ROUNDS)
    ]
    rows = []
    for name in calls:
        seconds = median(times[name] for times in rounds)
        speeds = [median(times[peer] / times[name] for times in rounds) for peer in ("automatic", "NumPy")]
        flops = 2 * page["N"] ** 3 / seconds
        rows.append([name, f"{seconds * 1e3:.1f}", f"{flops / 1e9:.1f}", *(f"{each:.3f}" for each in speeds)])
    header = ["Schedule", "ms", "GFLOP/s", "Of the automatic speed", "Of NumPy's"]
    show("Matrix product", table(header, rows), arguments.write)


if __name__ == "__main__":
    main()
