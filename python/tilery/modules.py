"""Modules: named functions and data, in a tree that exports as one library.

Every function of the host is `int32_t f(void* const* buffers, const int64_t* dims, const void* threads)`.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilery import _compiler
from tilery._convert import StrPath, encode_path, to_integer, to_name
from tilery._errors import InvalidInput
from tilery._request import ModelLike, Subject
from tilery._target import Target, TargetLike, spelling_of

__all__ = ["Module", "compiled", "constants", "device_code", "load_module", "source", "static_library"]


def _names(functions: Sequence[str]) -> list[str]:
    if isinstance(functions, str):
        raise InvalidInput("the functions must be a list of names, not one string")
    return [to_name(name) for name in functions]


def _bytes(contents: Any, what: str) -> bytes:
    try:
        return contents.encode() if isinstance(contents, str) else memoryview(contents).tobytes()
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"{what} must be text, bytes or an array: {error}") from error


def _address(array: Any) -> int:
    if not isinstance(array, np.ndarray) or not (array.flags.c_contiguous and array.flags.aligned):
        raise InvalidInput("a module's function takes dense, aligned NumPy arrays")
    return int(array.ctypes.data)


class Module:
    """One node of a tree, from one of the functions beside this class. Only one thread may change a tree."""

    def __init__(self, native: _compiler.Module) -> None:
        self._native = native

    @property
    def kind(self) -> str:
        """One of "compiled", "source", "static_library", "device" and "constants"."""
        return self._native.kind()

    @property
    def format(self) -> str:
        """The extension of a file that holds its contents."""
        return self._native.format

    @property
    def functions(self) -> tuple[str, ...]:
        return tuple(self._native.functions)

    @property
    def imports(self) -> tuple[Module, ...]:
        return tuple(map(Module, self._native.imports))

    @property
    def is_dso_exportable(self) -> bool:
        """Whether it is code for the linker. Other modules travel as data."""
        return self._native.is_dso_exportable()

    @property
    def contents(self) -> bytes:
        """Its source, object file or device code. Once loaded, only device code has any."""
        parts = self._native.parts()
        if self.kind in ("compiled", "constants") or not parts:
            raise InvalidInput(f"this {self.kind} module has no one file of contents")
        return parts[0][1]

    @property
    def constants(self) -> dict[str, bytes]:
        return dict(self._native.parts()) if self.kind == "constants" else {}

    def implements_function(self, name: str, query_imports: bool = False) -> bool:
        """True even if the function cannot be called yet."""
        return self._native.implements_function(to_name(name), bool(query_imports))

    def import_module(self, other: Module) -> None:
        if not isinstance(other, Module):
            raise InvalidInput(f"only a Module can be imported, not a {type(other).__name__}")
        self._native.import_module(other._native)

    def get_function(self, name: str, query_imports: bool = False) -> Callable[..., None]:
        """A loaded function, called as `f(*arrays, dims=())`. As in C, nothing checks their sizes."""
        self._native.require_function(to_name(name), bool(query_imports))

        def call(*arrays: NDArray[Any], dims: Sequence[int] = ()) -> None:
            sizes = [to_integer(size, "a dim") for size in dims]
            if status := self._native.call(name, bool(query_imports), list(map(_address, arrays)), sizes):
                raise InvalidInput(f"{name!r} failed with the status {status}")

        return call

    def __getitem__(self, name: str) -> Callable[..., None]:
        return self.get_function(name, query_imports=True)

    def export_library(self, path: StrPath, target: TargetLike = "cpu", *, system_lib: bool = False) -> None:
        """Links the tree into a .so, a .a or a .o, which is written whole or not at all.

        With `system_lib`, its functions register themselves with the C runtime when the program starts.
        """
        self._native.export_library(encode_path(path), spelling_of(target), bool(system_lib))

    def __repr__(self) -> str:
        return f"<tilery.modules.Module {self.kind} {list(self.functions)}>"


def compiled(
    model: ModelLike,
    name: str,
    target: TargetLike | None = None,
    dims: Mapping[str, int | tuple[int, int]] | None = None,
) -> Module:
    """A model or a kernel, as `tilery.emit` compiles it: the function `NAME_invoke`, and its constants."""
    request = Subject(model, dims=dims).request([target or Target.current() or "cpu"])
    return Module(request.to_module(to_name(name)))


def source(text: str, functions: Sequence[str], format: str = "c") -> Module:
    """C, or C++ with the format "cc" or "cpp". Exporting compiles it with $CC or $CXX."""
    return Module(_compiler.Module.make("source", _bytes(text, "source"), to_name(format), _names(functions)))


def static_library(object_file: StrPath | bytes, functions: Sequence[str]) -> Module:
    """A position-independent object file that defines the functions, by its path or its contents."""
    if isinstance(object_file, str | os.PathLike):
        try:
            object_file = Path(object_file).read_bytes()
        except OSError as error:
            raise InvalidInput(f"cannot read {os.fspath(object_file)!r}: {error.strerror}") from error
    contents = _bytes(object_file, "an object file")
    return Module(_compiler.Module.make("static_library", contents, "o", _names(functions)))


def device_code(code: str | bytes, format: str, functions: Sequence[str]) -> Module:
    """What only a device's driver can load, such as "ptx". It travels with the tree."""
    return Module(_compiler.Module.make("device", _bytes(code, "code"), to_name(format), _names(functions)))


def constants(arrays: Mapping[str, Any]) -> Module:
    """Bytes or arrays, which the tree's code can refer to as C symbols of these names."""
    parts = [(to_name(name), _bytes(array, f"the constant {name!r}")) for name, array in arrays.items()]
    return Module(_compiler.Module.make_constants(parts))


def load_module(path: StrPath) -> Module:
    """Brings back an exported tree. An object file is linked first. Trust it as native code."""
    return Module(_compiler.Module.load(encode_path(path)))
