"""Graphs of several operators, where folding, layouts and fusion meet, against ONNX Runtime."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import tilery
from op_harness import SPECIAL, assert_same, check_model, load, make_model, random, run


class Net:
    """Writes a graph as nested calls. Arrays among a node's operands become constants."""

    def __init__(self, **inputs: np.ndarray) -> None:
        self.inputs = inputs
        self.constants: dict[str, np.ndarray] = {}
        self.nodes: list[onnx.NodeProto] = []

    def __call__(self, op_type: str, *operands: Any, **attributes: Any) -> str:
        names = [x if isinstance(x, str) else self.constant(x) for x in operands]
        self.nodes.append(helper.make_node(op_type, names, [f"t{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def constant(self, value: Any) -> str:
        name = f"c{len(self.constants)}"
        self.constants[name] = np.asarray(value, np.float32 if isinstance(value, float) else None)
        return name

    def weights(self, *shape: int) -> np.ndarray:
        return random(*shape, seed=len(self.nodes)) / np.float32(np.sqrt(np.prod(shape[1:])))

    def conv(self, x: str, inputs: int, outputs: int, size: int = 3, **attributes: Any) -> str:
        return self("Conv", x, self.weights(outputs, inputs, size, size), pads=[size // 2] * 4, **attributes)

    def batch_norm(self, x: str, channels: int) -> str:
        scale, bias, mean, variance = (random(channels, seed=i) for i in range(4))
        return self("BatchNormalization", x, scale, bias, mean, np.abs(variance) + 0.5)

    def size(self, x: str, axis: int) -> str:
        return self("Unsqueeze", self("Gather", self("Shape", x), axis), [0])

    def model(self, *outputs: str, **shapes: list[int | str]) -> onnx.ModelProto:
        return make_model(self.nodes, self.inputs, outputs, self.constants, shapes)

    def check(self, *outputs: str) -> None:
        check_model(self.model(*outputs), self.inputs)


def test_residual_network_with_a_classifier() -> None:
    net = Net(x=random(2, 3, 13, 11))
    stem = net("Relu", net.batch_norm(net.conv("x", 3, 24, strides=[2, 2]), 24))
    pooled = net("MaxPool", stem, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    block = net("Relu", net("Add", net.batch_norm(net.conv(pooled, 24, 24), 24), pooled))
    features = net("Flatten", net("GlobalAveragePool", block))
    net.check(net("Gemm", features, net.weights(200, 24), random(200), transB=1), stem)


def test_squeeze_and_excite_around_a_depthwise_convolution() -> None:
    net = Net(x=random(1, 19, 6, 5))
    y = net("HardSwish", net.batch_norm(net.conv("x", 1, 19, group=19), 19))
    gate = net("Sigmoid", net.conv(net("GlobalAveragePool", y), 19, 19, size=1))
    net.check(net.conv(net("Mul", y, gate), 19, 7, size=1))


@pytest.mark.parametrize(
    ("op_type", "operands", "attributes"),
    [
        ("Concat", ["x"], {"axis": 1}),
        ("Concat", ["x"], {"axis": 3}),
        ("Add", [random(5)], {}),
        ("Add", [random(5, 1)], {}),
        ("Mul", [random(5, 1, 1)], {}),
        ("Sub", [random(2, 1, 1, 1, 1)], {}),
        ("Pad", [[0, 1, 2, 0, 0, 0, 1, 3]], {"mode": "reflect"}),
        ("Pad", [[0, 1, 2, 0, 0, 0, 1, 3], 1.5], {}),
        ("Slice", [[4, 1], [0, 3], [1, 3], [-2, 1]], {}),
        ("ReduceMax", [[1]], {"keepdims": 0}),
        ("ReduceSum", [[0, 3]], {}),
        ("Softmax", [], {"axis": 1}),
        ("Softmax", [], {"axis": 3}),
        ("LayerNormalization", [random(5)], {}),
        ("InstanceNormalization", [random(5), random(5, seed=1)], {}),
        ("Transpose", [], {"perm": [0, 2, 3, 1]}),
        ("Squeeze", [[0]], {}),
        ("Gather", [[4, 0]], {"axis": 1}),
        ("MatMul", [random(5, 3)], {}),
        ("ArgMax", [], {"axis": 1}),
    ],
)
def test_operators_after_a_convolution_see_the_right_axes(
    op_type: str, operands: list[Any], attributes: dict[str, Any]
) -> None:
    # Equal sizes, so that mixing up axes gives wrong values and not an error.
    net = Net(x=random(1, 5, 5, 5))
    net.check(net(op_type, net.conv("x", 5, 5), *operands, **attributes))


def test_attention_layer_with_symbolic_batch_and_length() -> None:
    net = Net(x=random(1, 1, 24), mask=random(1, 1))

    def heads(perm: list[int]) -> str:
        y = net("Add", random(24), net("MatMul", "x", net.weights(24, 24)))
        shape = net("Concat", net.size(y, 0), net.size(y, 1), [3], [-1], axis=0)
        return net("Transpose", net("Reshape", y, shape), perm=perm)

    scores = net("Div", net("MatMul", heads([0, 2, 1, 3]), heads([0, 2, 3, 1])), 2.83)
    attention = net("Softmax", net("Add", scores, net("Unsqueeze", "mask", [1, 2])))
    mixed = net("Transpose", net("MatMul", attention, heads([0, 2, 1, 3])), perm=[0, 2, 1, 3])
    y = net("Add", net("Reshape", mixed, net("Shape", "x")), "x")
    centered = net("Sub", y, net("ReduceMean", y, [-1]))
    variance = net("ReduceMean", net("Pow", centered, 2.0), [-1])
    z = net("MatMul", net("Div", centered, net("Sqrt", net("Add", variance, 1e-12))), net.weights(24, 40))
    gelu = net("Mul", net("Mul", z, net("Add", net("Erf", net("Div", z, 1.4142135)), 1.0)), 0.5)

    model = net.model(gelu, x=["batch", "length", 24], mask=["batch", "length"])
    compiled = load(model, sizes=(1, 512))
    for batch, length in [(1, 1), (2, 7), (1, 37)]:
        check_model(model, {"x": random(batch, length, 24), "mask": random(batch, length)}, compiled)


def test_shape_arithmetic_on_symbolic_sizes() -> None:
    net = Net(x=random(1, 6))
    rows = net("Gather", net("Shape", "x"), 0)
    positions = net("Range", 0, net("Mul", rows, 2), 1)
    # How PyTorch spells expand(rows, -1).
    asked = net("Concat", net.size("x", 0), [-1], axis=0)
    shape = net("Where", net("Equal", asked, [-1, -1]), [1, 1], asked)
    half = net("Div", net("ReduceProd", net("Shape", "x")), [2])
    narrow = net("Cast", net("Cast", net("Shape", "x"), to=TensorProto.INT32), to=TensorProto.INT64)
    model = net.model(
        positions,
        net("Expand", random(1, 4), shape),
        net("Reshape", "x", net("Concat", [2], half, axis=0)),
        net("ConstantOfShape", narrow),
        net("Slice", np.arange(100), net.size("x", 0), net("Add", net.size("x", 0), [3])),
        net("Div", "x", net("Sqrt", net("Cast", rows, to=TensorProto.FLOAT))),
        x=["rows", 6],
    )
    compiled = load(model, sizes=(1, 50))
    for size in [1, 7, 50]:
        check_model(model, {"x": random(size, 6)}, compiled)


def test_rewrites_keep_nan_infinity_and_lossy_casts() -> None:
    net = Net(x=SPECIAL)
    through_half = net("Cast", net("Cast", "x", to=TensorProto.FLOAT16), to=TensorProto.FLOAT)
    outputs = [
        net("Mul", "x", 0.0),
        net("Sub", "x", "x"),
        net("Div", "x", "x"),
        net("Reciprocal", net("Add", "x", 0.0)),
        through_half,
    ]
    net.check(*outputs)


def test_outputs_may_be_inputs_weights_or_each_other() -> None:
    x, table = random(2, 3), random(70, 80)
    net = Net(x=x)
    y = net("Neg", "x")
    outputs = [
        "x",
        y,
        net("Identity", y),
        net("Neg", "x"),
        net("Reshape", y, [6]),
        net("Transpose", table),
        "c1",
    ]
    results = run(net.model(*outputs), net.inputs)
    for name, expected in zip(outputs, [x, -x, -x, -x, -x.reshape(6), table.T, table], strict=True):
        assert_same(results[name], expected, name)


def test_a_long_chain_spans_several_kernels() -> None:
    net = Net(x=random(3, 19))
    y = "x"
    for _ in range(50):
        y = net("Add", net("Mul", net("Tanh", y), 0.5), net("Mul", y, 0.25))
    net.check(y)


def test_names_are_only_text() -> None:
    names = ["a.b", "a_b", "a b\n%0", "é{}"]
    inputs = {name: random(3, seed=i) for i, name in enumerate(names)}
    nodes = [
        helper.make_node("Sub", names[:2], ["{0}"], '"; x'),
        helper.make_node("Sum", ["{0}", *names[2:]], ["a/b"]),
    ]
    check_model(make_model(nodes, inputs, ["a/b"]), inputs)


def test_every_documented_operator_has_a_test() -> None:
    manual = (Path(__file__).parents[2] / "docs" / "operators.md").read_text()
    documented = set(
        re.findall(r"`([A-Z]\w+)`", "".join(line for line in manual.splitlines() if line.startswith("|")))
    )
    files = ["test_op_*.py", "test_control_flow.py", "test_sequences.py"]
    tests = "".join(path.read_text() for name in files for path in Path(__file__).parent.glob(name))
    assert len(documented) > 100
    assert sorted(name for name in documented if not re.search(f'"{name}"|= {name} ?[(<]', tests)) == []


def test_an_unknown_operator_is_named() -> None:
    net = Net(x=random(3))
    with pytest.raises(tilery.Unsupported, match=r"node 't0' \(Frobnicate\)"):
        load(net.model(net("Frobnicate", "x")))
