from dataclasses import dataclass


@dataclass(frozen=True)
class BenchmarkResult:
    """Seconds for one run. `results` has the mean of each repeat, and the last repeat had `number` runs."""

    results: tuple[float, ...]
    number: int
    mean: float
    median: float
    min: float
    max: float
    std: float
    p99: float

    def __str__(self) -> str:
        names = "mean", "median", "max", "min", "std", "p99"
        heading = "".join(f"{name + ' (ms)':>14}" for name in names)
        return heading + "\n" + "".join(f"{1000 * getattr(self, name):14.4f}" for name in names)
