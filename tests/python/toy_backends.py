"""Small back ends for elementwise operators, which can be made to misbehave."""

from collections import Counter

from tilery.backends import Backend, Module, Region, Rule, Source, anything, op

FORMULAS = {
    "add": "{0} + {1}",
    "sub": "{0} - {1}",
    "mul": "{0} * {1}",
    "neg": "-{0}",
    "relu": "{0} < 0 ? 0 : {0}",
}
RULES = [
    Rule(
        name, op(name, *[anything()] * (2 if "{1}" in formula else 1)), lambda match: is_plain(match.nodes[0])
    )
    for name, formula in FORMULAS.items()
]


def is_plain(node) -> bool:
    return node.output.dtype == "float32" and all(each.shape == node.output.shape for each in node.inputs)


def count_of(tensor) -> str:
    return " * ".join(map(str, ["(int64_t)1", *tensor.shape]))


def function(name: str, body: str) -> str:
    return f"""
    #include <stdint.h>
    int32_t {name}(void* const* buffers, const int64_t* dims, const void* threads) {{ {body} return 0; }}"""


def elementwise(region: Region, first: str = "", formulas: dict[str, str] = FORMULAS) -> Module:
    """A loop for each node. Those that are no output write to workspaces."""
    nodes = [node for match in region.matches for node in match.nodes]
    buffers = [tensor.id for tensor in region.inputs + region.outputs]
    inner = [node.output for node in nodes if node.output.id not in buffers]
    buffers += [tensor.id for tensor in inner]

    def element(tensor) -> str:
        return f"((float*)buffers[{buffers.index(tensor.id)}])[i]"

    loops = [
        f"for (int64_t i = 0; i < {count_of(node.output)}; ++i) "
        f"{element(node.output)} = {formulas[node.op].format(*map(element, node.inputs))};"
        for node in nodes
    ]
    return Module([Source(function(region.function, "\n".join([first, *loops])))], workspaces=inner)


def toy(
    implement=elementwise, name: str = "toy", only: tuple[str, ...] = tuple(FORMULAS), **options
) -> Backend:
    return Backend(name, [rule for rule in RULES if rule.name in only], implement, **options)


def regions(artifact, backend: str | None = None) -> list[str]:
    found = artifact.report["regions"]
    return [" ".join(each["operators"]) for each in found if backend in (None, each["backend"])]


def backends_of(artifact) -> Counter[str]:
    return Counter(kernel["backend"] for kernel in artifact.report["kernels"] for _ in range(kernel["calls"]))
