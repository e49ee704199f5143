"""`tilery.vta`, config files, and the target that they give."""

import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import tilery
from samples import classifier, cli
from tilery import Target, vta

STOCK = {
    "TARGET": "sim",
    "HW_VER": "0.0.2",
    "LOG_INP_WIDTH": 3,
    "LOG_WGT_WIDTH": 3,
    "LOG_ACC_WIDTH": 5,
    "LOG_BATCH": 0,
    "LOG_BLOCK": 4,
    "LOG_UOP_BUFF_SIZE": 15,
    "LOG_INP_BUFF_SIZE": 15,
    "LOG_WGT_BUFF_SIZE": 18,
    "LOG_ACC_BUFF_SIZE": 17,
}


def written(folder: Path, **changes: object) -> Path:
    path = folder / "vta_config.json"
    path.write_text(json.dumps(STOCK | changes))
    return path


def test_the_stock_design() -> None:
    env = vta.Environment(STOCK)
    assert env.cfg_dict == vta.get_env().cfg_dict == STOCK
    assert (env.BATCH, env.BLOCK_IN, env.BLOCK_OUT, env.OUT_WIDTH, env.LOG_OUT_BUFF_SIZE) == (
        1,
        16,
        16,
        8,
        15,
    )
    assert (env.inp_dtype, env.wgt_dtype, env.acc_dtype, env.out_dtype) == ("int8", "int8", "int32", "int8")
    assert (env.BITSTREAM, env.MODEL) == ("1x16_i8w8a32_15_15_18_17", "sim_1x16_i8w8a32_15_15_18_17")
    buffers = {"UOP": (4, 32), "INP": (16, 32), "WGT": (256, 256), "ACC": (64, 128), "OUT": (16, 32)}
    for name, (size, kib) in buffers.items():
        found = [
            getattr(env, f"{name}_{what}") for what in ("ELEM_BYTES", "ELEM_BITS", "BUFF_SIZE", "BUFF_DEPTH")
        ]
        assert found == [size, 8 * size, 1024 * kib, 1024 * kib // size]
    assert "BLOCK_IN" in dir(env) and not hasattr(env, "BLOCKS")


def test_another_design_and_its_scopes() -> None:
    env = vta.Environment(STOCK | {"LOG_BATCH": np.int64(1), "LOG_BLOCK": 5, "LOG_INP_BUFF_SIZE": 13})
    assert env.target.model == env.MODEL == "sim_2x32_i8w8a32_15_13_18_17"
    assert {scope: env.memory_info(scope) for scope in (env.inp_scope, env.wgt_scope, env.acc_scope)} == {
        "local.inp_buffer": vta.MemoryInfo(512, 512, 8 << 13),
        "local.wgt_buffer": vta.MemoryInfo(8192, 8192, 8 << 18),
        "local.acc_buffer": vta.MemoryInfo(2048, 2048, 8 << 17),
    }
    with pytest.raises(tilery.InvalidInput, match="no scope 'shared'"):
        env.memory_info("shared")
    mock = env.mock
    assert (mock.dma_copy, mock.alu, mock.gemm, mock.BATCH) == ("skip_dma_copy", "skip_alu", "skip_gemm", 2)
    assert (env.dma_copy, env.alu, env.gemm) == ("dma_copy", "alu", "gemm")


@pytest.mark.parametrize(
    ("board", "megahertz", "triple"),
    [
        ("pynq", 100, "armv7-none-linux-gnueabihf"),
        ("de10nano", 100, "armv7-none-linux-gnueabihf"),
        ("ultra96", 333, "aarch64-linux-gnu"),
        ("sim", 100, None),
        ("tsim", 100, None),
        ("intelfocl", 100, None),
    ],
)
def test_each_board_has_a_host(board: str, megahertz: int, triple: str | None) -> None:
    env = vta.Environment(STOCK | {"TARGET": board})
    assert (env.CLOCK_MHZ, env.target_host.mtriple) == (megahertz, triple or Target("cpu").mtriple)
    assert env.target_vta_cpu.model == board and "arm_cpu" in env.target_vta_cpu.keys
    for target in Target(env.target, host=env.target_host), env.target_vta_cpu:
        assert "refusal" not in json.loads(cli("target", str(target), "--json").stdout)


def test_a_board_without_a_host() -> None:
    env = vta.Environment(STOCK | {"TARGET": "zcu104", "HW_VER": "0.0.1"})
    assert (env.HW_VER, env.BUS_WIDTH, env.target.model) == ("0.0.1", 128, "zcu104_1x16_i8w8a32_15_15_18_17")
    with pytest.raises(tilery.Unsupported, match="zcu104"):
        _ = env.target_host


def test_scopes_nest_within_a_thread() -> None:
    default, seen = vta.get_env(), []
    with vta.Environment(STOCK) as outer:
        with pytest.raises(KeyError), vta.Environment(STOCK) as inner:
            assert vta.get_env() is inner
            thread = threading.Thread(target=lambda: seen.append(vta.get_env()))
            thread.start()
            thread.join()
            raise KeyError
        assert vta.get_env() is outer
    assert seen == [default] and vta.get_env() is default


def test_files_are_read_as_they_are(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    path = tmp_path / "config/vta_config.json"
    path.parent.mkdir()
    text = json.dumps(STOCK | {"TARGET": "pynq", "NOTES": [1, {}]}, indent=2)
    path.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    monkeypatch.setenv("VTA_HW_PATH", str(tmp_path))
    assert vta.Environment(path).cfg_dict == vta.Environment().cfg_dict == STOCK | {"TARGET": "pynq"}


@pytest.mark.parametrize("key", STOCK)
def test_a_missing_or_mistyped_key_is_named(key: str) -> None:
    with pytest.raises(tilery.InvalidInput, match=f"'{key}' is missing"):
        vta.Environment({name: value for name, value in STOCK.items() if name != key})
    for wrong in None, 4.5, True, "4" if key.startswith("LOG") else 4:
        with pytest.raises(tilery.InvalidInput, match=f"'{key}' must be"):
            vta.Environment(STOCK | {key: wrong})


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("LOG_UOP_BUFF_SIZE", 16, "has 128"),
        ("LOG_INP_BUFF_SIZE", 16, "has 32"),
        ("LOG_ACC_BUFF_SIZE", 5, "from 6 to"),
        ("LOG_BLOCK", -1, "from 0 to"),
        ("LOG_BATCH", 2**32, "from 0 to"),
        ("LOG_BATCH", 2**64 - 1, "from 0 to"),
        ("TARGET", "arty", "the boards are"),
    ],
)
def test_an_impossible_design_names_the_file_and_the_key(
    tmp_path: Path, key: str, value: object, words: str
) -> None:
    path = written(tmp_path, **{key: value})
    for read in vta.Environment, lambda path: Target({"kind": "vta", "config": str(path)}):
        with pytest.raises(tilery.InvalidInput) as error:
            read(path)
        assert all(part in str(error.value) for part in (str(path), f"'{key}'", words))


