"""One design of the VTA accelerator, and the switches and counters of its simulator.

with vta.Environment("vta_config.json") as env:
    artifact = tilery.compile("quantized.onnx", target=env.target)
"""

from __future__ import annotations

import copy
import dataclasses
import enum
import json
import numbers
import os
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tilery import _runtime
from tilery._convert import StrPath, decode, encode_path
from tilery._errors import InvalidInput, Unsupported
from tilery._target import Target

__all__ = [
    "Debug",
    "Environment",
    "MemoryInfo",
    "clear_stats",
    "debug_flags",
    "debug_mode",
    "get_env",
    "seed",
    "set_debug_flags",
    "set_seed",
    "stats",
]

_ARM32 = "llvm -mtriple=armv7-none-linux-gnueabihf"
_HOSTS = {
    "pynq": _ARM32,
    "de10nano": _ARM32,
    "ultra96": "llvm -mtriple=aarch64-linux-gnu",
    "sim": "cpu",
    "tsim": "cpu",
    "intelfocl": "cpu",
}
_CPU_TAGS = {"pynq": "arm/pynq", "ultra96": "arm/ultra96"}


@dataclasses.dataclass(frozen=True)
class MemoryInfo:
    """The bits of one element of a buffer, twice, and of the whole buffer."""

    unit_bits: int
    max_simd_bits: int
    max_num_bits: int


class _Scopes(threading.local):
    def __init__(self) -> None:
        self.entered: list[Environment] = []


_scopes = _Scopes()


def _integer(value: object) -> int:
    if not isinstance(value, numbers.Integral):
        raise TypeError(f"it holds a {type(value).__name__}")
    return int(value)


def _describe(config: StrPath | Mapping[str, Any] | None) -> dict[str, Any]:
    if config is None:
        folder = os.environ.get("VTA_HW_PATH")
        return _describe(Path(folder, "config/vta_config.json")) if folder else _runtime.vta_default_config()
    if not isinstance(config, Mapping):
        return _runtime.vta_read_config(encode_path(config))
    try:
        text = json.dumps(dict(config), default=_integer)
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInput(f"the dict is not a VTA configuration: {error}") from error
    return _runtime.vta_parse_config(text.encode())


