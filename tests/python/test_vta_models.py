"""Quantised models on VTA's simulator, beside NumPy."""

import json
import warnings
from random import Random

import numpy as np
import onnx
import pytest

import tilery
from integer_layers import IntegerNet, Steps
from samples import classifier, cli
from tilery import vta

DEFAULT = "sim_1x16_i8w8a32_15_15_18_17"
DESIGNS = {
    "default": DEFAULT,
    "batch 2": "sim_2x16_i8w8a32_15_16_18_18",
    "block 32": "sim_1x32_i8w8a32_15_16_20_18",
    "small buffers": "sim_1x16_i8w8a32_6_9_11_11",
    "batch 4, block 8": "sim_4x8_i8w8a32_9_12_12_14",
}


def compile_for(
    net: IntegerNet, *outputs: Steps, design: str = DEFAULT, options: str = "", **more
) -> tilery.Artifact:
    return tilery.compile(net.model(*outputs), f"vta -model={design} {options}", ties="up", **more)


def check(artifact: tilery.Artifact, net: IntegerNet, *outputs: Steps, orders: int = 1) -> None:
    model = artifact.load()
    for seed in range(orders):
        vta.set_seed(seed)
        results = model.run(net.inputs)
        for y in outputs:
            np.testing.assert_array_equal(results[y.name], y.steps, f"{y.name} in order {seed}")


def calls_on_vta(artifact: tilery.Artifact) -> int:
    return sum(kernel["calls"] for kernel in artifact.report["kernels"] if kernel["backend"] == "vta")


