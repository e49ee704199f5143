"""Code for other CPUs, run under emulation and compared with the host's."""

import json
import os
import platform
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

import tilery
from boards import BOARDS, rvv, sve
from op_harness import assert_same, check_model, random
from samples import BUILD, assert_scores, classifier, cli, parse
from small_models import arithmetic, cnn, images, numbers, sentences, transformer, with_weights

MODELS = {
    "cnn": (cnn, lambda: [images()]),
    "transformer": (transformer, sentences),
    "arithmetic": (arithmetic, lambda: [numbers()]),
}
X86 = "portable -mtriple=x86_64-linux-gnu"


def assert_same_results(actual: tilery.Model, expected: tilery.Model, feeds) -> None:
    for inputs in feeds:
        results = actual.run(inputs)
        for name, wanted in expected.run(inputs).items():
            assert_same(results[name], wanted, name, 1e-14 if wanted.dtype == np.float64 else 5e-5)


@pytest.fixture(scope="module")
def on_host() -> dict[str, tilery.Model]:
    return {name: tilery.compile(make()).load(threads=1) for name, (make, _) in MODELS.items()}


def test_the_host_matches_onnx_runtime(on_host):
    check_model(cnn(), images(), on_host["cnn"])
    check_model(transformer(), sentences()[1], on_host["transformer"])


@pytest.mark.parametrize("board", BOARDS)
@pytest.mark.parametrize("name", MODELS)
def test_a_board_matches_the_host(board, name, on_host):
    make, feeds = MODELS[name]
    with tilery.connect(BOARDS[board].remote) as remote:
        model = remote.load(tilery.compile(make(), target=BOARDS[board].target), threads=2)
        assert_same_results(model, on_host[name], feeds())


@pytest.mark.parametrize("board", ["neon", "arm-neon", "rvv256"])
def test_the_commands_reach_a_board(board, folder, inputs):
    remote = ["--remote", BOARDS[board].remote]
    assert (
        "needs " + BOARDS[board].architecture
        in cli("compile", "model.onnx", "-o", "new.tly", "--target", BOARDS[board].target).stderr
    )
    assert "this machine is" in cli("bench", "new.tly", status=3).stderr
    cli("run", "new.tly", "--inputs", "in.npz", "--outputs", "out.npz", *remote)
    assert_scores(np.load("out.npz")["scores"], inputs)
    assert "agrees" in cli("verify", "new.tly", "model.onnx", *remote).stdout
    assert json.loads(cli("bench", "new.tly", "--repeat=2", "--json", *remote).stdout)["repeat"] == 2
    report = json.loads(
        cli("profile", "new.tly", "--roofline", "--format=json", "--threads=1", *remote).stdout
    )
    assert report["configuration"]["Peak FLOP/s"] > 0


@pytest.mark.parametrize("architecture", ["aarch64", "arm", "riscv64"])
def test_each_board_takes_its_best_variant(architecture, on_host):
    boards = [board for board in (*BOARDS.values(), sve(128), rvv(512)) if board.architecture == architecture]
    artifact = tilery.compile(cnn(), target=f"portable -mtriple={boards[0].triple}")
    for board in boards:
        with tilery.connect(board.remote) as remote:
            model = remote.load(artifact, threads=1)
            assert model.variant == board.best_portable_variant
            assert_same_results(model, on_host["cnn"], [images()])


@pytest.mark.parametrize(
    ("compiled_for", "board", "message"),
    [
        (sve(256), sve(512), "exactly 256 bits, and this CPU's have 512"),
        (sve(256), BOARDS["neon"], "lacks fullfp16, sve"),
        (rvv(256), rvv(128), "at least 256 bits, and this CPU's have 128"),
        (rvv(128), BOARDS["riscv-scalar"], "lacks v"),
        (BOARDS["arm-neon"], BOARDS["arm-without-division"], "lacks hwdiv-arm, vfp4"),
        (BOARDS["neon"], BOARDS["arm-neon"], "it is for aarch64, and this machine is arm"),
    ],
)
def test_a_board_names_what_it_lacks(compiled_for, board, message):
    with tilery.connect(board.remote) as remote, pytest.raises(tilery.Unsupported, match=message):
        remote.load(tilery.compile(classifier(), target=compiled_for.target))


@pytest.mark.parametrize("board", ["sve256", "arm-scalar", "rvv256"])
def test_a_board_describes_itself(board, inputs):
    with tilery.connect(BOARDS[board].remote) as remote:
        model = remote.load(tilery.compile(classifier(), target=remote.target))
        assert model.variant == BOARDS[board].best_portable_variant
        assert_scores(model.run(inputs)["scores"], inputs)