class Environment:
    """A design, and the names with which to schedule for it. `with` makes it the thread's `get_env()`.

    Each attribute `LOG_X` has an `X`, which is two to that power.

    Args:
        config: The path of a vta_config.json, or its contents. The default is that under $VTA_HW_PATH if
            that is set, and otherwise the stock design on the simulator.
    """

    TARGET: str
    HW_VER: str
    BITSTREAM: str
    MODEL: str

    inp_scope = "local.inp_buffer"
    wgt_scope = "local.wgt_buffer"
    acc_scope = "local.acc_buffer"
    dma_copy = "dma_copy"
    alu = "alu"
    gemm = "gemm"

    DEBUG_NO_SYNC = False  # if set, `target` asks for no tokens

    def __init__(self, config: StrPath | Mapping[str, Any] | None = None) -> None:
        facts = _describe(config)
        vars(self).update({name: decode(text) for name, text in facts.items() if isinstance(text, bytes)})
        given = {name: number for name, number in facts.items() if isinstance(number, int)}
        self._keys = [name for name in given if name.startswith("LOG_")]
        self._numbers = given | {
            "LOG_BLOCK_IN": given["LOG_BLOCK"],
            "LOG_BLOCK_OUT": given["LOG_BLOCK"],
            "LOG_OUT_WIDTH": given["LOG_INP_WIDTH"],
            "LOG_OUT_BUFF_SIZE": given["LOG_ACC_BUFF_SIZE"] + given["LOG_INP_WIDTH"] - given["LOG_ACC_WIDTH"],
        }
        for name, number in list(self._numbers.items()):
            if name.startswith("LOG_"):
                self._numbers[name.removeprefix("LOG_")] = 1 << number
            elif name.endswith("_ELEM_BYTES"):
                self._numbers[name.replace("BYTES", "BITS")] = 8 * number
        self.inp_dtype = f"int{self.INP_WIDTH}"
        self.wgt_dtype = f"int{self.WGT_WIDTH}"
        self.acc_dtype = f"int{self.ACC_WIDTH}"
        self.out_dtype = f"int{self.OUT_WIDTH}"

    def __getattr__(self, name: str) -> int:
        """A number, such as `BATCH`, `LOG_BLOCK_IN`, `INP_WIDTH`, `WGT_BUFF_SIZE` or `ACC_ELEM_BITS`."""
        if name.startswith("_") or name not in self._numbers:
            raise AttributeError(f"a VTA environment has no attribute {name!r}")
        return self._numbers[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._numbers]

    @property
    def cfg_dict(self) -> dict[str, str | int]:
        """The keys of a config file. Change some, and make another environment of them."""
        return {name: getattr(self, name) for name in ("TARGET", "HW_VER", *self._keys)}

    @property
    def target(self) -> Target:
        """Its host is this machine. For a board's, use `Target(env.target, host=env.target_host)`."""
        return Target({"kind": "vta", "model": self.MODEL, "tokens": not self.DEBUG_NO_SYNC})

    @property
    def target_host(self) -> Target:
        if self.TARGET not in _HOSTS:
            raise Unsupported(f"no host is known for the board {self.TARGET!r}; name one in the target")
        return Target(_HOSTS[self.TARGET])

    @property
    def target_vta_cpu(self) -> Target:
        """The board's CPU alone, to compare with."""
        if self.TARGET in _CPU_TAGS:
            return Target(_CPU_TAGS[self.TARGET])
        return Target(self.target_host.export() | {"device": "arm_cpu", "model": self.TARGET})

    @property
    def mock(self) -> Environment:
        """A copy whose `dma_copy`, `alu` and `gemm` leave their nests out, to time the others alone."""
        mock = copy.copy(self)
        mock.dma_copy, mock.alu, mock.gemm = "skip_dma_copy", "skip_alu", "skip_gemm"
        return mock

    def memory_info(self, scope: str) -> MemoryInfo:
        """Of `inp_scope`, `wgt_scope` or `acc_scope`."""
        buffers = {self.inp_scope: "INP", self.wgt_scope: "WGT", self.acc_scope: "ACC"}
        if scope not in buffers:
            raise InvalidInput(f"VTA has no scope {scope!r}; it has {', '.join(map(repr, buffers))}")
        bits = self._numbers[f"{buffers[scope]}_ELEM_BITS"]
        return MemoryInfo(bits, bits, 8 * self._numbers[f"{buffers[scope]}_BUFF_SIZE"])

    def __enter__(self) -> Environment:
        _scopes.entered.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        _scopes.entered.pop()

    def __repr__(self) -> str:
        return f"<VTA environment {self.MODEL}>"


_default: Environment | None = None


def get_env() -> Environment:
    """The innermost that this thread has entered, or else the process's default."""
    global _default
    if _scopes.entered:
        return _scopes.entered[-1]
    _default = _default or Environment()
    return _default


class Debug(enum.IntFlag):
    """What the runtime does at each launch."""

    DUMP_INSN = 2
    DUMP_UOP = 4
    SKIP_READ_BARRIER = 8
    SKIP_WRITE_BARRIER = 16
    FORCE_SERIAL = 32


def debug_flags() -> Debug:
    return Debug(_runtime.vta_debug_flags())


def set_debug_flags(flags: Debug | int) -> None:
    """For the whole process. 0 turns them all off."""
    if not isinstance(flags, int) or int(flags) & ~sum(Debug):
        raise InvalidInput(f"the flags must be a sum of tilery.vta.Debug's, not {flags!r}")
    _runtime.vta_set_debug_flags(int(flags))


def seed() -> int:
    return _runtime.vta_seed()


def set_seed(seed: int) -> None:
    """Chooses the order in which the simulator runs its three modules, among those that tokens allow."""
    if not isinstance(seed, numbers.Integral) or not 0 <= int(seed) < 2**32:
        raise InvalidInput(f"the seed must be an integer from 0 to {2**32 - 1}, not {seed!r}")
    _runtime.vta_set_seed(int(seed))


def debug_mode(flag: int) -> None:
    """With 1, the simulator counts without executing, so outputs are junk. 0 restores it."""
    if flag not in (0, 1):
        raise InvalidInput(f"the mode must be 0 or 1, not {flag!r}")
    _runtime.vta_set_counts_only(bool(flag))


def stats() -> dict[str, int]:
    """The simulator's counters, over this process's runs since `clear_stats`."""
    return _runtime.vta_stats()


def clear_stats() -> None:
    _runtime.vta_clear_stats()
