"""Compiles the GPU check's cases, and packs them with the runtime and the check's scripts."""

import argparse
import shutil
import tarfile
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import tilery
from tilery import ops

from .cases import CASES, CUDA_LIBRARIES, Case
from .layers import Layers, Tensor

FOLDER = Path(__file__).resolve().parent
BUILD = FOLDER.parents[1] / "build"
MOST_BYTES = 50_000_000


class GraphLayers(Layers):
    def __init__(self, dtype: str) -> None:
        super().__init__(dtype)
        self.builder = tilery.GraphBuilder()

    def constant(self, values: np.ndarray) -> Tensor:
        return self.builder.constant(values.astype(self.dtype))

    def rows(self, table: Tensor, ids: Tensor) -> Tensor:
        return ops.gather(table, ids)

    def convolve(self, x: Tensor, w: Tensor, bias: Tensor, stride: int, padding: int) -> Tensor:
        return ops.conv(x, w, bias, strides=[stride] * 2, pads=[padding] * 4)

    def max_pool(self, x: Tensor) -> Tensor:
        return ops.max_pool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)

    def relu(self, x: Tensor) -> Tensor:
        return ops.relu(x)

    def gelu(self, x: Tensor) -> Tensor:
        return ops.gelu(x)

    def layer_norm(self, x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
        return ops.layer_normalization(x, scale, bias)

    def attention(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        """As exporters write it."""
        return ops.softmax(queries @ keys.transpose(0, 1, 3, 2) * keys.shape[-1] ** -0.5) @ values


def graph_of(case: Case) -> tilery.Graph:
    layers = GraphLayers(case.dtype)
    shapes: list[list[int | str]] = [list(shape) for shape in case.shapes]
    if case.has_symbolic_rows:
        shapes[0][0] = "rows"
    inputs = [layers.builder.input(f"x{i}", shape, case.input_dtype) for i, shape in enumerate(shapes)]
    return layers.builder.finish(y=layers.apply(case.network, inputs))


def target_for(case: Case, target: str) -> tilery.Target:
    if case.precision == "tf32":
        target += " -tf32"
    if case.libs:
        target += f" -libs={case.libs}"
    if case.is_small:
        target += " -multiprocessors=1"  # so that they have tiles like the large cases'
    # The host's code is for the architecture's baseline, and not for this machine's CPU.
    return tilery.Target(target, host="llvm")


def write_bundle(path: Path, target: str, only: str = "", skipped: Sequence[str] = ()) -> None:
    cases = [case for name, case in CASES.items() if only in name and case.libs not in skipped]
    if not target.startswith("cuda"):
        cases = [case for case in cases if case.precision != "tf32" and not case.libs]
    if not cases:
        raise SystemExit(f"no case for {target} has {only!r} in its name")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        for case in cases:
            print(f"Compiling {case.name}", flush=True)
            artifact = tilery.compile(graph_of(case), target_for(case, target))
            if case.libs and all(kernel["backend"] != case.libs for kernel in artifact.report["kernels"]):
                raise SystemExit(f"{case.libs} takes no part of {case.name}")
            artifact.save(folder / f"{case.name}.tly")
        for file in [BUILD / "lib/libtilery_runtime.so.1", *FOLDER.glob("*.py")]:
            if file.name != Path(__file__).name:
                shutil.copy(file, folder)
        (folder / "target.txt").write_text(target + "\n")
        with tarfile.open(path, "w:gz", compresslevel=6) as archive:
            archive.add(folder, FOLDER.name)
    size = path.stat().st_size
    print(f"{path} has {len(cases)} cases in {size / 1e6:.1f} MB")
    if size > MOST_BYTES:
        raise SystemExit(f"that is more than {MOST_BYTES / 1e6:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", default="cuda -arch=sm_90a", help="default: %(default)s")
    parser.add_argument("--only", default="", metavar="TEXT", help="the cases whose names hold this")
    parser.add_argument("--skip", action="append", default=[], choices=CUDA_LIBRARIES)
    parser.add_argument("--output", type=Path, default=BUILD / "gpu_check.tar.gz")
    arguments = parser.parse_args()
    try:
        write_bundle(arguments.output, arguments.target, arguments.only, arguments.skip)
    except (tilery.Error, OSError) as error:
        raise SystemExit(str(error)) from None


if __name__ == "__main__":
    main()
