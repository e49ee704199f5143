"""Prints what programs may rely on, a line each, for tests/formats/surface.txt."""

import inspect
import re
from collections.abc import Iterator

import tilery
from samples import ROOT, cli


def parameters(name: str, function: object) -> Iterator[str]:
    """A position counts only where a caller can rely on it, so that adding a parameter changes no line."""
    yield name
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return
    for i, each in enumerate(p for p in signature.parameters.values() if p.name != "self"):
        position = "" if each.kind in (each.KEYWORD_ONLY, each.VAR_KEYWORD) else f"{i}:"
        yield f"{name}({position}{each.name}{'' if each.default is each.empty else '='})"


# Programs get these from Tilery, and never make them.
NOT_CONSTRUCTED = {
    *(
        "Artifact",
        "BenchmarkResult",
        "Connection",
        "Executor",
        "Graph",
        "Model",
        "QuantizedLayer",
        "QuantizedModel",
    ),
    *("Tensor", "TuningResult", "Value", "backends.Pattern", "modules.Module", "onnx_backend.PreparedModel"),
    *("profiling.Report", "te.Expr", "te.Function", "te.Tensor", "vta.Debug"),
}


def in_python(module=tilery, prefix: str = "") -> Iterator[str]:
    for name in [*module.__all__, *(["onnx_backend"] if module is tilery else [])]:
        member, path = getattr(module, name), prefix + name
        if inspect.ismodule(member):
            yield from in_python(member, f"{path}.") if name != "ops" else [path]
            continue
        yield from [path] if path in NOT_CONSTRUCTED else parameters(path, member)
        for base in getattr(member, "__mro__", ()):
            if base.__module__.startswith("tilery"):
                for key in {*vars(base), *inspect.get_annotations(base)}:
                    if not key.startswith("_"):
                        yield from parameters(f"{path}.{key}", getattr(member, key, None))


def flags_of(command: str) -> list[str]:
    return re.findall(r"^ +(?:-\w,)?(--[\w-]+)", cli(command, "--help").stdout, re.M)


def in_c() -> Iterator[str]:
    header = (ROOT / "include/tilery/runtime.h").read_text()
    yield from re.findall(r"\btilery_\w+|TILERY_\w+ = \d+", header)
    code = re.sub(r"/\*.*?\*/", "", header, flags=re.S)
    for name, body in re.findall(r"struct (\w+) \{(.*?)\}", code, re.S):
        for position, field in enumerate(body.split(";")[:-1]):
            yield f"{name} {position}: {' '.join(field.split())}"


def surface() -> set[str]:
    commands = re.findall(r"^  (\w+)", cli("--help").stdout, re.M)

    return {
        *(f"python {line}" for line in in_python()),
        *(f"tilery {command} {flag}" for command in commands for flag in flags_of(command)),
        *(f"c {name}" for name in in_c()),
    }


if __name__ == "__main__":
    print(*sorted(surface()), sep="\n")
