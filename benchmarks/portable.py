"""One artifact with every x86-64 level, beside an artifact for each. It needs a quiet machine."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from statistics import median

from commands import RUNNER, compile_model, output_of
from models import MODELS
from tables import add_write_option, show, table

LEVELS = ["x86-64-v4", "x86-64-v3", "x86-64-v2"]
ROUNDS = 5


def latency(artifact: Path, level: str) -> float:
    printed = output_of(
        RUNNER, "bench", artifact, "--json", "--threads=1", "--seconds=0.5", f"--variant={level}"
    )
    return float(json.loads(printed)["median_ms"])


def slowdown(portable: Path, single: Path, level: str) -> str:
    try:
        return f"{median(latency(portable, level) / latency(single, level) for _ in range(ROUNDS)):.2f}"
    except subprocess.CalledProcessError:
        return "cannot run"


def row(name: str, folder: Path) -> list[str]:
    model, portable = MODELS[name], folder / "portable.tly"
    seconds = compile_model(model.fetch(), model.dims, portable, "--target=portable")
    singles = [folder / f"{level}.tly" for level in LEVELS]
    for level, single in zip(LEVELS, singles, strict=True):
        compile_model(model.fetch(), model.dims, single, f"--target=llvm -mcpu={level}")
    size = portable.stat().st_size
    ratios = [slowdown(portable, single, level) for level, single in zip(LEVELS, singles, strict=True)]
    return [name, f"{seconds:.1f}", f"{size / 1e6:.1f}", f"{size / singles[0].stat().st_size:.2f}", *ratios]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--models", nargs="+", choices=MODELS, default=["resnet18", "resnet50", "mobilenet-v2", "minilm"]
    )
    add_write_option(parser)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        rows = [row(name, Path(folder)) for name in arguments.models]
    header = ["Model", "Compiling, s", "Size, MB", "Over v4's", "Latency, v4", "v3", "v2"]
    show("Portable", table(header, rows), arguments.write)


if __name__ == "__main__":
    main()
