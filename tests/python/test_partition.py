"""Partitions that measurement chooses. Outcomes that depend on speed come from records that a test edits."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest

import tilery
from gpus import require
from op_harness import random
from samples import cli
from servers import STDIO
from tilery import ops
from tilery.backends import Backend, Measured, Module, Rule, anything, op
from toy_backends import FORMULAS, backends_of, elementwise, regions, toy
from tuning import layers, records, save

pytestmark = pytest.mark.usefixtures("folder")
X, W = random(6, 8), random(8, 8, seed=1)


def network():
    builder = tilery.GraphBuilder()
    x = builder.input("x", ["n", 8])
    return builder.finish(y=ops.relu(-(x @ W)))


def compile_measured(backends, partition="measured", db="db.jsonl", **options):
    artifact = tilery.compile(network(), backends=backends, partition=partition, db=db, **options)
    np.testing.assert_allclose(
        artifact.load().run({"x": X})["y"], np.maximum(-(X @ W), 0), rtol=1e-5, atol=1e-6
    )
    return artifact


def give_times(native: dict[str, float], ratios: dict[str, float]) -> None:
    """In microseconds and by operators; and over those, by back end, variant and operators, or by cover."""
    found = list({(each["kernel"], *each["schedule"]): each for each in records()}.values())
    for record in found:
        if record["schedule"]:
            words = (
                [record["name"]]
                if record["kernel"].startswith("model")
                else [*record["schedule"][:2], record["name"]]
            )
            record["ratio"] = ratios.get(" ".join(filter(None, words)), 9)
        else:
            record["seconds"] = native.get(record["name"], 1000) * 1e-6
    save(found * 3)


def decide(backends, native, ratios, **options):
    """The whole model is measured anew for a cover that is new, so that takes two turns."""
    for _ in range(2):
        give_times(native, ratios)
        artifact = compile_measured(backends, **options)
    assert artifact.report["measurements"] == 0
    return artifact


def test_the_cheapest_cover_is_taken_and_reported() -> None:
    backends = [toy(merges=True)]
    first = compile_measured(backends)
    assert first.report["measurements"] >= 6
    assert compile_measured(backends).report["measurements"] == 0

    native = {"matmul_neg_relu": 100, "matmul": 50, "matmul_neg": 70, "neg": 30, "relu": 40, "neg_relu": 60}
    artifact = decide(
        backends, native, {"toy relu": 0.25, "toy neg": 0.9, "toy neg_relu": 0.7, "cheapest": 0.8}
    )
    assert (regions(artifact, "native"), regions(artifact, "toy")) == (["matmul neg"], ["relu"])
    assert backends_of(artifact) == {"cpu": 1, "toy": 1}
    last = artifact.report["regions"][1]
    assert last["seconds"] == pytest.approx(10e-6)
    assert {
        (each["backend"], *each["operators"]): round(each["seconds"] * 1e6) for each in last["alternatives"]
    } == {
        ("toy", "neg", "relu"): 42,
        ("native", "neg", "relu"): 60,
        ("native", "relu"): 40,
        ("native", "matmul", "neg", "relu"): 100,
    }
    assert [cover["name"] for cover in artifact.report["covers"] if cover["chosen"]] == ["cheapest"]

    merged = decide(backends, native, {"toy neg_relu": 0.1, "cheapest": 0.8})
    assert regions(merged) == ["matmul", "neg relu"]

    # Tilery's own fusion is a candidate too, and is kept as it was measured.
    unfused = decide(backends, native | {"neg_relu": 20}, {"cheapest": 0.8})
    assert (regions(unfused, "native"), backends_of(unfused)) == (["matmul", "neg relu"], {"cpu": 2})

    # The whole model has the last word.
    assert backends_of(decide(backends, native, {"toy relu": 0.1, "cheapest": 1.01})) == {"cpu": 1}
    assert regions(decide(backends, native, {"external": 0.5})) == ["neg relu"]


def misbehaving(first="", **formulas):
    return lambda region: elementwise(region, first, FORMULAS | formulas)


@pytest.mark.parametrize(
    ("implement", "message", "is_recorded"),
    [
        (lambda _: 1 / 0, "it raised ZeroDivisionError", False),
        (lambda _: Module(), "its module does not define the function", False),
        (misbehaving(relu="{0}"), "an output differs from the default's, with a relative error of", True),
        (misbehaving("return 5;"), "failed with status 5", True),
        (misbehaving("*(volatile int*)0 = 0;"), "SIGSEGV|signal 11|Segmentation", True),
        (
            lambda region: Module(elementwise(region).sources, libraries=["libnone.so.1"]),
            "libnone.so.1",
            False,
        ),
    ],
    ids=["throws", "omits", "wrong", "fails", "crashes", "lacks a library"],
)
def test_a_back_end_that_fails_is_named_and_loses_the_candidate(implement, message, is_recorded) -> None:
    backends = [toy(implement, "bad", only=("relu",)), toy(name="good", only=("relu",))]
    for _ in range(2):
        with pytest.warns(
            UserWarning, match=f"(?s)the back end 'bad', for node 'Relu.*({message}).*it loses that region"
        ):
            artifact = compile_measured(backends)
        assert "bad" not in backends_of(artifact)
        assert len(records(kind="failure")) == is_recorded
    rivals = [each for region in artifact.report["regions"] for each in [region, *region["alternatives"]]]
    assert {each["backend"] for each in rivals if each["failure"]} == {"bad"}
    assert all(each["seconds"] for each in rivals if each["backend"] == "good")

    # Mending it makes it a candidate again.
    assert compile_measured([toy(name="bad", only=("relu",))]).report["warnings"] == []


def test_the_tuner_works_around_a_back_end() -> None:
    backends = [toy(only=("relu",))]
    result = tilery.tune(network(), "db.jsonl", dims={"n": 6}, backends=backends, trials=2)
    assert [kernel["name"] for kernel in result.summary["kernels"]] == ["k0_matmul_neg"]
    assert compile_measured(backends, "prefer-external", dims={"n": 6}).report["warnings"] == []


def test_a_predicate_that_throws_loses_its_match() -> None:
    backend = Backend("bad", [Rule("r", op("relu", anything()), lambda _: 1 / 0)], elementwise)
    with pytest.warns(UserWarning, match="the back end 'bad', for node 'Relu.*ZeroDivisionError"):
        assert regions(compile_measured([backend])) == ["matmul neg relu"]


def with_variants(**options):
    def implement(region):
        return misbehaving(**{"relu": "1"} if region.variant == "wrong" else {})(region)

    return [toy(implement, only=("relu",), variants=lambda _: ["wrong", "slow", "fast"], **options)]


@pytest.mark.filterwarnings("ignore:.*loses the variant 'wrong'")
def test_variants_are_measured_even_when_every_match_is_taken() -> None:
    with pytest.warns(UserWarning, match="the back end 'toy'.*it loses the variant 'wrong'"):
        first = compile_measured(with_variants(first_valid=True), "prefer-external")
    assert (first.report["regions"][0]["variant"], first.report["measurements"]) == ("slow", 2)

    assert compile_measured(with_variants(), "prefer-external").report["measurements"] == 1
    for ratio, winner in (2, "fast"), (4, "slow"):
        chosen = decide(
            with_variants(), {}, {"toy slow relu": 3, "toy fast relu": ratio}, partition="prefer-external"
        )
        assert chosen.report["regions"][0]["variant"] == winner


def test_sizes_and_threads_have_records_of_their_own() -> None:
    backends = [toy(only=("relu",))]
    assert compile_measured(backends, Measured(at={"n": 6}, threads=1)).report["measurements"] > 0
    assert compile_measured(backends, Measured({"x": X}, threads=1)).report["measurements"] == 0
    assert compile_measured(backends, Measured(at={"n": 7}, threads=1)).report["measurements"] > 0
    assert compile_measured(backends, Measured(at={"n": 6}, threads=2)).report["measurements"] > 0
    with pytest.raises(tilery.InvalidInput, match="there is no dimension 'm'"):
        compile_measured(backends, Measured(at={"m": 6}))


def test_copies_between_devices_are_charged() -> None:
    require("opencl")
    artifact = compile_measured([toy(only=("relu",))], Measured(at={"n": 1000}), target="opencl")
    rivals = [each for region in artifact.report["regions"] for each in [region, *region["alternatives"]]]
    assert {each["backend"]: each["charge"] for each in rivals} == {
        "native": 0,
        "toy": pytest.approx(2 * (10e-6 + 32000 / 10e9)),
    }
    taken = compile_measured([toy(only=("relu",))], "prefer-external", target="opencl", db=None)
    assert backends_of(taken) == {"opencl": 1, "toy": 1}


def test_the_command_measures_over_a_remote_and_then_needs_none() -> None:
    onnx.save(layers(), "layers.onnx")
    command = ["compile", "layers.onnx", "-o", "o.tly", "--target=cpu -libs=dnnl", "--partition=measured"]
    command += ["--at", "batch=9", "--db", "db.jsonl", "--report", "report.json", "--remote"]
    assert "cannot measure the model" in cli(*command, "exec:false", status=1).stderr
    assert "Regions by back end" in cli(*command, STDIO).stderr
    assert {record["device"] for record in records()} == {"remote"}
    assert {"dnnl"} == {
        record["schedule"][0] for record in records() if record["kernel"][0] == "r" and record["schedule"]
    }
    assert "warning" not in cli(*command, "exec:false").stderr
    assert json.loads(Path("report.json").read_text())["measurements"] == 0
    cli("verify", "o.tly", "layers.onnx")
    assert "would replace the tuning records" in cli(*command[:3], "new", "--db", "new", status=1).stderr
