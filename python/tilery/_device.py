from typing import Any

from tilery import _runtime
from tilery._convert import decode, encode
from tilery._errors import Unsupported


class Device(str):
    """One of this machine's devices. It is also its name, such as "cuda0", so it goes wherever a name does.

    A figure is zero where the driver does not tell it, and on the CPU.
    """

    __module__ = "tilery"

    kind: str
    id: int
    model: str
    architecture: str
    memory_bytes: int
    largest_buffer_bytes: int
    multiprocessors: int
    threads_per_block: int
    shared_bytes_per_block: int
    warp_size: int
    types: tuple[str, ...]

    def __new__(cls, name: str) -> "Device":
        facts = _runtime.describe_device(encode(name))
        device = super().__new__(cls, f"{decode(facts['kind'])}{facts['id']}")
        for key, value in facts.items():
            setattr(device, key, decode(value) if isinstance(value, bytes) else value)
        device.types = tuple(map(decode, facts["types"]))
        return device

    def __reduce__(self) -> tuple[Any, ...]:
        return Device, (str(self),)

    def __repr__(self) -> str:
        return f"tilery.Device({str(self)!r})"


def devices(kind: str | None = None) -> list[Device]:
    """The devices of one kind, such as "cuda", or of all. A kind whose driver is missing has none.

    `Device(kind)` and `tilery doctor` say why.
    """
    if kind is None:
        return [device for each in _runtime.device_kinds for device in devices(decode(each))]
    count = 1 if kind == "cpu" else _count_gpus(kind)
    return [Device(f"{kind}:{index}") for index in range(count)]


def _count_gpus(kind: str) -> int:
    try:
        return _runtime.count_gpus(encode(kind))
    except Unsupported:
        if encode(kind) not in _runtime.device_kinds:
            raise
        return 0
