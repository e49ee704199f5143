"""The graph builder against NumPy and ONNX Runtime."""

import operator
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import tilery
from op_harness import random
from samples import HOSTILE_NAME, ROOT, assert_scores, classifier, parse
from small_models import cnn
from tilery import ops, te


def evaluate(formula, *arrays):
    """With every size symbolic."""
    g = tilery.GraphBuilder()
    inputs = {f"x{i}": array for i, array in enumerate(arrays)}
    values = [g.input(name, [f"size{size}" for size in x.shape], x.dtype) for name, x in inputs.items()]
    results = formula(*values)
    several = results if isinstance(results, tuple) else (results,)
    outputs = tilery.compile(g.finish({f"y{i}": y for i, y in enumerate(several)})).load().run(inputs)
    return tuple(outputs.values()) if isinstance(results, tuple) else outputs["y0"]


def assert_like_numpy(formula, *arrays) -> None:
    np.testing.assert_allclose(
        evaluate(formula, *arrays), formula(*arrays), rtol=1e-5, atol=1e-6, strict=True
    )


@pytest.mark.parametrize("name", ["add", "sub", "mul", "floordiv", "mod", "lt", "le", "gt", "ge", "eq", "ne"])
def test_operators_on_floats_and_integers(name: str) -> None:
    apply = getattr(operator, name)
    floats = np.float32([[-7.5, 7.5, 0, -2, np.nan]]), np.float32([[2], [-2]])
    integers = np.array([[-7, 7, 0, -2, 2**62 + 1, -(2**63) + 1]]), np.array([[2], [-2]])
    for a, b in floats, integers:
        results = evaluate(lambda x, y, b=b: (apply(x, y), apply(x, 3), apply(3, y), apply(b, y)), a, b)
        for result, expected in zip(
            results, (apply(a, b), apply(a, 3), apply(3, b), apply(b, b)), strict=True
        ):
            np.testing.assert_array_equal(result, expected, strict=True)


@pytest.mark.parametrize(
    "formula",
    [
        lambda x: abs(-x) ** 2 / 3 + 2**x,
        lambda x: ~(x > 0) & (x < -1) | (x == 0) ^ (x > 1),
        lambda x: x.astype("int32") & 5 | ~x.astype(np.int32),
        lambda x: x @ x.transpose(0, -1, 1),
        lambda x: x.T.reshape(-1, x.shape[0] * x.shape[1]) / x.shape[2],
        lambda x: x.sum() + x.mean(1, keepdims=True) + x.max((0, 1)) * x.min(-1, keepdims=True),
        lambda x: x[1, ::-1, 1:-1],
        lambda x: x[..., None, -1],
        lambda x: x[None, :, [2, 0, -1], : x.shape[2] - 2 : 2],
        lambda x: x[:, 5:, 3:0:-2],
        lambda x: x[-10::-1, 9:-9:-2, x.shape[1] :: -1],
        lambda x: x[9:-9:-1, 1, ..., x.shape[1] : 0 : -2],
        lambda x: (
            (x.shape[0] > x * 9).transpose(np.array([1, 0, 2]))
            ^ (x.shape[1] >= x.shape[0] * x * 9).T[0][..., None]
        ),
        lambda x: (x > 0).sum(0) + (abs(x) + 120).astype("int8").sum(),
        lambda x: (abs(x) * 9).astype("uint8") << 5 >> 2,
    ],
)
def test_numpy_spellings(formula) -> None:
    assert_like_numpy(formula, random(2, 3, 5))


