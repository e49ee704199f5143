"""cuBLAS and CUTLASS. NVIDIA's own tools and libraries show that they compile and link. Values come from the
simulated driver, with a stand-in for cuBLASLt, and with CUTLASS's scalar kernels compiled for the CPU.
"""

import json
import math
import os
import re
import shlex
import subprocess
import sys
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest

import tilery
from cuda_tools import find_in_toolkit, find_tool
from gpus import SIMULATED_DRIVERS, require, run_apart
from op_harness import assert_same, random
from samples import Arrays, cli, parse
from tilery import backends, ops

TARGET = "cuda -arch=sm_80"
CUBLAS, CUTLASS = f"{TARGET} -libs=cublas", f"{TARGET} -libs=cutlass"

pytestmark = pytest.mark.usefixtures("folder")

Shapes = dict[str, list[int | str]]


@pytest.fixture(autouse=True)
def _simulator(monkeypatch: pytest.MonkeyPatch) -> None:
    require(TARGET)
    folders = [SIMULATED_DRIVERS["LD_LIBRARY_PATH"], str(nvidia_library("libcudart").parent)]
    monkeypatch.setenv("LD_LIBRARY_PATH", ":".join(folders))


@pytest.fixture
def _nvcc_for_the_cpu(folder: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    headers = find_tool("nvcc").parents[1] / "include"
    shim = Path(__file__).parents[1] / "simulator/cutlass_on_cpu.h"
    command = ["c++", "-std=c++17", "-O1", "-w", "-fPIC", "-fpermissive", "-fno-strict-aliasing"]
    command += [
        f"-include{shim}",
        f"-I{headers}",
        f"-I{headers}/cccl",
        "-xc++",
        "-c",
        "module.cu",
        "-omodule.o",
    ]
    nvcc = folder / "toolkit/bin/nvcc"
    nvcc.parent.mkdir(parents=True)
    nvcc.write_text(
        f"#!/bin/sh\nfor flag; do case $flag in -I*) cutlass=$flag;; esac; done\n"
        f'echo >> "$0.runs"\nexec {shlex.join(command)} "$cutlass"\n'
    )
    nvcc.chmod(0o755)
    (folder / "toolkit/include").symlink_to(headers)
    monkeypatch.setenv("CUDA_PATH", str(headers.parent))
    monkeypatch.setenv("CUDA_HOME", str(folder / "toolkit"))


def nvidia_library(name: str) -> Path:
    return find_in_toolkit(*(f"{lib}/{name}.so.{major}" for major in (13, 12) for lib in ("lib64", "lib")))


def graph_of(function: Callable[..., Any], shapes: Shapes, dtype: str = "float32") -> tilery.Graph:
    """It computes in `dtype`, between casts from and to float32."""
    g = tilery.GraphBuilder()
    y = function(*(g.input(name, shape).astype(dtype) for name, shape in shapes.items()))
    outputs = y if isinstance(y, list) else [y]
    return g.finish(**{f"y{i}": output.astype("float32") for i, output in enumerate(outputs)})


def inputs_for(shapes: Shapes, **sizes: int) -> Arrays:
    """Eighths, which every type holds."""
    return {
        name: np.round(4 * random(*(sizes[s] if isinstance(s, str) else s for s in shape), seed=seed)) / 8
        for seed, (name, shape) in enumerate(shapes.items())
    }


def taken(artifact: tilery.Artifact, backend: str) -> list[list[str]]:
    return [region["operators"] for region in artifact.report["regions"] if region["backend"] == backend]


def assert_outputs(
    artifact: tilery.Artifact, inputs: Arrays, *expected: Any, tolerance: float = 1e-5
) -> None:
    outputs, _ = run_apart(artifact, inputs)
    for i, values in enumerate(expected):
        assert_same(outputs[f"y{i}"], np.asarray(values, np.float32), f"y{i}", tolerance)


def python(program: str, *arguments: str | Path, **variables: str) -> subprocess.CompletedProcess[str]:
    """In a new process, which finds the simulated driver."""
    command = [sys.executable, "-c", program, *arguments]
    result = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result


def linked_code(artifact: tilery.Artifact, library: str) -> Path:
    """The host's code, once it has loaded beside NVIDIA's own library, with every symbol bound."""
    artifact.save("linked.tly")
    code = Path(zipfile.ZipFile("linked.tly").extract("variants/0/code.so")).resolve()
    assert nvidia_library(library).name.encode() in code.read_bytes()
    load = "import ctypes, os, sys; [ctypes.CDLL(path, os.RTLD_NOW) for path in sys.argv[1:]]"
    python(load, nvidia_library(library), code)
    return code


def gelu_tanh(x: np.ndarray) -> np.ndarray:
    return np.asarray(x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))))


