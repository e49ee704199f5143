"""The roofline's counts, against formulas from the operators' definitions."""

import numpy as np
import onnx
import pytest

import tilery
from samples import Arrays, named, parse
from tilery.profiling import Report, profile


def roofline(model: onnx.ModelProto, inputs: Arrays, **weights: np.ndarray) -> Report:
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(array, name) for name, array in weights.items()
    )
    return profile(tilery.compile(model).load(threads=1), inputs, warmup=0, runs=1, roofline=True)


def totals(model: onnx.ModelProto, inputs: Arrays, **weights: np.ndarray) -> dict:
    return roofline(model, inputs, **weights).device_metrics["cpu0"]


def random(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(shape, np.float32)


@pytest.mark.parametrize(("declared", "rows"), [("1", 1), ("101", 101), ("n", 0), ("n", 1), ("n", 101)])
def test_a_dense_layer(declared: str, rows: int) -> None:
    model = parse(
        f"g (float[{declared}, 37] x) => (float[{declared}, 53] y) {{ p = MatMul(x, w) y = Relu(p) }}"
    )
    counts = totals(model, {"x": random(rows, 37)}, w=random(37, 53))
    assert counts["Estimated FLOPs"] == counts["Nominal FLOPs"] == rows * 53 * (2 * 37 + 1)
    # Packing may pad the weights' columns to whole panels.
    least, padding = 4 * (rows * 37 + min(rows, 1) * 37 * 53 + rows * 53), 4 * 37 * 64
    assert least <= counts["Loaded Bytes"] <= least + padding


@pytest.mark.parametrize(("groups", "stride"), [(1, 1), (1, 2), (2, 1), (32, 1)])
def test_the_nominal_count_of_a_convolution(groups: int, stride: int) -> None:
    model = parse(f"""g (float[n, 32, 15, 15] x) => (float[n, 64, a, b] y) {{
        y = Conv<group = {groups}, strides = [{stride}, {stride}], pads = [1, 1, 1, 1]>(x, w, bias) }}""")
    counts = totals(model, {"x": random(3, 32, 15, 15)}, w=random(64, 32 // groups, 3, 3), bias=random(64))
    assert counts["Nominal FLOPs"] == 3 * 64 * len(range(0, 15, stride)) ** 2 * (2 * 9 * 32 // groups + 1)


def test_folded_work_is_nominal_and_not_executed() -> None:
    model = parse("g (float[1, 4, 5, 5] x) => (float[1, 8, 5, 5] y) { c = Conv(x, w) y = Mul(c, scale) }")
    counts = totals(model, {"x": random(1, 4, 5, 5)}, w=random(8, 4, 1, 1), scale=random(8, 1, 1))
    assert (counts["Estimated FLOPs"], counts["Nominal FLOPs"]) == (200 * 8, 200 * 9)


def test_a_polynomial_is_executed_and_not_nominal() -> None:
    counts = totals(parse("g (float[13] x) => (float[13] y) { y = Exp(x) }"), {"x": random(13)})
    assert counts["Nominal FLOPs"] == 13 and counts["Loaded Bytes"] == 2 * 4 * 13
    assert counts["Estimated FLOPs"] % 13 == 0 and counts["Estimated FLOPs"] > 10 * 13


def test_a_lookup_reads_only_its_rows_and_computes_nothing() -> None:
    model = parse("g (int64[n] ids) => (float[n, 16] y) { y = Gather(table, ids) }")
    (call,) = roofline(model, {"ids": np.arange(3)}, table=random(1000, 16)).calls
    assert (call["Estimated FLOPs"], call["Loaded Bytes"], call["Bound"]) == (0, 3 * (8 + 2 * 64), "memory")


@pytest.mark.parametrize(("count", "flag"), [(0, True), (3, True), (3, False)])
def test_counts_follow_the_path_that_the_run_takes(count: int, flag: bool) -> None:
    model = parse("""
        g (int64 count, bool flag, float[n] x) => (float[n] y) {
            looped = Loop(count, , x) <body = step (int64 i, bool go, float[n] a) => (bool on, float[n] b) {
                on = Identity(go)
                b = Mul(a, x)
            }>
            y = If(flag) <then_branch = t () => (float[n] c) { c = Add(looped, x) },
                          else_branch = e () => (float[n] d) { half = Sub(looped, x) d = Div(half, x) }>
        }""")
    counts = totals(model, {"count": np.int64(count), "flag": np.bool_(flag), "x": random(7)})
    assert counts["Estimated FLOPs"] == counts["Nominal FLOPs"] == 7 * (count + (1 if flag else 2))


def test_arithmetic_that_depends_on_the_data_is_left_blank() -> None:
    model = parse("""g (float[1, 5, 4] boxes, float[1, 1, 5] scores, int64[1] most) => (int64[n, 3] y) {
        y = NonMaxSuppression(boxes, scores, most) }""")
    inputs = {"boxes": random(1, 5, 4), "scores": random(1, 1, 5), "most": np.array([3])}
    report = roofline(named(model, y="suppress"), inputs)
    blank = [call for call in report.calls if "Estimated FLOPs" not in call]
    assert {call["Name"] for call in blank} == {"suppress"}
    assert all("Bound" not in call and call["Loaded Bytes"] > 0 for call in blank)
    assert report.configuration["Calls with unknown counts"] >= len(blank)


@pytest.mark.parametrize(("kind", "dtype"), [("float", np.float32), ("double", np.float64)])
def test_rates_and_bounds_follow_from_the_counts_and_peaks(kind: str, dtype: type) -> None:
    model = parse(f"""g ({kind}[512, 512] a, {kind}[70000] b) => ({kind}[512, 512] p, {kind}[70000] q) {{
        p = MatMul(a, a) q = Neg(b) }}""")
    report = roofline(
        named(model, p="product", q="negate"),
        {"a": random(512, 512).astype(dtype), "b": random(70000).astype(dtype)},
    )
    peak = report.configuration["Peak FLOP/s"] * 4 / np.dtype(dtype).itemsize
    roofs = {
        1024 * int(key.split()[-2]): rate for key, rate in report.configuration.items() if "Bandwidth" in key
    }
    assert list(roofs) == sorted(roofs) and min(roofs.values()) > 0
    for call in report.calls:
        seconds, operations, size = call["Duration (us)"] / 1e6, call["Estimated FLOPs"], call["Loaded Bytes"]
        floors = {"compute": operations / peak, "memory": size / roofs[max(s for s in roofs if s <= size)]}
        assert call["Arithmetic Intensity"] == pytest.approx(operations / size)
        assert (call["FLOP/s"], call["Bandwidth"]) == pytest.approx((operations / seconds, size / seconds))
        assert floors[call["Bound"]] == max(floors.values())
        assert call["Percent of Theoretical Optimal"] == pytest.approx(100 * max(floors.values()) / seconds)
    assert {call["Name"]: call["Estimated FLOPs"] for call in report.calls} == {
        "product": 2 * 512**3,
        "negate": 0,
    }
