"""A model's inputs and outputs, as the runtime and the user see them."""

from typing import NamedTuple

from tilery._convert import decode


class TensorInfo(NamedTuple):
    """An input or output. A size that is not fixed is a dimension's name, or a formula.

    A sequence or an optional has no shape, and a type such as "sequence(float32)".
    """

    name: str
    dtype: str
    shape: tuple[int | str, ...]


class Port(NamedTuple):
    """One tensor of the runtime's interface."""

    info: TensorInfo
    role: str


def ports(described: list[tuple[bytes, bytes, list[int | bytes], bytes]]) -> list[Port]:
    return [
        Port(
            TensorInfo(
                decode(name), decode(dtype), tuple(s if isinstance(s, int) else decode(s) for s in shape)
            ),
            decode(role),
        )
        for name, dtype, shape, role in described
    ]


def as_seen_by_user(tensors: list[Port]) -> tuple[TensorInfo, ...]:
    return tuple(
        info if role == "tensor" else TensorInfo(info.name, f"{role}({info.dtype})", ())
        for info, role in tensors
        if role != "part"
    )
