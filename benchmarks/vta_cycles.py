"""ResNet-18's convolutions in VTA's cycle model. The cycles are the same on every machine."""

import argparse
import math
from dataclasses import dataclass

import numpy as np

import tilery
from chart import COLOURS, picture, text
from integer_layers import IntegerNet
from models import ROOT
from tables import add_write_option, show, table
from tilery import vta

PLOT = ROOT / "docs/vta-sweep.svg"
DEFAULT = "sim_1x16_i8w8a32_15_15_18_17"
# The buffers for inputs, weights and sums, as powers of two times the default design's.
SCALES = range(-5, 1)
BLOCKS = 8, 16, 32


@dataclass(frozen=True)
class Layer:
    side: int
    inputs: int
    outputs: int
    kernel: int
    stride: int
    uses: int


LAYERS = {
    "C2": Layer(56, 64, 64, 3, 1, 4),
    "C3": Layer(56, 64, 128, 3, 2, 1),
    "C4": Layer(56, 64, 128, 1, 2, 1),
    "C5": Layer(28, 128, 128, 3, 1, 3),
    "C6": Layer(28, 128, 256, 3, 2, 1),
    "C7": Layer(28, 128, 256, 1, 2, 1),
    "C8": Layer(14, 256, 256, 3, 1, 3),
    "C9": Layer(14, 256, 512, 3, 2, 1),
    "C10": Layer(14, 256, 512, 1, 2, 1),
    "C11": Layer(7, 512, 512, 3, 1, 3),
}


def count(layer: Layer, design: str, threads: bool = True) -> tuple[int, int]:
    """The GEMM steps and the cycles of a run whose result is checked."""
    net = IntegerNet()
    x = net.input(1, layer.inputs, layer.side, layer.side)
    y = net.conv(x, layer.outputs, [layer.kernel] * 2, [layer.stride] * 2, relu=True)
    model = tilery.compile(
        net.model(y), f"vta -model={design} -virtual-threads={int(threads)}", ties="up"
    ).load()
    vta.clear_stats()
    np.testing.assert_array_equal(model.run(net.inputs)[y.name], y.steps)
    return vta.stats()["gemm_counter"], vta.stats()["cycle_count"]


def layers_table() -> str:
    def cells(counted: tuple[int, ...]) -> list[str]:
        steps, threaded, plain = counted
        return [
            f"{steps:,}",
            f"{threaded:,}",
            f"{steps / threaded:.1%}",
            f"{plain:,}",
            f"{steps / plain:.1%}",
        ]

    rows, total = [], np.zeros(3, np.int64)
    for name, layer in LAYERS.items():
        counted = (*count(layer, DEFAULT), count(layer, DEFAULT, threads=False)[1])
        shape = [str(layer.side), f"{layer.inputs}-{layer.outputs}", str(layer.kernel), str(layer.stride)]
        rows.append([name, *shape, str(layer.uses), *cells(counted)])
        total += np.array(counted) * layer.uses * (layer.kernel == 3)
    uses = sum(layer.uses for layer in LAYERS.values() if layer.kernel == 3)
    rows.append(["Together", "", "", "3", "", str(uses), *cells(tuple(total))])
    return table(
        [
            "Layer",
            "Side",
            "Channels",
            "Window",
            "Stride",
            "Uses",
            "GEMM steps",
            "Cycles",
            "Busy",
            "Without threads",
            "Busy",
        ],
        rows,
    )


def sweep(block: int) -> list[tuple[float, float]]:
    """KiB of buffers, and millions of cycles for all the layers. Buffers grow with their tiles."""
    points = []
    wider = int(math.log2(block / 16))
    for scale in SCALES:
        sizes = 15 + scale + wider, 18 + scale + 2 * wider, 17 + scale + wider
        design = f"sim_1x{block}_i8w8a32_15_" + "_".join(map(str, sizes))
        cycles = sum(count(layer, design)[1] * layer.uses for layer in LAYERS.values())
        points.append((sum(2**size for size in sizes) / 1024, cycles / 1e6))
        print(f"{design}: {cycles:,} cycles", flush=True)
    return points


def plot(curves: dict[int, list[tuple[float, float]]]) -> str:
    """Both axes are logarithmic."""
    left, top, width, height = 60, 40, 540, 280
    xs, ys = ([math.log2(point[axis]) for points in curves.values() for point in points] for axis in (0, 1))
    across, down = (range(math.floor(min(logs)), math.ceil(max(logs)) + 1) for logs in (xs, ys))

    def place(size: float, cycles: float) -> tuple[float, float]:
        x, y = (
            (math.log2(size) - across[0]) / (len(across) - 1),
            (down[-1] - math.log2(cycles)) / (len(down) - 1),
        )
        return left + width * x, top + height * y

    parts = [text(left, 20, "Millions of modelled cycles for the 19 inner convolutions of ResNet-18")]
    for log in down:
        y = place(1, 2**log)[1]
        parts += [
            f'<path d="M{left} {y:.0f}h{width}" stroke="#ddd"/>',
            text(left - 8, y + 4, f"{2**log:g}", "end"),
        ]
    parts += [text(place(2**log, 1)[0], top + height + 18, f"{2**log:g}", "middle") for log in across]
    parts.append(
        text(left + width / 2, top + height + 38, "KiB of buffers for inputs, weights and sums", "middle")
    )
    for colour, (block, points) in zip(COLOURS, curves.items(), strict=True):
        placed = [place(*point) for point in points]
        line = " ".join(f"{x:.0f},{y:.0f}" for x, y in placed)
        parts.append(f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts += [f'<circle cx="{x:.0f}" cy="{y:.0f}" r="3" fill="{colour}"/>' for x, y in placed]
        parts.append(text(placed[-1][0] + 8, placed[-1][1] + 4, f"block {block}"))
    return picture(left + width + 50, top + height + 50, parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-sweep", action="store_true", help="only the default design")
    add_write_option(parser)
    arguments = parser.parse_args()
    show("VTA", layers_table(), arguments.write)
    if arguments.no_sweep:
        return
    drawn = plot({block: sweep(block) for block in BLOCKS})
    (PLOT if arguments.write else ROOT / "build" / PLOT.name).write_text(drawn)


if __name__ == "__main__":
    main()
