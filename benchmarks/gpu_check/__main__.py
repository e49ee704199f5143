"""Checks the bundle's values against NumPy's, times it beside PyTorch, and runs it under a sanitizer."""

import argparse
import json
import math
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np

from .cases import CASES, CUDA_LIBRARIES, TOLERANCES, Case
from .nvidia_libraries import with_nvidia_libraries
from .with_numpy import expected

FOLDER = Path(__file__).resolve().parent
VERSION = 1  # of the results


@dataclass(frozen=True)
class Sanitizer:
    name: str
    command: list[str]
    takes_every_case: bool = False  # and not only the small ones of Tilery's own kernels


def compute_sanitizer(tool: str, takes_every_case: bool = False) -> Sanitizer:
    return Sanitizer(tool, ["compute-sanitizer", "--tool", tool, "--error-exitcode", "9"], takes_every_case)


SANITIZERS = {
    "cuda": [compute_sanitizer("memcheck", True), *map(compute_sanitizer, ["racecheck", "synccheck"])],
    "opencl": [Sanitizer("oclgrind", ["oclgrind", "--check-api", "--data-races", "--uniform-writes"])],
}


@dataclass
class Measurement:
    milliseconds: float
    error: float | None  # relative L2; None if the shape is wrong or the error is not finite


@dataclass
class Results:
    target: str
    version: int = VERSION
    seconds: float = 0
    pytorch: str = ""
    cases: dict[str, dict[str, Measurement]] = field(default_factory=dict)  # by case, and then library
    passed_sanitizers: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


def relative_error(output: np.ndarray, reference: np.ndarray) -> float | None:
    if output.shape != reference.shape:
        return None
    error = float(np.linalg.norm(output - reference) / np.linalg.norm(reference))
    return error if math.isfinite(error) else None


class Check:
    def __init__(self, target: str, cases: list[Case], seconds: float, scratch: Path) -> None:
        self.results = Results(target, cases={case.name: {} for case in cases})
        self.cases, self.scratch = cases, scratch
        self.start = time.monotonic()
        self.end = self.start + seconds

    def fail(self, what: str, why: str) -> None:
        self.results.failures.append(f"{what}: {why}")
        print(f"FAILED {what}: {why}", flush=True)

    def run(self, what: str, command: Sequence[str | Path], share: float) -> str | None:
        """It may take that share of the time that is left. Returns what it printed, or None if it failed."""
        limit = share * (self.end - time.monotonic())
        # PyTorch finds its own copies, which must not be mixed with a toolkit's.
        environment = None if what.endswith("pytorch") else with_nvidia_libraries(os.environ)
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            # In a group of its own, since a sanitizer starts further processes.
            process = subprocess.Popen(
                command, cwd=FOLDER.parent, env=environment, stdout=log, stderr=log, start_new_session=True
            )
            try:
                outcome = f"exit status {process.wait(limit)}"
            except subprocess.TimeoutExpired:
                outcome = f"not finished after {max(limit, 0):.0f} s"
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
            log.seek(0)
            printed = log.read().strip()
        if process.wait() == 0:
            return printed
        self.fail(what, f"{outcome}\n{printed[-2000:]}")
        return None

    def worker(self, library: str, cases: list[Case]) -> list[str | Path]:
        return [sys.executable, "-m", f"{FOLDER.name}.with_{library}", *(case.name for case in cases)]

    def measure(self, library: str, cases: list[Case], share: float) -> str | None:
        (self.scratch / library).mkdir(exist_ok=True)
        what = f"{cases[0].name} in {library}" if len(cases) == 1 else library
        return self.run(what, [*self.worker(library, cases), "--results", self.scratch / library], share)

    def compare(self, case: Case) -> None:
        """PyTorch's values are checked too: its time means something only if it does the same work."""
        reference = expected(case)
        for path in self.scratch.glob(f"*/{case.name}.npz"):
            with np.load(path) as saved:
                measured = Measurement(
                    1e3 * float(saved["seconds"]), relative_error(saved["output"], reference)
                )
            path.unlink()
            self.results.cases[case.name][path.parent.name] = measured
            if measured.error is None or measured.error > TOLERANCES[case.precision]:
                self.fail(f"{case.name} in {path.parent.name}", f"wrong values (error {measured.error})")

    def sanitize(self, sanitizer: Sanitizer, share: float) -> None:
        program, *options = sanitizer.command
        toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
        found = shutil.which(program) or shutil.which(program, path=toolkit)
        if not found:
            return self.fail(sanitizer.name, f"{program} is missing; install it, or pass --skip sanitizers")
        cases = [
            case for case in self.cases if (case.is_small and not case.libs) or sanitizer.takes_every_case
        ]
        if not cases:
            return None
        printed = self.run(sanitizer.name, [found, *options, *self.worker("tilery", cases)], share)
        # Oclgrind's status is the program's own, and compute-sanitizer's ignores warnings.
        if printed and any(not is_harmless(line) for line in printed.splitlines()):
            self.fail(sanitizer.name, printed[:2000])
        elif printed is not None:
            self.results.passed_sanitizers.append(sanitizer.name)
            print(f"{sanitizer.name} finds nothing in {len(cases)} cases", flush=True)
        return None