def test_sve_runs_the_products_of_a_network(tmp_path):
    report = tilery.compile(cnn(), target="aws/cpu/graviton3", dump=tmp_path).report
    for kernel in report["kernels"]:
        if any(step.startswith("tensorize") for step in kernel["schedule"]):
            assert "fmla\tz" in (tmp_path / "kernels" / kernel["name"] / "assembly.s").read_text()
    assert sum("tensorize" in " ".join(kernel["schedule"]) for kernel in report["kernels"]) >= 3


def test_a_32_bit_board_refuses_what_it_cannot_address():
    board = BOARDS["arm-neon"]
    model = parse("g (float[1] x, int64[1] n) => (float[?] y) { y = Expand(x, n) }")
    with tilery.connect(board.remote) as remote, pytest.raises(tilery.InvalidInput, match="too large"):
        remote.load(tilery.compile(model, target=board.target)).run(
            {"x": random(1), "n": np.array([2**30 + 1])}
        )


def as_x86(cpu: str, program: str) -> list[str]:
    if platform.machine() != "x86_64":
        pytest.skip("hardware: the programs are not for x86-64")
    if not shutil.which("qemu-x86_64"):
        pytest.skip("needs qemu-user")
    return ["qemu-x86_64", "-cpu", cpu, str(BUILD / "bin" / program)]


@pytest.mark.parametrize(("cpu", "variant"), [("Nehalem", "x86-64-v2"), ("max", "x86-64-v3")])
def test_an_older_x86_takes_its_level(cpu, variant, on_host):
    with tilery.connect(
        f"exec:{subprocess.list2cmdline(as_x86(cpu, 'tilery-runner'))} serve --stdio"
    ) as remote:
        artifact = tilery.compile(transformer(), target=X86)
        assert artifact.variants == ("x86-64-v4", "x86-64-v3", "x86-64-v2")
        model = remote.load(artifact)
        assert model.variant == variant
        assert_same_results(model, on_host["transformer"], sentences())
        with pytest.raises(tilery.Unsupported, match=r"lacks .*avx512f"):
            remote.load(artifact, variant="x86-64-v4")


@pytest.mark.usefixtures("folder")
def test_an_explicit_target_gives_the_same_bytes_on_any_machine():
    onnx.save(cnn(), "model.onnx")
    command = ["compile", "model.onnx", "--target", "raspberry-pi/4b-aarch64", "-q", "-o"]
    cli(*command, "here.tly")
    one_core = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    subprocess.run([*one_core, *as_x86("Nehalem", "tilery"), *command, "there.tly"], check=True)
    assert Path("here.tly").read_bytes() == Path("there.tly").read_bytes()


@pytest.mark.usefixtures("folder")
def test_variants_share_their_weights():
    model = parse("""
        g (float[1, 128, 14, 14] x) => (float[1, 128, 14, 1000] y) {
            a = Conv <pads = [1, 1, 1, 1]> (x, first)
            b = MatMul(a, second)
            y = MatMul(b, third)
        }""")
    onnx.save(with_weights(model, first=(128, 128, 3, 3), second=(14, 777), third=(777, 1000)), "model.onnx")
    levels = [f"--target=llvm -mcpu=x86-64-v{level}" for level in (2, 4, 3)]
    cli("compile", "model.onnx", "-o", "one.tly", levels[1])
    printed = cli("compile", "model.onnx", "-o", "three.tly", *levels).stderr
    assert "The code for x86-64-v3 needs x86_64 with avx, avx2" in printed
    assert Path("three.tly").stat().st_size <= 1.3 * Path("one.tly").stat().st_size


@pytest.mark.usefixtures("folder")
def test_a_variant_can_be_asked_for(on_host):
    artifact = tilery.compile(cnn(), target=["llvm", "cpu", "llvm -mcpu=sifive-u74"])
    artifact.save("new.tly")
    baseline = next(name for name in artifact.variants if name.startswith(platform.machine()))
    assert artifact.load().variant == on_host["cnn"].variant
    assert_same_results(artifact.load(variant=baseline), on_host["cnn"], [images()])
    assert (
        json.loads(cli("bench", "new.tly", "--repeat=1", "--json", "--variant", baseline).stdout)["variant"]
        == baseline
    )
    assert "it is for riscv64" in cli("bench", "new.tly", "--variant=sifive-u74", status=3).stderr
    assert "did you mean 'sifive-u74'" in cli("bench", "new.tly", "--variant=sifive-u47", status=1).stderr
