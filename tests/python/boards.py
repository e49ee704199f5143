"""Other machines, under qemu-user. `make runners` builds their programs."""

import shlex
import shutil
from typing import NamedTuple

import pytest

from samples import ROOT

TRIPLES = {"aarch64": "aarch64-linux-gnu", "arm": "arm-linux-gnueabihf", "riscv64": "riscv64-linux-gnu"}


class Board(NamedTuple):
    architecture: str
    cpu: str  # as QEMU spells it
    flags: str  # of a target that makes the most of it
    best_portable_variant: str

    @property
    def triple(self) -> str:
        return TRIPLES[self.architecture]

    @property
    def target(self) -> str:
        return f"llvm -mtriple={self.triple} {self.flags}"

    @property
    def remote(self) -> str:
        emulator, runner = (
            f"qemu-{self.architecture}",
            ROOT / "build-cross" / self.triple / "bin/tilery-runner",
        )
        if not shutil.which(emulator) or not runner.exists():
            pytest.skip("needs qemu-user and `make runners`")
        command = [emulator, "-L", f"/usr/{self.triple}", "-cpu", self.cpu, str(runner), "serve", "--stdio"]
        return "exec:" + shlex.join(command)


def sve(bits: int) -> Board:
    variant = f"aarch64-sve{bits}" if bits > 128 else "aarch64-neon"
    return Board(
        "aarch64", f"max,sve-default-vector-length={bits // 8}", f"-mattr=+sve -vector-width={bits}", variant
    )


def rvv(bits: int) -> Board:
    return Board(
        "riscv64",
        f"rv64,v=true,vlen={bits},vext_spec=v1.0",
        f"-mattr=+v,+zvl{bits}b",
        f"riscv64-v{min(bits, 256)}",
    )


BOARDS = {
    "neon": Board("aarch64", "cortex-a72", "-mcpu=cortex-a72", "aarch64-neon"),
    "sve256": sve(256),
    "sve512": sve(512),
    "arm-neon": Board("arm", "cortex-a15", "-mcpu=cortex-a15", "arm-neon-vfp4"),
    "arm-without-division": Board("arm", "cortex-a9", "-mattr=+neon", "arm-neon"),
    "arm-scalar": Board("arm", "cortex-a9,neon=off", "", "arm-scalar"),
    "rvv128": rvv(128),
    "rvv256": rvv(256),
    "riscv-scalar": Board("riscv64", "rv64", "", "riscv64-scalar"),
}
