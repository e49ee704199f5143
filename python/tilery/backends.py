"""Back ends that take over parts of a model. docs/backends.md is the manual."""

from __future__ import annotations

import re
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from tilery._convert import StrPath
from tilery._errors import InvalidInput

if TYPE_CHECKING:
    from tilery import Graph, GraphBuilder, Value, te

__all__ = [
    "Backend",
    "Match",
    "Measured",
    "Module",
    "Node",
    "Pattern",
    "Region",
    "Rule",
    "Source",
    "Tensor",
    "anything",
    "constant",
    "either",
    "op",
]

# As in tilery/backends.hpp.
_ANY, _CONSTANT, _OPERATOR, _EITHER = range(4)


def _require(value: object, kind: Any, what: str) -> None:
    if not isinstance(value, kind):
        raise InvalidInput(f"{what} must be a {kind.__name__}, not a {type(value).__name__}")


def _listed(items: Any, kind: Any, what: str) -> list[Any]:
    if not isinstance(items, list | tuple):
        raise InvalidInput(f"{what} must be a list, not a {type(items).__name__}")
    for item in items:
        _require(item, kind, f"each of {what}")
    return list(items)


def _describe(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if frame.filename != __file__]
    place = f" ({own[0].filename}, line {own[0].lineno})" if own else ""
    return f"{type(error).__name__}: {error}{place}"


@dataclass(frozen=True)
class Pattern:
    """The nodes that lead to a tensor. A label names that tensor; patterns with one label match the same."""

    _kind: int
    _op: str
    _parts: tuple[Pattern, ...]
    label: str

    def __post_init__(self) -> None:
        _listed([self._op, self.label], str, "a pattern's name and label")
        _listed(self._parts, Pattern, "a pattern's parts")


def anything(label: str = "") -> Pattern:
    return Pattern(_ANY, "", (), label)


def constant(label: str = "") -> Pattern:
    return Pattern(_CONSTANT, "", (), label)


def op(name: str, *inputs: Pattern, label: str = "") -> Pattern:
    """The inputs of "add", "mul", "min" and "max" match in either order."""
    return Pattern(_OPERATOR, name, inputs, label)


def either(*choices: Pattern, label: str = "") -> Pattern:
    return Pattern(_EITHER, "", choices, label)


@dataclass(frozen=True)
class Tensor:
    """Dense and row-major. A size is an int, or C for a symbolic one: "dims[0]"."""

    dtype: str
    shape: tuple[int | str, ...]
    id: int = 0  # of an input or an output: its position in `buffers`
    is_constant: bool = False
    number: float | None = None  # of a constant that has one element

    def placeholder(self) -> te.Tensor:
        """For a kernel."""
        from tilery import te

        shape = [te.dim(size) if isinstance(size, str) else size for size in self.shape]
        return te.placeholder(shape, self.dtype, f"x{self.id}")

    def _sizes(self) -> list[tuple[int, int]]:
        found = [re.fullmatch(r"dims\[(\d+)\]", str(size)) for size in self.shape]
        return [
            (0, int(dim[1])) if dim else (int(size), -1) for size, dim in zip(self.shape, found, strict=True)
        ]


@dataclass(frozen=True)
class Node:
    op: str
    attributes: dict[str, Any]
    inputs: tuple[Tensor, ...]
    output: Tensor


@dataclass(frozen=True)
class Match:
    rule: str
    nodes: tuple[Node, ...]  # in an order in which they can run; only the last is used outside
    tensors: dict[str, Tensor]

    def __getitem__(self, label: str) -> Tensor:
        return self.tensors[label]


@dataclass(frozen=True)
class Region:
    """What a back end is asked to implement. Equal regions are implemented once."""

    function: str  # a name for it
    target: str
    variant: str
    matches: tuple[Match, ...]  # one, unless the back end merges
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]

    def builder(self) -> tuple[GraphBuilder, list[Value]]:
        """For a module's loops: a builder that has the region's inputs, and those."""
        from tilery import GraphBuilder

        builder = GraphBuilder("the loops")
        return builder, [builder.input(f"x{each.id}", each.shape, each.dtype) for each in self.inputs]


