"""Runs each parser's fuzzer in turn. Its corpus, its log and any input that fails stay in build-fuzz/NAME."""

import argparse
import os
import re
import resource
import subprocess
import sys

from seeds import ROOT, SEEDS

BUILD = ROOT / "build-fuzz"
# Inputs differ a thousandfold in cost, and a valid one seldom survives more than two changes.
OPTIONS = ["-entropic_scale_per_exec_time=1", "-mutate_depth=2", "-timeout=25", "-print_final_stats=1"]
# Running a failed input again, by itself, gives the whole stack of each allocation.
SANITIZERS = {"ASAN_OPTIONS": "malloc_context_size=2", "UBSAN_OPTIONS": "print_stacktrace=1"}


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def fuzz(name: str, seconds: int) -> bool:
    corpus, log = BUILD / name / "corpus", BUILD / name / "log.txt"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[name]()):
        (corpus / f"seed-{number}").write_bytes(seed)
    start = cpu_seconds()
    with log.open("w") as output:
        command = [
            str(BUILD / f"tests/fuzz/{name}_fuzzer"),
            *OPTIONS,
            f"-max_total_time={seconds}",
            str(corpus),
        ]
        passed = (
            subprocess.run(command, cwd=corpus.parent, env=SANITIZERS | os.environ, stderr=output).returncode
            == 0
        )
    counts = re.findall(r"number_of_executed_units: (\d+)", log.read_text(errors="replace")) or ["?"]
    verdict = "nothing found" if passed else f"FAILED: see {log.relative_to(ROOT)}"
    print(f"{name:<12}{cpu_seconds() - start:5.0f} s of CPU {counts[-1]:>10} inputs  {verdict}", flush=True)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, required=True, help="for each parser")
    parser.add_argument("parsers", nargs="*", default=list(SEEDS), help=f"of {', '.join(SEEDS)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.parsers) - set(SEEDS):
        parser.error(f"there is no fuzzer for {', '.join(sorted(unknown))}")
    failed = [name for name in arguments.parsers if not fuzz(name, arguments.seconds)]
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
