"""Runs the bundle's artifacts. It uses the C interface, which does not depend on Python's version."""

import ctypes
from ctypes import POINTER, byref, c_char_p, c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

from .cases import Case
from .layers import from_stored, to_stored
from .worker import Prepared, serve

FOLDER = Path(__file__).resolve().parent
# As in tilery/runtime.h.
DTYPES = {"int64": 4, "float16": 9, "bfloat16": 10, "float32": 11}


class Description(ctypes.Structure):
    """tilery_tensor_ref"""

    _fields_ = (
        ("dtype", c_int32),
        ("rank", c_size_t),
        ("shape", POINTER(c_int64)),
        ("data", c_void_p),
        ("strides", c_void_p),
    )


library = ctypes.CDLL(str(FOLDER / "libtilery_runtime.so.1"))
library.tilery_last_error.restype = c_char_p
library.tilery_tensor_ref_of.restype = POINTER(Description)


def call(function: str, *arguments: Any) -> None:
    if getattr(library, f"tilery_{function}")(*arguments) != 0:
        raise SystemExit(library.tilery_last_error().decode())


def create(function: str, *arguments: Any) -> c_void_p:
    """The result lasts until the process ends."""
    handle = c_void_p()
    call(function, *arguments, byref(handle))
    return handle


def describe(stored: np.ndarray, dtype: str) -> Any:
    shape = (c_int64 * stored.ndim)(*stored.shape)
    return byref(Description(DTYPES[dtype], stored.ndim, shape, stored.ctypes.data, None))


def prepare(case: Case) -> Prepared:
    executor = create("executor_create", create("model_load", bytes(FOLDER / f"{case.name}.tly"), None))
    # The executor keeps its inputs and its output on the device.
    for index, values in enumerate(case.inputs()):
        stored = to_stored(values, case.input_dtype)
        call("executor_set_input", executor, c_size_t(index), describe(stored, case.input_dtype))

    def output() -> np.ndarray:
        on_device = create("executor_get_output", executor, c_size_t(0))
        tensor = library.tilery_tensor_ref_of(on_device).contents
        stored = to_stored(np.zeros(tensor.shape[: tensor.rank], np.float32), case.dtype)
        call("tensor_copy", create("tensor_wrap", describe(stored, case.dtype), None, None), on_device)
        return from_stored(stored, case.dtype)

    return lambda: call("executor_run", executor), output


if __name__ == "__main__":
    serve(prepare)
