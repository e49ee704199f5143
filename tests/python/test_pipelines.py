"""Layers that are computed together, tile by tile, against ONNX Runtime's one after another."""

import numpy as np
import pytest

import tilery
from op_harness import run_onnxruntime
from random_networks import Network, assert_close, compiled, kernel_names
from samples import parse
from small_models import with_weights


def check(net, *outputs):
    model = net.model(*outputs)
    artifact = compiled(model, winograd=all(np.isfinite(x).all() for x in net.inputs.values()))
    for threads in 1, 3:
        results = artifact.load(threads=threads).run(net.inputs)
        for actual, expected in zip(results.values(), run_onnxruntime(model, net.inputs), strict=True):
            assert_close(actual, expected)
    return artifact


def spoil(net, specials):
    x = net.inputs["x0"]
    for special in specials:
        x[tuple(net.between(0, size - 1) for size in x.shape)] = special


def image(net, channels):
    symbolic = net.pick((), (), (), (0,), (2, 3))
    return net.input(net.pick(1, 1, 2), channels, net.between(17, 70), net.between(17, 70), symbolic=symbolic)


def sliding(net, size):
    return {
        "strides": [net.pick(1, 1, 2), net.pick(1, 1, 2, 3)],
        "pads": [net.between(0, size - 1) for _ in range(4)],
    }


@pytest.mark.parametrize("seed", range(24))
def test_expand_depthwise_project(seed):
    net = Network(seed)
    narrow, wide, size = net.between(3, 24), net.pick(37, 48, 64, 96, 100), net.pick(2, 3, 3, 5, 7)
    # Activations may treat NaN as they like, so those networks have none.
    activate = net.activate if seed % 3 else lambda x: x
    y = activate(net.conv(image(net, narrow), narrow, wide, (1, 1)))
    y = net.conv(y, wide, wide, (size, size), wide, dilations=[net.pick(1, 2), 1], **sliding(net, size))
    spoil(net, [] if seed % 3 else [np.nan, np.inf, -np.inf])
    check(net, net.conv(activate(y), wide, net.between(1, 40), (1, 1)))


@pytest.mark.parametrize("seed", range(16))
def test_convolution_into_pooling(seed):
    net = Network(seed)
    inputs, outputs, size = net.between(1, 9), net.pick(19, 32, 64), net.pick(1, 3, 5)
    y = net.conv(image(net, inputs), inputs, outputs, (size, size), **sliding(net, size))
    kind = net.pick("MaxPool", "AveragePool")
    spoil(net, [np.inf, -np.inf, np.nan][: 1 if kind == "MaxPool" else 3] * (size == 1 and seed % 2))
    check(net, net.add(kind, y, kernel_shape=[3, 3], **sliding(net, 3)))


@pytest.mark.parametrize("seed", range(10))
def test_product_activation_product(seed):
    net = Network(seed)
    width, hidden = net.pick(16, 23, 40), net.pick(96, 131, 256)
    x = net.input(net.pick(1, 2), net.between(1500, 3000), width, symbolic=net.pick((), (0,), (0, 1)))
    y = net.add("LayerNormalization", x, net.weights(width)) if seed % 2 else x
    spoil(net, [np.nan])
    y = net.dense(net.add("Tanh", net.dense(y, width, hidden)), hidden, width)
    names = kernel_names(check(net, net.add("Add", x, y)))
    assert sum("matmul" in name for name in names) == 1


@pytest.mark.parametrize("symbolic", [(2, 3), (3,), (0, 2, 3)])
@pytest.mark.parametrize("channels", [(16, 64, 16), (3, 32, 3), (8, 96, 2)])
def test_pointwise_convolutions_of_symbolic_width(channels, symbolic):
    net, (inputs, hidden, outputs) = Network(0), channels
    y = net.conv(net.input(1, inputs, 131, 7, symbolic=symbolic), inputs, hidden, (1, 1))
    check(net, net.conv(net.add("Relu", y), hidden, outputs, (1, 1)))


@pytest.mark.parametrize("symbolic", [(), (0,)])
def test_a_product_that_is_read_transposed_is_computed_once(symbolic):
    net = Network(0)
    y = net.dense(net.input(16, 1524, 1, symbolic=symbolic), 1, 80)
    value, gate = (
        net.add("Slice", y, *(net.constant([i], np.int64) for i in (at, at + 40, -1))) for at in (0, 40)
    )
    y = net.add("Transpose", net.add("Mul", value, net.add("Sigmoid", gate)), perm=[1, 0, 2])
    y = net.add("Tanh", net.add("MatMul", y, net.weights(40, 1, fan_in=40)))
    model = check(net, net.add("MatMul", y, net.weights(1, 40))).load()
    report = tilery.profiling.profile(model, net.inputs, runs=1, warmup=0, roofline=True)
    [totals] = report.device_metrics.values()
    assert totals["Estimated FLOPs"] < 5 * totals["Nominal FLOPs"]