def gelu(x: np.ndarray) -> np.ndarray:
    return np.asarray(x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2))))


LAYER: Shapes = {"x": ["rows", 24], "w": [24, 40], "bias": [40], "residual": ["rows", 40]}


def layer(x: Any, w: Any, bias: Any, residual: Any) -> Any:
    return ops.relu(x @ w + bias + residual)


def test_cublas_links_with_the_real_library() -> None:
    artifact = tilery.compile(graph_of(layer, LAYER, "float16"), CUBLAS)
    assert "cublas" in {kernel["backend"] for kernel in artifact.report["kernels"]}
    assert b"cublasLtMatmul" in linked_code(artifact, "libcublasLt").read_bytes()


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("float16", 1e-3), ("bfloat16", 8e-3)])
def test_cublas_computes_each_epilogue(dtype: str, tolerance: float) -> None:
    def epilogues(x, w, bias, residual, *others):
        a, b, c, d = (other @ w for other in others)
        tanh_form = ops.gelu(c + bias, approximate="tanh")
        return [layer(x, w, bias, residual), a + bias, b + residual, tanh_form, ops.relu(d)]

    shapes = LAYER | dict.fromkeys("abcd", LAYER["x"])
    artifact = tilery.compile(graph_of(epilogues, shapes, dtype), CUBLAS)
    assert sorted(map(len, taken(artifact, "cublas"))) == [2, 2, 2, 3, 4]
    for rows in (7, 1, 0):
        inputs = inputs_for(shapes, rows=rows)
        x, w, bias, residual, a, b, c, d = inputs.values()
        whole = np.maximum(x @ w + bias + residual, 0)
        expected = whole, a @ w + bias, b @ w + residual, gelu_tanh(c @ w + bias), np.maximum(d @ w, 0)
        assert_outputs(artifact, inputs, *expected, tolerance=tolerance)


BATCHES: Shapes = {
    "a": ["n", 2, "rows", 7],
    "b": ["n", 2, 7, 3],
    "c": ["rows", 7],
    "d": [1, 7, 3],
    "bias": [3],
}


def batches(a: Any, b: Any, c: Any, d: Any, bias: Any) -> list[Any]:
    return [a @ b + bias, c @ b, a @ d, c @ d]


def test_cublas_takes_batches_and_shared_factors() -> None:
    artifact = tilery.compile(graph_of(batches, BATCHES), CUBLAS)
    assert len(taken(artifact, "cublas")) == 4
    for n, rows in [(3, 5), (1, 1), (0, 5)]:
        inputs = inputs_for(BATCHES, n=n, rows=rows)
        assert_outputs(artifact, inputs, *batches(*inputs.values()))


@pytest.mark.parametrize(("depth", "columns"), [(5, 3), (0, 3), (5, 0)])
def test_cublas_takes_any_depth_and_columns(depth: int, columns: int) -> None:
    shapes: Shapes = {"x": [2, 9, "k"], "w": [2, "k", "n"], "bias": ["n"], "residual": [2, 9, "n"]}
    artifact = tilery.compile(graph_of(layer, shapes), CUBLAS)
    assert taken(artifact, "cublas") == [["matmul", "add", "add", "relu"]]
    inputs = inputs_for(shapes, k=depth, n=columns)
    x, w, bias, residual = inputs.values()
    assert_outputs(artifact, inputs, np.maximum(x @ w + bias + residual, 0))


@pytest.mark.parametrize(("option", "expected"), [("", 1 + 3 * 2.0**-12), (" -tf32", 1 + 2.0**-10)])
def test_cublas_rounds_to_tf32_only_on_request(option: str, expected: float) -> None:
    artifact = tilery.compile(graph_of(lambda a, b: a @ b, {"a": [4, 4], "b": [4, 4]}), CUBLAS + option)
    inputs = {"a": np.full((4, 4), 1 + 3 * 2.0**-12, np.float32), "b": np.eye(4, dtype=np.float32)}
    assert_outputs(artifact, inputs, np.full((4, 4), expected), tolerance=0)


