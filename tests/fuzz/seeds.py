"""The inputs that each fuzzer starts from, made from the stored formats, the tags and ONNX's own tests."""

import io
import json
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx

ROOT = Path(__file__).resolve().parents[2]
FORMATS = ROOT / "tests/formats"
LARGEST_MODEL = 4096


def onnx_models() -> Iterator[bytes]:
    """ONNX's tests take every operand at run time. As constants, they also reach folding and shape rules."""
    yield from (path.read_bytes() for path in sorted(FORMATS.glob("*.onnx")))
    for path in sorted(Path(onnx.__file__).parent.glob("backend/test/data/*/*/model.onnx")):
        if path.stat().st_size > LARGEST_MODEL:
            continue
        model = onnx.load(path)
        for index, given in reversed(list(enumerate(model.graph.input))):
            data = path.parent / f"test_data_set_0/input_{index}.pb"
            if (
                index > 0
                and given.type.HasField("tensor_type")
                and data.exists()
                and data.stat().st_size < 256
            ):
                model.graph.initializer.append(onnx.load_tensor(data))
                model.graph.initializer[-1].name = given.name
                del model.graph.input[index]
        yield model.SerializeToString()


def artifacts() -> Iterator[bytes]:
    """Whole, and as the members that artifact_fuzzer.cc packs, less the native code that nothing parses."""
    for path in sorted(FORMATS.glob("*.tly")):
        yield path.read_bytes()
        members = b""
        with zipfile.ZipFile(path) as archive:
            for name in archive.namelist():
                contents = b"" if name.endswith(".so") or name.startswith("weights/") else archive.read(name)
                if name == "manifest.json":
                    contents = json.dumps(json.loads(contents), separators=(",", ":")).encode()
                members += f"\n--member {name}\n".encode() + contents
        yield members
    names = b"\0.tilery.artifact\0"
    header = b"\x7fELF\2\1\1".ljust(40, b"\0") + struct.pack("<Q10xHHH", 64, 64, 1, 0)
    yield header + struct.pack("<I20xQQ24x", 1, 128, len(names)) + names


def arrays() -> Iterator[bytes]:
    grid = np.arange(6).reshape(2, 3)
    for array in grid.astype("<f4"), grid.astype(">i2").T, grid > 2, np.zeros((0, 2)), np.array(1, "f2"):
        alone, stored, deflated = io.BytesIO(), io.BytesIO(), io.BytesIO()
        np.save(alone, array)
        np.savez(stored, x=array)
        np.savez_compressed(deflated, x=array, y=grid)
        yield from (file.getvalue() for file in (alone, stored, deflated))


def targets() -> Iterator[bytes]:
    spellings = [
        "cpu",
        "c -mcpu=cortex-m55",
        "portable -mtriple=aarch64-linux-gnu",
        "llvm -mtriple=riscv64-linux-gnu -mattr=+v,+zvl256b -num-cores=4",
        "opencl -host='llvm -mcpu=haswell' -keys=a,b",
        "vta -model=sim_1x16_i8w8a32_15_15_18_17",
        '{"kind": "llvm", "mattr": ["+avx2"], "libs": ["dnnl"], "feature.x": 1}',
        '{"kind": "composite", "host": {"kind": "llvm"}, "devices": ["vulkan", {"tag": "nvidia/nvidia-t4"}]}',
    ]
    for line in (ROOT / "src/target/tags.txt").read_text().splitlines():
        if not line.startswith("#"):
            spellings += line.split(maxsplit=1)
    return (spelling.encode() for spelling in spellings)


def records() -> Iterator[bytes]:
    lines = (FORMATS / "records-1.jsonl").read_bytes().splitlines()
    yield from lines
    steps = [
        *(FORMATS / "schedule-1.txt").read_text().splitlines()[1:],
        "split a.i by 4, balanced",
        "fuse a.i a.j",
        "prefetch a.i across a.j, 2 ahead",
        "pragma a.i auto_unroll_max_step 16",
        "cache_read a operand 0 in shared, before_cast",
        "rfactor a.k at 0",
        "transform_layout a: merge 2 dimensions from 0",
        "transform_layout a: panels of 8 at 1",
    ]
    for step in steps:
        failure = {"kind": "failure", "stage": "", "message": "", "schedule": [step]}
        yield json.dumps({"version": 1, "kernel": "", "target": "", "time": 0} | failure).encode()


def messages() -> Iterator[bytes]:
    """Each starts with its place in kReaders, of rpc_fuzzer.cc."""
    yield b"\0" + struct.pack("<IIQ", 0, zlib.crc32(b"reply"), 5) + b"reply"
    report = json.loads((FORMATS / "profile-1.json").read_text())
    shortened = {key: value[:1] if isinstance(value, list) else value for key, value in report.items()}
    yield b"\1" + json.dumps(shortened).encode()
    yield b"\2\1\0\2\1\2\2\1\0"  # one tensor, of shape [1, 2]


def vta_configs() -> Iterator[bytes]:
    yield b"ultra96_2x32_i8w8a32_15_16_18_18"
    widths = {"LOG_INP_WIDTH": 3, "LOG_WGT_WIDTH": 3, "LOG_ACC_WIDTH": 5, "LOG_BATCH": 0, "LOG_BLOCK": 4}
    sizes = {f"LOG_{name}_BUFF_SIZE": n for name, n in [("UOP", 15), ("INP", 15), ("WGT", 18), ("ACC", 17)]}
    yield json.dumps({"TARGET": "sim", "HW_VER": "0.0.2", **widths, **sizes}).encode()


SEEDS: dict[str, Callable[[], Iterator[bytes]]] = {
    "onnx": onnx_models,
    "artifact": artifacts,
    "npz": arrays,
    "target": targets,
    "record": records,
    "rpc": messages,
    "vta_config": vta_configs,
}