def test_pooling_into_a_padded_convolution_of_symbolic_size():
    net = Network(0)
    x = net.input(1, 48, 66, 32, symbolic=(2, 3))
    y = net.add("MaxPool", x, kernel_shape=[1, 3], pads=[0, 1, 0, 1], strides=[2, 1])
    y = net.conv(net.add("Mul", y, net.add("Sigmoid", y)), 48, 1, (1, 1), pads=[1, 0, 2, 2])
    check(net, net.add("Gelu", y))


def attention(net, batch, tokens, heads, depth, symbolic):
    """In one of the ways that exporters spell it. Some rows of the mask hide every token."""
    width = heads * depth
    x = net.input(batch, tokens, width, symbolic=(0, 1) if symbolic else ())
    mask = net.input(batch, 1, tokens, tokens)
    if symbolic:
        net.shapes[mask] = ["x0_0", 1, "x0_1", "x0_1"]
    is_hidden = net.inputs[mask] > 1
    is_hidden[:, :, ::17] = True

    def split(order):
        y = net.add("Reshape", net.dense(x, width, width), net.constant([0, 0, heads, depth], np.int64))
        return net.add("Transpose", y, perm=order)

    q, k, v = split([0, 2, 1, 3]), split([0, 2, 3, 1]), split([0, 2, 1, 3])
    if net.pick(True, False):
        scale = net.constant(depth**-0.25)
        scores = net.add("MatMul", net.add("Mul", q, scale), net.add("Mul", k, scale))
    else:
        scores = net.add("Div", net.add("MatMul", q, k), net.constant(depth**0.5))
    hiding = net.pick(-np.inf, -np.inf, np.finfo(np.float32).min)
    if net.pick(True, False):
        net.inputs[mask] = is_hidden
        scores = net.add("Where", mask, net.constant(hiding), scores)
    else:
        net.inputs[mask] = np.where(is_hidden, hiding, 0).astype(np.float32)
        scores = net.add("Add", scores, mask)
    return scores, v


def softmax(scores):
    with np.errstate(invalid="ignore"):
        powers = np.exp(scores - scores.max(-1, keepdims=True))
        return powers / powers.sum(-1, keepdims=True)


@pytest.mark.parametrize("seed", range(16))
def test_attention_with_fully_masked_rows(seed):
    net = Network(seed)
    shape = net.pick(1, 2), net.between(150, 400), net.pick(4, 5), net.pick(8, 19, 32)
    scores, v = attention(net, *shape, symbolic=seed % 4 == 0)
    score_values, v_values = run_onnxruntime(net.model(scores, v), net.inputs)
    weights, expected = net.add("Softmax", scores, axis=-1), softmax(score_values.astype(np.float64))
    if seed % 2:
        weights = net.add("Where", net.add("IsNaN", weights), net.constant(0), weights)
        expected = np.nan_to_num(expected)

    artifact = compiled(net.model(net.add("MatMul", weights, v)))
    assert len(kernel_names(artifact)) == 2, "one for the projections, and one for the rest"
    assert_close(*artifact.load().run(net.inputs).values(), (expected @ v_values).astype(np.float32))


def test_attention_never_holds_all_its_scores():
    net, tokens = Network(0), 2048
    scores, v = attention(net, 1, tokens, 2, 16, symbolic=False)
    artifact = compiled(net.model(net.add("MatMul", net.add("Softmax", scores, axis=-1), v)))
    assert artifact.report["arena_bytes"] < tokens * tokens
    [steps] = [kernel["schedule"] for kernel in artifact.report["kernels"] if "softmax" in kernel["name"]]
    pieces = [int(step.split()[-1]) for step in steps if step.startswith("split matmul_1.i2 by")]
    assert pieces[0] <= 128


@pytest.mark.parametrize("heads", [(), (1, 1), (1, 2), ("batch", 1)])
@pytest.mark.parametrize("depth", [16, 64])
def test_few_heads_of_any_length_are_cut_into_rows(heads, depth):
    net, leading = Network(0), [2 if size == "batch" else size for size in heads]
    q, k, v = (net.input(*leading, *shape) for shape in [(301, depth), (depth, 77), (77, depth)])
    net.shapes = {q: [*heads, "new", depth], k: [*heads, depth, "all"], v: [*heads, "all", depth]}
    artifact = check(net, net.add("MatMul", net.add("Softmax", net.add("MatMul", q, k)), v))
    [steps] = [kernel["schedule"] for kernel in artifact.report["kernels"]]
    assert any(step.startswith("compute_at matmul ") and f"matmul_1.i{len(heads)}" in step for step in steps)


