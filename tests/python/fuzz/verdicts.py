"""Whom the specification sides with, where ONNX Runtime and onnx.reference differ."""

from enum import Enum, auto
from typing import Any

import numpy as np
import onnx
from onnx import helper


class Oracle(Enum):
    BOTH = auto()
    RUNTIME = auto()
    REFERENCE = auto()
    NEITHER = auto()


# They round at most once, so every implementation gives the same bits.
EXACT = """
    Abs Add ArgMax ArgMin Cast Ceil Clip Compress Concat ConstantOfShape DepthToSpace Equal Expand
    DequantizeLinear Flatten Floor Gather GatherElements GatherND GlobalMaxPool Greater GreaterOrEqual Hardmax
    Identity IsInf IsNaN Less LessOrEqual Max MaxPool Min Mul Neg NonZero OneHot Pad ReduceMax
    ReduceMin Relu Reshape Round ScatterElements ScatterND Shape Sign Size Slice SpaceToDepth Split
    Squeeze Sub Tile TopK Transpose Trilu Unsqueeze Where
""".split()  # noqa: SIM905


# Their statistics are float32 even if their values are float64.
STASHED = {"LayerNormalization", "GroupNormalization"}
# Where NaN stands in an order is not specified.
ORDERING = {
    "ArgMax",
    "ArgMin",
    "Hardmax",
    "TopK",
    "Clip",
    "ScatterElements",
    "ScatterND",
    "Sign",
}
RECURRENT = {"RNN", "GRU", "LSTM"}
ROUNDED_REDUCTIONS = {"ReduceMean", "ReduceL2", "ReduceLogSumExp"}


def leaves_the_type(x: np.ndarray, dtype: np.dtype) -> bool:
    limits = np.iinfo(dtype)
    return not np.all((x > limits.min - 1) & (x.astype(np.float64) < float(limits.max)))


def largest(x: np.ndarray) -> np.ndarray:
    return np.abs(x.astype(np.float64)).max(initial=0)


def reach_of(attributes: dict[str, Any]) -> np.ndarray:
    return (np.array(attributes["kernel_shape"]) - 1) * attributes.get("dilations", 1) + 1


def window_fits(attributes: dict[str, Any], sides: tuple[int, ...]) -> bool:
    if attributes.get("auto_pad", b"").startswith(b"SAME"):
        # Implementations crop, clamp or refuse where the formula's padding is negative on both sides.
        unread = (np.array(sides) - 1) % attributes.get("strides", 1) + 1 - reach_of(attributes)
        return (unread < 2).all()
    return (reach_of(attributes) <= np.reshape(attributes.get("pads", [0, 0]), (2, -1)).sum(0) + sides).all()


def is_unspecified(op: str, attributes: dict[str, Any], x: np.ndarray, *others: np.ndarray | None) -> bool:
    """Invalid, or left open by the specification, though both implementations give some result."""
    is_integer = x.dtype.kind in "iu"
    if op.startswith("Reduce") and x.ndim == 0 and others:
        return True
    if op in ORDERING and any(each is not None and np.isnan(each).any() for each in (x, *others)):
        return True
    if (
        op.endswith("Pool")
        and "dilations" in attributes
        and (np.array(x.shape[2:]) < attributes["dilations"]).any()
    ):
        return True  # a window may hold nothing but padding
    if "kernel_shape" in attributes and op != "ConvTranspose" and not window_fits(attributes, x.shape[2:]):
        return True
    if op == "ConvTranspose" and attributes.get("auto_pad", b"").startswith(b"SAME"):
        return (reach_of(attributes) < attributes["strides"]).any()  # the padding would be negative
    if op in RECURRENT and x.size == 0:
        return True  # with no steps there is no last state, and with no batch the runtime aborts
    if op in ("InstanceNormalization", "GroupNormalization") and others[0].shape != x.shape[1:2]:
        return True
    if op.endswith("Normalization") and x.dtype == np.float32 and 1e19 < largest(x) < np.inf:
        return True  # the variance overflows
    if op == "GatherND":
        return x.shape[: attributes["batch_dims"]] != others[0].shape[: attributes["batch_dims"]]
    # Whether an activation that is clipped keeps a NaN is open, too.
    if op in ("BatchNormalization", "MaxPool", "GlobalMaxPool", *RECURRENT):
        return not all(each is None or np.isfinite(each).all() for each in (x, *others))
    if is_integer and op in ("Einsum", "ReduceL1", "ReduceSumSquare", "ReduceProd"):
        return max(map(largest, (x, *others))) > 100 or (op == "ReduceProd" and largest(x) ** x.size >= 2**24)
    if op == "Resize":  # a NaN may or may not count where its weight is zero
        return (is_integer or not np.isfinite(x).all()) and attributes["mode"] != b"nearest"
    if op == "Gelu":  # both oracles round this formula's constants to float32
        return x.dtype == np.float64 and attributes.get("approximate") == b"tanh"
    if op == "Compress":
        return len(others[0]) > x.shape[attributes["axis"]]
    if op == "ReduceMean" and x.size == 0:
        return True
    if op == "Cast":
        to = helper.tensor_dtype_to_np_dtype(attributes["to"])
        return x.dtype.kind == "f" and to.kind in "iu" and leaves_the_type(x, to)
    if op == "Pow" and is_integer:
        return (others[0] < 0).any() or leaves_the_type(largest(x) ** largest(others[0]) * 2**11, x.dtype)
    if op in ("Div", "Mod") and is_integer:
        return np.isin(others[0], (0, -1)).any()
    if op.startswith("Reduce"):
        return is_integer and op in ROUNDED_REDUCTIONS
    if op.startswith("Scatter"):
        return x.dtype == np.bool_ and attributes["reduction"] != b"none"
    if op == "Reshape":
        return bool(attributes.get("allowzero")) and 0 in others[0] and -1 in others[0]
    return op == "NonZero" and x.ndim == 0


