from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tilery import _runtime
from tilery._convert import (
    DLPACK_CPU,
    DLPACK_CUDA,
    DLPACK_ROCM,
    decode,
    encode,
    import_dlpack,
    is_on_gpu,
    to_array,
    to_integer,
    to_numpy,
    to_type_name,
)
from tilery._errors import InvalidInput, Unsupported

Shape = int | Iterable[int]


def _sizes(shape: Any) -> list[int]:
    try:
        sizes = list(shape)
    except TypeError:
        sizes = [shape]
    return [to_integer(size, "a size") for size in sizes]


def _scope(mem_scope: str | None) -> bytes:
    return b"global" if mem_scope is None else encode(mem_scope)


def _check_stream(stream: Any, dlpack_type: int) -> None:
    """DLPack reserves different numbers on CUDA and on ROCm."""
    reserved = {DLPACK_CUDA: (0,), DLPACK_ROCM: (1, 2)}.get(dlpack_type)
    if stream is not None and reserved and to_integer(stream, "the stream", -1, 2**64 - 1) in reserved:
        raise InvalidInput(f"DLPack does not allow the stream {stream} on this kind of device")


class Tensor:
    """Dense, row-major elements on a device, from `empty`, `array`, `wrap` or `from_dlpack`."""

    __module__ = "tilery"

    def __init__(self, handle: _runtime.Tensor) -> None:
        if not isinstance(handle, _runtime.Tensor):
            raise InvalidInput("make a tensor with tilery.empty, array, wrap or from_dlpack")
        self._handle = handle

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._handle.shape())

    @property
    def dtype(self) -> str:
        return decode(self._handle.dtype())

    @property
    def nbytes(self) -> int:
        return self._handle.nbytes()

    @property
    def device(self) -> str:
        return decode(self._handle.device())

    @property
    def mem_scope(self) -> str:
        return decode(self._handle.scope())

    @property
    def read_only(self) -> bool:
        return self._handle.is_read_only()

    def view(self, shape: Shape, dtype: DTypeLike | None = None, relative_byte_offset: int = 0) -> "Tensor":
        """Some of the same bytes, with another shape or type."""
        type_name = self._handle.dtype() if dtype is None else to_type_name(dtype)
        offset = to_integer(relative_byte_offset, "relative_byte_offset")
        return Tensor(self._handle.view(type_name, _sizes(shape), offset))

    def copyfrom(self, source: Any) -> "Tensor":
        """Copies a tensor, or an array in any layout, of exactly this type and shape. Returns this tensor."""
        type_name, elements = to_source(source, "the source")
        if isinstance(elements, _runtime.Tensor):
            self._handle.copy_from(elements)
        else:
            self._handle.copy_from_array(type_name, elements)
        return self

    def copyto(self, target: Any, mem_scope: str | None = None) -> "Tensor":
        """Copies into a tensor or an array, or to a new tensor on the device with that name."""
        if isinstance(target, str):
            return Tensor(self._handle.copy_to(encode(target), _scope(mem_scope)))
        if mem_scope is not None:
            raise InvalidInput("mem_scope applies only when the target is a device")
        return wrap(target).copyfrom(self)

    def numpy(self) -> NDArray[Any]:
        """A copy. `np.asarray` shares the memory instead, if that is the CPU's."""
        return to_numpy(self._handle.copy_to(b"cpu", b"global"))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False and self.__dlpack_device__()[0] != DLPACK_CPU:
            raise ValueError(f"a tensor on {self.device} cannot become a NumPy array without a copy")
        shared = to_numpy(self._handle)
        converted = shared.astype(shared.dtype if dtype is None else dtype, copy=bool(copy))
        if copy is False and converted is not shared:
            raise ValueError(f"a {self.dtype} tensor cannot become {converted.dtype} without a copy")
        return converted

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        # Consumers expect BufferError. No work is ever pending, so `stream` has nothing to wait for.
        _check_stream(stream, self.__dlpack_device__()[0])
        if dl_device is None or tuple(dl_device) == self.__dlpack_device__():
            source = self.copyto(self.device) if copy else self
        elif tuple(dl_device) == (DLPACK_CPU, 0) and copy is not False:
            source = self.copyto("cpu")
        else:
            raise BufferError(f"the tensor is on {self.device}, not on the DLPack device {dl_device}")
        try:
            is_versioned = max_version is not None and max_version[0] >= 1
            return source._handle.to_dlpack(is_versioned, source is not self)
        except Unsupported as error:
            raise BufferError(str(error)) from error

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._handle.dlpack_device()

    def __reduce__(self) -> tuple[Any, ...]:
        return array, (self.numpy(), self.device, self.mem_scope)

    def __repr__(self) -> str:
        return f"<tilery.Tensor {self.dtype}{list(self.shape)} on {self.device}>"


def to_source(value: Any, what: str) -> tuple[bytes, NDArray[Any] | _runtime.Tensor]:
    """As `to_array`, but a tensor stays on its device."""
    if not isinstance(value, Tensor) and not is_on_gpu(value):
        return to_array(value, what)
    try:
        handle = wrap(value)._handle
    except InvalidInput as error:
        raise InvalidInput(f"{what}: {error}") from error
    return handle.dtype(), handle


def empty(
    shape: Shape, dtype: DTypeLike = "float32", device: str = "cpu", mem_scope: str | None = None
) -> Tensor:
    """Uninitialised elements. Besides "global", the CPU has the scope "huge_pages", and a GPU "host"."""
    return Tensor(
        _runtime.Tensor.empty(to_type_name(dtype), _sizes(shape), encode(device), _scope(mem_scope))
    )


def array(data: Any, device: str = "cpu", mem_scope: str | None = None) -> Tensor:
    """A copy of a tensor, or of anything that NumPy takes as an array."""
    type_name, source = to_source(data, "the data")
    if isinstance(source, _runtime.Tensor):
        return Tensor(source.copy_to(encode(device), _scope(mem_scope)))
    return empty(source.shape, decode(type_name), device, mem_scope).copyfrom(source)


def from_dlpack(source: Any) -> Tensor:
    """Shares the memory of a dense, aligned tensor from another library, and keeps that alive."""
    try:
        return Tensor(import_dlpack(source))
    except (TypeError, ValueError, RuntimeError, BufferError) as error:
        raise InvalidInput(f"cannot import a {type(source).__name__} through DLPack: {error}") from error


def wrap(memory: Any) -> Tensor:
    """Shares the memory of an array, a DLPack tensor, or a buffer such as an `mmap`. It never copies."""
    if isinstance(memory, Tensor):
        return memory
    if not isinstance(memory, np.ndarray):
        if hasattr(memory, "__dlpack__"):
            return from_dlpack(memory)
        try:
            memory = np.asarray(memoryview(memory))
        except (TypeError, ValueError) as error:
            raise InvalidInput(f"cannot use a {type(memory).__name__} in place: {error}") from error
    if not memory.dtype.isnative:
        raise InvalidInput("cannot use an array in place unless it has this machine's byte order")
    return Tensor(_runtime.Tensor.wrap(to_type_name(memory.dtype), memory))
