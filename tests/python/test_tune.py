"""Tuning on this machine. tests/tune/tuner_test.cc covers the decisions that depend on times."""

import json
import os
import pty
import shlex
import signal
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest

import tilery
from op_harness import random
from samples import BUILD, ROOT, cli, parse
from servers import children, wait_until
from small_models import cnn, images, with_weights
from tilery import te
from tuning import as_winner, layers, records, save

TUNE = ["tune", "layers.onnx", "--dim=batch=40", "--db=db.jsonl"]
COMPILE = [
    "compile",
    "layers.onnx",
    "--dim=batch=40",
    "--db=db.jsonl",
    "-o",
    "tuned.tly",
    "--report=report.json",
]
REMOTE = "exec:" + shlex.join([str(BUILD / "bin/tilery-runner"), "serve", "--stdio"])


@pytest.fixture(autouse=True)
def _model(folder: Path) -> None:
    onnx.save(layers(), "layers.onnx")


def kernels() -> list[dict]:
    return json.loads(Path("report.json").read_text())["kernels"]


def test_a_search_leaves_records_that_compiling_uses() -> None:
    summary = json.loads(cli(*TUNE, "--trials=3", "--json", "--plot=the gain.svg").stdout)
    assert [kernel["candidates"] for kernel in summary["kernels"]] == [3, 3]
    assert summary["trials"] == len(records(kind="trial")) and summary["failures"] == 0
    assert all(record["version"] == 1 and record["seconds"] > 0 for record in records(kind="trial"))
    assert "Gain from tuning" in "".join(ElementTree.parse("the gain.svg").getroot().itertext())

    winner = as_winner(records()[0])
    save([winner])
    assert "warning" not in cli(*COMPILE).stderr
    assert {kernel["name"]: kernel["schedule"] for kernel in kernels() if kernel["origin"] == "tuned"} == {
        winner["name"]: winner["schedule"]
    }
    cli("verify", "tuned.tly", "layers.onnx")


def test_any_candidates_of_a_network_give_the_same_answers() -> None:
    result = tilery.tune(cnn(), "db.jsonl", trials=3, search="random", inputs=images())
    assert result.summary["failures"] == 0 and "The model gains" in str(result)
    save([as_winner(record) for record in records(kind="trial")])
    tuned = tilery.compile(cnn(), db="db.jsonl")
    assert sum(kernel["origin"] == "tuned" for kernel in tuned.report["kernels"]) >= 3
    expected = tilery.compile(cnn()).load().run(images())
    for name, output in tuned.load().run(images()).items():
        np.testing.assert_allclose(output, expected[name], atol=1e-5)


def test_records_merge_and_carry_over_to_other_models() -> None:
    cli(*TUNE, "--first-valid")
    first, second = {record["kernel"]: as_winner(record) for record in records(kind="trial")}.values()
    save([first], "a.jsonl")
    save([second], "b.jsonl")
    Path("db.jsonl").write_bytes(Path("b.jsonl").read_bytes() + Path("a.jsonl").read_bytes())
    cli(*COMPILE)
    assert [kernel["origin"] for kernel in kernels()] == ["tuned", "tuned"]
    other = tilery.compile(layers(last="Tanh"), dims={"batch": 40}, db="db.jsonl")
    assert [kernel["origin"] for kernel in other.report["kernels"]] == ["tuned", "default"]
    with pytest.warns(UserWarning, match="no record for this model's kernels"):
        tilery.compile(layers(), dims={"batch": 41}, db="db.jsonl")


def test_the_inputs_may_be_a_file() -> None:
    summary = tilery.tune("model.onnx", "db.jsonl", inputs=Path("in.npz"), trials=1).summary
    assert summary["trials"] > 0
    with pytest.raises(tilery.InvalidInput, match=r"cannot read 'model\.tly\.npz'"):
        tilery.tune("model.onnx", "db.jsonl", inputs="model.tly.npz")
    with pytest.raises(tilery.InvalidInput, match="must be arrays by input name"):
        tilery.tune("model.onnx", "db.jsonl", inputs=[np.zeros(3)])