@pytest.mark.parametrize("text", ["", "[]", "{", "[" * 100_000], ids=len)
def test_a_file_that_is_no_config(tmp_path: Path, text: str) -> None:
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(tilery.InvalidInput, match=r"bad\.json.*(JSON|nests)"):
        vta.Environment(tmp_path / "bad.json")


def test_other_widths_are_described_but_not_compiled_for() -> None:
    env = vta.Environment(STOCK | {"LOG_WGT_WIDTH": 2, "LOG_WGT_BUFF_SIZE": 17})
    assert (env.wgt_dtype, env.WGT_ELEM_BYTES) == ("int4", 128)
    with pytest.raises(tilery.Unsupported, match="'LOG_WGT_WIDTH' is 2"):
        tilery.compile(classifier(), target=env.target)


def test_the_target_outlives_its_file(tmp_path: Path) -> None:
    path = written(tmp_path, LOG_BATCH=1)
    target = Target(f"vta -config={path} -virtual-threads=0")
    with pytest.raises(tilery.InvalidInput, match=r"but .* describes 'sim_2x16"):
        Target(f"{Target('vta')} -config={path}")
    path.unlink()
    assert (
        str(target)
        == "vta -keys=vta,cpu -model=sim_2x16_i8w8a32_15_15_18_17 -tokens=true -virtual-threads=false"
    )
    assert Target(str(target)) == target
    assert "products of 2x16 by 16x16; buffers of 1024 inputs" in cli("target", str(target)).stdout
    assert Target("vta -from_device=0") == Target("vta")


def test_no_sync_asks_for_no_tokens() -> None:
    env = vta.Environment(STOCK)
    assert env.target == Target("vta")
    env.DEBUG_NO_SYNC = True
    assert env.target == Target("vta -tokens=0")


def test_the_simulator_holds_tensors() -> None:
    assert tilery.devices("vta") == ["vta0"] and "simulator" in tilery.Device("vta").model
    values = np.arange(-50, 50, dtype=np.int8)
    np.testing.assert_array_equal(tilery.array(values, device="vta").numpy(), values)


def test_switches_refuse_what_means_nothing() -> None:
    for change, value in (
        (vta.set_seed, -1),
        (vta.set_seed, 2**32),
        (vta.set_debug_flags, 1),
        (vta.debug_mode, 2),
    ):
        with pytest.raises(tilery.InvalidInput, match=f"not {value}"):
            change(value)


def test_the_environment_sets_the_seed_and_the_flags() -> None:
    def python(**variables: str) -> subprocess.CompletedProcess[str]:
        code = "from tilery import vta; print(vta.seed(), vta.debug_flags().name)"
        return subprocess.run(
            [sys.executable, "-c", code], env=os.environ | variables, capture_output=True, text=True
        )

    assert python(TILERY_VTA_SEED="7", TILERY_VTA_DEBUG="32").stdout == "7 FORCE_SERIAL\n"
    assert "TILERY_VTA_SEED must be a number" in python(TILERY_VTA_SEED="x").stderr