def test_cublas_leaves_the_exact_gelu_to_a_native_kernel() -> None:
    artifact = tilery.compile(graph_of(lambda x, w, bias, _: ops.gelu(x @ w + bias), LAYER), CUBLAS)
    assert taken(artifact, "cublas") == [["matmul", "add"]]
    inputs = inputs_for(LAYER, rows=3)
    assert_outputs(artifact, inputs, gelu(inputs["x"] @ inputs["w"] + inputs["bias"]))


def test_cublas_runs_between_replayed_launches_on_two_devices_and_frees_its_handles() -> None:
    def network(x, w, *_):
        return ops.softmax(ops.softmax(ops.softmax(ops.softmax(x, axis=0)) @ w, axis=0))

    graph = graph_of(network, LAYER)
    tilery.compile(graph, CUBLAS).save("gpu.tly")
    tilery.compile(graph, "cpu").save("cpu.tly")
    np.savez("in.npz", **inputs_for(LAYER, rows=5))
    program = """if True:
        import numpy as np, tilery
        from concurrent.futures import ThreadPoolExecutor
        inputs, reference = dict(np.load("in.npz")), tilery.load("cpu.tly")
        def check(model, scale):
            scaled = {name: scale * values for name, values in inputs.items()}
            np.testing.assert_allclose(model.run(scaled)["y0"], reference.run(scaled)["y0"], rtol=1e-4)
        for device in ("cuda:0", "cuda:1"):
            model = tilery.load("gpu.tly", device=device)
            with ThreadPoolExecutor(2) as pool:
                list(pool.map(check, [model] * 12, range(12)))
            del model
    """
    assert python(program, SIMULATOR_TRACE="1").stderr.splitlines() == 2 * [
        "cuBLASLt: create",
        "cuBLASLt: destroy",
    ]


def test_the_profiler_times_a_librarys_call_on_its_device() -> None:
    tilery.compile(graph_of(layer, LAYER), CUBLAS, dims={"rows": 3}).save("gpu.tly")
    (call,) = json.loads(cli("profile", "gpu.tly", "--format=json", "--device=cuda:1").stdout)["calls"]
    # The simulator's clock gains a millisecond with each launch.
    assert (call["Device"], round(call["Duration (us)"])) == ("cuda1", 1000)


PRODUCT: Shapes = {"a": [4, 8], "b": [8, 4]}
IMAGES: Shapes = {"x": [1, 4, 6, 40], "w": [4, 4, 1, 3]}


@pytest.mark.parametrize(
    ("target", "function", "shapes", "dtype"),
    [
        *(
            (target, ops.matmul, PRODUCT, dtype)
            for target in (CUBLAS, CUTLASS)
            for dtype in ("float64", "int32")
        ),
        *((target.replace("80", "75"), ops.matmul, PRODUCT, "bfloat16") for target in (CUBLAS, CUTLASS)),
        *(
            (target, ops.matmul, {"a": [2, 1, 4, 8], "b": [3, 8, 4]}, "float32")
            for target in (CUBLAS, CUTLASS)
        ),
        (CUBLAS, ops.conv, IMAGES, "float32"),
        (CUTLASS, ops.matmul, {"a": [4, "k"], "b": ["k", 4]}, "float32"),
        (CUTLASS, lambda x, w: ops.conv(x, w, group=2), IMAGES | {"w": [4, 2, 3, 3]}, "float32"),
        (CUTLASS, ops.conv, IMAGES | {"w": [4, 4, 1, 33]}, "float32"),
        (CUTLASS, ops.conv, {"x": [1, 4, 5, 5, 5], "w": [4, 4, 3, 3, 3]}, "float32"),
    ],
)
@pytest.mark.filterwarnings("ignore:the back end")
def test_what_a_library_cannot_do_stays_native(
    target: str, function: Any, shapes: Shapes, dtype: str
) -> None:
    report = tilery.compile(graph_of(function, shapes, dtype), target).report
    assert {kernel["backend"] for kernel in report["kernels"]} == {"cuda"}


def convolution(x: Any, w: Any, bias: Any) -> Any:
    return ops.relu(ops.conv(x, w, bias, pads=[1] * 4))


