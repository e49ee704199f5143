"""A graph that grows by one node at a time, and knows each tensor's value."""

from dataclasses import dataclass, field, replace
from random import Random
from typing import Any

import numpy as np
import onnx
from onnx import helper

from fuzz.oracle import MOST_ELEMENTS, Value, evaluate
from fuzz.regions import TRIPS, nested
from op_harness import make_model

SIZES = 1, 1, 1, 2, 2, 3, 3, 3, 4, 4, 5, 6, 7, 8, 9, 13, 16, 17, 24, 33, 64, 70
SPECIALS = np.nan, np.inf, -np.inf, 0.0, -0.0


class UnsuitableError(Exception):
    """The recipe does not apply to that tensor, or its node has no known result."""


def require(condition: object) -> None:
    if not condition:
        raise UnsuitableError


@dataclass
class Case:
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    values: dict[str, Value] = field(default_factory=dict)
    inputs: dict[str, list[int | str]] = field(default_factory=dict)  # their declared shapes
    outputs: list[str] = field(default_factory=list)
    region: tuple[str, int] | None = None  # If or Loop, and how many of the last nodes it holds

    def arrays(self, names) -> dict[str, np.ndarray]:
        return {name: self.values[name].array for name in names}

    def model(self) -> onnx.ModelProto:
        made = {name for node in self.nodes for name in node.output}
        constants = self.arrays(name for name in self.values if name not in made and name not in self.inputs)
        nodes = self.nodes
        if self.region:
            op_type, count = self.region
            nodes = nodes[:-count] + nested(op_type, nodes[-count:], self.outputs)
        return make_model(nodes, self.arrays(self.inputs), self.outputs, constants, self.inputs)

    def pruned(self, **changes: Any) -> "Case":
        """With those changes, and only what the outputs need."""
        case = replace(self, **changes)
        needed, nodes = {*case.outputs, *([TRIPS] if case.region else [])}, []
        for node in reversed(case.nodes):
            if needed & set(node.output):
                nodes.insert(0, node)
                needed |= {*node.input, *node.output}
        values, inputs = (
            {name: x for name, x in each.items() if name in needed} for each in (case.values, case.inputs)
        )
        return Case(nodes, values, inputs, case.outputs, case.region)

    def with_inputs(self, arrays: dict[str, np.ndarray]) -> "Case | None":
        """None if they do not suit some node."""
        values = self.values | {name: Value(x) for name, x in arrays.items()}
        for node in self.nodes:
            results = evaluate(node, values)
            if results is None:
                return None
            values.update(zip(node.output, results, strict=True))
        return replace(self, values=values)


class Builder(Random):
    """Tensors are known by name."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.case, self.results = Case(), []
        self.rng = np.random.default_rng(seed)
        self.has_empty, self.has_specials = self.chance(0.12), self.chance(0.12)
        self.symbolic = {n for n in range(max(SIZES) + 1) if self.chance(0.5)} if self.chance(0.4) else set()

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def __getitem__(self, name: str) -> np.ndarray:
        return self.case.values[name].array

    def size(self, most: int = 70) -> int:
        return 0 if self.has_empty and self.chance(0.2) else self.choice([n for n in SIZES if n <= most])

    def shape(self, rank: int) -> list[int]:
        while np.prod(shape := [self.size() for _ in range(rank)]) > MOST_ELEMENTS / 4:
            pass
        return shape

    def axis(self, rank: int) -> int:
        require(rank > 0)
        return self.randrange(-rank, rank)

    def axes(self, rank: int, least: int = 1) -> list[int]:
        require(rank >= least)
        return [
            axis - rank * self.chance(0.3) for axis in self.sample(range(rank), self.randint(least, rank))
        ]

    def numbers(self, shape, dtype) -> np.ndarray:
        require(np.prod(shape) <= MOST_ELEMENTS)
        if dtype == np.bool_:
            return np.asarray(self.rng.random(shape) < 0.5)
        if np.issubdtype(dtype, np.integer):
            limits = np.iinfo(dtype)
            low, high = (limits.min, limits.max) if self.chance(0.15) else (max(limits.min, -9), 9)
            return np.asarray(self.rng.integers(low, high, shape, dtype, endpoint=True))
        # Quarters make ties.
        x = np.array(
            self.rng.integers(-8, 9, shape) / 4 if self.chance(0.25) else self.rng.standard_normal(shape),
            dtype,
        )
        if self.has_specials and x.size and self.chance(0.5):
            x.flat[self.rng.integers(x.size, size=2)] = self.choices(SPECIALS, k=2)
        return x

    def leaf(self, array: np.ndarray, is_input: bool = False, name: str = "") -> str:
        name = name or f"{'x' if is_input else 'c'}{len(self.case.values)}"
        self.case.values[name] = Value(array)
        if is_input:
            self.case.inputs[name] = list(array.shape)
        return name

    def input(self, shape, dtype) -> str:
        """Equal sizes share a symbol, so that the graph may take other sizes too."""
        name = self.leaf(self.numbers(shape, dtype), is_input=True)
        self.case.inputs[name] = [f"n{n}" if n in self.symbolic else n for n in map(int, shape)]
        return name

    def operand(self, shape, dtype, weights: bool = False) -> str:
        """A tensor that the graph has already, a new input, or a constant."""
        alike = [
            name for name in self.results if (self[name].shape, self[name].dtype) == (tuple(shape), dtype)
        ]
        if alike and self.chance(0.15 if weights else 0.7):
            return self.choice(alike)
        return (
            self.input(shape, dtype)
            if self.chance(0.15 if weights else 0.4)
            else self.leaf(self.numbers(shape, dtype))
        )

    def given(self, values, dtype=np.int64) -> str:
        """An operand with these values, which is sometimes known only at run time."""
        return self.leaf(np.array(values, dtype), is_input=self.chance(0.12))

    def broadcasting(self, x: str, may_grow: bool = True) -> list[int]:
        shape = list(self[x].shape)
        if self.chance(0.45):
            return shape
        shape = [1 if self.chance(0.4) else self.size(9) if n == 1 and may_grow else n for n in shape]
        return (
            [self.size(4), *shape]
            if may_grow and len(shape) < 5 and self.chance(0.1)
            else shape[self.randint(0, len(shape)) :]
        )

    def __call__(self, op_type: str, *inputs: str, outputs: int = 1, **attributes: Any) -> str:
        """Adds a node, leaving out attributes that are None. Returns one of its results."""
        name = f"{op_type}{len(self.case.nodes)}"
        names = [f"{name}_{i}" for i in range(outputs)]
        node = helper.make_node(op_type, inputs, names, name, **attributes)
        results = evaluate(node, self.case.values)
        require(results)
        self.case.nodes.append(node)
        self.case.values.update(zip(names, results, strict=True))
        self.results += names
        return self.choice(names)

    def maybe(self, value: Any) -> Any:
        return value if self.chance(0.5) else None
