import json
import os
import platform
import pty
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest

from samples import BUILD, WEIGHTS, Arrays, assert_scores, cli, edit_member, parse

pytestmark = pytest.mark.usefixtures("folder")

COMPILE = ["compile", "model.onnx", "-o", "new.tly"]
RUN = ["run", "model.tly", "--inputs", "in.npz", "--outputs", "out.npz"]


@pytest.mark.parametrize(
    "flags", [["--dim", "batch=3"], ["--dim", "batch=1..8"], ["--shape", "x=3,20", "--shape", "ids=3"]]
)
@pytest.mark.parametrize("runner", ["tilery", "tilery-runner"])
def test_compile_and_run(folder: Path, inputs: Arrays, flags: list[str], runner: str) -> None:
    assert cli("compile", *flags, folder / "model.onnx", "-o", folder / "new.tly").stdout == ""
    cli("run", folder / "new.tly", *RUN[2:], "--threads", "2", program=runner)
    assert_scores(np.load("out.npz")["scores"], inputs)


def test_the_artifact_is_a_zip_file() -> None:
    with zipfile.ZipFile("model.tly") as archive:
        assert archive.testzip() is None
        assert json.loads(archive.read("manifest.json"))["version"] == 1


def test_report_and_dump() -> None:
    cli(*COMPILE, "--dim", "batch=3", "--report", "report.json", "--dump", "the dump")
    report = json.loads(Path("report.json").read_text())
    assert report["passes"] and all(step["seconds"] >= 0 for step in report["passes"])
    (matmul,) = (kernel for kernel in report["kernels"] if "project" in kernel["nodes"])
    assert matmul["backend"] == "cpu" and matmul["schedule"]
    assert len(list(Path("the dump/graph").iterdir())) > 1
    assert any(matmul["name"] in path.read_text() for path in Path("the dump").rglob("assembly.s"))


def test_output_names_pick_any_tensor_and_prune_the_rest(inputs: Arrays) -> None:
    cli(*COMPILE, "--dim", "batch=3", "--output-names", "product,x")
    description = json.loads(cli("inspect", "new.tly", "--json").stdout)
    assert {node for call in description["variants"][0]["calls"] for node in call["nodes"]} - {"x"} == {
        "project"
    }
    np.savez("in.npz", **{tensor["name"]: inputs[tensor["name"]] for tensor in description["inputs"]})
    cli("run", "new.tly", *RUN[2:])
    outputs = np.load("out.npz")
    assert list(outputs) == ["product", "x"]
    np.testing.assert_allclose(outputs["product"], inputs["x"] @ WEIGHTS, atol=1e-5)
    assert "nothing" in cli(*COMPILE, "--dim", "batch=3", "--output-names", "nothing", status=1).stderr


def test_a_progress_bar_shows_only_on_a_terminal() -> None:
    assert "%" not in cli(*COMPILE, "--dim", "batch=3").stderr
    screen, terminal = pty.openpty()
    with subprocess.Popen([BUILD / "bin/tilery", *COMPILE, "--dim", "batch=3"], stderr=terminal):
        os.close(terminal)
        assert b"% " in os.read(screen, 4096)
    os.close(screen)


def test_inspect() -> None:
    description = json.loads(cli("inspect", "model.tly", "--json").stdout)
    assert description["inputs"][0] == {"name": "x", "dtype": "float32", "shape": [3, 20]}
    assert description["metadata"] == {"author": "Zoë"}
    text = cli("inspect", "model.tly", "--plan").stdout
    assert "scores: float32[3, 9]" in text and "normalize" in text and "= input 'x'" in text


@pytest.mark.parametrize("flags", [[], ["--inputs", "in.npz"]])
def test_bench(flags: list[str]) -> None:
    result = json.loads(cli("bench", "model.tly", "--json", "--repeat", "9", "--threads", "1", *flags).stdout)
    assert (result["repeat"], result["threads"]) == (9, 1)
    assert 0 < result["min_ms"] <= result["median_ms"] <= result["p99_ms"] <= result["max_ms"]


@pytest.mark.parametrize("program", ["tilery", "tilery-runner"])
def test_bench_takes_the_timing_options(program: str) -> None:
    def bench(flags: str) -> dict:
        return json.loads(cli("bench", "model.tly", "--json", *flags.split(), program=program).stdout)

    result = bench(
        "--repeat 4 --number 3 --cooldown-interval-ms 1 --repeats-to-cooldown 2 --end-to-end --device cpu"
    )
    assert [result[key] for key in ("repeat", "number", "end_to_end", "device")] == [4, 3, True, "cpu0"]
    assert result["load_ms"] > 0 and result["first_call_ms"] > 0
    result = bench("--repeat 1 --min-repeat-ms 2")
    assert (result["mean_ms"] + 1e-6) * result["number"] >= 2
    assert bench("--seconds 0")["repeat"] == 5
    for flags in "--number 0", "--min-repeat-ms nan", "--cache-flush-bytes lots", "--repeats-to-cooldown 2":
        assert flags.split()[0] in cli("bench", "model.tly", *flags.split(), program=program, status=2).stderr
    assert (
        "compiled for cpu" in cli("bench", "model.tly", "--device", "cuda", program=program, status=3).stderr
    )


