"""Operators that resample images, or work on boxes in them."""

from typing import Any

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from op_harness import SPECIAL, Fixed, check, node_model, random

IMAGE = random(2, 3, 4, 5)


def check_reference(op_type: str, *operands: Any, **options: Any) -> None:
    """For what ONNX Runtime lacks."""
    model, inputs = node_model(op_type, *operands, **options)
    check(op_type, *operands, expected=ReferenceEvaluator(model).run(None, inputs), **options)


@pytest.mark.parametrize(
    ("weights", "attributes"),
    [
        ((3, 5, 3, 2), {}),
        ((3, 2, 4, 3), {"strides": [2, 3], "pads": [1, 0, 2, 1], "output_padding": [1, 2]}),
        ((3, 2, 2, 3), {"strides": [2, 1], "dilations": [2, 2], "group": 3}),
        ((3, 1, 3, 3), {"strides": [2, 2], "auto_pad": "SAME_LOWER"}),
        ((3, 1, 3, 3), {"strides": [2, 2], "output_shape": [8, 10]}),
    ],
)
def test_conv_transpose(weights: tuple[int, ...], attributes: dict[str, Any]) -> None:
    check(
        "ConvTranspose",
        IMAGE,
        random(*weights),
        random(weights[1] * attributes.get("group", 1)),
        **attributes,
    )


@pytest.mark.parametrize("auto_pad", ["SAME_UPPER", "SAME_LOWER"])
@pytest.mark.parametrize("op_type", ["Conv", "MaxPool", "AveragePool"])
def test_same_padding_does_not_crop(op_type: str, auto_pad: str) -> None:
    x, weights = random(1, 1, 12), [np.ones((1, 1, 1), np.float32)] * (op_type == "Conv")
    check(op_type, x, *weights, kernel_shape=[1], strides=[4], auto_pad=auto_pad, expected=x[..., ::4])


def test_conv_transpose_along_one_axis() -> None:
    check("ConvTranspose", random(1, 8, 1), random(8, 20, 16), strides=[8], pads=[4, 4])


def test_col2im() -> None:
    check("Col2Im", random(2, 12, 9), np.array([5, 4]), np.array([2, 3]), strides=[2, 1], pads=[1, 0, 0, 1])


def test_deform_conv() -> None:
    operands = [
        random(1, 4, 3, 4),
        random(2, 2, 2, 2),
        2 * random(1, 16, 2, 3),
        random(2),
        random(1, 8, 2, 3),
    ]
    check_reference("DeformConv", *operands, group=2, offset_group=2)


@pytest.mark.parametrize(
    "attributes",
    [
        {"mode": "nearest"},
        {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"},
        {"mode": "linear", "coordinate_transformation_mode": "pytorch_half_pixel"},
        {"mode": "linear", "antialias": 1},
        {"mode": "cubic", "exclude_outside": 1, "coordinate_transformation_mode": "align_corners"},
    ],
)
def test_resize(attributes: dict[str, Any]) -> None:
    check("Resize", IMAGE, None, np.float32([1, 1, 0.5, 1.4]), **attributes)
    check("Resize", IMAGE, None, None, np.array([7, 2]), axes=[2, 3], **attributes)


def test_resize_keeps_nan_in_its_channel() -> None:
    x = SPECIAL.reshape(1, 12, 1, 1)
    check("Resize", x, None, None, np.array([1, 12, 2, 1]), mode="linear", expected=x.repeat(2, 2))


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_resize_in_old_opsets(mode: str) -> None:
    check("Upsample", IMAGE, scales=[1.0, 1.0, 2.0, 1.5], mode=mode, opset=7)
    check("Resize", IMAGE, Fixed([1, 1, 3, 0.6], np.float32), mode=mode, opset=10)


@pytest.mark.parametrize(
    ("mode", "padding_mode", "align_corners"),
    [
        ("linear", "zeros", 0),
        ("linear", "border", 1),
        ("nearest", "reflection", 1),
        ("cubic", "reflection", 0),
    ],
)
def test_grid_sample(mode: str, padding_mode: str, align_corners: int) -> None:
    check(
        "GridSample",
        IMAGE,
        random(2, 3, 6, 2),
        mode=mode,
        padding_mode=padding_mode,
        align_corners=align_corners,
    )


def test_affine_grid() -> None:
    check("AffineGrid", random(2, 2, 3), np.array([2, 1, 3, 4]))
    check("AffineGrid", random(1, 3, 4), np.array([1, 1, 2, 3, 2]), align_corners=1)


@pytest.mark.parametrize(("mode", "samples", "opset"), [("avg", 0, 16), ("max", 2, 16), ("avg", 3, 10)])
def test_roi_align(mode: str, samples: int, opset: int) -> None:
    regions = np.float32([[0.3, 0.1, 4.2, 3.3], [-3, 1, 9, 2], [1, 1, 1.2, 1.1]])
    check(
        "RoiAlign",
        IMAGE,
        regions,
        np.array([1, 0, 1]),
        mode=mode,
        sampling_ratio=samples,
        output_width=2,
        opset=opset,
    )


def test_max_roi_pool() -> None:
    regions = np.float32([[1, 0, 0, 8, 5], [0, 3, 1, 30, 3], [0, 20, 20, 22, 22]])
    check("MaxRoiPool", IMAGE, regions, pooled_shape=[2, 3], spatial_scale=0.5)


@pytest.mark.parametrize(("most", "least_score"), [(0, None), (4, None), (2**62, np.float32([0.2]))])
def test_non_max_suppression(most: int, least_score: Any) -> None:
    check(
        "NonMaxSuppression",
        random(2, 30, 4),
        random(2, 3, 30),
        np.array([most]),
        np.float32([0.1]),
        least_score,
    )


@pytest.mark.parametrize("storage_order", [0, 1])
def test_max_pool_indices(storage_order: int) -> None:
    window = {"kernel_shape": [2, 3], "strides": [2, 2], "pads": [1, 1, 0, 1], "ceil_mode": 1}
    check("MaxPool", np.round(IMAGE) + 0.5, storage_order=storage_order, outputs=2, **window)


def test_max_unpool() -> None:
    check("MaxUnpool", random(1, 2, 2), np.array([[[1, 2], [4, 7]]]), kernel_shape=[2], strides=[2])


def test_norms_of_neighbours() -> None:
    check("LpPool", IMAGE, kernel_shape=[2, 3], strides=[2, 1], pads=[1, 0, 0, 1], p=3)
    check("GlobalLpPool", IMAGE)
    check("LRN", IMAGE, size=3, alpha=0.5, beta=0.6, bias=2.0)
