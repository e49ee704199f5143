"""Each recipe adds one node, or a few that models have together, after the tensor `x`."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from onnx import helper

from fuzz.graph import Builder, Case, UnsuitableError, require
from fuzz.regions import TRIPS

TYPES = (
    [np.float32] * 14
    + [np.int64] * 2
    + [np.int32] * 2
    + [np.float16, np.float64, np.uint8, np.int8, np.bool_]
)
UNARY = """
    Abs Ceil Cos Erf Exp Floor HardSwish Identity IsInf IsNaN Log Mish Neg Not Reciprocal Relu Relu
    Relu Round Sigmoid Sigmoid Sign Sin Softplus Softsign Sqrt Tanh Atan BitwiseNot Selu
""".split()  # noqa: SIM905
BINARY = """
    Add Add Add Add Sub Sub Mul Mul Mul Div Max Min Mod Pow Equal Less LessOrEqual Greater
    GreaterOrEqual And Or Xor BitwiseAnd BitwiseOr BitwiseXor
""".split()  # noqa: SIM905
REDUCTIONS = ["Sum", "Sum", "Mean", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSumExp"]

RECIPES: list[Callable[[Builder, str], object]] = []


def recipe(weight: int = 1):
    return lambda function: RECIPES.extend([function] * weight) or function


@recipe(8)
def unary(g: Builder, x: str) -> str:
    return g(g.choice(UNARY), x)


@recipe(3)
def activation(g: Builder, x: str) -> None:
    dtype = g[x].dtype
    match op := g.choice(
        ["LeakyRelu", "Elu", "Celu", "HardSigmoid", "ThresholdedRelu", "Gelu", "Clip", "PRelu"]
    ):
        case "Gelu":
            g(op, x, approximate=g.choice(["none", "tanh"]))
        case "Clip":
            g(op, x, *(g.operand((), dtype) if g.chance(0.7) else "" for _ in range(2)))
        case "PRelu":
            g(op, x, g.operand(g.broadcasting(x, may_grow=False), dtype))
        case _:
            g(op, x, alpha=g.maybe(g.choice([0.125, 0.5, 2.0])))


@recipe(12)
def binary(g: Builder, x: str) -> str:
    op, dtype = g.choice(BINARY), g[x].dtype
    trivial = g.chance(0.12)
    other = (
        g.leaf(np.full(g.broadcasting(x), g.choice([0, 1, 2])).astype(dtype))
        if trivial
        else g.operand(g.broadcasting(x), dtype)
    )
    fmod = int(dtype.kind == "f" or g.chance(0.5)) if op == "Mod" else None
    return g(op, *g.sample([x, other], 2), fmod=fmod)


@recipe(2)
def variadic(g: Builder, x: str) -> None:
    others = [g.operand(g.broadcasting(x, may_grow=False), g[x].dtype) for _ in range(g.randint(0, 3))]
    g(g.choice(["Sum", "Mean", "Max", "Min"]), x, *others)


@recipe(2)
def where(g: Builder, x: str) -> None:
    if g[x].dtype == np.bool_:
        dtype = g.choice(TYPES)
        g("Where", x, g.operand(g.broadcasting(x), dtype), g.operand(g.broadcasting(x, False), dtype))
    else:
        g(
            "Where",
            g.operand(g.broadcasting(x), np.bool_),
            *g.sample([x, g.operand(g.broadcasting(x, False), g[x].dtype)], 2),
        )


@recipe(3)
def cast(g: Builder, x: str) -> None:
    g("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(g.choice(TYPES[8:]))))


@recipe(6)
def reduce(g: Builder, x: str) -> None:
    axes = [] if g.chance(0.15) else [g.given([-1] if g.chance(0.3) else g.axes(g[x].ndim))]
    g(f"Reduce{g.choice(REDUCTIONS)}", x, *axes, keepdims=g.maybe(0), noop_with_empty_axes=int(g.chance(0.1)))


@recipe(5)
def along_an_axis(g: Builder, x: str) -> None:
    axis = g.axis(g[x].ndim)
    match op := g.choice(
        [
            "Softmax",
            "Softmax",
            "LogSoftmax",
            "Hardmax",
            "ArgMax",
            "ArgMin",
            "CumSum",
            "TopK",
            "LpNormalization",
        ]
    ):
        case "ArgMax" | "ArgMin":
            g(op, x, axis=axis, keepdims=g.maybe(0), select_last_index=g.maybe(1))
        case "CumSum":
            g(op, x, g.given(axis), exclusive=g.maybe(1), reverse=g.maybe(1))
        case "TopK":
            g(op, x, g.given([g.randint(0, g[x].shape[axis])]), outputs=2, axis=axis, largest=g.maybe(0))
        case _:
            g(op, x, axis=axis)


@recipe(4)
def normalize(g: Builder, x: str) -> str:
    shape, dtype = g[x].shape, g[x].dtype
    op = g.choice(["Layer", "Layer", "Batch", "Batch", "Instance", "Group"]) + "Normalization"
    if op == "LayerNormalization":
        axis = -1 if g.chance(0.6) and shape else g.axis(len(shape))
        return g(op, x, *(g.operand(shape[axis:], dtype, True) for _ in range(g.randint(1, 2))), axis=axis)
    require(len(shape) > 1 + (op != "BatchNormalization"))
    affine = [g.operand(shape[1:2], dtype, True) for _ in range(2)]
    if op == "BatchNormalization":
        return g(
            op,
            x,
            *affine,
            g.operand(shape[1:2], dtype, True),
            g.given(np.abs(g.numbers(shape[1:2], dtype)) + 0.1, dtype),
        )
    return g(op, x, *affine, num_groups=divisor(g, shape[1]) if op == "GroupNormalization" else None)


def divisor(g: Builder, number: int) -> int:
    return g.choice([n for n in range(1, number + 1) if number % n == 0] or [1])


@recipe(5)
def transpose(g: Builder, x: str) -> None:
    rank = g[x].ndim
    g("Transpose", x, perm=g.sample(range(rank), rank) if rank and g.chance(0.9) else None)


@recipe(5)
def reshape(g: Builder, x: str) -> None:
    old, shape = g[x].shape, []
    kept = g.randint(0, len(old))
    left = int(np.prod(old[kept:]))
    for _ in range(g.randint(0, 2)):
        shape.append(divisor(g, left))
        left //= shape[-1]
    shape = [0 if g.chance(0.6) else n for n in old[:kept]] + g.sample(
        [*shape, g.choice([left, -1])], len(shape) + 1
    )
    require(len(shape) < 7)
    g("Reshape", x, g.given(shape), allowzero=1 if left == 0 and g.chance(0.7) else None)


@recipe(4)
def change_rank(g: Builder, x: str) -> None:
    shape = g[x].shape
    if g.chance(0.3):
        g("Flatten", x, axis=g.randint(-len(shape), len(shape)))
    elif 1 in shape and g.chance(0.7):
        ones = [axis for axis, n in enumerate(shape) if n == 1]
        g("Squeeze", x, g.given(g.sample(ones, g.randint(1, len(ones)))))
    else:
        require(len(shape) < 5)
        added = g.randint(1, 2)
        g("Unsqueeze", x, g.given(g.sample(range(len(shape) + added), added)))


@recipe(4)
def slice_(g: Builder, x: str) -> None:
    axes = g.axes(g[x].ndim)
    steps = [g.choice([1, 1, 1, 2, 3, -1, -2]) for _ in axes]
    ends = []
    for axis, step in zip(axes, steps, strict=True):
        n = g[x].shape[axis]
        first, last = g.randint(0, n // 2), g.randint(n // 2 + 1, n + 2)
        pair = (
            [first - n * g.chance(0.3), 2**63 - 1 if g.chance(0.2) else last]
            if step > 0
            else [last, g.choice([first - 1 - n, -(2**63)])]
        )
        ends.append([g.randint(-n - 2, n + 2) for _ in pair] if g.has_empty else pair)
    g("Slice", x, *map(g.given, zip(*ends, strict=True)), g.given(axes), g.given(steps))


@recipe(4)
def concat(g: Builder, x: str) -> None:
    axis, parts = g.axis(g[x].ndim), [x]
    for _ in range(g.randint(0, 3)):
        shape = list(g[x].shape)
        shape[axis] = g.choice([shape[axis], g.size(17)])
        parts.insert(g.randint(0, len(parts)), g.operand(shape, g[x].dtype))
    g("Concat", *parts, axis=axis)


@recipe(2)
def split(g: Builder, x: str) -> None:
    axis, count = g.axis(g[x].ndim), g.randint(2, 3)
    n = g[x].shape[axis]
    if g.chance(0.4):
        g("Split", x, outputs=count, axis=axis, num_outputs=count)
    else:
        cuts = sorted(
            g.choices(range(n + 1), k=count - 1)
            if g.has_empty
            else g.sample(range(1, n), count - 1)
            if n >= count
            else []
        )
        require(cuts)
        g("Split", x, g.given(np.diff([0, *cuts, n])), outputs=count, axis=axis)


@recipe(3)
def pad(g: Builder, x: str) -> None:
    axes, mode = g.axes(g[x].ndim), g.choice(["constant", "constant", "reflect", "edge", "wrap"])
    pads = [g.choice([0, 0, 1, 1, 2, 3, -1 if mode == "constant" else 0]) for _ in 2 * axes]
    value = g.operand((), g[x].dtype) if mode == "constant" and g.chance(0.5) else ""
    g("Pad", x, g.given(pads), value, g.given(axes), mode=mode)


@recipe(2)
def repeat(g: Builder, x: str) -> None:
    if g.chance(0.5):
        g("Expand", x, g.given(g.broadcasting(x)))
    else:
        g("Tile", x, g.given([g.choice([1, 1, g.size(3)]) for _ in g[x].shape]))


def positions(g: Builder, size: int, shape) -> np.ndarray:
    require(size > 0 and np.prod(shape) < 5000)
    return g.rng.integers(-size, size, shape)


@recipe(4)
def gather(g: Builder, x: str) -> None:
    shape, axis = list(g[x].shape), g.axis(g[x].ndim)
    size, index_type = shape[axis], g.choice([np.int32, np.int64])
    match g.choice(["Gather", "Gather", "GatherElements", "GatherND"]):
        case "Gather":
            at = positions(g, size, [g.size(9) for _ in range(g.randint(0, 2))])
            g("Gather", x, g.leaf(np.asarray(at, index_type), g.chance(0.5)), axis=axis)
        case "GatherElements":
            shape[axis] = g.size(9)
            g("GatherElements", x, g.given(positions(g, size, shape), index_type), axis=axis)
        case _:
            batch = g.randrange(len(shape))
            outer = [*shape[:batch], g.size(5)]
            at = np.stack(
                [positions(g, n, outer) for n in shape[batch : g.randint(batch + 1, len(shape))]], -1
            )
            g("GatherND", x, g.given(at), batch_dims=batch)


@recipe()
def scatter(g: Builder, x: str) -> None:
    """No element is updated twice."""
    shape, axis, how = list(g[x].shape), g.axis(g[x].ndim), g.choice(["none", "add", "mul", "max", "min"])
    if g.chance(0.5):
        at = g.rng.permutation(shape[0])[: g.randint(0, shape[0]), None]
        g("ScatterND", x, g.given(at), g.operand([len(at), *shape[1:]], g[x].dtype), reduction=how)
    else:
        at = np.take(g.rng.random(shape).argsort(axis), range(g.randint(0, shape[axis])), axis)
        g("ScatterElements", x, g.given(at), g.operand(at.shape, g[x].dtype), axis=axis, reduction=how)


@recipe(2)
def rearrange(g: Builder, x: str) -> None:
    match op := g.choice(["Trilu", "DepthToSpace", "SpaceToDepth", "NonZero", "Compress", "OneHot"]):
        case "Trilu":
            g(op, x, g.given(g.randint(-3, 3)), upper=g.maybe(0))
        case "NonZero":
            g(op, x)
        case "Compress":
            axis = g.axis(g[x].ndim)
            g(op, x, g.operand([g[x].shape[axis]], np.bool_), axis=axis)
        case "OneHot":
            require(g[x].dtype == np.int64)
            g(op, x, g.given(g.randint(1, 9)), g.given([-1, 2], np.float32), axis=g.axis(g[x].ndim + 1))
        case _:
            g(
                op,
                x,
                blocksize=g.choice([1, 2, 2, 3]),
                mode=g.choice(["DCR", "CRD"]) if op == "DepthToSpace" else None,
            )


@recipe(2)
def from_the_shape(g: Builder, x: str) -> None:
    match g.randrange(4):
        case 0:
            g("Reshape", g("Flatten", x, axis=0), g("Shape", x), allowzero=1)
        case 1:
            g("Add", x, g("ConstantOfShape", g("Shape", x, start=g.axis(g[x].ndim))))
        case 2:
            axis = g.axis(g[x].ndim)
            size = g("Gather", g("Shape", x), g.given(axis))
            g("Gather", x, g("Range", g.given(g.randint(0, 1)), size, g.given(g.randint(1, 2))), axis=axis)
        case _:
            g("Expand", g.operand((), g[x].dtype), g("Shape", x))


def epilogue(g: Builder, x: str) -> None:
    for _ in range(g.randint(0, 2)):
        x = g.choice([unary, binary, binary, normalize])(g, x)


@recipe(7)
def matmul(g: Builder, x: str) -> None:
    shape, dtype = g[x].shape, g[x].dtype
    require(shape)
    batch = [1 if g.chance(0.3) else n for n in shape[:-2]][g.randint(0, len(shape)) :]
    if g.chance(0.25) and len(shape) > 1:
        epilogue(g, g("MatMul", g.operand([*batch, g.size(), shape[-2]], dtype, True), x))
        return
    for _ in range(g.choice([1, 1, 3])):
        other = [shape[-1]] if g.chance(0.1) else [*batch, shape[-1], g.size()]
        y = g("MatMul", x, g.operand(other, dtype, weights=g.chance(0.7)))
    epilogue(g, y)


@recipe(2)
def gemm(g: Builder, x: str) -> None:
    require(g[x].ndim == 2)
    flips = g.randint(0, 1), g.randint(0, 1)
    (rows, depth), columns = g[x].shape[:: 1 - 2 * flips[0]], g.size()
    other = g.operand([depth, columns][:: 1 - 2 * flips[1]], g[x].dtype, True)
    bias = [g.operand(g.choice([(), (columns,), (rows, 1), (rows, columns)]), g[x].dtype, True)] * g.randint(
        0, 1
    )
    g("Gemm", x, other, *bias, transA=flips[0], transB=flips[1], alpha=g.maybe(0.5), beta=g.maybe(-2.0))


@recipe()
def einsum(g: Builder, x: str) -> None:
    own = "abcdef"[: g[x].ndim]
    sizes = dict(zip(own, g[x].shape, strict=False)) | {"z": g.size(9)}
    other = g.sample(list(sizes), g.randint(1, min(len(sizes), 3)))
    letters = sorted({*own, *other})
    result = g.sample(letters, g.randint(0, len(letters)))
    g(
        "Einsum",
        x,
        g.operand([sizes[c] for c in other], g[x].dtype),
        equation=f"{own},{''.join(other)}->{''.join(result)}",
    )


@recipe(2)
def attention(g: Builder, x: str) -> None:
    require(g[x].ndim > 1)
    (*batch, rows, depth), keys, dtype = g[x].shape, g.size(), g[x].dtype
    scores = g("Mul", g("MatMul", x, g.operand([*batch, depth, keys], dtype)), g.leaf(np.array(0.25, dtype)))
    if g.chance(0.5):
        scores = g("Add", scores, g.operand([g.choice([1, rows]), keys], dtype))
    g("MatMul", g("Softmax", scores), g.operand([*batch, keys, g.size(33)], dtype))


def window(g: Builder, x: str) -> dict:
    """Half are the usual 3 by 3."""
    sides = g[x].shape[2:]
    require(1 <= len(sides) <= 3)
    if g.chance(0.4):
        return {"kernel_shape": [3] * len(sides), "pads": [1, 1] * len(sides)}
    kernel = [g.choice([1, 1, 2, 3, 3, 5]) for _ in sides]
    shape = {"kernel_shape": kernel, "strides": [g.choice([1, 1, 2, 3]) for _ in sides]}
    if g.chance(0.2):
        return shape | {"auto_pad": g.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])}
    return shape | {
        "pads": [g.randrange(k) for k in 2 * kernel],
        "dilations": [g.choice([1, 1, 1, 2]) for _ in sides],
    }


@recipe(8)
def conv(g: Builder, x: str) -> None:
    for _ in range(g.choice([1, 1, 2, 3])):
        slides, channels, dtype = window(g, x), g[x].shape[1], g[x].dtype
        groups = g.choice([1, 1, 1, max(channels, 1), divisor(g, channels)])
        each = g.size() if groups == 1 else g.choice([1, 1, 2, 5])
        is_transposed = g.chance(0.15)
        sides = [channels, each] if is_transposed else [groups * each, channels // groups]
        operands = [
            g.operand([*sides, *slides["kernel_shape"]], dtype, True),
            g.operand([groups * each], dtype, True),
        ]
        x = g(
            "ConvTranspose" if is_transposed else "Conv",
            x,
            *operands[: g.randint(1, 2)],
            group=groups,
            **slides,
        )
        x = g("Relu", x) if g.chance(0.4) else x
    epilogue(g, x)


@recipe(4)
def pool(g: Builder, x: str) -> None:
    if g.chance(0.2):
        require(g[x].ndim > 2)
        g(g.choice(["GlobalAveragePool", "GlobalMaxPool"]), x)
    elif g.chance(0.5):
        g("MaxPool", x, ceil_mode=g.maybe(1), **window(g, x))
    else:
        g("AveragePool", x, ceil_mode=g.maybe(1), count_include_pad=g.maybe(1), **window(g, x))


@recipe(2)
def resize(g: Builder, x: str) -> None:
    require(g[x].ndim == 4)
    how = {
        "mode": g.choice(["nearest", "linear", "cubic"]),
        "coordinate_transformation_mode": g.choice(["half_pixel", "asymmetric", "pytorch_half_pixel"]),
    }
    scales = [1, 1, *g.choices([0.5, 1, 1.5, 2, 2, 4], k=2)]
    g(
        "Resize",
        x,
        "",
        g.given(scales, np.float32),
        nearest_mode=g.choice(["floor", "ceil", "round_prefer_floor"]),
        **how,
    )


@recipe(2)
def recurrent(g: Builder, x: str) -> None:
    require(g[x].ndim == 3 and g[x].size)
    (_, batch, width), hidden, dtype = g[x].shape, max(g.size(17), 1), g[x].dtype
    op, gates = g.choice([("RNN", 1), ("GRU", 3), ("LSTM", 4)])
    direction = g.choice(["forward", "reverse", "bidirectional"])
    count = 2 if direction == "bidirectional" else 1
    shapes = [count, gates * hidden, width], [count, gates * hidden, hidden], [count, 2 * gates * hidden]
    weights = [g.given(g.numbers(shape, dtype) / 4, dtype) for shape in shapes]
    state = ["", g.operand([count, batch, hidden], dtype)] if g.chance(0.5) else []
    resets = g.maybe(1) if op == "GRU" else None
    g(op, x, *weights, *state, outputs=2, hidden_size=hidden, direction=direction, linear_before_reset=resets)


def grid(g: Builder, x: str) -> tuple[str, str]:
    """A scale and a zero point that suit the values, or clip some."""
    require(g[x].dtype == np.float32 and np.isfinite(g[x]).all())
    scale = np.float32(max(np.abs(g[x]).max(initial=0), 1e-3) / g.uniform(60, 160))
    zero = np.array(g.randint(100, 150), np.uint8) if g.chance(0.5) else np.array(g.randint(-20, 20), np.int8)
    return g.leaf(np.array(scale)), g.leaf(zero)


def rounded(g: Builder, x: str) -> tuple[str, np.ndarray]:
    """Quantised and dequantised, and the scale of that."""
    scale, zero = grid(g, x)
    return g("DequantizeLinear", g("QuantizeLinear", x, scale, zero), scale, zero), g[scale]


@recipe(4)
def quantized(g: Builder, x: str) -> None:
    def dequantized(steps: np.ndarray, scales: np.ndarray, axis: int) -> str:
        return g("DequantizeLinear", g.leaf(steps), g.leaf(np.asarray(scales)), axis=axis)

    x, scale = rounded(g, x)
    for _ in range(g.randint(1, 2)):
        shape, outputs = g[x].shape, max(g.size(33), 1)
        scales = g.rng.uniform(0.005, 0.02, g.choice([(), outputs])).astype(np.float32)
        match g.choice(["Conv", "Conv", "MatMul", "Add", "Sub", "Mul", "other"]):
            case "Conv":
                slides = window(g, x)
                weights = g.numbers([outputs, shape[1], *slides["kernel_shape"]], np.int8)
                bias = dequantized(g.rng.integers(-999, 999, outputs, np.int32), scale * scales, 0)
                y = g("Conv", x, dequantized(weights, scales, 0), bias, **slides)
            case "MatMul":
                require(shape)
                y = g("MatMul", x, dequantized(g.numbers([shape[-1], outputs], np.int8), scales, 1))
            case "other":
                g.choice([pool, reduce, transpose, concat, pad, slice_, activation])(g, x)
                y = g.results[-1]
            case op:
                y = g(op, x, rounded(g, g.operand(g.broadcasting(x), np.float32))[0])
        x, scale = rounded(g, g("Relu", y) if g.chance(0.3) else y)


@recipe()
def integer_product(g: Builder, x: str) -> None:
    require(g[x].dtype in (np.uint8, np.int8) and g[x].ndim)
    zeros = [g.operand((), g[x].dtype, True) for _ in range(g.randint(0, 2))]
    if g[x].ndim > 2 and g.chance(0.5):
        slides = window(g, x)
        weights = g.operand([g.size(17), g[x].shape[1], *slides["kernel_shape"]], g[x].dtype, True)
        g("ConvInteger", x, weights, *zeros, **slides)
    else:
        g("MatMulInteger", x, g.operand([g[x].shape[-1], g.size()], g[x].dtype, True), *zeros)


def generate(seed: int) -> Case:
    g = Builder(seed)
    starts = [
        g.input(g.shape(g.choice([0, 1, 2, 2, 3, 3, 4, 4, 4, 4, 5])), g.choice(TYPES))
        for _ in range(g.randint(1, 2))
    ]
    wanted = g.randint(2, 14)
    for _ in range(20 * wanted):
        x = g.results[-1] if g.results and g.chance(0.7) else g.choice(starts + g.results)
        with suppress(UnsuitableError):
            g.choice(RECIPES)(g, x)
        if len(g.case.nodes) >= wanted:
            break
    if g.case.nodes and g.chance(0.15):
        g.leaf(np.array(2), is_input=True, name=TRIPS)
        g.case.region = g.choice(["If", "Loop"]), g.randint(1, len(g.case.nodes))
    read = {name for node in g.case.nodes for name in node.input}
    return g.case.pruned(outputs=[name for name in g.results if name not in read or g.chance(0.08)])
