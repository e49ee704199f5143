"""Recurrent layers, Fourier transforms and random numbers."""

from typing import Any

import numpy as np
import pytest
from onnx import TensorProto, helper

import tilery
from op_harness import Fixed, assert_same, check, load, make_model, random, run_node

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


@pytest.mark.parametrize(
    ("op_type", "attributes"),
    [
        ("RNN", {"direction": "reverse", "activations": ["LeakyRelu"], "activation_alpha": [0.3]}),
        ("GRU", {"direction": "bidirectional"}),
        ("GRU", {"linear_before_reset": 1, "clip": 0.7}),
        ("LSTM", {"direction": "bidirectional"}),
        ("LSTM", {"input_forget": 1, "clip": 0.7}),
    ],
)
def test_recurrent_layers(op_type: str, attributes: dict[str, Any]) -> None:
    ways, rows = 2 if attributes.get("direction") == "bidirectional" else 1, 5 * GATES[op_type]
    operands = [random(4, 3, 2), random(ways, rows, 2), random(ways, rows, 5) / 2, random(ways, 2 * rows)]
    operands += [np.int32([4, 1, 3]), random(ways, 3, 5)]
    if op_type == "LSTM":
        operands += [random(ways, 3, 5, seed=1), random(ways, 15)]
    check(op_type, *operands, hidden_size=5, outputs=3 if op_type == "LSTM" else 2, **attributes)


def test_a_sequence_cannot_be_longer_than_the_input() -> None:
    with pytest.raises(tilery.InvalidInput, match="length is out of range"):
        run_node("RNN", random(2, 1, 1), random(1, 1, 1), random(1, 1, 1), None, np.int32([3]))


def parts(z: np.ndarray) -> np.ndarray:
    return np.stack([z.real, z.imag], -1)


@pytest.mark.parametrize("length", [1, 7, 60])
def test_dft(length: int) -> None:
    x = random(2, 12, 3, 2, dtype=np.float64)
    z, operands = x[..., 0] + 1j * x[..., 1], [np.array(length), np.array(-3)]
    check("DFT", x, *operands, expected=parts(np.fft.fft(z, length, 1)))
    check("DFT", x, *operands, inverse=1, onesided=1, expected=np.fft.irfft(z, length, 1)[..., None])


def test_stft() -> None:
    check("STFT", random(2, 30, 1), np.array(4), random(8), tolerance=1e-4)


@pytest.mark.parametrize("op_type", ["BlackmanWindow", "HammingWindow", "HannWindow"])
def test_windows(op_type: str) -> None:
    check(op_type, np.array(9), periodic=0)


def test_mel_weights() -> None:
    check(
        "MelWeightMatrix",
        np.array(5),
        np.array(64),
        np.array(8000),
        np.array(50, np.float32),
        np.array(3500, np.float32),
    )


def test_random_numbers_have_their_distributions() -> None:
    x = np.zeros((200, 500), np.float32)
    for drawn in (
        run_node("RandomNormal", shape=x.shape, mean=3.0, scale=2.0),
        run_node("RandomNormalLike", x, mean=3.0, scale=2.0, dtype=TensorProto.DOUBLE),
    ):
        assert np.quantile(drawn, [0.02275, 0.5, 0.84134]) == pytest.approx([-1, 3, 5], abs=0.06)
    for drawn in (
        run_node("RandomUniform", shape=x.shape, low=-1.0),
        run_node("RandomUniformLike", x, low=-1.0),
    ):
        assert np.quantile(drawn, [0, 0.25, 1]) == pytest.approx([-1, -0.5, 1], abs=0.02)
    assert run_node("Bernoulli", x + 0.3).mean() == pytest.approx(0.3, abs=0.01)
    classes = run_node("Multinomial", np.float32([[0, -np.inf, np.log(3), -np.inf]]), sample_size=10**5)
    assert np.bincount(classes[0]) / 10**5 == pytest.approx([0.25, 0, 0.75], abs=0.01)


def test_random_numbers_differ_between_nodes_and_not_between_runs() -> None:
    nodes = [helper.make_node("RandomNormal", [], [name], shape=[10**4]) for name in "ab"]
    nodes += [helper.make_node("RandomNormal", [], [name], shape=[10**4], seed=1.0) for name in "cd"]
    model = load(make_model(nodes, {}, "abcd"))
    first = model.run({})
    assert abs(np.corrcoef(first["a"], first["b"])[0, 1]) < 0.05
    assert_same(first["c"], first["d"], tolerance=0)
    assert_same(first["a"], model.run({})["a"], tolerance=0)


def test_dropout_in_training() -> None:
    x = np.ones(10**5, np.float32)
    y = run_node("Dropout", x, Fixed(0.75, np.float32), np.array(True))
    assert set(y) == {0, 4}
    assert y.mean() == pytest.approx(1, abs=0.03)
    assert_same(run_node("Dropout", x, Fixed(0.75, np.float32), np.array(False)), x)
