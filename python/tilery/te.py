"""Tensor expressions: kernels of your own.

a, b = te.placeholder((te.dim("n"), 64)), te.placeholder((64, 32))
k = te.reduce_axis(64)
c = te.compute((a.shape[0], 32), lambda i, j: te.sum(a[i, k] * b[k, j], k))
matmul = te.build(te.Kernel([a, b], c))
"""

from collections.abc import Callable, Sequence
from typing import Any

from tilery import _compiler
from tilery._compile import compile
from tilery._convert import StrPath, to_integer, to_name
from tilery._errors import InvalidInput
from tilery._expr import Expr, ExprLike, apply, native, native_shape
from tilery._kernel import Kernel, Tensor, compute, placeholder, weight
from tilery._model import Artifact, Model
from tilery._schedule import Schedule
from tilery._target import TargetLike
from tilery._timing import BenchmarkResult

__all__ = [
    "Expr",
    "Function",
    "Kernel",
    "Schedule",
    "Tensor",
    "acos",
    "acosh",
    "asin",
    "asinh",
    "atan",
    "atanh",
    "build",
    "ceil",
    "compute",
    "cos",
    "cosh",
    "dim",
    "erf",
    "exp",
    "floor",
    "log",
    "max",
    "maximum",
    "min",
    "minimum",
    "placeholder",
    "prod",
    "reduce_axis",
    "round",
    "sin",
    "sinh",
    "sqrt",
    "sum",
    "tan",
    "tanh",
    "weight",
    "where",
]


def dim(name: str, low: int = 0, high: int = 2**63 - 1) -> Expr:
    """A size that is known only when the kernel or the graph runs."""
    return Expr(_compiler.Expr.dim(to_name(name), to_integer(low, "low"), to_integer(high, "high")))


def reduce_axis(extent: Expr | int) -> Expr:
    """An index that runs over [0, extent) inside `sum`, `prod`, `min` or `max`."""
    return Expr(_compiler.Expr.reduce_axis(native(extent)))


def where(condition: ExprLike, a: ExprLike, b: ExprLike) -> Expr:
    """Evaluates only the one chosen, so the condition may guard an index."""
    return apply("where", condition, a, b)


def minimum(a: ExprLike, b: ExprLike) -> Expr:
    return apply("minimum", a, b)


def maximum(a: ExprLike, b: ExprLike) -> Expr:
    return apply("maximum", a, b)


def _reduction(combiner: str) -> Callable[..., Expr]:
    def reduce(term: ExprLike, axis: Expr | Sequence[Expr]) -> Expr:
        return Expr(_compiler.Expr.reduce(combiner, native(term), native_shape(axis)))

    return reduce


def _function(name: str) -> Callable[[ExprLike], Expr]:
    return lambda x: apply(name, x)


sum = _reduction("sum")
prod = _reduction("prod")
min = _reduction("min")
max = _reduction("max")

floor = _function("floor")
ceil = _function("ceil")
round = _function("round")
sqrt = _function("sqrt")
exp = _function("exp")
log = _function("log")
tanh = _function("tanh")
erf = _function("erf")
sin = _function("sin")
cos = _function("cos")
tan = _function("tan")
asin = _function("asin")
acos = _function("acos")
atan = _function("atan")
sinh = _function("sinh")
cosh = _function("cosh")
asinh = _function("asinh")
acosh = _function("acosh")
atanh = _function("atanh")


class Function:
    """A compiled kernel. It takes an array for each placeholder, and returns an array, or a tuple of them."""

    artifact: Artifact

    def __init__(self, artifact: Artifact, threads: int | None) -> None:
        self.artifact = artifact
        self._threads = threads
        self._model: Model | None = None

    @property
    def model(self) -> Model:
        """Loaded on first use, so that a kernel for another machine can still be built and saved."""
        self._model = self._model or self.artifact.load(threads=self._threads)
        return self._model

    def __call__(self, *arrays: Any) -> Any:
        names = [tensor.name for tensor in self.artifact.inputs]
        if len(arrays) != len(names):
            raise InvalidInput(f"the kernel takes {len(names)} arrays, {names}, but is given {len(arrays)}")
        results = tuple(self.model.run(dict(zip(names, arrays, strict=True))).values())
        return results[0] if len(results) == 1 else results

    def benchmark(self, *arrays: Any, **options: Any) -> BenchmarkResult:
        """The options are those of `Model.time_evaluator`."""
        return self.model.time_evaluator(**options)(*arrays)


def build(
    kernel: Kernel | Schedule,
    target: TargetLike | None = None,
    *,
    db: StrPath | None = None,
    threads: int | None = None,
) -> Function:
    """Compiles a schedule; or a kernel, with its winner in `db` or else the automatic schedule."""
    if not isinstance(kernel, Kernel | Schedule):
        raise InvalidInput(f"expected a te.Kernel or a te.Schedule, not a {type(kernel).__name__}")
    return Function(compile(kernel, target, db=db), threads)