CONVOLUTION: Shapes = {"x": ["n", 16, 9, 9], "w": [72, 16, 3, 3], "bias": [72]}
ODD: Shapes = {"x": ["rows", 43], "w": [43, 30], "bias": [30], "residual": ["rows", 30]}


@pytest.mark.parametrize(
    ("options", "function", "shapes", "dtype", "variant", "instruction"),
    [
        ("sm_90a", layer, LAYER, "float16", "128x64x32_stages6_align8x8", "HMMA.16816.F32"),
        ("sm_80", convolution, CONVOLUTION, "bfloat16", "128x128x32_stages3_align8x8", "HMMA.16816.F32.BF16"),
        ("sm_80 -tf32", layer, LAYER, "float32", "128x64x16_stages6_align4x4", "HMMA.1688.F32.TF32"),
        ("sm_75", layer, ODD, "float16", "128x64x32_stages2_align1x2", "HMMA.1688.F32"),
        ("sm_80", convolution, CONVOLUTION, "float32", "128x128x8_stages2_align1x1", None),
    ],
)
def test_cutlass_compiles_its_default_instance_and_links(
    options: str, function: Any, shapes: Shapes, dtype: str, variant: str, instruction: str | None
) -> None:
    artifact = tilery.compile(graph_of(function, shapes, dtype), f"cuda -libs=cutlass -arch={options}")
    (region,) = artifact.report["regions"]
    assert (region["backend"], region["variant"], region["operators"][-1]) == ("cutlass", variant, "relu")
    path = f"{find_tool('nvdisasm').parent}:{os.environ['PATH']}"
    command = [find_tool("cuobjdump"), "--dump-sass", linked_code(artifact, "libcudart")]
    listing = subprocess.check_output(command, env=os.environ | {"PATH": path}, text=True)
    assert f"code for {options.split()[0]}\n" in listing
    assert set(re.findall(r"HMMA\S+", listing)) == ({instruction} if instruction else set())


@pytest.mark.usefixtures("_nvcc_for_the_cpu")
def test_one_instance_of_cutlass_computes_batches_and_shared_factors() -> None:
    artifact = tilery.compile(graph_of(batches, BATCHES), CUTLASS)
    assert len(taken(artifact, "cutlass")) == 4 and Path("toolkit/bin/nvcc.runs").read_text() == "\n"
    for n, rows in [(2, 131), (1, 1), (0, 5), (2, 0)]:
        inputs = inputs_for(BATCHES, n=n, rows=rows)
        assert_outputs(artifact, inputs, *batches(*inputs.values()))


ACTIVATIONS: list[tuple[Callable[[Any], Any], Callable[[Any], Any]]] = [
    (ops.relu, lambda x: np.maximum(x, 0)),
    (lambda x: ops.clip(x, -0.3, 1.5), lambda x: np.clip(x, -0.3, 1.5)),
    (lambda x: ops.leaky_relu(x, alpha=-0.1), lambda x: np.where(x < 0, -0.1 * x, x)),
    (ops.sigmoid, lambda x: 1 / (1 + np.exp(-x))),
    (ops.tanh, np.tanh),
    (lambda x: x * ops.sigmoid(x), lambda x: x / (1 + np.exp(-x))),
    (ops.hard_swish, lambda x: x * np.clip(x / 6 + 0.5, 0, 1)),
    (ops.gelu, gelu),
    (lambda x: ops.gelu(x, approximate="tanh"), gelu_tanh),
]


@pytest.mark.usefixtures("_nvcc_for_the_cpu")
@pytest.mark.parametrize(("activation", "oracle"), ACTIVATIONS)
def test_cutlass_fuses_each_activation_and_keeps_nan(activation: Any, oracle: Any) -> None:
    shapes: Shapes = {"x": [2, 5, 19], "w": [2, 19, 133], "bias": [133], "residual": [2, 5, 133]}
    graph = graph_of(lambda x, w, bias, residual: activation(x @ w + bias + residual), shapes)
    artifact = tilery.compile(graph, CUTLASS)
    assert [kernel["backend"] for kernel in artifact.report["kernels"]] == ["cutlass"]
    inputs = inputs_for(shapes)
    x, w, bias, residual = inputs.values()
    x[1, 2, 3] = np.nan
    with np.errstate(invalid="ignore"):
        assert_outputs(artifact, inputs, oracle(x @ w + bias + residual))


