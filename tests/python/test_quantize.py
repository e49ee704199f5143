"""`tilery quantize`. ONNX Runtime runs both the float model and the quantised one."""

import json
import shlex
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper

import tilery
from models import MODELS
from op_harness import random
from pages import blocks_of, run_page
from photographs import calibration_images, photographs
from samples import Arrays, cli, named, parse
from small_models import with_weights

SCALES = ["per-channel", "per-tensor", "power-of-two"]
IMAGES = {"x": random(24, 3, 10, 10)}
ROWS = {"x": random(24, 6)}


def with_arrays(model: onnx.ModelProto, **arrays) -> onnx.ModelProto:
    for name, array in arrays.items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(array, np.float32), name))
    return model


def residual(opset: int = 17) -> onnx.ModelProto:
    model = parse(
        """
        net (float[n, 3, 10, 10] x) => (float[n, 5] y) {
            raw = Conv <pads = [1, 1, 1, 1]> (x, w1)
            normal = BatchNormalization <epsilon = 0.25> (raw, gain, shift, mean, variance)
            stem = Relu(normal)
            pooled = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (stem)
            inner = Conv <pads = [1, 1, 1, 1], group = 2> (pooled, w2, b2)
            clipped = Clip(inner, zero, six)
            branch = Conv(clipped, w3)
            sum = Add(branch, pooled)
            block = Relu(sum)
            means = GlobalAveragePool(block)
            flat = Flatten(means)
            y = Gemm <transB = 1> (flat, w4, b4)
        }""",
        opset,
    )
    with_weights(model, w1=(8, 3, 3, 3), w2=(8, 4, 3, 3), b2=(8,), w3=(8, 8, 1, 1), w4=(5, 8), b4=(5,))
    with_weights(model, gain=(8,), shift=(8,), mean=(8,))
    with_arrays(model, variance=np.linspace(0.2, 2, 8), zero=0, six=6)
    return named(model, raw="first", inner="grouped", branch="pointwise", sum="skip", y="classify")


def dense(weights, bias, opset: int = 17) -> onnx.ModelProto:
    text = f"g (float[n, 6] x) => (float[n, {len(bias)}] y) {{ y = Gemm(x, w, b) }}"
    return with_arrays(parse(text, opset), w=weights, b=bias)


def quantized(model, calibration, **options) -> onnx.ModelProto:
    result = onnx.load_from_string(tilery.quantize(model, calibration, **options).contents)
    onnx.checker.check_model(result, full_check=True)
    return result


def run(model: onnx.ModelProto, inputs: Arrays, tensor: str | None = None, optimize: bool = False):
    """By default as written, since the fused kernels saturate on some CPUs."""
    options = onnxruntime.SessionOptions()
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    model = onnx.load_from_string(model.SerializeToString())
    if tensor not in (None, model.graph.output[0].name):
        model.graph.output.insert(0, onnx.helper.make_empty_tensor_value_info(tensor))
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)[0]


def error_of(actual: np.ndarray, expected: np.ndarray) -> float:
    return float(np.linalg.norm(actual - expected.astype(np.float64)) / np.linalg.norm(expected))


def assert_close(result: onnx.ModelProto, model: onnx.ModelProto, inputs: Arrays, limit: float = 0.04):
    assert error_of(run(result, inputs), run(model, inputs)) < limit