def test_floor_division_by_zero_and_infinity() -> None:
    edges = np.float32([-np.inf, -1, 0, 2.5, np.inf])
    with np.errstate(all="ignore"):
        assert_like_numpy(lambda x: x[:, None] // x, edges)


def test_a_size_does_not_overflow_float16_unnoticed() -> None:
    assert evaluate(lambda x: x.sum() / x.shape[0], np.full(60000, 0.5, np.float16)) == 0.5
    with pytest.raises(tilery.InvalidInput, match="too large for float16"):
        evaluate(lambda x: x.sum() / x.shape[0], np.full(70000, 0.5, np.float16))


def test_a_kernels_dimensions_are_its_own_whatever_their_names() -> None:
    a = te.placeholder((te.dim("size2"), te.dim("size3")))
    scaled = te.Kernel(a, te.compute(a.shape, lambda i, j: a[i, j] * te.dim("size2") + te.dim("size3")))
    x = random(3, 2)
    swapped, shorter = evaluate(lambda v: (scaled(v), scaled(v.T[:, 1:])), x)
    np.testing.assert_allclose(swapped, x * 3 + 2, atol=1e-6)
    np.testing.assert_allclose(shorter, x.T[:, 1:] * 2 + 2, atol=1e-6)


def test_every_operator_of_the_manual_is_a_function() -> None:
    manual = (ROOT / "docs/operators.md").read_text()
    assert len(dir(ops)) > 190 and {"conv", "layer_normalization", "if_", "fast_gelu"} < set(dir(ops))
    for name in dir(ops):
        assert getattr(ops, name).__doc__.split()[2].rpartition("::")[2] in manual
    with pytest.raises(AttributeError, match="did you mean 'softmax'"):
        ops.softmx  # noqa: B018


def test_attributes_and_several_outputs() -> None:
    x = random(2, 6)

    def formula(v):
        values, indices = ops.top_k(v, [2], axis=1)
        first, rest = ops.split(v, [1, 5], axis=-1)
        filled = ops.constant_of_shape(ops.shape(v), value=np.int16([7]))
        leaky = ops.leaky_relu(ops.clip(v, None, 1), alpha=2)
        padded = ops.pad(v, [0, 1, 0, 0], -1.0, mode="constant")
        return (
            values,
            indices,
            first,
            rest,
            filled,
            leaky,
            padded,
            ops.where(v > 0, 1, v) + ops.where(v > 0, 1, 0.5),
            ops.cast(v, to=np.int8),
        )

    order = np.argsort(-x)[:, :2]
    expected = [np.take_along_axis(x, order, 1), order, x[:, :1], x[:, 1:], np.full((2, 6), 7, np.int16)]
    expected += [np.where(x < 0, 2 * x, np.minimum(x, 1)), np.pad(x, [(0, 0), (1, 0)], constant_values=-1)]
    for result, wanted in zip(
        evaluate(formula, x), [*expected, np.where(x > 0, 2, x + 0.5), x.astype(np.int8)], strict=True
    ):
        np.testing.assert_array_equal(result, wanted, strict=True)


def test_sizes_that_depend_on_data() -> None:
    def mean_of_positives(x):
        kept = ops.compress(x, x > 0)
        return kept.sum() / kept.shape[0]

    x = random(21)
    np.testing.assert_allclose(evaluate(mean_of_positives, x), x[x > 0].mean(), rtol=1e-6)


def graph_of(formula, **inputs):
    g = tilery.GraphBuilder()
    results = formula(*(g.input(name, *spec) for name, spec in inputs.items()))
    return g.finish({f"y{i}": result for i, result in enumerate(results)})


def test_control_flow_and_sequences() -> None:
    row = (["n"],)
    double, negate = graph_of(lambda x: [x * 2], x=row), graph_of(lambda x: [-x], x=row)
    body = graph_of(
        lambda i, go, total, step: [go, total + step * i.astype("float32"), total],
        i=([], "int64"),
        go=([], "bool"),
        total=row,
        step=row,
    )

    def formula(x):
        chosen = ops.if_(x[0] > 0, then_branch=double, else_branch=negate, captured=[x])
        total, history = ops.loop(3, None, x, body=body, captured=[x])
        return chosen, total, history, ops.sequence_at(ops.sequence_construct(x, total), -1)

    for x in np.float32([1, 2]), np.float32([-1, 2]):
        chosen, total, history, last = evaluate(formula, x)
        np.testing.assert_array_equal(chosen, 2 * x if x[0] > 0 else -x)
        np.testing.assert_array_equal(history, [x, x, 2 * x])
        np.testing.assert_array_equal([total, last], [4 * x, 4 * x])


def test_a_graph_is_compiled_and_called_again_and_again() -> None:
    g = tilery.GraphBuilder()
    x = g.input(HOSTILE_NAME, [te.dim("n", 1, 8), 3])
    centred = g.finish(y=x - x.sum(0) / x.shape[0], same=x)
    assert (centred.input_names, centred.output_names) == ((HOSTILE_NAME,), ("y", "same"))
    assert tilery.compile(centred, dims={"n": 4}).inputs[0].shape == (4, 3)
    assert len(tilery.compile(centred, shapes={HOSTILE_NAME: [2, 3]}, output_names=["same"]).outputs) == 1
    with pytest.raises(tilery.InvalidModel, match="n is from 1 to 8"):
        tilery.compile(centred, dims={"n": 9})
    a = random(5, 3)
    whole, part = evaluate(lambda v: (centred(v)[0], centred(v[:2])[0]), a)
    np.testing.assert_allclose(whole, a - a.mean(0), atol=1e-6)
    np.testing.assert_allclose(part, a[:2] - a[:2].mean(0), atol=1e-6)


def test_preprocessing_fuses_into_an_onnx_model(tmp_path: Path) -> None:
    onnx.save(cnn(), tmp_path / "cnn.onnx", save_as_external_data=True, size_threshold=0)
    mean, deviation = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
    g = tilery.GraphBuilder()
    pixels = g.input("pixels", [2, 45, 37, 3], "uint8")
    normalized = (pixels.astype("float32") / 255 - mean) / deviation
    scores, _ = tilery.from_onnx(tmp_path / "cnn.onnx")(image=normalized.transpose(0, 3, 1, 2))
    artifact = tilery.compile(g.finish(scores=scores))
    assert len(artifact.report["kernels"]) <= len(tilery.compile(cnn()).report["kernels"])

    picture = np.random.default_rng(0).integers(0, 256, (2, 45, 37, 3), np.uint8)
    image = ((picture / np.float32(255) - mean) / deviation).transpose(0, 3, 1, 2)
    (expected,) = onnxruntime.InferenceSession(cnn().SerializeToString()).run(["scores"], {"image": image})
    np.testing.assert_allclose(artifact.load().run({"pixels": picture})["scores"], expected, atol=1e-5)


def test_an_onnx_graph_compiles_as_its_model_does(inputs) -> None:
    graph = tilery.from_onnx(classifier())
    assert "matmul" in str(graph) and graph.input_names == ("x", "ids")
    model = tilery.compile(graph, dims={"batch": 3}).load()
    assert model.metadata == {"author": "Zoë"}
    assert_scores(model.run(inputs)["scores"], inputs)


G = tilery.GraphBuilder()
X = G.input("x", [2, 3])
RELU = tilery.from_onnx(parse("g (float[2, 4] x) => (float[2, 4] y) { y = Relu(x) }"))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: ops.mat_mul(X, X, name="mine"), r"node 'mine' \(MatMul\): cannot multiply"),
        (lambda: X + np.ones(3), "float32.*float64"),
        (lambda: X.astype("int8") + 300, "cannot make a constant of 300"),
        (lambda: X.astype("int8") * 0.5, "int8 cannot hold 0.5"),
        (lambda: X.astype("int8") / 2, "use `//`"),
        (lambda: ops.softmax(X, axes=1), "the attribute 'axes' is not supported"),
        (lambda: ops.softmax(X, axis=1.5), "wrong type"),
        (lambda: ops.softmax(X, axis={}), "the attribute 'axis' cannot be"),
        (lambda: ops.relu(X, outputs=2), "it has no output 1"),
        (lambda: ops.relu(np.ones(3)), "no argument is a value"),
        (lambda: G.op("Rleu", X), "no operator 'Rleu'; did you mean 'Relu'"),
        (lambda: X + tilery.GraphBuilder("other").input("x", [1]), "of the graph 'other' is used in another"),
        (lambda: X * te.dim("n"), "a dimension that no value of this graph has"),
        (lambda: X[0, 0, 0], "cannot be indexed"),
        (lambda: X[[0], [1]], "one list of indices"),
        (lambda: X[[0], ..., 1], "one list of indices"),
        (lambda: X[X > 0], "a mask cannot be an index"),
        (lambda: X.astype("int8").mean(), "takes floats"),
        (lambda: X.astype("float16") / 70000, "cannot make a constant of 70000"),
        (lambda: bool(X), "no truth value"),
        (lambda: G.input("x", [1]), "two inputs are named 'x'"),
        (lambda: G.input("y", [-1]), "negative"),
        (lambda: G.finish(), "needs an output"),
        (lambda: G.finish(X), "outputs need names"),
        (lambda: RELU(X), r"input 'x' must be float32\[2, 4\], but is float32\[2, 3\]"),
        (lambda: RELU(y=X), r"takes \['x'\]"),
        (lambda: tilery.from_onnx(b"junk"), "ONNX"),
    ],
)
def test_mistakes_are_named_where_they_are_made(mistake, message: str) -> None:
    with pytest.raises(tilery.Error, match=message):
        mistake()