@pytest.mark.usefixtures("_nvcc_for_the_cpu")
def test_cutlass_convolves_images_of_any_size() -> None:
    def block(x):
        first = {"strides": [2, 1], "dilations": [1, 2], "pads": [0, 3, 2, 1]}
        x = ops.relu(ops.conv(x, random(11, 3, 3, 2), random(11), **first))
        return ops.relu(ops.conv(x, random(11, 11, 3, 3), random(11, seed=1), pads=[1] * 4) + x)

    shapes: Shapes = {"x": ["n", 3, "height", "width"]}
    graph = graph_of(block, shapes)
    artifact, reference = tilery.compile(graph, CUTLASS), tilery.compile(graph, "cpu", winograd=False).load()
    assert [operators[-1] for operators in taken(artifact, "cutlass")] == ["relu", "relu"]
    for n, height, width in [(2, 13, 9), (1, 1, 1), (0, 4, 4)]:
        inputs = inputs_for(shapes, n=n, height=height, width=width)
        assert_outputs(artifact, inputs, reference.run(inputs)["y0"], tolerance=1e-4)


@pytest.mark.usefixtures("_nvcc_for_the_cpu")
@pytest.mark.parametrize(("option", "instances"), [("", 2), (" -find_first_valid", 1)])
def test_a_gpu_times_the_instances_of_cutlass(option: str, instances: int) -> None:
    onnx.save(
        parse("product (float[4,8] a, float[8,4] b) => (float[4,4] y) { y = MatMul(a, b) }"), "product.onnx"
    )
    cli("compile", "product.onnx", "-o", "gpu.tly", f"--target=cuda -libs=cutlass{option}")
    assert len(Path("toolkit/bin/nvcc.runs").read_text()) == instances
    cli("verify", "gpu.tly", "product.onnx")


@pytest.mark.usefixtures("_nvcc_for_the_cpu")
@pytest.mark.parametrize(
    ("option", "alignments"), [("", {"8x4"}), (" -profile_all_alignments", {"8x4", "4x4", "2x2", "1x1"})]
)
def test_narrower_accesses_are_tried_only_on_request(option: str, alignments: set[str]) -> None:
    Path("toolkit/bin/nvcc").write_text("#!/bin/sh\nexit 1\n")
    product = "product (float16[4,8] a, float16[8,4] b) => (float16[4,4] y) { y = MatMul(a, b) }"
    onnx.save(parse(product), "product.onnx")
    warnings = cli("compile", "product.onnx", "-o", "gpu.tly", f"--target={CUTLASS}{option}").stderr
    assert set(re.findall(r"loses the variant '.*align(\dx\d)'", warnings)) == alignments


def test_missing_headers_of_cutlass_are_named(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("CUTLASS_HOME", "nowhere")
    with pytest.raises(tilery.Unsupported, match=r"CUTLASS's headers are not in .*nowhere/include"):
        tilery.compile(graph_of(layer, LAYER), CUTLASS)


@pytest.mark.parametrize("rows", [2, 3])
def test_a_users_back_end_gets_the_stream_and_its_failure_is_reported(rows: int) -> None:
    """The simulated driver refuses a stream that is not the current device's."""

    def implement(region: backends.Region) -> backends.Module:
        source = f"""
            #include <stdint.h>
            int cuMemsetD8Async(void* to, unsigned char byte, uint64_t bytes, const void* stream);
            int32_t {region.function}(void* const* buffers, const int64_t* dims, const void* stream) {{
              const int64_t rows = {region.outputs[0].shape[0]};
              return rows == 3 ? 42 : cuMemsetD8Async(buffers[1], 0x40, 4 * rows, stream);
            }}"""
        return backends.Module([backends.Source(source)], libraries=["libcuda.so.1"])

    rule = backends.Rule("tanh", backends.op("tanh", backends.anything()))
    own = backends.Backend("filler", [rule], implement, device="cuda")
    artifact = tilery.compile(graph_of(lambda x: -ops.tanh(x), {"x": ["rows"]}), TARGET, backends=[own])
    inputs = {"x": random(rows)}
    if rows == 2:
        assert_outputs(artifact, inputs, -np.frombuffer(b"\x40" * 8, np.float32))
    else:
        with pytest.raises(AssertionError, match=r"filler.* with status 42"):
            run_apart(artifact, inputs)
