"""Sequences and optionals, which the runtime sees as several tensors. See docs/artifact.md."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilery._convert import to_array, to_output
from tilery._errors import InvalidInput

_MAX_RANK = 8


def pack(name: str, role: str, dtype: str, value: Any) -> dict[str, NDArray[Any]]:
    """The tensors that stand for an input, by their names."""
    is_optional = role != "sequence"
    if value is None and is_optional:
        items = []
    elif role == "optional_tensor":
        items = [value]
    elif isinstance(value, Sequence):
        items = list(value)
    else:
        raise InvalidInput(f"input {name!r} must be a list of arrays, not a {type(value).__name__}")

    arrays = [to_array(item, f"input {name!r}")[1] for item in items]
    layout = np.zeros((len(arrays), 2 + _MAX_RANK), np.int64)
    for row, array in zip(layout, arrays, strict=True):
        if array.dtype.name != dtype or array.ndim > _MAX_RANK:
            raise InvalidInput(
                f"input {name!r} takes {dtype} arrays of at most {_MAX_RANK} axes, "
                f"not {array.dtype}{list(array.shape)}"
            )
        row[: 2 + array.ndim] = array.size, array.ndim, *array.shape
    elements = np.concatenate(arrays, axis=None) if arrays else _empty(dtype)
    tensors = {name: elements, f"{name}:layout": layout}
    if is_optional:
        tensors[f"{name}:present"] = np.array(value is not None)
    return tensors


def _empty(dtype: str) -> NDArray[Any]:
    bits = np.zeros(0, np.uint8)
    converted = to_output(bits, dtype)
    return bits.view(dtype) if converted is bits else converted


def unpack(role: str, tensors: Iterator[NDArray[Any]]) -> Any:
    """Takes one output's tensors from the iterator. The arrays of a sequence share one block of memory."""
    elements = next(tensors)
    if role == "tensor":
        return elements
    items, start = [], 0
    for _, rank, *sizes in next(tensors).tolist():
        end = start + math.prod(sizes[:rank])
        items.append(elements[start:end].reshape(sizes[:rank]))
        start = end
    if role != "sequence" and not next(tensors):
        return None
    return items[0] if role == "optional_tensor" else items
