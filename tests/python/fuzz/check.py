"""Compares Tilery with the oracles, and shrinks what differs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

import tilery
from fuzz.graph import Builder, Case
from fuzz.oracle import distance

LARGEST_SIZE = 256


@dataclass(frozen=True)
class Subject:
    target: str = "cpu"
    connection: tilery.Connection | None = None

    def load(self, case: Case):
        symbols = {size for shape in case.inputs.values() for size in shape if isinstance(size, str)}
        # Winograd's algorithm may spread a NaN or an infinity.
        is_finite = all(np.isfinite(value.array).all() for value in case.values.values())
        dims = dict.fromkeys(sorted(symbols), (0, LARGEST_SIZE))
        artifact = tilery.compile(case.model(), self.target, dims=dims, winograd=is_finite)
        return self.connection.load(artifact) if self.connection else artifact.load()

    def fault_in(self, case: Case, *others: Case) -> tuple[Case, str] | None:
        """The first that goes wrong, and how. The others have the same model."""
        each = case
        try:
            model = self.load(case)
            for each in case, *others:
                results = model.run(each.arrays(each.inputs))
                for name in each.outputs:
                    actual, expected = np.asarray(results[name]), each.values[name]
                    if not expected.admits(actual):
                        return (
                            each,
                            f"{name} is off by {distance(expected.array, actual):.3g}",
                        )
        except tilery.Error as error:
            return each, f"{type(error).__name__}: {error}"
        return None


def at_other_sizes(case: Case, seed: int) -> Iterator[Case]:
    """With one symbol changed at a time, where the graph can take that."""
    g = Builder(seed)
    symbols = sorted({size for shape in case.inputs.values() for size in shape if isinstance(size, str)})
    for symbol in g.sample(symbols, min(len(symbols), 2)):
        size = g.choice([0, 1, 2, 5, 11])
        arrays = {}
        for name, x in case.arrays(case.inputs).items():
            if symbol in case.inputs[name]:
                shape = [
                    size if declared == symbol else n
                    for declared, n in zip(case.inputs[name], x.shape, strict=True)
                ]
                arrays[name] = np.resize(x.ravel()[::-1], shape)
        if other := case.with_inputs(arrays):
            yield other


def simplifications(case: Case) -> Iterator[Case | None]:
    yield case.pruned(region=None)
    for node in case.nodes:
        yield from (case.pruned(outputs=[name]) for name in node.output if [name] != case.outputs)
    for name in case.outputs if len(case.outputs) > 2 else ():
        yield case.pruned(outputs=[other for other in case.outputs if other != name])
    for node in reversed(case.nodes):
        if not set(node.output) & set(case.outputs):
            arrays = case.arrays(node.output)
            nodes = [other for other in case.nodes if other is not node]
            for inputs in case.inputs | {name: list(x.shape) for name, x in arrays.items()}, case.inputs:
                cut = case.pruned(nodes=nodes, inputs=inputs)
                yield cut.with_inputs({name: x for name, x in arrays.items() if name in cut.values})
    for name, x in case.arrays(case.inputs).items():
        if case.inputs[name] != list(x.shape):
            yield case.pruned(inputs=case.inputs | {name: list(x.shape)})


def shrink(case: Case, fails: Callable[[Case], object]) -> Case:
    """While it fails: drops the region and outputs, makes results inputs or constants, and fixes sizes."""

    def size(each: Case) -> tuple[int, ...]:
        return (
            len(each.nodes),
            len(each.outputs),
            bool(each.region),
            sum(isinstance(n, str) for shape in each.inputs.values() for n in shape),
        )

    while smaller := next(
        (c for c in simplifications(case) if c and size(c) < size(case) and fails(c)), None
    ):
        case = smaller
    return case
