"""Turns Python's values into what the extension modules take, and back."""

import ctypes
import functools
import io
import numbers
import operator
import os
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilery import _runtime
from tilery._errors import Error, InvalidInput, Unsupported

StrPath = str | os.PathLike[str]

DLPACK_CPU, DLPACK_CUDA, DLPACK_ROCM = 1, 2, 10
# DLPack's numbers for the default streams.
DEFAULT_STREAMS = {DLPACK_CUDA: 1, DLPACK_ROCM: 0}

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


def to_name(name: object) -> str:
    return decode(encode(name))


def decode(name: bytes) -> str:
    return name.decode("utf-8", "surrogateescape")


def encode_path(path: StrPath) -> bytes:
    try:
        return os.fsencode(path)
    except (TypeError, UnicodeEncodeError) as error:
        raise InvalidInput(f"expected a path, not a {type(path).__name__}") from error


def memory_file() -> io.FileIO:
    """For the compiler to write an artifact into. Conda's Python has no os.memfd_create."""
    descriptor = ctypes.CDLL(None, use_errno=True).memfd_create(b"tilery-artifact", 1)  # MFD_CLOEXEC
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return io.FileIO(descriptor)


def to_integer(value: Any, what: str, low: int = 0, high: int = 2**63 - 1) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise InvalidInput(f"{what} must be an integer, not {value!r}") from None
    if not low <= number <= high:
        raise InvalidInput(f"{what} must be from {low} to {high}, not {number}")
    return number


def to_float(value: Any, what: str) -> float:
    try:
        if isinstance(value, numbers.Real):
            return float(value)
    except OverflowError:
        pass
    raise InvalidInput(f"{what} must be a number that a float can hold, not {value!r}")


@functools.lru_cache
def _type_name(dtype: np.dtype[Any]) -> bytes | None:
    is_known = (
        dtype.kind in "biuf" and dtype.isbuiltin != 2 and dtype.itemsize <= 8
    ) or dtype.name in _ML_DTYPES
    return dtype.name.encode() if is_known else None


def to_type_name(dtype: Any) -> bytes:
    """From a name, or anything else that NumPy takes as a type."""
    if isinstance(dtype, str) and dtype in _ML_DTYPES:
        return dtype.encode()
    try:
        type_name = None if dtype is None else _type_name(np.dtype(dtype))  # NumPy reads None as float64
    except (TypeError, ValueError):
        type_name = None
    if type_name is None:
        raise InvalidInput(f"Tilery has no element type {dtype!r}")
    return type_name


def _dlpack_type(value: Any) -> int:
    return int(value.__dlpack_device__()[0]) if hasattr(value, "__dlpack_device__") else DLPACK_CPU


def is_on_gpu(value: Any) -> bool:
    """Whether it is another library's tensor that can be read where it is."""
    try:
        return not isinstance(value, np.ndarray) and _dlpack_type(value) in DEFAULT_STREAMS
    except (TypeError, ValueError, RuntimeError, BufferError):
        return False  # `to_array` then says what is wrong


def import_dlpack(value: Any) -> _runtime.Tensor:
    """From an object with `__dlpack__`, or from the capsule that such an object gave."""
    if not hasattr(value, "__dlpack__"):
        return _runtime.Tensor.from_dlpack(value)
    # The producer orders its work before the default stream, for which the runtime then waits. Some producers
    # do nothing unless the stream is named.
    stream = DEFAULT_STREAMS.get(_dlpack_type(value))
    options = {} if stream is None else {"stream": stream}
    try:
        capsule = value.__dlpack__(max_version=(1, 1), **options)
    except TypeError:  # a producer from before version 1
        capsule = value.__dlpack__(**options)
    return _runtime.Tensor.from_dlpack(capsule)


def to_numpy(tensor: _runtime.Tensor) -> NDArray[Any]:
    """Shares the tensor's memory, if that is the CPU's."""
    try:
        array = tensor.to_numpy()
    except (ValueError, RuntimeError) as error:
        raise Unsupported(f"NumPy has no array of the shape {tensor.shape()}") from error
    if tensor.is_read_only():
        array.flags.writeable = False
    return to_output(array, decode(tensor.dtype()))


def _from_foreign(value: Any) -> NDArray[Any]:
    if is_on_gpu(value):
        return to_numpy(import_dlpack(value))
    try:
        return np.from_dlpack(value)
    except (RuntimeError, BufferError):  # NumPy takes any strides, but only its own types
        return to_numpy(import_dlpack(value))


def to_array(value: Any, what: str) -> tuple[bytes, NDArray[Any]]:
    """The element type, and an array that shares the value's memory if it can. Errors call it `what`."""
    try:
        # Tilery's own tensors convert from devices that DLPack cannot describe.
        is_foreign = hasattr(value, "__dlpack__") and not (
            isinstance(value, np.ndarray) or isinstance(getattr(value, "_handle", None), _runtime.Tensor)
        )
        array = _from_foreign(value) if is_foreign else np.asarray(value)
    except (TypeError, ValueError, RuntimeError, BufferError, Error) as error:
        raise InvalidInput(f"{what} is not an array in the CPU's memory: {error}") from error
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    type_name = _type_name(array.dtype)
    if type_name is None:
        raise InvalidInput(f"{what} has type {array.dtype}, which no model takes")
    return type_name, array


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


def to_arrays(given: Mapping[str, Any] | StrPath, what: str) -> Mapping[str, Any]:
    if isinstance(given, Mapping):
        return given
    if not isinstance(given, str | os.PathLike):
        raise InvalidInput(f"{what} must be arrays by input name, or the path of an .npz file")
    try:
        with open(given, "rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            return dict(arrays)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InvalidInput(f"cannot read {os.fspath(given)!r} as an .npz file: {error}") from error
