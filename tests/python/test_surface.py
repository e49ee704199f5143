"""The public names are promises, and mean the same in each language."""

import inspect
import re

import pytest

import tilery
from samples import ROOT
from surface import flags_of, surface

# Flags that are given once for each item, or that need more or less of a name in Python.
SPELLINGS = {
    "shape": "shapes",
    "dim": "dims",
    "pin": "pins",
    "pool": "pools",
    "constant_pool": "constant_pools",
}
SPELLINGS |= {"fleet_device": "fleet_devices", "emit": "kind", "remote_timeout": "timeout"}
# Python has results and objects for these.
ONLY_FLAGS = {"help", "json", "quiet", "output", "outputs", "report", "plot", "format", "seconds"}


def test_the_surface_is_the_one_on_record() -> None:
    recorded, present = set((ROOT / "tests/formats/surface.txt").read_text().splitlines()), surface()
    assert not recorded - present, "programs rely on these"
    assert not present - recorded, "if these should be public, run tests/python/surface.py"


@pytest.mark.parametrize(
    ("command", "functions"),
    [
        ("compile", [tilery.compile, tilery.emit, tilery.backends.Measured, tilery.connect]),
        ("tune", [tilery.tune, tilery.connect]),
        ("quantize", [tilery.quantize]),
        ("run", [tilery.load, tilery.connect, tilery.Model.run]),
        ("bench", [tilery.load, tilery.connect, tilery.Executor.benchmark, tilery.Model.run, tilery.compile]),
    ],
)
def test_each_flag_is_an_argument_in_python(command: str, functions) -> None:
    arguments = {name for function in functions for name in inspect.signature(function).parameters}
    names = {flag[2:].removeprefix("no-").replace("-", "_") for flag in flags_of(command)} - ONLY_FLAGS
    assert {SPELLINGS.get(name, name) for name in names} - arguments == set()


def test_the_options_and_steps_of_cpp_are_those_of_python() -> None:
    def members(header: str, name: str, pattern: str) -> set[str]:
        text = (ROOT / "include/tilery" / header).read_text()
        body = re.search(rf"^\w+ {name} [^\n]*\{{$(.*?)^\}};", text, re.M | re.S)[1]
        return set(re.findall(pattern, re.sub("//.*", "", body), re.M))

    field = r"(\w+)(?: = [^;]+)?; *$"
    options = members("compiler.hpp", "CompileOptions", field) | members("compiler.hpp", "TuneOptions", field)
    arguments = {*inspect.signature(tilery.compile).parameters, *inspect.signature(tilery.tune).parameters}
    assert options - arguments == {"targets", "on_message"}
    steps = members("te.hpp", "Schedule", r"^  \S.* ([a-z_]+)\(")
    assert steps - set(dir(tilery.te.Schedule)) == {"block", "kernel", "operand_reading", "text"}
