"""Turns Python's values into what the extension modules take, and back."""

import functools
import operator
import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilery._errors import InvalidInput, Unsupported

StrPath = str | os.PathLike[str]

_ML_DTYPES = frozenset(
    {"bfloat16", "float4_e2m1fn", "int4", "uint4", "int2", "uint2"}
    | {f"float8_{kind}" for kind in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")}
)


def encode(name: object) -> bytes:
    """Names that are not UTF-8 survive the round trip, as file names do."""
    if not isinstance(name, str):
        raise InvalidInput(f"a name must be a str, not {name!r}")
    try:
        return name.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError as error:
        raise InvalidInput(f"the name {name!r} is not valid text") from error


def decode(name: bytes) -> str:
    return name.decode("utf-8", "surrogateescape")


def encode_path(path: StrPath) -> bytes:
    try:
        return os.fsencode(path)
    except (TypeError, UnicodeEncodeError) as error:
        raise InvalidInput(f"expected a path, not a {type(path).__name__}") from error


def to_integer(value: Any, what: str, low: int = 0, high: int = 2**63 - 1) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise InvalidInput(f"{what} must be an integer, not {value!r}") from None
    if not low <= number <= high:
        raise InvalidInput(f"{what} must be from {low} to {high}, not {number}")
    return number


@functools.lru_cache
def _type_name(dtype: np.dtype[Any]) -> bytes | None:
    is_known = (
        dtype.kind in "biuf" and dtype.isbuiltin != 2 and dtype.itemsize <= 8
    ) or dtype.name in _ML_DTYPES
    return dtype.name.encode() if is_known else None


def to_input(name: str, value: Any) -> tuple[bytes, bytes, NDArray[Any]]:
    """The name, the element type, and an array that shares the value's memory wherever it can."""
    try:
        is_foreign = not isinstance(value, np.ndarray) and hasattr(value, "__dlpack__")
        array = np.from_dlpack(value) if is_foreign else np.asarray(value)
    except (TypeError, ValueError, RuntimeError, BufferError) as error:
        raise InvalidInput(f"input {name!r} is not an array in the CPU's memory: {error}") from error
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    type_name = _type_name(array.dtype)
    if type_name is None:
        raise InvalidInput(f"input {name!r} has type {array.dtype}, which no model takes")
    return encode(name), type_name, array


def to_output(array: NDArray[Any], type_name: str) -> NDArray[Any]:
    """The types that NumPy lacks arrive as their bits."""
    if type_name not in _ML_DTYPES:
        return array
    try:
        import ml_dtypes

        return np.asarray(array.view(getattr(ml_dtypes, type_name)))
    except (ImportError, AttributeError) as error:
        raise Unsupported(
            f"an output of type {type_name} needs the package ml_dtypes 0.5 or later"
        ) from error
