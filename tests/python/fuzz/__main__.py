"""Checks many random graphs: `make fuzz-graphs`. Each failure is shrunk, and saved with its inputs."""

import argparse
import faulthandler
import multiprocessing
import sys
from collections import Counter
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
import onnx

import tilery
from boards import BOARDS
from fuzz.check import Subject, at_other_sizes, shrink
from fuzz.oracle import unsettled
from fuzz.recipes import generate
from samples import BUILD

MOST_SECONDS = 120  # for one seed


def subject_named(name: str) -> Subject:
    return (
        Subject(BOARDS[name].target, tilery.connect(BOARDS[name].remote)) if name in BOARDS else Subject(name)
    )


def check(seed: int, subject: Subject, folder: Path) -> Counter[str]:
    case = generate(seed)
    if not case.nodes:
        return Counter(empty=1)
    others = list(at_other_sizes(case, seed))
    counts = Counter(graphs=1, nodes=len(case.nodes), other_sizes=len(others))
    if fault := subject.fault_in(case, *others):
        small = shrink(fault[0], subject.fault_in)
        onnx.save(small.model(), folder / f"{seed}.onnx")
        np.savez(folder / f"{seed}.npz", **small.arrays(small.inputs))
        operators = " ".join(node.op_type for node in small.nodes)
        print(f"seed {seed}: {operators}: {(subject.fault_in(small) or fault)[1]}", flush=True)
        counts["failures"] += 1
    return counts


def work(seeds: range, target: str, folder: Path, answers: Connection) -> None:
    faulthandler.enable()
    subject = subject_named(target)
    for seed in seeds:
        faulthandler.dump_traceback_later(MOST_SECONDS, exit=True)
        unsettled.clear()
        answers.send(
            check(seed, subject, folder) + Counter({f"unsettled {op}": n for op, n in unsettled.items()})
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", default="cpu", help=f"a target, or one to emulate: {', '.join(BOARDS)}")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--folder", type=Path, default=BUILD / "fuzz", help="for the failures")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    seed, end, counts = arguments.first, arguments.first + arguments.count, Counter()
    # In a child, so that a crash costs one seed.
    while seed < end:
        reader, writer = multiprocessing.Pipe(duplex=False)
        child = multiprocessing.Process(
            target=work, args=(range(seed, end), arguments.target, arguments.folder, writer)
        )
        child.start()
        writer.close()
        try:
            while seed < end:
                counts += reader.recv()
                seed += 1
        except EOFError:
            child.join()
            print(f"seed {seed}: the process ended with {child.exitcode}", flush=True)
            counts["failures"] += 1
            seed += 1
    print(", ".join(f"{count} {what}" for what, count in counts.most_common()))
    sys.exit(counts["failures"] > 0)


if __name__ == "__main__":
    main()