def test_peak_memory_is_the_models_and_not_the_flushes() -> None:
    def peak(*flags: str) -> float:
        output = cli("bench", "new.tly", "--json", "--repeat", "1", "--warmup", "0", *flags).stdout
        return json.loads(output)["peak_memory_bytes"] / 2**20

    onnx.save(parse("g (float[1] x, int64[1] n) => (float[?] y) { y = Expand(x, n) }"), "model.onnx")
    cli(*COMPILE)
    np.savez("in.npz", x=np.ones(1, np.float32), n=np.array([2**24]))
    assert 56 < peak("--inputs", "in.npz") - peak("--cache-flush-bytes", "128MiB") < 80


def test_bench_finds_valid_indices() -> None:
    onnx.save(parse("g (float[1] x, int64[n] i) => (float[n] y) { y = Gather(x, i) }"), "model.onnx")
    cli(*COMPILE, "--dim", "n=1..99")
    assert "i [50]" in cli("bench", "new.tly", "--repeat", "1", "--dim", "n=50").stdout


def test_npz_may_be_compressed_fortran_and_big_endian(inputs: Arrays) -> None:
    np.savez_compressed(
        "in.npz", ids=inputs["ids"].astype(">i8"), x=np.asfortranarray(inputs["x"].astype(">f4"))
    )
    cli(*RUN)
    assert_scores(np.load("out.npz")["scores"], inputs)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": None}, "input 'x' is missing"),
        ({"y": np.zeros(1)}, "no input 'y'"),
        ({"x": np.zeros(60, np.float32)}, "has shape [60]"),
        ({"ids": np.zeros(3, np.int32)}, "has type int32"),
        ({"ids": np.array([{}])}, "has the type '|O'"),
        ({"ids": np.array([0, 0, 99])}, "lookup"),
    ],
)
def test_bad_inputs(inputs: Arrays, change: Arrays, message: str) -> None:
    np.savez("in.npz", **{name: array for name, array in (inputs | change).items() if array is not None})
    assert message in cli(*RUN, status=1).stderr
    assert not Path("out.npz").exists()


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_damaged_npz(inputs: Arrays, save: type) -> None:
    save("in.npz", **inputs)
    whole = Path("in.npz").read_bytes()
    for damaged, message in (whole[:-9], "truncated"), (whole[:200] + b"???" + whole[203:], "corrupt"):
        Path("in.npz").write_bytes(damaged)
        assert message in cli(*RUN, status=1).stderr


@pytest.mark.parametrize(("size", "message"), [(0, "empty"), (500, "ends in the middle"), (None, "ONNX")])
def test_a_failed_compile_leaves_the_output_untouched(size: int | None, message: str) -> None:
    Path("model.onnx").write_bytes(
        b"Just some text.\n" if size is None else Path("model.onnx").read_bytes()[:size]
    )
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in cli("compile", "model.onnx", "-o", "model.tly", "--report", "r.json", status=1).stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_bad_dimensions_and_paths() -> None:
    onnx.save(parse("f (float[] x) => (float[] y) { y = Neg(x) }"), "rankless.onnx")
    assert "--shape x=" in cli("compile", "rankless.onnx", "-o", "x.tly", status=1).stderr
    assert "bacth" in cli(*COMPILE, "--dim", "bacth=3", status=1).stderr
    assert "cannot write" in cli("compile", "model.onnx", "-o", "absent/x.tly", status=1).stderr
    assert "replace the model" in cli("compile", "model.onnx", "-o", "model.onnx", status=1).stderr
    assert "directory" in cli("inspect", ".", status=1).stderr


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["explode"],
        COMPILE[:2],
        [*COMPILE, "--dim", "batch"],
        [*COMPILE, "--dim", "batch=9..1"],
        [*COMPILE, "--shape", "x=1,-2"],
        [*RUN, "--threads", "0"],
    ],
)
def test_bad_usage(arguments: list[str]) -> None:
    assert "--help" in cli(*arguments, status=2).stderr


@pytest.mark.parametrize("member", ["manifest.json", "variants/0/plan.bin", "variants/0/code.so"])
def test_an_altered_artifact(member: str) -> None:
    edit_member("model.tly", member, lambda old: old[:9] + bytes([old[9] ^ 1]) + old[10:], fix_checksum=False)
    assert f"{member} is corrupt" in cli(*RUN, status=1).stderr


def test_a_cut_artifact() -> None:
    os.truncate("model.tly", 1000)
    assert "truncated" in cli(*RUN, status=1).stderr


def test_an_artifact_for_another_cpu() -> None:
    ours = platform.machine().encode()
    edit_member("model.tly", "manifest.json", lambda old: old.replace(ours, ours[::-1]), fix_checksum=True)
    assert f"this machine is {platform.machine()}" in cli(*RUN, status=3).stderr
    assert "scores" in cli("inspect", "model.tly").stdout
