"""A small model and its reference, for the tests of the command line, the Python package and the C API."""

import struct
import subprocess
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx

Arrays = dict[str, np.ndarray]

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
WEIGHTS = np.random.default_rng(0).standard_normal((20, 9), np.float32)
TABLE = np.arange(45, dtype=np.float32).reshape(5, 9) % 7
HOSTILE_NAME = '=cmd(),"<script>'


def parse(graph: str, opset: int = 17) -> onnx.ModelProto:
    """From ONNX's text format. Functions may be in the domain "local"."""
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}, "local" : 1]>\n{graph}')


def named(model: onnx.ModelProto, **names: str) -> onnx.ModelProto:
    """Names the nodes, in subgraphs too, that give these outputs."""
    graphs = [model.graph]
    for graph in graphs:
        for node in graph.node:
            node.name = names.get(node.output[0], node.name)
            graphs.extend(attribute.g for attribute in node.attribute if attribute.HasField("g"))
    return model


def classifier() -> onnx.ModelProto:
    model = parse("""
        classifier (float[batch, 20] x, int64[batch] ids) => (float[batch, 9] scores) {
            product = MatMul(x, weights)
            rows = Gather(table, ids)
            logits = Add(product, rows)
            scores = Softmax(logits)
        }""")
    for node, name in zip(model.graph.node, ["project", "lookup", "add", "normalize"], strict=True):
        node.name = name
    for name, array in ("weights", WEIGHTS), ("table", TABLE):
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    model.metadata_props.add(key="author", value="Zoë")
    return model


def assert_scores(scores: np.ndarray, inputs: Arrays) -> None:
    powers = np.exp(inputs["x"].astype(np.float64) @ WEIGHTS + TABLE[inputs["ids"]])
    np.testing.assert_allclose(scores, powers / powers.sum(-1, keepdims=True), atol=1e-5)


def cli(*arguments: str | Path, status: int = 0, program: str = "tilery") -> subprocess.CompletedProcess[str]:
    result = subprocess.run([BUILD / "bin" / program, *arguments], capture_output=True, text=True)
    assert result.returncode == status, result.stderr
    return result


def edit_member(path: str, name: str, edit: Callable[[bytes], bytes], fix_checksum: bool) -> None:
    """Changes a member of an artifact in place. The edit must keep its size."""
    with zipfile.ZipFile(path) as archive:
        old = archive.read(name)
    new = edit(old)
    assert len(new) == len(old) and new != old
    contents = Path(path).read_bytes().replace(old, new)
    if fix_checksum:
        contents = contents.replace(struct.pack("<I", zlib.crc32(old)), struct.pack("<I", zlib.crc32(new)))
    Path(path).write_bytes(contents)
