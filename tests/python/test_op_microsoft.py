"""ONNX Runtime's fused normalisations and activations."""

import numpy as np
import pytest
from onnx import helper

import tilery
from op_harness import SPECIAL, check, check_model, make_model, random, run_node

MICROSOFT = "com.microsoft"


def vectors(count: int) -> list[np.ndarray]:
    return [random(13, seed=seed) for seed in range(count)]


@pytest.mark.parametrize(
    ("op_type", "biases"), [("Gelu", 0), ("FastGelu", 0), ("FastGelu", 1), ("BiasGelu", 1), ("QuickGelu", 0)]
)
def test_activation(op_type: str, biases: int) -> None:
    x = random(2, 3, 13) * 3
    x[0, 0, :2] = SPECIAL[:2]
    check(op_type, x, *vectors(biases), domain=MICROSOFT)


def test_simplified_layer_normalization() -> None:
    check("SimplifiedLayerNormalization", random(2, 3, 13), random(13), epsilon=0.01, axis=-1, stash_type=1)


@pytest.mark.parametrize(
    ("op_type", "count"), [("SkipLayerNormalization", 3), ("SkipSimplifiedLayerNormalization", 2)]
)
def test_skip_normalization(op_type: str, count: int) -> None:
    check(op_type, random(2, 3, 13), random(1, 3, 13), random(13), domain=MICROSOFT, epsilon=0.01)

    operands = [random(2, 3, 13), random(2, 3, 13, seed=1), *vectors(count)]
    inputs = {f"in{i}": x for i, x in enumerate(operands)}
    node = helper.make_node(op_type, list(inputs), ["y", "", "", "sum"], domain=MICROSOFT, epsilon=1e-5)
    shapes = dict.fromkeys(["in0", "in1"], ("batch", "tokens", 13))
    check_model(make_model([node], inputs, ["y", "sum"], shapes=shapes), inputs)

    with pytest.raises(tilery.Unsupported, match="output 1"):
        run_node(op_type, *operands, domain=MICROSOFT, outputs=2)


def test_embed_layer_normalization() -> None:
    tokens = np.array([[3, 0, 6], [1, 1, 5]], np.int32)
    mask = np.array([[1, 1, 1], [1, 0, 0]], np.int32)
    words, positions, segments = random(7, 13), random(5, 13), random(2, 13)
    options = {"domain": MICROSOFT, "epsilon": 1e-5, "outputs": 3}
    check(
        "EmbedLayerNormalization",
        tokens,
        tokens % 2,
        words,
        positions,
        segments,
        *vectors(2),
        mask,
        **options,
    )
    check(
        "EmbedLayerNormalization",
        tokens,
        None,
        words,
        positions,
        None,
        *vectors(2),
        None,
        tokens[:1] % 5,
        **options,
    )
    with pytest.raises(tilery.InvalidInput, match="out of range"):
        run_node("EmbedLayerNormalization", tokens + 1, None, words, positions, None, *vectors(2), **options)
