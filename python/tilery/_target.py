"""Targets. The compiler's module is imported where it is needed, since that loads LLVM."""

from __future__ import annotations

import copy
import functools
import json
import numbers
import threading
import warnings
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, Literal, overload

from tilery._convert import decode, encode, to_name
from tilery._errors import InvalidInput

_reported: set[str] = set()


def warn_once(message: str) -> None:
    if message not in _reported:
        _reported.add(message)
        warnings.warn(message, stacklevel=3)


def _plain(value: object) -> object:
    """What JSON has for a value that it does not know."""
    if isinstance(value, Target):
        return value.export()
    if isinstance(value, TargetKind):
        return value.name
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, numbers.Integral):
        return int(value)
    raise TypeError(f"it holds a {type(value).__name__}")


def spelling_of(target: TargetLike) -> bytes:
    if isinstance(target, str):
        return encode(target)
    if not isinstance(target, Target | Mapping):
        raise InvalidInput(f"a target is a str, a dict or a Target, not a {type(target).__name__}")
    try:
        return json.dumps(target, default=_plain, allow_nan=False).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInput(f"the dict is not a target: {error}") from error


@functools.cache
def _kinds() -> dict[str, dict[str, Any]]:
    from tilery import _compiler

    kinds: dict[str, dict[str, Any]] = json.loads(_compiler.describe_kinds())
    return kinds


class TargetKind:
    """A kind of target, such as "llvm". It equals its name."""

    __module__ = "tilery"

    def __init__(self, name: str) -> None:
        from tilery import _compiler

        encoded = encode(name)
        if name not in _kinds():
            near = decode(_compiler.suggestion(encoded, list(map(encode, _kinds()))))
            raise InvalidInput(f"there is no kind {name!r}{near}")
        self.name = name

    @property
    def default_device_type(self) -> int:
        return int(_kinds()[self.name]["default_device_type"])

    @property
    def default_keys(self) -> list[str]:
        return list(_kinds()[self.name]["default_keys"])

    @property
    def options(self) -> dict[str, str]:
        """From each option's name to that of its type."""
        return dict(_kinds()[self.name]["options"])

    @staticmethod
    def options_from_name(kind_name: str) -> dict[str, str]:
        return TargetKind(kind_name).options

    def __eq__(self, other: object) -> bool:
        return self.name == (other.name if isinstance(other, TargetKind) else other)

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return self.name


class Features:
    """What a target's CPU can do, as attributes such as `has_sve`. One that does not apply is None."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        vars(self).update(values)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return None

    def __repr__(self) -> str:
        return f"Features({vars(self)})"


class _Scopes(threading.local):
    def __init__(self) -> None:
        self.stack: list[Target] = []


_scopes = _Scopes()


class Target:
    """What to compile for. It never changes, and `with` makes it the thread's default.

    Args:
        target: A kind or a tag, either with flags; JSON or a dict; or a Target.
        host: In any of those forms. It replaces a host that `target` has.
    """

    __module__ = "tilery"

    def __init__(self, target: TargetLike, host: TargetLike | None = None) -> None:
        from tilery import _compiler

        def describe(spelled: TargetLike) -> Any:
            return json.loads(_compiler.describe_target(spelling_of(spelled)))

        descriptions = [describe(target)]
        if host is not None:
            descriptions.append(describe(host))
            descriptions.append(describe(descriptions[0]["target"] | {"host": descriptions[1]["target"]}))
        for description in descriptions:
            for message in description["warnings"]:
                warn_once(message)
        self._description: dict[str, Any] = descriptions[-1]

    @property
    def kind(self) -> TargetKind:
        return TargetKind(self._description["target"]["kind"])

    @property
    def tag(self) -> str:
        return str(self._description["target"]["tag"])

    @property
    def keys(self) -> list[str]:
        return list(self._description["target"]["keys"])

    @property
    def host(self) -> Target | None:
        host = self._description["target"].get("host")
        return None if host is None else Target(host)

    @property
    def attrs(self) -> Mapping[str, Any]:
        attrs = {
            name: value
            for name, value in self.export().items()
            if name not in ("kind", "tag", "keys", "host")
        }
        if "devices" in attrs:
            attrs["devices"] = [Target(device) for device in attrs["devices"]]
        return MappingProxyType(attrs)

    @property
    def features(self) -> Features:
        return Features(self._description["features"])

    def __getattr__(self, name: str) -> Any:
        """An attribute that is set. An underscore may stand for a dash, as in `num_cores`."""
        if not name.startswith("_"):
            attrs = self.attrs
            for spelling in name, name.replace("_", "-"):
                if spelling in attrs:
                    return attrs[spelling]
        raise AttributeError(f"the target has no attribute {name!r}")

    def export(self) -> dict[str, Any]:
        """Plain data from which the same target can be made again."""
        return copy.deepcopy(dict(self._description["target"]))

    def with_host(self, host: TargetLike | None = None) -> Target:
        """A copy with that host, or with none."""
        return Target(self.export() | {"host": None}, host)

    def get_target_device_type(self) -> int:
        return int(self._description["device_type"])

    def get_kind_attr(self, attr_name: str) -> Any:
        """The kind's "default_device_type", "default_keys", "options" or "has_code_generator"; else None."""
        return copy.deepcopy(_kinds()[self.kind.name].get(attr_name))

    @staticmethod
    def list_kinds() -> list[str]:
        return list(_kinds())

    @staticmethod
    def from_device(device: str) -> Target:
        """The target that makes the most of one of this machine's devices, such as "cpu" or "cuda:1"."""
        from tilery import _compiler

        return Target(
            decode(_compiler.target_of_device(encode(to_name("cpu" if device == "llvm" else device))))
        )

    @overload
    @staticmethod
    def current(allow_none: Literal[False]) -> Target: ...
    @overload
    @staticmethod
    def current(allow_none: bool = True) -> Target | None: ...
    @staticmethod
    def current(allow_none: bool = True) -> Target | None:
        """That of this thread's innermost `with`."""
        if not _scopes.stack and not allow_none:
            raise InvalidInput("no target was given, and this thread is in no `with Target(...)`")
        return _scopes.stack[-1] if _scopes.stack else None

    @staticmethod
    def target_or_current(target: TargetLike | None) -> Target:
        if isinstance(target, Target):
            return target
        return Target.current(allow_none=False) if target is None else Target(target)

    def __enter__(self) -> Target:
        _scopes.stack.append(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _scopes.stack.pop()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Target) and self._description["target"] == other._description["target"]

    def __hash__(self) -> int:
        return hash(str(self))

    def __str__(self) -> str:
        return str(self._description["text"])

    def __repr__(self) -> str:
        return f"Target({str(self)!r})"


TargetLike = Target | Mapping[str, Any] | str