@dataclass(frozen=True)
class Source:
    text: str
    format: str = "c"  # or "cc", "cpp" or "cu"
    flags: Sequence[str] = ()


@dataclass(frozen=True)
class Module:
    """The code for a region: sources and objects that define its function, or loops."""

    sources: Sequence[Source] = ()
    objects: Sequence[bytes] = ()  # the contents of object files and static libraries
    loops: Graph | te.Kernel | te.Schedule | None = None
    function: str = ""  # if it is not the region's
    libraries: Sequence[str] = ()  # shared ones, by their SONAME
    workspaces: Sequence[Tensor] = ()  # further buffers, after the outputs
    # By the id of an input or output: axis i of its buffer is axis order[i] of the tensor.
    layouts: Mapping[int, Sequence[int]] = field(default_factory=dict)

    def _plain(self) -> dict[str, Any]:
        from tilery._graph import native_graph

        loops = native_graph(self.loops)
        if loops is None and self.loops is not None:
            raise InvalidInput(
                f"loops must be a graph, a kernel or a schedule, not a {type(self.loops).__name__}"
            )
        sources = _listed(self.sources, Source, "the sources")
        return {
            "sources": [(each.text, each.format, _listed(each.flags, str, "the flags")) for each in sources],
            "objects": _listed(self.objects, bytes, "the objects"),
            "loops": loops,
            "function": self.function,
            "libraries": _listed(self.libraries, str, "the libraries"),
            "workspaces": [
                (each.dtype, each._sizes()) for each in _listed(self.workspaces, Tensor, "the workspaces")
            ],
            "layouts": dict(self.layouts),
        }


@dataclass(frozen=True)
class Rule:
    name: str
    pattern: Pattern
    accepts: Callable[[Match], object] | None = None

    def __post_init__(self) -> None:
        _require(self.name, str, "a rule's name")
        _require(self.pattern, Pattern, "a rule's pattern")


@dataclass(frozen=True)
class Backend:
    """Give it to `compile`, `emit` or `tune`, in `backends`.

    Args:
        rules: Earlier ones win, and then larger matches.
        device: "cpu" or "cuda".
        merges: Whether neighbouring matches become one region.
        variants: Names ways to implement a region, the default first, for measurement to choose from.
        first_valid: Whether the first variant that works is taken, and not the fastest.
    """

    name: str
    rules: Sequence[Rule]
    implement: Callable[[Region], Module]
    device: str = "cpu"
    merges: bool = False
    variants: Callable[[Region], Sequence[str]] | None = None
    first_valid: bool = False

    def __post_init__(self) -> None:
        _listed([self.name, self.device], str, "a back end's name and device")
        _listed([self.merges, self.first_valid], bool, "`merges` and `first_valid`")
        _listed(self.rules, Rule, "a back end's rules")

    def _implement(self, region: Region) -> dict[str, Any]:
        module = self.implement(region)
        _require(module, Module, "the result of `implement`")
        return module._plain()

    def _variants(self, region: Region) -> list[str]:
        return _listed(self.variants(region) if self.variants else [""], str, "the variants")


@dataclass(frozen=True)
class Measured:
    """For `partition`, in place of "measured", to say where and on what. The arguments are as for `tune`.

    With `only_variants`, back ends take every match, and measurement only chooses among their variants.
    """

    inputs: Mapping[str, Any] | StrPath | None = None
    at: Mapping[str, int] | None = None
    threads: int | None = None
    remote: str | None = None
    key: str | None = None
    fleet: Any = None
    fleet_devices: Sequence[str] | Mapping[str, str | None] | None = None
    only_variants: bool = False
