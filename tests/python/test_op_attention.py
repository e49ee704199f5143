"""Attention and its relatives. Each model is compiled once, and run with several sizes and an empty cache."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pytest
from onnx import helper
from onnx.parser import parse_graph
from onnx.reference import ReferenceEvaluator

import tilery
from op_harness import assert_same, check, make_model, random, run_node, run_onnxruntime

MICROSOFT = "com.microsoft"
HEADS, SIZE = 4, 16
WIDTH = HEADS * SIZE
# Batch, new tokens, past tokens.
STEPS = [(2, 5, 3), (1, 1, 0), (3, 7, 0), (1, 1, 9)]

Operands = Sequence[np.ndarray | None]


def check_steps(
    op_type: str,
    operands: Callable[[int, int, int], Operands],
    outputs: int = 1,
    steps: Sequence[tuple[int, int, int]] = STEPS,
    opset: int = 21,
    **attributes: Any,
) -> None:
    """Every axis whose size differs between the steps is an unnamed dimension."""
    feeds = [{f"in{i}": x for i, x in enumerate(operands(*step)) if x is not None} for step in steps]
    names = ["" if x is None else f"in{i}" for i, x in enumerate(operands(*steps[0]))]
    shapes = {
        name: [
            sizes[0] if len(set(sizes)) == 1 else None
            for sizes in zip(*(f[name].shape for f in feeds), strict=True)
        ]
        for name in feeds[0]
    }
    results = [f"out{i}" for i in range(outputs)]
    node = helper.make_node(op_type, names, results, **attributes)
    model = make_model([node], feeds[0], results, shapes=shapes, opset=opset)
    compiled = tilery.compile(model).load()
    for step, feed in zip(steps, feeds, strict=True):
        expected = run_onnxruntime(model, feed) if node.domain else ReferenceEvaluator(model).run(None, feed)
        for (name, actual), wanted in zip(compiled.run(feed).items(), expected, strict=True):
            assert_same(actual, wanted, f"{name} at {step}")


def projections(batch: int, tokens: int, groups: int = HEADS) -> list[np.ndarray]:
    return [random(batch, tokens, heads * SIZE, seed=i) for i, heads in enumerate([HEADS, groups, groups])]


def cache(batch: int, tokens: int, groups: int = HEADS) -> list[np.ndarray]:
    return [random(batch, groups, tokens, SIZE, seed=seed) for seed in (3, 4)]


def angles(pairs: int) -> list[np.ndarray]:
    return [np.cos(random(20, pairs)), np.sin(random(20, pairs))]


def ids(limit: int, *shape: int, dtype: Any = np.int64) -> np.ndarray:
    return (random(*shape, dtype=np.uint16) % limit).astype(dtype)


@pytest.mark.parametrize(("groups", "stage"), [(4, 1), (2, 2), (1, 3)])
def test_attention(groups: int, stage: int) -> None:
    def operands(b: int, s: int, p: int) -> Operands:
        return *projections(b, s, groups), random(b, 1, s, p + s), *cache(b, p, groups)

    options = {"q_num_heads": HEADS, "kv_num_heads": groups, "qk_matmul_output_mode": stage}
    check_steps("Attention", operands, 4, opset=23, is_causal=1, softcap=2.0, **options)


def test_attention_with_a_short_mask_and_padding() -> None:
    def operands(b: int, s: int, p: int) -> Operands:
        mask = random(b, 1, s, p + 1, dtype=np.bool_) | (np.arange(p + 1) == 0)
        return random(b, HEADS, s, SIZE), *cache(b, p + s), mask, None, None, ids(p + s, b) + 1

    check_steps("Attention", operands, opset=24, scale=0.3)


def test_flex_attention() -> None:
    options = {
        "domain": "ai.onnx.preview",
        "score_mod": parse_graph("g (float[b, h, q, k] x) => (float[b, h, q, k] y) { y = Tanh(x) }"),
        "prob_mod": parse_graph("g (float[b, h, q, k] x) => (float[b, h, q, k] y) { y = Mul(x, x) }"),
    }
    queries, (keys, values) = random(2, HEADS, 3, SIZE), cache(2, 5, 1)
    powers = np.exp(np.tanh(queries @ keys.swapaxes(2, 3) / 4))
    check(
        "FlexAttention",
        queries,
        keys,
        values,
        expected=(powers / powers.sum(3, keepdims=True)) ** 2 @ values,
        **options,
    )

    options["prob_mod"] = parse_graph("g (float[b, h, q, k] x) => (float[] y) { y = ReduceMax(x) }")
    with pytest.raises(tilery.InvalidModel, match="'prob_mod' must give one tensor of type"):
        run_node("FlexAttention", queries, keys, values, **options)


@pytest.mark.parametrize(("interleaved", "turning"), [(0, 0), (1, 0), (0, 6), (1, 6)])
def test_rotary_embedding(interleaved: int, turning: int) -> None:
    tables = angles((turning or SIZE) // 2)
    options = {"interleaved": interleaved, "rotary_embedding_dim": turning, "num_heads": HEADS}
    check_steps(
        "RotaryEmbedding", lambda b, s, _: (random(b, s, WIDTH), *tables, ids(20, b, s)), opset=23, **options
    )
    check_steps(
        "RotaryEmbedding",
        lambda b, s, _: (random(b, s, WIDTH), ids(20, b, s), *tables),
        domain=MICROSOFT,
        **options,
    )


def test_rotary_embedding_from_an_offset() -> None:
    x, tables = random(2, HEADS, 3, SIZE), angles(SIZE // 2)
    check("RotaryEmbedding", x, np.array([17]), *tables, domain=MICROSOFT)
    for offset in -1, 18:
        with pytest.raises(tilery.InvalidInput, match="out of range"):
            run_node("RotaryEmbedding", x, np.array([offset]), *tables, domain=MICROSOFT)


def test_tensor_scatter() -> None:
    old, new = np.arange(10).reshape(2, 5, 1), -np.arange(1, 5).reshape(2, 2, 1)
    expected = np.array([[0, 1, 2, -1, -2], [-3, -4, 7, 8, 9]])[..., None]
    check("TensorScatter", old, new, np.array([3, 0]), opset=24, expected=expected)
    expected = np.array([[-2, 1, 2, 3, -1], [5, 6, -3, -4, 9]])[..., None]
    check("TensorScatter", old, new, np.array([4, 12]), mode="circular", opset=24, expected=expected)
    for start in -1, 4, 2**63 - 1:
        with pytest.raises(tilery.InvalidInput, match=r"'run_time'.*does not fit"):
            run_node("TensorScatter", old, new, np.array([0, start]), opset=24)


@pytest.mark.parametrize("rule", ["linear", "gated", "delta", "gated_delta"])
def test_linear_attention(rule: str) -> None:
    def operands(b: int, s: int, p: int) -> Operands:
        decay = -np.abs(random(b, s, 2 * SIZE if rule == "gated" else 2)) if "gated" in rule else None
        rates = np.abs(random(b, s, 1)) / 8 if "delta" in rule else None
        return *(x / 4 for x in projections(b, s, 2)), random(b, 2, SIZE, SIZE, seed=p), decay, rates

    check_steps("LinearAttention", operands, 2, opset=27, update_rule=rule, q_num_heads=HEADS, kv_num_heads=2)


def test_causal_conv_with_state() -> None:
    def operands(b: int, s: int, p: int) -> Operands:
        return (
            random(b, 5, s),
            random(5, 1, 4),
            random(5),
            random(b, 5, 3) if p else np.zeros((b, 5, 3), "f4"),
        )

    check_steps("CausalConvWithState", operands, 2, opset=27, activation="silu")


MASKS = {
    "none": lambda b, s, t: None,
    "ends": lambda b, s, t: ids(t, b, dtype=np.int32) + 1,
    "ends_and_starts": lambda b, s, t: np.array([t] * b + [t // 2] * b, np.int32),
    "keys": lambda b, s, t: ids(2, b, t, dtype=np.int32) | (np.arange(t) == 0),
    "pairs": lambda b, s, t: ids(2, b, s, t, dtype=np.int32) | (np.arange(t) == 0),
}


@pytest.mark.parametrize("mask", MASKS)
def test_microsoft_attention(mask: str) -> None:
    def operands(b: int, s: int, p: int) -> Operands:
        weights = random(9, 3 * WIDTH) / 3, random(3 * WIDTH)
        return random(b, s, 9), *weights, MASKS[mask](b, s, p + s), np.stack(cache(b, p))

    causal = int(mask in ("none", "keys"))
    check_steps("Attention", operands, 2, domain=MICROSOFT, num_heads=HEADS, unidirectional=causal)


def test_microsoft_attention_with_unequal_widths() -> None:
    operands = random(2, 3, 9), random(9, 22), random(22), None, None, random(1, 2, 3, 3)
    check("Attention", *operands, domain=MICROSOFT, num_heads=2, qkv_hidden_sizes=[8, 8, 6], scale=0.1)


@pytest.mark.parametrize("mask", ["none", "ends", "keys"])
def test_multi_head_attention(mask: str) -> None:
    def operands(b: int, s: int, p: int) -> Operands:
        biases = random(3 * WIDTH), MASKS[mask](b, s, p + s), random(1, HEADS, s, p + s)
        return *projections(b, s), *biases, *cache(b, p)

    causal = int(mask != "ends")
    check_steps("MultiHeadAttention", operands, 3, domain=MICROSOFT, num_heads=HEADS, unidirectional=causal)


def test_multi_head_cross_attention() -> None:
    def operands(b: int, s: int, p: int) -> Operands:
        return random(b, s, WIDTH), *cache(b, p + 2), random(3 * WIDTH)

    check_steps("MultiHeadAttention", operands, domain=MICROSOFT, num_heads=HEADS)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"do_rotary": 1, "scale": 0.1},
        {"do_rotary": 1, "rotary_interleaved": 1, "packed": True},
        {"local_window_size": 3, "softcap": 1.5, "smooth_softmax": 1},
        {"sinks": True},
    ],
    ids=lambda options: "-".join(options),
)
def test_group_query_attention(options: dict[str, Any]) -> None:
    def operands(b: int, s: int, p: int) -> Operands:
        q, k, v = projections(b, s, 2)
        # While decoding, the sequences of a batch may differ in length.
        last = np.array([p + s - 1 - (i if s == 1 else 0) for i in range(b)], np.int32)
        return (
            *((np.concatenate([q, k, v], 2), None, None) if "packed" in options else (q, k, v)),
            *cache(b, p, 2),
            last,
            np.array(p + s, np.int32),
            *(angles(SIZE // 2) if "do_rotary" in options else ()),
            *((None, None, None, random(b, 1, s, p + s), random(HEADS)) if "sinks" in options else ()),
        )

    attributes = {name: value for name, value in options.items() if value is not True}
    steps = [(2, 5, 0), (1, 1, 0), (1, 4, 3), (3, 1, 9)]
    check_steps(
        "GroupQueryAttention",
        operands,
        3,
        steps,
        domain=MICROSOFT,
        num_heads=HEADS,
        kv_num_heads=2,
        **attributes,
    )


def test_group_query_attention_with_room_in_the_cache() -> None:
    operands = *projections(1, 1, 2), *cache(1, 12, 2), np.array([4], np.int32), np.array(5, np.int32)
    options = {"domain": MICROSOFT, "num_heads": HEADS, "kv_num_heads": 2}
    check("GroupQueryAttention", *operands, outputs=3, **options)
    with pytest.raises(tilery.InvalidInput, match=r"'run_time'.*does not fit"):
        run_node("GroupQueryAttention", *operands[:5], np.array([12], np.int32), operands[6], **options)


@pytest.mark.parametrize(
    ("op_type", "attributes", "error", "message"),
    [
        ("Attention", {"q_num_heads": 4, "kv_num_heads": 8}, tilery.InvalidModel, "cannot share"),
        ("Attention", {"q_num_heads": 0, "kv_num_heads": 1}, tilery.InvalidModel, "0 heads"),
        ("MultiHeadAttention", {"domain": MICROSOFT, "num_heads": 5}, tilery.InvalidModel, "into 5 heads"),
        ("MultiHeadAttention", {"domain": MICROSOFT, "num_heads": 4, "new": 1}, tilery.Unsupported, "'new'"),
    ],
)
def test_bad_attention(
    op_type: str, attributes: dict[str, Any], error: type[Exception], message: str
) -> None:
    with pytest.raises(error, match=f"'run_time'.*{message}"):
        run_node(op_type, *projections(1, 2), opset=23, **attributes)
