"""A transposed convolution whose phases are the channels of a plain one."""

from random import Random

import numpy as np
import pytest

import tilery
from op_harness import check, node_model, random, run_node, run_onnxruntime
from random_networks import kernel_names


def compiled(x: np.ndarray, w: np.ndarray, **attributes) -> tilery.Artifact:
    model, inputs = node_model("ConvTranspose", x, w, variants=["weights"], **attributes)
    artifact = tilery.compile(model)
    (actual,), (expected,) = artifact.load().run(inputs).values(), run_onnxruntime(model, inputs)
    np.testing.assert_allclose(actual, expected, atol=1e-4)
    return artifact


def adds_overlaps(artifact: tilery.Artifact) -> bool:
    return any("overlap_add" in name for name in kernel_names(artifact))


@pytest.mark.parametrize("seed", range(16))
def test_random_strides_and_padding(seed: int) -> None:
    g = Random(seed)
    strides = [g.randint(1, 3) for _ in range(g.choice([1, 2, 2]))]
    window = [stride * g.randint(1, 3) for stride in strides]
    inputs, outputs = g.choice([1, 3, 17]), g.choice([1, 5, 16])
    x = random(g.randint(1, 2), inputs, *(g.randint(41, 47) for _ in strides))
    w = random(inputs, outputs, *window)
    attributes = {
        "strides": strides,
        "pads": [g.randrange(size) for size in 2 * window],
        "output_padding": [g.randrange(stride) for stride in strides],
    }
    assert not adds_overlaps(compiled(x, w, **attributes))
    check("ConvTranspose", x, w, random(outputs), tolerance=1e-4, **attributes)


@pytest.mark.parametrize("auto_pad", ["SAME_UPPER", "SAME_LOWER"])
def test_same_padding_with_a_stride_beyond_the_window(auto_pad: str) -> None:
    x, w = np.array([[[1, -2, 3]]], np.float32), np.full((1, 1, 1), 2, np.float32)
    expected = np.array([[[2, 0, -4, 0, 6, 0]]], np.float32)
    check("ConvTranspose", x, w, strides=[2], auto_pad=auto_pad, expected=expected)
    check("ConvTranspose", x, w, strides=[2], auto_pad=auto_pad, output_shape=[6], expected=expected)
    with pytest.raises(tilery.InvalidModel, match="SAME padding would be below -1"):
        run_node("ConvTranspose", x, w, strides=[3], auto_pad=auto_pad)


def test_an_infinite_weight_does_not_meet_the_padding() -> None:
    w = random(1, 2, 4)
    w[0, 1, 0] = np.inf
    assert adds_overlaps(compiled(np.abs(random(1, 1, 40)) + 1, w, strides=[2]))


def test_a_small_image_or_an_uneven_window_adds_overlaps() -> None:
    assert adds_overlaps(compiled(random(1, 2, 4, 4), random(2, 3, 4, 4), strides=[2, 2]))
    assert adds_overlaps(compiled(random(1, 2, 40), random(2, 3, 3), strides=[2]))
