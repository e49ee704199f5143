import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest

import tilery
from op_harness import random
from samples import cli, edit_member, parse

pytestmark = pytest.mark.usefixtures("folder")


def write(graph: str, path: str = "model.onnx", **weights: np.ndarray) -> None:
    model = parse(graph)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(x, name) for name, x in weights.items())
    onnx.save(model, path)


def diverging_from(model: str, *flags: str) -> str:
    return cli("verify", "model.tly", model, *flags, status=1).stderr


@pytest.mark.parametrize(
    "flags",
    [[], ["--dim", "batch=2..8"], ["--shape", "x=3,20", "--shape", "ids=3"], ["--output-names", "rows,x"]],
)
def test_a_fresh_artifact_agrees(flags: list[str]) -> None:
    cli("compile", "model.onnx", "-o", "new.tly", *flags)
    for inputs in [], ["--inputs", "in.npz"]:
        printed = cli("verify", "new.tly", "model.onnx", *inputs).stdout
        assert "x [3, 20]" in printed and "agrees" in printed


def test_damaged_weights_are_found_by_their_checksums() -> None:
    edit_member("model.tly", "weights/0", lambda old: old[:-1] + bytes([old[-1] ^ 1]), fix_checksum=False)
    assert "checksum" in diverging_from("model.onnx")


CONVOLUTIONS = """
    net (float[n, 6, 6, 6] x) => (float[n, 6, 6, 6] y) {
        first = Conv <pads = [1, 1, 1, 1]> (x, a)
        scaled = Mul(first, scale)
        second = Conv(scaled, b)
        third = Conv(second, c)
        y = Softmax(third)
    }"""


def test_an_altered_weight_is_traced_to_its_node_through_layouts_and_folding() -> None:
    weights = {"a": random(6, 6, 3, 3) / 9, "scale": random(6, 1, 1), "c": random(6, 6, 1, 1)}
    write(CONVOLUTIONS, b=np.full((6, 6, 1, 1), 0.25, np.float32), **weights)
    tilery.compile("model.onnx").save("model.tly")
    cli("verify", "model.tly", "model.onnx")

    quarter, half = np.float32(0.25).tobytes(), np.float32(0.5).tobytes()
    with zipfile.ZipFile("model.tly") as archive:
        (member,) = (
            name for name in archive.namelist() if quarter * 6 in archive.read(name) and "weights" in name
        )
    edit_member("model.tly", member, lambda old: old.replace(quarter, half, 1), fix_checksum=True)
    assert diverging_from("model.onnx").endswith("first at node 'second'\n")


def test_another_version_of_the_model_and_the_tolerance() -> None:
    model = onnx.load("model.onnx")
    (weights,) = (tensor for tensor in model.graph.initializer if tensor.name == "weights")
    weights.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(weights) * 1.01, "weights"))
    onnx.save(model, "retrained.onnx")
    message = diverging_from("retrained.onnx")
    assert "'project'" in message and "'normalize'" not in message
    cli("verify", "model.tly", "retrained.onnx", "--tolerance", "0.1")


def test_integers_must_be_equal_and_nan_may_stay() -> None:
    graph = "g (int64[n] i, float[n] x) => (int64[n] j, float[n] y) { j = Add(i, k) m = Neg(x) y = Sqrt(m) }"
    write(graph, k=np.array(2**60))
    tilery.compile("model.onnx").save("model.tly")
    cli("verify", "model.tly", "model.onnx")
    write(graph, "other.onnx", k=np.array(2**60 + 1))
    printed = cli("verify", "model.tly", "other.onnx", "--tolerance", "1", status=1).stdout
    assert "j: DIFFERS" in printed and "y: agrees" in printed


def test_an_unrelated_model_and_bad_inputs(folder: Path) -> None:
    write("g (float[batch] z) => (float[batch] y) { y = Relu(z) }", "other.onnx")
    assert "not compiled from this model" in diverging_from("other.onnx")
    assert "no dimension 'size'" in diverging_from("model.onnx", "--dim", "size=2")
    assert "missing.onnx" in diverging_from(str(folder / "missing.onnx"))
    cli("verify", "model.tly", "model.onnx", status=2, program="tilery-runner")


def test_a_node_inside_a_loop() -> None:
    graph = """
        g (float[n, 20] x) => (seq(float[n, 20]) all) <int64 count = {3}> {
            y = Loop(count, , x) <body = f (int64 i, bool go, float[n, 20] a) => (bool on, float[n, 20] b) {
                on = Identity(go)
                inner = MatMul(a, w)
                b = Softmax(inner)
            }>
            all = SequenceConstruct(x, y)
        }"""
    write(graph, w=random(20, 20))
    cli("compile", "model.onnx", "-o", "model.tly", "--output-names", "all")
    cli("verify", "model.tly", "model.onnx")
    write(graph, "other.onnx", w=random(20, 20, seed=1))
    assert diverging_from("other.onnx").endswith("first at node 'inner'\n")