def is_harmless(line: str) -> bool:
    return line.endswith("COMPUTE-SANITIZER") or " SUMMARY: 0 " in line


def row(*cells: str) -> str:
    return f"{cells[0]:36}" + "".join(f"{cell:>12}" for cell in cells[1:])


def row_of(case: Case, results: Results) -> str:
    ours, theirs = (results.cases[case.name].get(library) for library in ("tilery", "pytorch"))
    native = results.cases.get(case.native_name, {}).get("tilery") if case.libs else None
    return row(
        case.name,
        f"{ours.error:.1e}" if ours and ours.error is not None else "-",
        *(f"{one.milliseconds:.3f}" if one else "-" for one in (ours, theirs)),
        f"{theirs.milliseconds / ours.milliseconds:.2f}" if ours and theirs else "-",
        str(case.aim or ""),
        f"{native.milliseconds / ours.milliseconds:.2f}" if ours and native else "",
    )


def perform(check: Check, skipped: list[str]) -> None:
    results = check.results
    if "pytorch" not in skipped and (printed := check.measure("pytorch", check.cases, share=1 / 3)):
        results.pytorch = printed.splitlines()[0]
        print(f"PyTorch {results.pytorch}")
    print(row("Case", "Error", "Tilery ms", "PyTorch ms", "Speed-up", "Aim", "Over native"))
    for case in check.cases:
        if check.measure("tilery", [case], share=1 / 4) is not None:
            check.compare(case)
        print(row_of(case, results), flush=True)
    sanitizers = [] if "sanitizers" in skipped else SANITIZERS.get(results.target.split()[0], [])
    for position, sanitizer in enumerate(sanitizers):
        check.sanitize(sanitizer, share=1 / (len(sanitizers) - position))
    results.seconds = time.monotonic() - check.start


def main() -> int:
    parser = argparse.ArgumentParser(prog=f"python3 -m {FOLDER.name}", description=__doc__)
    parser.add_argument("--only", default="", metavar="TEXT", help="the cases whose names hold this")
    parser.add_argument(
        "--skip", action="append", default=[], choices=["pytorch", "sanitizers", *CUDA_LIBRARIES]
    )
    parser.add_argument("--seconds", type=float, default=450, help="the limit for it all (default: 450)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results there")
    arguments = parser.parse_args()
    if not (FOLDER / "target.txt").exists():
        parser.error("this is not a bundle; `make gpu-check` makes one")
    target = (FOLDER / "target.txt").read_text().strip()
    cases = [
        case for name, case in CASES.items() if arguments.only in name and (FOLDER / f"{name}.tly").exists()
    ]
    cases = [case for case in cases if case.libs not in arguments.skip]
    if not cases:
        parser.error(f"no case in the bundle has {arguments.only!r} in its name")

    print(f"Tilery for {target}", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        check = Check(target, cases, arguments.seconds, Path(scratch))
        perform(check, arguments.skip)
    results = check.results
    if arguments.json:
        arguments.json.write_text(json.dumps(asdict(results), indent=1) + "\n")
    print(f"{len(results.failures)} failures in {results.seconds:.0f} s")
    return 1 if results.failures else 0


if __name__ == "__main__":
    sys.exit(main())
