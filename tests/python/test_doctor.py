"""`tilery doctor`, on this machine and with its drivers and compilers hidden or broken."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

import tilery
from samples import cli

KINDS = ["cuda", "rocm", "opencl", "vulkan", "sycl", "vta"]


def findings(program: str = "tilery") -> dict:
    return json.loads(cli("doctor", "--json", program=program).stdout)


@pytest.fixture
def bare_machine(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    for variable in "PATH", "TILERY_CACHE", "ONEAPI_ROOT", "OCL_ICD_VENDORS":
        monkeypatch.setenv(variable, str(tmp_path))
    for variable in "VK_ICD_FILENAMES", "VK_DRIVER_FILES":
        monkeypatch.setenv(variable, str(tmp_path / "absent.json"))
    for variable in "TILERY_DPCPP", "TILERY_SYCL_BRIDGE", "OCL_ICD_FILENAMES":
        monkeypatch.delenv(variable, raising=False)


def test_it_lists_the_devices_that_python_finds() -> None:
    found = findings()
    assert (found["version"], found["tilery"], list(found["gpus"])) == (1, tilery.__version__, KINDS)
    assert found["cpu"]["architecture"] == tilery.Device("cpu").architecture
    text = cli("doctor").stdout
    for kind, parts in found["gpus"].items():
        assert list(parts["compiler"]) in (["name"], ["problem"])
        listed = parts["driver"].get("devices", [])
        assert [device["device"] for device in listed] == tilery.devices(kind)
        for figures in listed:
            device = tilery.Device(figures.pop("device"))
            assert f"  {device:10} {device.model}" in text
            assert tuple(figures.pop("types")) == device.types
            # PoCL's sizes follow the memory that is free.
            assert figures.pop("memory_bytes") >= figures.pop("largest_buffer_bytes") > 0
            assert figures == {name: getattr(device, name) for name in figures}


@pytest.mark.usefixtures("bare_machine")
def test_it_says_how_to_get_what_is_missing() -> None:
    gpus = findings()["gpus"]
    advice = [
        ("opencl", "driver", "pocl-opencl-icd"),
        ("vulkan", "driver", "mesa-vulkan-drivers"),
        ("sycl", "driver", "make sycl"),
        ("sycl", "compiler", "make sycl"),
        ("rocm", "compiler", "clang 17 or later"),
    ]
    text = cli("doctor").stdout
    for kind, part, words in advice:
        assert words in gpus[kind][part]["problem"]
        assert f"no: {gpus[kind][part]['problem']}" in text
    assert "glslang" in gpus["vulkan"]["compiler"]["name"]


@pytest.mark.usefixtures("bare_machine")
def test_the_runner_leaves_out_the_compilers() -> None:
    assert [list(parts) for parts in findings("tilery-runner")["gpus"].values()] == [["driver"]] * len(KINDS)
    assert "compiles" not in cli("doctor", program="tilery-runner").stdout


def test_a_driver_that_crashes_hides_no_other(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    source = """#include <unistd.h>
        #include <signal.h>
        __attribute__((constructor)) void crash(void) { write(1, "noise", 5); raise(SIGKILL); }"""
    compiler = [shutil.which("cc"), "-shared", "-fPIC", "-x", "c", "-", "-o", tmp_path / "libcuda.so.1"]
    subprocess.run(compiler, input=source, text=True, check=True)
    expected = tilery.devices("vulkan")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path), prepend=":")
    gpus = findings("tilery-runner")["gpus"]
    assert (
        "the driver is broken: a process that opened it died of signal 9" in gpus["cuda"]["driver"]["problem"]
    )
    assert [device["device"] for device in gpus["vulkan"]["driver"].get("devices", [])] == expected