def random_layer(net: IntegerNet, r: Random) -> Steps:
    result = {"relu": r.random() < 0.5, "zero_point": r.choice([0, 0, -128, 9])}
    if r.random() < 0.3:
        rows = r.choice([(1,), (3,), (2, 5), (37,)])
        x = net.input(*rows, r.choice([1, 16, 50, 300]), zero_point=r.choice([0, -7]))
        return net.dense(x, r.choice([1, 10, 64, 150]), **result)
    rank = r.choice([1, 2, 2, 2, 2, 3])
    kernel, strides, dilations = (
        [r.choice(some) for _ in range(rank)] for some in ([1, 2, 3, 3, 5], [1, 1, 2, 3], [1, 1, 1, 2])
    )
    sides = [(k - 1) * d + r.randint(1, 40 // rank**2 + 2) for k, d in zip(kernel, dilations, strict=True)]
    x = net.input(r.choice([1, 1, 2, 3]), r.choice([4, 16, 21, 70]), *sides)
    pads = [r.choice([0, 1, 1, 2, 17 if rank < 3 else 1]) for _ in range(2 * rank)]
    return net.conv(x, r.choice([1, 16, 33, 80]), kernel, strides, dilations, pads, **result)


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("seed", range(3))
def test_random_layers_are_exact_in_any_order_of_the_modules(design: str, seed: int) -> None:
    net, r = IntegerNet(seed), Random(f"{design}{seed}")
    outputs = [random_layer(net, r) for _ in range(6)]
    artifact = compile_for(net, *outputs, design=DESIGNS[design], options=f"-virtual-threads={int(seed > 0)}")
    assert calls_on_vta(artifact) == len(outputs)
    check(artifact, net, *outputs, orders=6)


def residual_block(net: IntegerNet, **result) -> Steps:
    x = net.input(3, 20, 9, 11)
    y = net.conv(net.conv(x, 24, [3, 3], relu=True), 20, [3, 3], zero_point=-5)
    return net.add(net.add(x, y, relu=True), y, **result)


@pytest.mark.parametrize("design", DESIGNS)
def test_a_residual_block_stays_on_vta(design: str) -> None:
    net = IntegerNet()
    y = residual_block(net)
    artifact = compile_for(net, y, design=DESIGNS[design])
    assert calls_on_vta(artifact) == 4
    assert [copy["to"].startswith("vta") for copy in artifact.report["copies"]] == [True, False]
    check(artifact, net, y, orders=4)
    check(tilery.compile(net.model(y), ties="up"), net, y)


def test_a_board_without_the_extended_alu_adds_on_the_host() -> None:
    net = IntegerNet()
    y = residual_block(net)
    artifact = compile_for(net, y, design=DEFAULT.replace("sim", "tsim"))
    assert calls_on_vta(artifact) == 2
    check(artifact, net, y)


@pytest.mark.parametrize("shift", [-9, -2, 0, 1, 2, 16, 17, 31, 32])
def test_every_length_of_shift(shift: int) -> None:
    net = IntegerNet()
    x = net.input(40, 3)
    x.steps[:20] = net.inputs[x.name][:20] = 0
    y = net.dense(x, 50, shift=shift, zero_point=3)
    z = net.add(net.dense(x, 3), x, shift=shift if shift > -9 else -4)
    artifact = compile_for(net, y, z)
    assert calls_on_vta(artifact) == 3
    check(artifact, net, y, z)


def test_rounding_does_not_overflow_a_sum_that_fills_32_bits() -> None:
    net = IntegerNet()
    x, bias = net.input(2, 1, exponent=0), np.array([2**31 - 2**16, 2**16 - 2**31, 2**27, -(2**27)])
    w = net.node("DequantizeLinear", np.zeros((1, 4), np.int8), np.float32(1))
    real = net.node(
        "Add", net.node("MatMul", net.real(x), w), net.node("DequantizeLinear", np.int32(bias), np.float32(1))
    )
    y = net.quantize(real, np.stack([bias, bias]), 0, shift=28)
    assert y.steps[0].tolist() == [8, -8, 1, 0]
    check(compile_for(net, y), net, y)


def layer_c2() -> tuple[IntegerNet, Steps]:
    net = IntegerNet()
    return net, net.conv(net.input(1, 64, 56, 56), 64, [3, 3], relu=True)


def counters_of(artifact: tilery.Artifact, net: IntegerNet, y: Steps) -> dict[str, int]:
    vta.clear_stats()
    check(artifact, net, y)
    return vta.stats()


def test_layer_c2_takes_no_step_too_many_and_virtual_threads_hide_its_transfers() -> None:
    net, y = layer_c2()
    threaded, plain = (
        counters_of(compile_for(net, y, options=f"-virtual-threads={on}"), net, y) for on in (1, 0)
    )
    assert threaded["gemm_counter"] == plain["gemm_counter"] == 451_584
    assert threaded["out_store_nbytes"] == 64 * 56 * 56
    assert threaded["cycle_count"] < plain["cycle_count"]


def test_a_program_without_tokens_is_caught() -> None:
    net = IntegerNet()
    y = net.dense(net.input(2, 40), 20)
    with pytest.raises(tilery.Error, match="hazard"):
        compile_for(net, y, options="-tokens=0").load().run(net.inputs)


def test_tiles_are_tuned_against_the_cycle_model(tmp_path) -> None:
    net = IntegerNet()
    y = net.conv(net.input(1, 48, 13, 13), 48, [3, 3])
    db, design = tmp_path / "records.jsonl", "sim_1x16_i8w8a32_11_12_14_14"
    result = tilery.tune(net.model(y), db, "60s", f"vta -model={design}", ties="up", trials=24)
    assert result.summary["trials"] > 1
    records = [json.loads(line) for line in db.read_text().splitlines()]
    trials = [each for each in records if each["kind"] == "trial" and each["target"].startswith("vta")]
    assert len({each["seconds"] for each in trials}) > 1
    default, tuned = compile_for(net, y, design=design), compile_for(net, y, design=design, db=db)
    cycles = counters_of(default, net, y)["cycle_count"]
    assert counters_of(tuned, net, y)["cycle_count"] <= cycles
    for each in trials:
        assert each["seconds"] / each["ratio"] == pytest.approx(cycles / 100e6)


def test_it_says_that_ties_go_up_and_the_host_follows(tmp_path) -> None:
    net = IntegerNet()
    x = net.input(64, 4)
    on_vta, on_host = net.dense(x, 16, shift=8), net.add(x, net.input(64, 4), shift=1)
    onnx.save(net.model(on_vta, on_host), tmp_path / "m.onnx")
    with pytest.warns(UserWarning, match="VTA rounds ties up"):
        artifact = tilery.compile(tmp_path / "m.onnx", "vta")
    assert calls_on_vta(artifact) == 1
    check(artifact, net, on_vta, on_host)
    artifact.save(tmp_path / "m.tly")
    cli("verify", tmp_path / "m.tly", tmp_path / "m.onnx")


@pytest.mark.parametrize(
    ("layer", "reason"),
    [
        (lambda net: net.conv(net.input(1, 3, 8, 8), 16, [3, 3]), "fewer than 4 input channels"),
        (lambda net: net.conv(net.input(1, 8, 8, 8, zero_point=4), 16, [3, 3]), "pads with a zero point"),
    ],
)
def test_a_layer_that_stays_on_the_host_is_named_with_the_reason(layer, reason: str) -> None:
    net = IntegerNet()
    first = layer(net)
    with pytest.raises(tilery.Unsupported, match=f"no layer of this model can run on VTA: .*{reason}"):
        compile_for(net, first)
    y = net.conv(first, 16, [1, 1])
    with pytest.warns(UserWarning, match=f"'Conv3'.* stays on the host: it .*{reason}"):
        artifact = compile_for(net, y)
    assert calls_on_vta(artifact) == 1
    check(artifact, net, y)


def test_a_layer_can_be_pinned_to_the_host() -> None:
    net = IntegerNet()
    y = net.conv(net.conv(net.input(1, 8, 5, 5), 16, [3, 3]), 16, [3, 3])
    with warnings.catch_warnings(action="error"):
        artifact = compile_for(net, y, pins={"Conv3": "cpu"})
    assert calls_on_vta(artifact) == 1
    check(artifact, net, y)


def test_a_layer_can_be_pinned_to_vta_and_a_bias_can_be_a_row() -> None:
    net = IntegerNet()
    y = net.dense(net.input(3, 8), 5)
    model = net.model(y)
    next(each for each in model.graph.initializer if each.data_type == onnx.TensorProto.INT32).dims.insert(
        0, 1
    )
    artifact = tilery.compile(model, "vta", ties="up", pins={"MatMul*": "vta"})
    assert calls_on_vta(artifact) == 1
    check(artifact, net, y)


def test_a_product_in_floats_and_an_unused_vta_are_reported() -> None:
    net = IntegerNet()
    x = net.input(3, 8)
    y = net.dense(x, 5)
    with pytest.warns(UserWarning, match="only if it is the target's first device"):
        tilery.compile(net.model(y), '{"kind": "composite", "devices": ["cpu", "vta"]}')
    weights = net.parameters(x, (8, 5), 5)[2]
    product = net.node("MatMul", net.real(x), weights)
    z = net.quantize(net.node("Sin", product), np.zeros((3, 5), np.int64), -7)
    with pytest.warns(UserWarning, match=f"'{product}' stays on the host: it cannot be computed in integers"):
        compile_for(net, y, z)


def test_a_design_whose_tiles_are_single_numbers() -> None:
    net = IntegerNet()
    y = net.conv(net.input(2, 4, 5, 4), 3, [3, 2])
    check(compile_for(net, y, design="sim_1x1_i8w8a32_10_6_6_8"), net, y)


def test_symbolic_sizes_and_other_scales_are_refused() -> None:
    net = IntegerNet()
    model = net.model(net.dense(net.input(2, 8), 8))
    for tensor in model.graph.input[0], model.graph.output[0]:
        tensor.type.tensor_type.shape.dim[0].dim_param = "n"
    with pytest.raises(tilery.Unsupported, match="sizes are not fixed"):
        tilery.compile(model, "vta", dims={"n": (1, 4)})
    scale = model.graph.initializer[-2]
    scale.CopyFrom(onnx.numpy_helper.from_array(np.float32(0.3), scale.name))
    with pytest.raises(tilery.Unsupported, match="not one power of two"):
        tilery.compile(model, "vta", dims={"n": 2})


def test_a_float_model_is_told_to_quantise_first() -> None:
    with pytest.raises(tilery.Unsupported, match=r"Quantise a float model first, with `tilery quantize"):
        tilery.compile(classifier(), "vta", dims={"batch": 3})
