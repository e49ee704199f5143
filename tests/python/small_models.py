"""Whole networks that are small enough to emulate, with odd sizes, and inputs for them."""

import numpy as np
import onnx

from op_harness import random
from samples import Arrays, parse


def with_weights(model: onnx.ModelProto, **shapes: tuple[int, ...]) -> onnx.ModelProto:
    for seed, (name, shape) in enumerate(shapes.items()):
        weight = random(*shape, seed=seed) / np.float32(np.sqrt(np.prod(shape) / shape[0]))
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, name))
    return model


def cnn() -> onnx.ModelProto:
    model = parse("""
        cnn (float[2, 3, 45, 37] image) => (float[2, 11] scores, float[2, 37, 12, 10] features) {
            stem = Conv <strides = [2, 2], pads = [1, 1, 1, 1]> (image, stem_w, stem_b)
            active = Relu(stem)
            inner = Conv <pads = [1, 1, 1, 1]> (active, inner_w)
            sum = Add(inner, active)
            pooled = MaxPool <kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]> (sum)
            deep = Conv <group = 32, pads = [1, 1, 1, 1]> (pooled, deep_w)
            gate = Sigmoid(deep)
            gated = Mul(deep, gate)
            features = Conv(gated, point_w)
            mean = GlobalAveragePool(features)
            flat = Flatten(mean)
            logits = Gemm <transB = 1> (flat, head_w)
            scores = Softmax(logits)
        }""")
    return with_weights(
        model,
        stem_w=(32, 3, 3, 3),
        stem_b=(32,),
        inner_w=(32, 32, 3, 3),
        deep_w=(32, 1, 3, 3),
        point_w=(37, 32, 1, 1),
        head_w=(11, 37),
    )


def images() -> Arrays:
    return {"image": random(2, 3, 45, 37)}


def transformer() -> onnx.ModelProto:
    model = parse(
        """
        transformer (int64[batch, length] ids, bool[batch, length] mask) => (float[batch, length, 36] y)
        <int64[4] heads = {0, 0, 3, 12}, int64[3] whole = {0, 0, 36}, int64[2] axes = {1, 2},
         float low = {-1e9}> {
            x = Gather(table, ids)
            q = MatMul(x, q_w)
            k = MatMul(x, k_w)
            v = MatMul(x, v_w)
            q4 = Reshape(q, heads)
            k4 = Reshape(k, heads)
            v4 = Reshape(v, heads)
            qt = Transpose <perm = [0, 2, 1, 3]> (q4)
            kt = Transpose <perm = [0, 2, 3, 1]> (k4)
            vt = Transpose <perm = [0, 2, 1, 3]> (v4)
            scores = MatMul(qt, kt)
            mask4 = Unsqueeze(mask, axes)
            masked = Where(mask4, scores, low)
            shares = Softmax(masked)
            mixed = MatMul(shares, vt)
            back = Transpose <perm = [0, 2, 1, 3]> (mixed)
            joined = Reshape(back, whole)
            sum = Add(joined, x)
            normal = LayerNormalization(sum, scale, shift)
            up = MatMul(normal, up_w)
            active = Gelu(up)
            down = MatMul(active, down_w)
            y = Add(down, normal)
        }""",
        opset=20,
    )
    square = (36, 36)
    return with_weights(
        model,
        table=(50, 36),
        q_w=square,
        k_w=square,
        v_w=square,
        scale=(36,),
        shift=(36,),
        up_w=(36, 150),
        down_w=(150, 36),
    )


def sentences() -> list[Arrays]:
    sizes = [(1, 1), (3, 17), (2, 0), (1, 70)]
    return [
        {"ids": random(*size, dtype=np.int64) % 100 - 50, "mask": random(*size, dtype=np.bool_)}
        for size in sizes
    ]


def arithmetic() -> onnx.ModelProto:
    """What some CPUs have no instruction for, so that code generation takes a detour."""
    return parse("""
        arithmetic (float[37] x, int64[37] a, int64[37] b, bool[37] flag) =>
            (int64[37] quotient, int64[37] rest, int32[37] short_quotient, float[37] rounded,
             int64[37] truncated, float[37] floor, float[37] nearest, float[37] sine, double[37] power,
             float16[37] half, float[37] tanh, float[37] is_less, int64[37] difference) {
            quotient = Div(a, b)
            rest = Mod(a, b)
            a32 = Cast <to = 6> (a)
            b32 = Cast <to = 6> (b)
            short_quotient = Div(a32, b32)
            rounded = Cast <to = 1> (a)
            truncated = Cast <to = 7> (x)
            floor = Floor(x)
            nearest = Round(x)
            sine = Sin(x)
            wide = Cast <to = 11> (x)
            power = Exp(wide)
            half = Cast <to = 10> (x)
            tanh = Tanh(x)
            less = Less(a, b)
            is_less = Cast <to = 1> (less)
            chosen = Where(flag, a32, b32)
            long = Cast <to = 7> (chosen)
            one = Cast <to = 7> (flag)
            difference = Sub(long, one)
        }""")


def numbers() -> Arrays:
    special = np.array([np.nan, np.inf, -np.inf, -0.0, 2.5, -3.5, 1e15, -1e30], np.float32)
    x = np.concatenate([special, 20 * random(29)])
    return {
        "x": x,
        "flag": np.arange(37) % 3 == 0,
        "a": random(37, dtype=np.int64),
        "b": random(37, dtype=np.int64, seed=1) >> np.arange(26, 63),
    }


def endless() -> tuple[onnx.ModelProto, Arrays]:
    model = parse("""
        endless (bool go, float x) => (float y) {
            y = Loop("", go, x) <body = body (int64 i, bool on, float a) => (bool still, float b) {
                still = Identity(on)
                b = Neg(a)
            }>
        }""")
    return model, {"go": np.array(True), "x": np.array(1, np.float32)}
