"""Which device runs each node, and what is copied between them."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest

import tilery
from gpus import TWO_DEVICES, check_outputs, require, run_apart
from op_harness import check_model, random
from random_networks import Network, assert_close
from samples import cli, parse
from small_models import cnn, images, with_weights
from tilery import ops

pytestmark = pytest.mark.usefixtures("folder")


@pytest.fixture(autouse=True)
def _drivers() -> None:
    require("opencl")
    require("vulkan")


def with_names(model: onnx.ModelProto) -> onnx.ModelProto:
    for node in model.graph.node:
        node.name = node.output[0]
    return model


def three_layers() -> onnx.ModelProto:
    model = parse("""
        layers (float[batch, 20] x) => (float[batch, 20] y) {
            a = MatMul(x, u)
            a_active = Relu(a)
            b = MatMul(a_active, v)
            b_active = Tanh(b)
            c = MatMul(b_active, w)
            y = Add(c, a_active)
        }""")
    return with_names(with_weights(model, u=(20, 20), v=(20, 20), w=(20, 20)))


def places(artifact: tilery.Artifact) -> dict[str, str]:
    return {node: "+".join(each["devices"]) for each in artifact.report["kernels"] for node in each["nodes"]}


def copies(artifact: tilery.Artifact) -> list[tuple[str, str]]:
    return [(copy["from"], copy["to"]) for copy in artifact.report["copies"]]


def inner_copies(artifact: tilery.Artifact) -> list[tuple[str, str]]:
    return [copy for copy in copies(artifact) if "caller" not in copy]


def test_a_model_split_between_the_cpu_and_two_devices() -> None:
    artifact = tilery.compile(three_layers(), "opencl", pins={"b*": "cpu", "c": "opencl:1", "y": "opencl1"})
    assert [places(artifact)[node] for node in "abc"] == ["opencl0", "cpu0", "opencl1"]
    assert sorted(inner_copies(artifact)) == [
        ("cpu0", "opencl1"),
        ("opencl0", "cpu0"),
        ("opencl0", "opencl1"),
    ]
    inputs = {"x": random(7, 20)}
    check_outputs(three_layers(), inputs, run_apart(artifact, inputs, environment=TWO_DEVICES)[0])
    with pytest.raises(tilery.Unsupported, match="no device 'opencl:1'"):
        artifact.load()


def test_a_composite_target_mixes_kinds() -> None:
    target = {"kind": "composite", "devices": ["cpu", "vulkan", "opencl"]}
    artifact = tilery.compile(three_layers(), target, pins={"b": "vulkan", "c": "opencl"})
    assert [places(artifact)[node] for node in "abc"] == ["cpu0", "vulkan0", "opencl0"]
    check_model(three_layers(), {"x": random(7, 20)}, artifact.load())


def test_the_report_lists_every_copy() -> None:
    onnx.save(three_layers(), "layers.onnx")
    options = ["--target=vulkan", "--dim=batch=3", "--pin=b=cpu", "--report=report.json"]
    assert "2 copies between devices" in cli("compile", "layers.onnx", "-o", "split.tly", *options).stderr
    listed = json.loads(Path("report.json").read_text())["copies"]
    assert [(copy["from"], copy["to"]) for copy in listed] == [
        ("caller", "vulkan0"),
        ("vulkan0", "cpu0"),
        ("cpu0", "vulkan0"),
        ("vulkan0", "caller"),
    ]
    assert {int(copy["bytes"]) for copy in listed} == {3 * 20 * 4}
    assert "a_active" in listed[1]["names"]
    cli("verify", "split.tly", "layers.onnx")


def test_shapes_cost_no_copy() -> None:
    model = parse("""
        shapes (float[a, b, 4] x) => (float[c, 4] y)
        <int64[1] zero = {0}, int64[1] two = {2}, int64[1] rest = {4}> {
            shape = Shape(x)
            outer = Slice(shape, zero, two)
            rows = ReduceProd(outer)
            flat = Concat <axis = 0> (rows, rest)
            matrix = Reshape(x, flat)
            y = Softmax(matrix)
        }""")
    artifact = tilery.compile(model, "vulkan")
    assert inner_copies(artifact) == []
    check_model(model, {"x": random(3, 5, 4)}, artifact.load())


def test_light_work_between_the_hosts_nodes_stays_there() -> None:
    model = parse("""
        sorting (float[6, 20] x) => (float[6, 3] y) <int64[1] ten = {10}, int64[1] three = {3}> {
            product = MatMul(x, w)
            first, i = TopK(product, ten)
            shares = Softmax(first)
            y, j = TopK(shares, three)
        }""")
    model = with_names(with_weights(model, w=(20, 20)))
    artifact = tilery.compile(model, "vulkan")
    assert places(artifact) == {"product": "vulkan0", "first": "cpu0", "shares": "cpu0", "y": "cpu0"}
    assert inner_copies(artifact) == [("vulkan0", "cpu0")]
    check_model(model, {"x": random(6, 20)}, artifact.load())
    with pytest.raises(tilery.Unsupported, match="node 'first': the vulkan back end cannot run"):
        tilery.compile(model, "vulkan", pins={"first": "vulkan"})


def test_a_type_that_the_device_lacks_stays_on_the_host() -> None:
    model = with_names(
        parse("wide (double[9] x, float[9] z) => (double[9] y, float[9] w) { y = Neg(x) w = Abs(z) }")
    )
    target = "opencl -supports_float64=0"
    assert places(tilery.compile(model, target)) == {"y": "cpu0", "w": "opencl0"}
    with pytest.raises(tilery.Unsupported, match="node 'y'"):
        tilery.compile(model, target, pins={"y": "opencl"})


def test_on_device_in_a_builder() -> None:
    w, x = random(20, 20), random(7, 20)
    g = tilery.GraphBuilder()
    first = g.on_device(ops.relu(g.input("x", ["batch", 20]) @ w), "cpu")
    artifact = tilery.compile(g.finish(y=first @ w, z=g.on_device(first, "vulkan") + 1), "vulkan")
    assert inner_copies(artifact) == [("cpu0", "vulkan0")]
    outputs = artifact.load().run({"x": x})
    assert_close(np.asarray(outputs["y"]), np.maximum(x @ w, 0) @ w)
    assert_close(np.asarray(outputs["z"]), np.maximum(x @ w, 0) + 1)


def test_a_scope_is_carried_to_the_next_kernel() -> None:
    artifact = tilery.compile(three_layers(), "vulkan", pins={"a": "vulkan@host"})
    assert places(artifact)["a"] == "vulkan0@host" and inner_copies(artifact) == []
    check_model(three_layers(), {"x": random(7, 20)}, artifact.load())


@pytest.mark.parametrize("seed", range(6))
def test_any_pins_are_honoured_and_keep_the_answer(seed: int) -> None:
    model, chance = with_names(cnn()), Network(seed)
    pins = {node.name: chance.pick("cpu", "vulkan") for node in model.graph.node if chance.pick(0, 1)}
    artifact = tilery.compile(model, "vulkan", pins=pins)
    found = places(artifact)
    assert all(f"{device}0" in found[node] for node, device in pins.items() if node in found), (pins, found)
    check_outputs(model, images(), artifact.load().run(images()))


@pytest.mark.parametrize(
    ("pins", "message"),
    [
        ({"a_activ": "cpu"}, "did you mean 'a_active'"),
        ({"q*": "cpu"}, r"cannot pin 'q\*'"),
        ({"a": "cuda"}, "no device 'cuda', only 'vulkan', 'cpu'"),
        ({"a": "vulkan:-1"}, "is not a device"),
        ({"a": "vulkan@texture"}, "no memory scope 'texture'"),
    ],
)
def test_bad_pins(pins: dict[str, str], message: str) -> None:
    with pytest.raises(tilery.InvalidInput, match=message):
        tilery.compile(three_layers(), "vulkan", pins=pins)
