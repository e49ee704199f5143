"""Quantises ResNet-18, compiles it for VTA and classifies photographs on the simulator: `make demo-vta`."""

import sys
import time

import numpy as np

import tilery
from models import MODELS, ROOT
from photographs import calibration_images, photographs
from tilery import vta


def main() -> None:
    """An argument names a vta_config.json."""
    env = vta.Environment(sys.argv[1]) if len(sys.argv) > 1 else vta.get_env()
    source, quantized = MODELS["resnet18"].fetch(), ROOT / "build/resnet18-int8.onnx"
    in_floats = tilery.compile(source).load()
    name = in_floats.inputs[0].name
    tilery.quantize(source, {name: calibration_images()}, scales="power-of-two").save(quantized)
    artifact = tilery.compile(quantized, env.target, ties="up")
    on_vta, on_cpu = artifact.load(), tilery.compile(quantized, ties="up").load()
    kernels = [kernel for kernel in artifact.report["kernels"] if kernel["backend"] == "vta"]
    convolutions = sum(kernel["calls"] for kernel in kernels if kernel["name"].endswith("conv"))
    print(f"{convolutions} convolutions run on {env.MODEL}")

    images, agreed, exact = photographs(), 0, 0
    for title, image in images.items():
        vta.clear_stats()
        start = time.perf_counter()
        (logits,) = map(np.asarray, on_vta.run({name: image}).values())
        seconds = time.perf_counter() - start
        (integers,), (floats,) = (map(np.asarray, m.run({name: image}).values()) for m in (on_cpu, in_floats))
        agreed += logits.argmax() == floats.argmax()
        exact += np.array_equal(logits, integers)
        print(f"{title:22} class {logits.argmax():3}, in floats {floats.argmax():3} ({seconds:.2f} s)")
    print(f"{vta.stats()['cycle_count']:,} modelled cycles for each")
    print(f"{exact} of {len(images)} have the CPU's bits, and {agreed} the float model's class")
    sys.exit(exact != len(images))


if __name__ == "__main__":
    main()
