"""Code that needs no runtime: its memory, its instructions on Cortex-M under QEMU, and its speed here."""

import argparse
import re
import tempfile
from pathlib import Path
from statistics import median
from timeit import repeat
from typing import Any

import onnx

import tilery
from commands import output_of
from engines import Setup, import_onnxruntime
from models import MODELS
from tables import add_write_option, show, table
from tiny_networks import digits, keyword_spotter, quantized

# The instructions in one tick of each board's timer, when QEMU counts a nanosecond for each.
CPUS = {
    "cortex-m3": 40,
    "cortex-m4": 40,
    "cortex-m55+nodsp": 31.25,
    "cortex-m55+nomve": 31.25,
    "cortex-m55": 31.25,
}
ROUNDS = 9


def flash_and_stack(folder: Path, cpu: str) -> tuple[int, int]:
    """Of the model alone, with what it needs of the C library and libgcc."""
    flags = [f"-mcpu={cpu}", "-mthumb", "-mfloat-abi=softfp", "-std=c99", "-O2", "-fstack-usage"]
    flags += ["-nostartfiles", "--specs=nano.specs", "-Wl,--gc-sections,--entry=net_invoke"]
    output_of("arm-none-eabi-gcc", *flags, *folder.glob("*.c"), "-lm", "-o", folder / "alone.elf")
    code, data = map(int, output_of("arm-none-eabi-size", folder / "alone.elf").splitlines()[1].split()[:2])
    frames = re.findall(r":([\w.]+)\t(\d+)", (folder / "alone.elf-net.su").read_text())
    kernels = max(int(size) for name, size in frames if name != "net_invoke")
    return code + data, kernels + int(dict(frames)["net_invoke"])


def on_microcontroller(model: onnx.ModelProto, cpu: str, folder: Path) -> list[str]:
    manifest = tilery.emit(model, folder, "c", f"c -mcpu={cpu}", name="net")
    printed = output_of("sh", "-c", 'make -s -C "$0" 2>&1', folder / "example")
    instructions = int(re.findall(r"ticks: (\d+)", printed)[0]) * CPUS[cpu]
    flash, stack = flash_and_stack(folder, cpu)
    ends = sum(tensor["largest_bytes"] for tensor in manifest["inputs"] + manifest["outputs"])
    workspace = manifest["pools"][0]["bytes"]
    sizes = [
        str(workspace),
        f"{workspace / manifest['live_bytes']:.3f}",
        str(workspace + ends + stack),
        str(flash),
    ]
    return [f"`{cpu}`", *sizes, f"{instructions / 1e6:.2f}"]


def alternate(runs: list[Any]) -> list[list[float]]:
    return [[run() for run in runs] for _ in range(ROUNDS)]


def timer(model: tilery.Model, inputs: dict[str, Any]) -> Any:
    evaluate = model.time_evaluator(number=1, repeat=15)
    return lambda: evaluate(**inputs).median


def beside_the_vm(name: str, folder: Path) -> list[str]:
    model = MODELS[name]
    manifest = tilery.emit(model.fetch(), folder, "shared", dims=model.dims, name="net")
    both = [tilery.compile(model.fetch(), dims=model.dims).load(), tilery.load(folder / "libnet.so")]
    rounds = alternate([timer(each, model.inputs()) for each in both])
    times = [f"{median(each) * 1e3:.2f}" for each in zip(*rounds, strict=True)]
    workspace = manifest["pools"][0]["bytes"]
    ratio = median(ahead / vm for vm, ahead in rounds)
    return [
        name,
        *times,
        f"{ratio:.2f}",
        f"{workspace / 1e6:.2f}",
        f"{workspace / manifest['live_bytes']:.2f}",
    ]


def in_integers(name: str, folder: Path) -> list[str]:
    model, path = MODELS[name], folder / "quantized.onnx"
    inputs = model.inputs()
    onnx.save(quantized(model.fetch(), {key: x.shape for key, x in inputs.items()}), path)
    peer = import_onnxruntime()(Setup(str(path), threads=1))
    ours = [
        timer(tilery.compile(each, dims=model.dims).load(threads=1), inputs) for each in (model.fetch(), path)
    ]
    rounds = alternate([*ours, lambda: median(repeat(lambda: peer(inputs), number=1, repeat=15))])
    return [name, *(f"{median(each) * 1e3:.1f}" for each in zip(*rounds, strict=True))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="*", choices=MODELS, default=["resnet50", "mobilenet-v2", "minilm"])
    parser.add_argument("--quantized", nargs="*", choices=MODELS, default=["resnet50", "mobilenet-v2"])
    add_write_option(parser)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, spotter = Path(name), keyword_spotter()
        rows = [["DS-CNN, int8", *on_microcontroller(spotter, cpu, folder / cpu)] for cpu in CPUS]
        rows += [
            ["CNN, float", *on_microcontroller(digits(), cpu, folder / f"float {cpu}")]
            for cpu in ("cortex-m3", "cortex-m55")
        ]
        header = [
            "Network",
            "CPU",
            "Workspace",
            "Over live tensors",
            "All RAM",
            "Flash",
            "Instructions, millions",
        ]
        show("Microcontrollers", table(header, rows), arguments.write)

        header = ["Model", "VM, ms", "Ahead of time, ms", "Ratio", "Workspace, MB", "Over live tensors"]
        show(
            "Ahead of time",
            table(header, [beside_the_vm(each, folder) for each in arguments.models]),
            arguments.write,
        )

        header = ["Model", "Float, ms", "Int8, ms", "Int8 in ONNX Runtime, ms"]
        show(
            "Integers",
            table(header, [in_integers(each, folder) for each in arguments.quantized]),
            arguments.write,
        )


if __name__ == "__main__":
    main()