class Qdq:
    """Reads a quantised model."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.nodes = list(model.graph.node)
        self.arrays = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}

    def of_type(self, *op_types: str) -> list[onnx.NodeProto]:
        return [node for node in self.nodes if node.op_type in op_types]

    def operand(self, node: onnx.NodeProto, i: int) -> list:
        """Its steps if they are constant, its scale and its zero point."""
        (source,) = (each for each in self.of_type("DequantizeLinear") if each.output[0] == node.input[i])
        return [self.arrays.get(name) for name in source.input]

    def result_scale(self, node: onnx.NodeProto) -> np.ndarray:
        (reader,) = (each for each in self.nodes if node.output[0] in each.input)
        if reader.op_type in ("Relu", "Clip"):
            return self.result_scale(reader)
        assert reader.op_type == "QuantizeLinear"
        return self.arrays[reader.input[1]]


def assert_needs_only_shifts(model: onnx.ModelProto) -> None:
    g = Qdq(model)
    for node in g.of_type("QuantizeLinear", "DequantizeLinear"):
        scale, zero_point = (g.arrays[name] for name in node.input[1:])
        assert scale.shape == () and np.frexp(scale)[0] == 0.5 and zero_point == 0
    for node in g.of_type("Conv", "Gemm"):
        (_, x, x_zero), (w_steps, w, _), (b_steps, b, _) = (g.operand(node, i) for i in range(3))
        assert (x_zero.dtype, w_steps.dtype, b_steps.dtype) == (np.int8, np.int8, np.int32)
        assert b == x * w and 1 <= g.result_scale(node) / b <= 2**15
    for node in g.of_type("Add"):
        scales = [g.operand(node, 0)[1], g.operand(node, 1)[1], g.result_scale(node)]
        assert max(scales) / min(scales) <= 2**8


def requantizing_nodes(model: onnx.ModelProto) -> set[str]:
    kernels = tilery.compile(model, dims={"n": 2}).report["kernels"]
    return {node for kernel in kernels if "requantize" in kernel["name"] for node in kernel["nodes"]}


@pytest.mark.parametrize("scales", SCALES)
def test_a_residual_network_stays_close_and_runs_in_integers(scales: str) -> None:
    model, unseen = residual(), {"x": random(7, 3, 10, 10, seed=1)}
    result = quantized(model, IMAGES, scales=scales)
    assert_close(result, model, unseen)
    assert error_of(run(result, unseen, optimize=True), run(model, unseen)) < 0.5

    g = Qdq(result)
    assert not g.of_type("BatchNormalization") and "w1" not in g.arrays and "gain" not in g.arrays
    for node in g.of_type("Conv", "Gemm"):
        (_, x, _), (w_steps, w, w_zero), (b_steps, b, _) = (g.operand(node, i) for i in range(3))
        assert (w_steps.dtype, b_steps.dtype) == (np.int8, np.int32) and not w_zero.any()
        assert w.shape == (w_steps.shape[:1] if scales == "per-channel" else ())
        np.testing.assert_array_equal(b, x * w)
    if scales == "power-of-two":
        assert_needs_only_shifts(result)

    (y,) = tilery.compile(result).load().run(unseen).values()
    assert np.abs(y - run(result, unseen)).max() <= 1.01 * g.arrays["y_scale"]
    assert {"first", "grouped", "pointwise", "skip", "means", "classify"} <= requantizing_nodes(result)


def test_the_errors_are_those_of_each_layers_result() -> None:
    model = residual()
    result = tilery.quantize(model, IMAGES, scales="power-of-two")
    results = {"first": "stem", "grouped": "clipped", "pointwise": "branch", "skip": "block", "classify": "y"}
    assert [layer.name for layer in result.layers] == list(results)
    for layer in result.layers:
        actual = run(onnx.load_from_string(result.contents), IMAGES, results[layer.name])
        expected = error_of(actual, run(model, IMAGES, results[layer.name]))
        assert layer.is_quantized and layer.error == pytest.approx(expected, rel=0.1)


def test_named_layers_stay_as_they_are() -> None:
    model = residual()
    result = tilery.quantize(model, IMAGES, keep_float=["first", "classify"])
    assert [layer.name for layer in result.layers if not layer.is_quantized] == ["first", "classify"]
    assert result.layers[0].error < 1e-5
    written = onnx.load_from_string(result.contents)
    assert all(model.graph.node[i] in written.graph.node for i in (0, 1, 2, -1))
    assert_close(written, model, IMAGES)
    with pytest.raises(tilery.InvalidInput, match=r"named 'frist'.*did you mean 'first'"):
        tilery.quantize(model, IMAGES, keep_float=["frist"])


PRODUCTS = {
    "matmul with a bias": "p = MatMul(x, w) q = Add(b, p) y = Relu(q)",
    "matmul of three axes": """
        s = Constant <value_ints = [0, 1, 6]> () r = Reshape(x, s) p = MatMul(r, w) y = Flatten(p)""",
    "gemm with factors": "y = Gemm <alpha = 0.5, beta = -2.0> (x, w, b)",
    "gemm of a transpose": "t = Transpose(x) y = Gemm <transA = 1> (t, w)",
    "gemm with an added bias": "p = Gemm(x, w, b) y = Add(p, b)",
    "derived weights": "t = Transpose(large) h = MatMul(x, t) y = MatMul(h, narrow)",
    "shared weights": "p = Gemm(x, w, b) v = Identity(w) q = MatMul(x, v) y = Add(p, q)",
    "a clip that leaves out 0": "p = MatMul(x, square) c = Clip(p, ten) y = MatMul(c, w)",
}


@pytest.mark.parametrize("scales", ["per-channel", "power-of-two"])
@pytest.mark.parametrize("name", PRODUCTS)
def test_matrix_products(name: str, scales: str) -> None:
    model = parse(f"g (float[n, 6] x) => (float[n, 4] y) {{ {PRODUCTS[name]} }}")
    with_weights(model, w=(6, 4), b=(4,), large=(3000, 6), narrow=(3000, 4), square=(6, 6))
    with_arrays(model, ten=10)
    result = quantized(model, ROWS, scales=scales)
    assert_close(result, model, ROWS)
    products = {node.output[0] for node in Qdq(result).of_type("Gemm", "MatMul")}
    assert products and products <= requantizing_nodes(result)


def test_what_is_not_quantised_is_preserved() -> None:
    model = parse("""
        kept (float[n, 6] x, int64[n] ids) => (float[n, 6] y, float[n, 6] p, float[n, 6] branch) {
            p = MatMul(x, w)
            p_quantized = Gather(w, ids)
            masked = Add(p, b)
            both = Mul(masked, p_quantized)
            y = local.Twice(both)
            yes = Constant <value = bool {1}> ()
            branch = If(yes) <then_branch = t () => (float[n, 6] p_scale) { p_scale = Neg(p) },
                              else_branch = e () => (float[n, 6] p_float) { p_float = Abs(x) }>
        }
        <domain: "local", opset_import: ["" : 17]> Twice (a) => (b) { b = Add(a, a) }""")
    with_weights(model, w=(6, 6), b=(6,))
    model.doc_string, model.producer_name, model.graph.node[3].doc_string = "about", "someone", "a note"
    model.metadata_props.add(key="author", value="Zoë")
    model = onnx.shape_inference.infer_shapes(model)
    inputs = ROWS | {"ids": np.arange(24) % 6}
    result = quantized(model, inputs)
    assert_close(result, model, inputs)
    assert [node for node in model.graph.node if node not in result.graph.node] == [model.graph.node[0]]
    for each in model, result:
        each.graph.ClearField("node")
    del result.graph.initializer[2:]
    assert result == model


def test_weights_in_other_files_and_among_the_inputs(tmp_path: Path) -> None:
    model = parse(
        "g (float[n, 6] x, float[6, 4] w, float[4] c) => (float[n, 4] y) { p = MatMul(x, w) y = Mul(p, c) }",
        10,
    )
    with_weights(model, w=(6, 4), c=(4,)).ir_version = 3
    expected = run(model, ROWS)
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    result = quantized(tmp_path / "m.onnx", ROWS, scales="per-tensor")
    assert [each.name for each in result.graph.input] == ["x", "c"]
    assert error_of(run(result, ROWS), expected) < 0.04


def test_samples_may_be_stacked_or_joined() -> None:
    model = with_weights(parse("g (float[2, 6] x) => (float[2, 4] y) { y = MatMul(x, w) }"), w=(6, 4))
    joined = tilery.quantize(model, ROWS)
    assert joined == tilery.quantize(model, {"x": np.asfortranarray(ROWS["x"].reshape(12, 2, 6))})
    assert joined != tilery.quantize(model, {"x": ROWS["x"][:2]})
    with pytest.raises(tilery.InvalidInput, match=r"'x' has the shape \[3, 6\].*\[2, 6\]"):
        tilery.quantize(model, {"x": ROWS["x"][:3]})


@pytest.mark.parametrize("scales", SCALES)
@pytest.mark.parametrize("dead", ["a channel", "all weights", "the input", "nearly a channel"])
def test_zeros_leave_the_bias(dead: str, scales: str) -> None:
    factors = {"a channel": [1, 0, 1], "all weights": 0, "the input": 1, "nearly a channel": [1, 1e-30, 1]}
    model = dense(random(6, 3) * np.array(factors[dead]) / 4, [0.5, -3, 2])
    inputs = {"x": ROWS["x"] * (dead != "the input")}
    result = quantized(model, inputs, scales=scales)
    assert_close(result, model, inputs, 0.02)
    assert requantizing_nodes(result)
    if scales == "power-of-two":
        assert_needs_only_shifts(result)


@pytest.mark.parametrize("scales", SCALES)
def test_constant_activations(scales: str) -> None:
    model = parse(
        "g (float[n, 6] x) => (float[n, 6] y) { p = Gemm(x, w, low) r = Relu(p) y = Gemm(r, w, b) }"
    )
    with_arrays(with_weights(model, w=(6, 6), b=(6,)), low=np.full(6, -1e3))
    inputs = {"x": np.full((3, 6), 7, np.float32)}
    result = quantized(model, inputs, scales=scales)
    assert_close(result, model, inputs, 0.02)
    assert len(requantizing_nodes(result) & {"p", "y_float"}) == 2


@pytest.mark.parametrize(("gain", "bias"), [(1e-6, 0), (1e4, 0), (1e-4, 1e3)])
def test_shifts_stay_in_range_whatever_the_magnitudes(gain: float, bias: float) -> None:
    model = parse("g (float[n, 6] x) => (float[n, 6] y) { p = Gemm(x, w, b) y = Add(p, x) }")
    with_arrays(model, w=random(6, 6) * gain / 64, b=np.full(6, bias))
    result = quantized(model, ROWS, scales="power-of-two")
    assert_needs_only_shifts(result)
    assert_close(result, model, ROWS, 0.2)


def test_sums_that_cancel_are_not_shifted_left() -> None:
    model = dense(np.array([[1, -1, 0, 0, 0, 0]]).T, [1e-7])
    assert_needs_only_shifts(quantized(model, {"x": np.ones((2, 6), np.float32)}, scales="power-of-two"))


def test_powers_that_cannot_fit_name_the_layer() -> None:
    model = parse("g (float[n, 6] x) => (float[n, 6] y) { p = Gemm(x, w) y = Add(p, x) }")
    with pytest.raises(tilery.Unsupported, match=r"node '[py]'.*keep it in floats"):
        tilery.quantize(with_arrays(model, w=random(6, 6) * 1e7), ROWS, scales="power-of-two")


def test_the_power_has_the_least_squared_error_but_outputs_are_not_clipped() -> None:
    x = random(4000, 6).clip(-3.9, 3.9)
    x[0, 0] = 4.3
    model = dense(np.eye(6), np.zeros(6))
    arrays = Qdq(quantized(model, {"x": x}, scales="power-of-two")).arrays
    errors = {s: np.square(np.round(x / s).clip(-128, 127) * s - x).sum() for s in 2.0 ** np.arange(-9, 0)}
    assert arrays["x_scale"] == min(errors, key=errors.get) == 2**-5
    assert arrays["y_scale"] == 2**-4


def test_biases_make_up_for_the_rounding_of_weights() -> None:
    """Beside the one large weight, all the others round to 0."""
    weights = np.full((6, 2), 0.003)
    weights[0] = 1
    x = np.float32(random(64, 6) / 4 + np.array([0, 9, 9, 9, 9, 9]))
    model = dense(weights, [0, 0])
    difference = run(quantized(model, {"x": x}), {"x": x}) - run(model, {"x": x})
    assert abs(difference.mean()) < 0.1 * 5 * 9 * 0.003


def test_the_errors_in_a_window_cancel() -> None:
    model = parse("g (float[1, 4, 3, 3] x) => (float[1, 5, 1, 1] y) { y = Conv(x, w) }")
    w = random(5, 4, 3, 3)
    g = Qdq(quantized(with_arrays(model, w=w), {"x": random(8, 4, 3, 3)}))
    steps, scales, _ = g.operand(g.of_type("Conv")[0], 1)
    errors = steps - w / scales[:, None, None, None]
    assert np.abs(errors).max() < 1 and np.abs(errors.sum((2, 3))).max() < 0.501


def spoiled(number: float) -> np.ndarray:
    x = ROWS["x"].copy()
    x[5, 2] = number
    return x


@pytest.mark.parametrize(
    ("calibration", "message"),
    [
        ({}, "has no arrays; the model takes 'x'"),
        ({"X": ROWS["x"]}, "has 'X', which is no input; the model takes 'x'"),
        ({"x": ROWS["x"][:0]}, r"for 'x' is empty: its shape is \[0, 6\]"),
        ({"x": ROWS["x"][:, :5]}, r"for 'x' has the shape \[24, 5\], which is not samples of \[n, 6\]"),
        ({"x": ROWS["x"][0]}, r"for 'x' has the shape \[6\]"),
        ({"x": np.float64(ROWS["x"])}, "for 'x' is float64, but the model takes float32"),
        ({"x": np.array(["a"])}, "for 'x' has type <U1"),
        ({"x": spoiled(np.nan)}, "for 'x' is not finite: sample 5 holds nan"),
        ({"x": spoiled(-np.inf)}, "for 'x' is not finite: sample 5 holds -inf"),
        ({"x": spoiled(3e38)}, "the tensor 'y' is not finite on the calibration data"),
        ("missing.npz", "cannot read 'missing.npz'"),
        (__file__, "as an .npz file"),
        (ROWS["x"], "must be arrays by input name"),
    ],
)
def test_bad_calibration_data_is_refused(calibration, message: str) -> None:
    with pytest.raises(tilery.InvalidInput, match=message):
        tilery.quantize(dense(np.full((6, 2), 2), [0, 0]), calibration)


def test_every_input_needs_as_many_samples() -> None:
    model = parse("g (float[n, 6] x, float[n, 6] z) => (float[n, 6] y) { p = MatMul(x, w) y = Add(p, z) }")
    with_weights(model, w=(6, 6))
    with pytest.raises(tilery.InvalidInput, match="lacks the input 'z'"):
        tilery.quantize(model, ROWS)
    with pytest.raises(tilery.InvalidInput, match="24 samples for 'x', but 3 for 'z'"):
        tilery.quantize(model, ROWS | {"z": random(3, 6)})


def test_unsuitable_models_and_options_are_refused() -> None:
    w, b = random(6, 2), [0, 0]
    floats = parse("g (float[n, 6] x) => (float[n, 6] y) { e = Exp(x) y = Add(e, x) }")
    for model, options, error, message in [
        (tilery.quantize(dense(w, b), ROWS), {}, tilery.InvalidInput, "already quantised"),
        (floats, {}, tilery.InvalidInput, "nothing to quantise: .* no Conv"),
        (dense(w, b), {"keep_float": ["y"]}, tilery.InvalidInput, "every layer is kept"),
        (dense(w, b), {"keep_float": "y"}, tilery.InvalidInput, "a list of names"),
        (dense(w, b), {"scales": "fine"}, tilery.InvalidInput, "'power-of-two', not 'fine'"),
        (dense(w, [0, np.nan]), {}, tilery.InvalidModel, r"node 'y' \(Gemm\): .* not finite"),
        (dense(w, b, 12), {}, tilery.Unsupported, "need opset 13.*per-tensor"),
        (dense(w, b, 9), {"scales": "per-tensor"}, tilery.Unsupported, "needs opset 10"),
        (b"\x08", {}, tilery.InvalidModel, "not an ONNX model"),
    ]:
        with pytest.raises(error, match=message):
            tilery.quantize(model, ROWS, **options)


@pytest.fixture
def files(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    onnx.save(residual(), "model.onnx")
    np.savez("data.npz", **IMAGES)


@pytest.mark.usefixtures("files")
def test_the_command_writes_what_python_does_or_nothing() -> None:
    command = ["quantize", "model.onnx", "--calibration", "data.npz", "-o"]
    printed = cli(*command, "out.onnx", "--scales", "per-tensor", "--keep-float", "first,skip").stdout
    expected = tilery.quantize("model.onnx", "data.npz", scales="per-tensor", keep_float=["first", "skip"])
    assert [line.split() for line in printed.splitlines()[1:]] == [
        [each.name, each.op_type, "int8" if each.is_quantized else "float32", f"{each.error:.2%}"]
        for each in expected.layers
    ]
    assert "did you mean 'skip'" in cli(*command, "out.onnx", "--keep-float", "skpi", status=1).stderr
    assert "would replace the model" in cli(*command, "model.onnx", status=1).stderr
    assert "would replace the calibration data" in cli(*command, "data.npz", status=1).stderr
    cli(*command, "out.onnx", "--scales", "fine", status=2)
    np.savez("data.npz")
    assert "has no arrays" in cli(*command, "other.onnx", status=1).stderr
    assert Path("out.onnx").read_bytes() == expected.contents and not Path("other.onnx").exists()


@pytest.mark.usefixtures("files")
def test_the_page_in_the_manual() -> None:
    for line in blocks_of("quantize.md", "sh")[0].strip().splitlines():
        cli(*shlex.split(line)[1:])
    page = run_page("quantize.md")
    assert Path("shifts.onnx").read_bytes() == page["quantized"].contents


@pytest.mark.usefixtures("files")
def test_the_commands_for_vta_in_the_manual() -> None:
    Path("vta_config.json").write_text(json.dumps(tilery.vta.get_env().cfg_dict))
    quantizing, compiling, profiling = (
        shlex.split(line)[1:] for line in blocks_of("vta.md", "sh")[0].strip().splitlines()
    )
    cli(*quantizing)
    cli(*compiling, "--dim", "n=1")
    assert "vta0" in cli(*profiling).stdout


@pytest.mark.models
@pytest.mark.parametrize("scales", SCALES)
def test_resnet18_names_what_the_float_model_does(scales: str) -> None:
    path = MODELS["resnet18"].fetch()
    result = quantized(path, {"pixel_values": calibration_images()}, scales=scales)
    g = Qdq(result)
    assert [len(g.of_type(op_type)) for op_type in ("Conv", "Add")] == [20, 8]
    if scales == "power-of-two":
        assert_needs_only_shifts(result)
    artifact = tilery.compile(result)
    kernels = [kernel for kernel in artifact.report["kernels"] if "requantize" in kernel["name"]]
    in_integers = {node for kernel in kernels for node in kernel["nodes"]}
    assert {node.name for node in g.of_type("Conv", "Add", "Gemm")} <= in_integers

    floats, integers = onnxruntime.InferenceSession(path), artifact.load()
    agreed, errors = [], []
    for name, image in photographs().items():
        (expected,) = floats.run(None, {"pixel_values": image})
        actual = integers.run({"pixel_values": image})["logits"]
        errors.append(error_of(actual, expected))
        if actual.argmax() == expected.argmax():
            agreed.append(name)
    print(
        f"{scales}: the same class for {len(agreed)} of {len(errors)} ({agreed}), error {np.mean(errors):.1%}"
    )
    assert len(agreed) >= 6