def test_a_wrong_path_to_xgboost_is_an_error(monkeypatch) -> None:
    monkeypatch.setenv("TILERY_XGBOOST", "no such/libxgboost.so")
    with pytest.raises(tilery.Unsupported, match=r"no such/libxgboost\.so.*TILERY_XGBOOST"):
        tilery.tune(layers(), "db.jsonl", dims={"batch": 4}, trials=6)


@pytest.mark.parametrize(("setting", "learner"), [("off", "additive model"), ("", "XGBoost")])
def test_a_single_kernel_with_and_without_xgboost(setting, learner, monkeypatch) -> None:
    monkeypatch.setenv("TILERY_XGBOOST", setting)
    a, b, k = te.placeholder((te.dim("m"), 33)), te.placeholder((33, 65)), te.reduce_axis(33)
    kernel = te.Kernel([a, b], te.compute((a.shape[0], 65), lambda i, j: te.sum(a[i, k] * b[k, j], k)))
    summary = tilery.tune(kernel, "db.jsonl", at={"m": 50}, trials=6).summary
    assert summary["learner"] == learner and summary["kernels"][0]["candidates"] == 6
    save([as_winner(records()[-1])])
    function = te.build(kernel, db="db.jsonl")
    assert function.artifact.report["kernels"][0]["origin"] == "tuned"
    x, y = random(7, 33), random(33, 65)
    np.testing.assert_allclose(function(x, y), x @ y, atol=1e-5)


def test_a_remote_machine_measures_and_gives_the_target() -> None:
    summary = json.loads(cli(*TUNE, "--first-valid", "--json", "--remote", REMOTE).stdout)
    assert {record["device"] for record in records()} == {"remote"}
    assert [kernel["candidates"] for kernel in summary["kernels"]] == [1, 1]
    assert "warning" not in cli(*COMPILE, "--target", summary["target"]).stderr


def test_a_budget_ends_a_search_and_a_terminal_shows_the_gain() -> None:
    reader, terminal = pty.openpty()
    process = subprocess.Popen(
        [BUILD / "bin/tilery", *TUNE, "--budget=2s"], stdout=subprocess.PIPE, stderr=terminal
    )
    shown = b""
    while b"% in sight)" not in shown:
        shown += os.read(reader, 4096)
    assert b"The model gains" in process.communicate(timeout=120)[0]


def test_damaged_and_foreign_records_are_skipped_with_a_message() -> None:
    cli(*TUNE, "--first-valid")
    good, other = {record["kernel"]: as_winner(record) for record in records(kind="trial")}.values()
    illegal = other | {"schedule": ["parallel matmul.k0"]}
    save([good | {"version": 7}, other | {"target": "a board"}, illegal, good])
    with open("db.jsonl", "a") as file:
        file.write(json.dumps(other)[:70])
    warnings = cli(*COMPILE).stderr
    for expected in (
        "line 1: skipped a record: it has version 7",
        "'a board'",
        "line 5: skipped a record: it is torn",
    ):
        assert expected in warnings
    assert f"{other['name']} keeps its default schedule" in warnings and "reduces over it" in warnings
    assert sorted(kernel["origin"] for kernel in kernels()) == ["default", "tuned"]

    before = Path("db.jsonl").read_text()
    messages = cli(*TUNE, "--trials=2").stderr
    assert "version 7" in messages and "torn" in messages and "failed at the stage 'build'" in messages
    added = Path("db.jsonl").read_text().removeprefix(before + "\n")
    assert added and all(json.loads(line)["version"] == 1 for line in added.splitlines())


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_search_keeps_its_records_and_resumes(stop: signal.Signals, tmp_path: Path) -> None:
    (temporary := tmp_path / "temporary").mkdir()
    process = subprocess.Popen(
        [BUILD / "bin/tilery", *TUNE],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        env=os.environ | {"TMPDIR": str(temporary)},
    )
    wait_until(lambda: len(records()) >= 4 and children(process.pid))
    # A terminal sends Ctrl-C to the children too.
    os.killpg(process.pid, stop) if stop == signal.SIGINT else process.kill()
    messages = process.communicate(timeout=60)[1]
    assert process.returncode == -stop and not records(kind="failure")
    if stop == signal.SIGINT:
        assert "the same command resumes" in messages and not list(temporary.iterdir())

    kept = records()
    assert f"resuming from {len(kept)} records" in cli(*TUNE, f"--trials={len(kept)}").stderr
    assert records()[: len(kept)] == kept and len(records()) > len(kept)


