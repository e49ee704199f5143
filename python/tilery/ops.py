"""Every operator, as a function of a builder's values: `ops.conv(x, w, pads=[1, 1, 1, 1])`.

The names are ONNX's, in any case and with any underscores, so `layer_normalization` is LayerNormalization,
and `if_` is If. The arguments are those of `GraphBuilder.op`.
"""

import re
from collections.abc import Callable
from typing import Any

from tilery import _compiler
from tilery._builder import builder_of
from tilery._convert import decode, encode


def _plain(name: str) -> str:
    return name.rpartition("::")[2].replace("_", "").lower()


# A standard operator comes later, and so keeps a name that another domain uses too.
_TYPES = {
    _plain(name): name for name in sorted(_compiler.operator_names(), key=lambda name: "::" not in name)
}


def __dir__() -> list[str]:
    names = (re.sub("(?<=[a-z])(?=[A-Z])", "_", name.rpartition("::")[2]).lower() for name in _TYPES.values())
    return sorted(f"{name}_" if name in ("if", "and", "or", "not") else name for name in names)


def __getattr__(name: str) -> Callable[..., Any]:
    if name.startswith("_") or _plain(name) not in _TYPES:
        hint = decode(_compiler.suggestion(encode(name), [encode(known) for known in __dir__()]))
        raise AttributeError(f"there is no operator {name!r}{hint}")

    def add(*inputs: Any, **options: Any) -> Any:
        builder = builder_of([*inputs, *options.get("captured", ())])
        return builder.op(_TYPES[_plain(name)], *inputs, **options)

    add.__name__ = add.__qualname__ = name
    add.__doc__ = f"Adds ONNX's {_TYPES[_plain(name)]} to the graph of its inputs. See GraphBuilder.op."
    return add