def verdict_on(node: onnx.NodeProto, inputs: list[np.ndarray | None]) -> Oracle:
    attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    if is_unspecified(node.op_type, attributes, *inputs):
        return Oracle.NEITHER
    op, x = node.op_type, inputs[0]
    ignores_ceil_mode = attributes.get("auto_pad") == b"VALID" and attributes.get("ceil_mode")
    is_same = attributes.get("auto_pad", b"").startswith(b"SAME")
    has_gaps = is_same and (np.array(attributes["kernel_shape"]) < attributes["strides"]).any()
    is_finite = all(each is None or np.isfinite(each).all() for each in inputs)
    runtime_is_right = {
        # The reference gives shapes that the specification's formulas do not.
        "Conv": "auto_pad" in attributes,
        "MaxPool": not ignores_ceil_mode,
        "GlobalMaxPool": x.ndim != 4,
        "Gather": op == "Gather" and inputs[1].size == 0,
        "GatherElements": op == "GatherElements" and inputs[1].size == 0,
        # It overflows on the way to a finite result.
        "LogSoftmax": largest(x) > 40,
        "Softplus": largest(x) > 40,
        # It loses NaN and infinity, or makes NaN of them.
        **dict.fromkeys(
            ("AveragePool", "MatMul", "PRelu", "ReduceLogSumExp"), not is_finite and not ignores_ceil_mode
        ),
        # It adds the first bias to every group.
        "ConvTranspose": attributes.get("group", 1) > 1 and not has_gaps,
        # It widens integers.
        "ReduceSumSquare": x.dtype.kind in "iu",
        # Backwards, it does not clamp a start to the first element.
        "Slice": op == "Slice"
        and (inputs[4] < 0).any()
        and (inputs[1] < -np.take(x.shape, inputs[3], mode="wrap")).any(),
        # It only runs forwards.
        **dict.fromkeys(RECURRENT, attributes.get("direction") != b"forward"),
        # It wraps an index that is out of range, where all values should be off.
        "OneHot": True,
        # For a length of 1 the coordinate is 0.
        "Resize": attributes.get("coordinate_transformation_mode") == b"pytorch_half_pixel",
    }
    reference_is_right = {
        # The runtime crashes.
        "InstanceNormalization": x.size == 0,
        "GroupNormalization": x.size == 0,
        "Einsum": any(each.size == 0 for each in inputs if each is not None),
        # It gives shapes that the specification's formulas do not.
        "MaxPool": ignores_ceil_mode,
        "AveragePool": ignores_ceil_mode,
        "ConvTranspose": has_gaps,
        # The runtime adds integers as floats.
        "ReduceSum": x.dtype.kind in "iu",
        # It drops NaN, though its own Max and Min do not.
        "ReduceMax": np.isnan(x).any(),
        "ReduceMin": np.isnan(x).any(),
    }
    return (
        Oracle.RUNTIME
        if runtime_is_right.get(op)
        else Oracle.REFERENCE
        if reference_is_right.get(op)
        else Oracle.BOTH
    )