def test_two_searches_share_a_file() -> None:
    command = [BUILD / "bin/tilery", *TUNE, "--trials=4", "--json"]
    searches = [subprocess.Popen([*command, f"--seed={seed}"], stdout=subprocess.PIPE) for seed in (1, 2)]
    assert sum(json.loads(search.communicate()[0])["trials"] for search in searches) == len(
        records(kind="trial")
    )


@pytest.mark.parametrize(
    ("fault", "remote", "stage", "message"),
    [
        ("crash", False, "run", "Segmentation fault"),
        ("crash", True, "run", "Segmentation fault"),
        ("hang", False, "run", "took longer than"),
        ("hang", True, "run", "took longer than"),
        ("wrong", False, "values", "its result differs"),
    ],
)
def test_a_faulty_candidate_is_recorded_and_the_search_goes_on(
    fault, remote, stage, message, folder, monkeypatch
) -> None:
    subprocess.run(
        [
            "cc",
            "-shared",
            "-fPIC",
            ROOT / "tests/python/faulty_sine.c",
            "-o",
            folder.parent / "sine.so",
            "-lm",
        ],
        check=True,
    )
    model = parse(
        "g (float[batch, 70] x) => (float[batch, 80] y) { product = MatMul(x, w) y = Sin(product) }"
    )
    onnx.save(with_weights(model, w=(70, 80)), "layers.onnx")
    monkeypatch.setenv("LD_PRELOAD", str(folder.parent / "sine.so"))
    monkeypatch.setenv("FAULT_MARK", str(folder / "mark"))
    monkeypatch.setenv("FAULT", fault)
    result = cli(
        *TUNE, "--first-valid", "--threads=1", "--timeout=5", *(["--remote", REMOTE] if remote else [])
    )
    assert f"failed at the stage '{stage}'" in result.stderr
    failure, trial = records()[:2]
    assert (failure["kind"], failure["stage"]) == ("failure", stage) and message in failure["message"]
    assert failure["backtrace"] and trial["kind"] == "trial" and trial["schedule"] != failure["schedule"]
    if fault == "crash" or (fault == "hang" and not remote):
        assert "sine.so(sinf+" in failure["backtrace"]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["tune", "layers.onnx"], 2, "--db is required"),
        ([*TUNE, "--budget=soon"], 2, "not a length of time"),
        ([*TUNE, "--search=clever"], 2, "clever"),
        ([*TUNE[:2], TUNE[3]], 1, "give a size to measure at with --at batch=N"),
        ([*TUNE[:3], "--db=layers.onnx"], 1, "not a file of tuning records"),
        ([*TUNE[:3], "--db=missing/db.jsonl"], 1, "cannot write 'missing/db.jsonl'"),
        ([*TUNE, "--plot=db.jsonl"], 1, "would replace"),
        ([*TUNE, "--target=portable"], 1, "one target at a time"),
        ([*TUNE, "--inputs=in.npz"], 1, "there is no input 'ids'"),
        ([*TUNE, "--remote=exec:false"], 1, "exited with status 1"),
        ([*TUNE, "--target=llvm -mtriple=riscv64-linux-gnu"], 3, "riscv64"),
        (COMPILE, 1, "db.jsonl"),
    ],
)
def test_mistakes(arguments: list[str], status: int, message: str) -> None:
    model = Path("layers.onnx").read_bytes()
    assert message in cli(*arguments, status=status).stderr
    assert Path("layers.onnx").read_bytes() == model
