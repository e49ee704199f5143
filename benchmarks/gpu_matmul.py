"""A matrix product on a GPU as the rules schedule it, beside one thread for each output."""

import argparse
from statistics import median

import numpy as np

import tilery
from tables import add_write_option, show, table
from tilery import te

ROUNDS = 7
THREADS = 64


def product(size: int) -> te.Kernel:
    a, b = te.placeholder((size, size), name="a"), te.placeholder((size, size), name="b")
    k = te.reduce_axis(size)
    return te.Kernel([a, b], te.compute(a.shape, lambda i, j: te.sum(a[i, k] * b[k, j], k), "c"))


def thread_for_each_output(kernel: te.Kernel) -> te.Schedule:
    """Each sums in a register, and neighbours read neighbouring elements."""
    s = te.Schedule(kernel)
    sums = s.cache_write("c", "local")
    block, thread = s.split(s.fuse(*s.loops("c")), THREADS)
    s.compute_at(sums, thread)
    s.bind(block, "blockIdx.x")
    s.bind(thread, "threadIdx.x")
    return s


def measure(target: tilery.Target, size: int) -> list[str]:
    kernel = product(size)
    x, y = np.random.default_rng(0).standard_normal((2, size, size), np.float32)
    both = [te.build(thread_for_each_output(kernel), target), te.build(kernel, target)]
    for function in both:
        np.testing.assert_allclose(function(x, y), x @ y, atol=1e-3)
    timers = [function.model.time_evaluator(number=1, repeat=3) for function in both]
    rounds = [[timer(x, y).median for timer in timers] for _ in range(ROUNDS)]
    plain, scheduled = (median(times) for times in zip(*rounds, strict=True))
    ratio = median(first / second for first, second in rounds)
    return [
        f"{plain * 1e3:.1f}",
        f"{scheduled * 1e3:.1f}",
        f"{2 * size**3 / scheduled / 1e9:.1f}",
        f"{ratio:.2f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--targets", nargs="+", default=["opencl"])
    parser.add_argument("--sizes", nargs="+", type=int, default=[256, 1000, 1024])
    add_write_option(parser)
    arguments = parser.parse_args()
    rows = [
        [target, str(size), *measure(tilery.Target(target), size)]
        for target in arguments.targets
        for size in arguments.sizes
    ]
    header = ["Target", "Size", "A thread for each output, ms", "Scheduled, ms", "GFLOP/s", "Speed-up"]
    show("Matrix product on a GPU", table(header, rows), arguments.write)


if __name__ == "__main__":
    main()