@pytest.mark.parametrize("seed", range(8))
def test_nested_concatenations(seed):
    net = Network(seed)
    channels = net.between(1, 20)
    y = image(net, channels)
    for _ in range(net.between(2, 5)):
        more = net.between(1, 21)
        parts = [y, net.conv(net.activate(y), channels, more, (1, 1))]
        y, channels = net.add("Concat", *parts[:: net.pick(1, -1)], axis=1), channels + more
    check(net, net.add("GlobalAveragePool", net.add("Relu", y)), net.add("MaxPool", y, kernel_shape=[2, 2]))


def test_projections_that_cannot_be_merged_stay_right():
    net = Network(0)
    x = net.input(5, 12)
    heads = net.constant([5, 2, -1], np.int64)
    plain = [net.add("MatMul", x, net.weights(12, width)) for width in (4, 6, 10)]
    biased = [net.dense(x, 12, width) for width in (8, 2)]
    check(net, plain[1], *(net.add("Reshape", y, heads) for y in plain + biased))


def random_layer(net, x, channels):
    """Returns the result and its channels. No layer shrinks an image by more than half."""
    kind = net.pick(
        "dense", "dense", "depthwise", "grouped", "pool", "residual", "excite", "tokens", "up", "softmax"
    )
    outputs, size = net.pick(1, 2, 3, 16, 24, 33, 64, 96), net.pick(1, 1, 3, 3, 5)
    window = {"strides": [net.pick(1, 1, 1, 2)] * 2, "pads": [size // 2] * 4}
    if kind == "depthwise":
        times = net.pick(1, 1, 2)
        return net.conv(x, channels, channels * times, (size, size), channels, **window), channels * times
    if kind == "grouped" and channels % 4 == 0:
        return net.conv(x, channels, 4 * outputs, (size, size), 4, **window), 4 * outputs
    if kind == "pool":
        return net.add(net.pick("MaxPool", "AveragePool"), x, kernel_shape=[size, size], **window), channels
    if kind == "residual":
        return net.add("Add", x, net.conv(x, channels, channels, (size, size), pads=window["pads"])), channels
    if kind == "excite":
        gate = net.conv(net.add("GlobalAveragePool", x), channels, channels, (1, 1))
        return net.add("Mul", x, net.add("Sigmoid", gate)), channels
    if kind == "tokens":
        y = net.add("Transpose", x, perm=[0, 2, 3, 1])
        y = net.add("LayerNormalization", y, net.weights(channels), epsilon=0.1)
        return net.add("Transpose", net.dense(y, channels, outputs), perm=[0, 3, 1, 2]), outputs
    if kind == "up":
        weights = net.weights(channels, outputs, 2, 2, fan_in=channels)
        return net.add("ConvTranspose", x, weights, strides=[net.pick(1, 2), 1]), outputs
    if kind == "softmax":
        return net.add("Softmax", x, axis=net.pick(1, -1)), channels
    return net.conv(x, channels, outputs, (size, size), **window), outputs


@pytest.mark.parametrize("seed", range(30))
def test_random_networks(seed):
    net = Network(seed)
    channels = net.pick(3, 16, 20, 48)
    y = image(net, channels)
    for _ in range(net.between(2, 6)):
        y, channels = random_layer(net, y, channels)
        y = net.activate(y)
    check(net, y)


def test_rows_of_an_intricate_size():
    net = Network(0)
    x = net.input(2, 8, 5, 4, 7, symbolic=(0, 2, 3, 4))
    y = net.add("Slice", x, *(net.constant([value], np.int64) for value in (-1, -(10**9), 3, -1)))
    check(net, net.conv(net.conv(y, 8, 96, (3, 3, 3), strides=[2, 1, 2], pads=[1] * 6), 96, 33, (1, 1, 1)))


def test_one_deep_head_never_holds_all_its_scores():
    net, tokens = Network(0), 4096
    scores = net.add("MatMul", net.input(tokens, 512), net.input(512, tokens))
    artifact = compiled(net.model(net.add("MatMul", net.add("Softmax", scores), net.input(tokens, 512))))
    assert artifact.report["arena_bytes"] < 2 * tokens * tokens


@pytest.mark.parametrize(("tokens", "is_chained"), [(256, True), (8192, False)])
def test_a_projection_joins_attention_only_if_all_heads_fit_the_cache(tokens: int, is_chained: bool) -> None:
    model = parse(f"""
        g (float[1, 8, {tokens}, 16] q, float[1, 8, 16, {tokens}] k, float[1, 8, {tokens}, 16] v)
            => (float[1, {tokens}, 64] y) <int64[3] rows = {{1, {tokens}, 128}}> {{
            scores = MatMul(q, k)
            shares = Softmax(scores)
            heads = MatMul(shares, v)
            turned = Transpose <perm = [0, 2, 1, 3]> (heads)
            merged = Reshape(turned, rows)
            y = MatMul(merged, w)
        }}""")
    artifact = tilery.compile(
        with_weights(model, w=(128, 64)), "llvm -l1_cache_size_bytes=8192 -l2_cache_size_bytes=1048576"
    )
    assert len(kernel_names(artifact)) == (1 if is_chained else 2)
