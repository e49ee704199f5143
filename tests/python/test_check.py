"""`tilery check`."""

import onnx
import pytest

from samples import cli, parse

pytestmark = pytest.mark.usefixtures("folder")


def test_a_good_model_has_no_blockers():
    assert "Nothing" in cli("check", "model.onnx").stdout


def test_every_blocker_is_listed_even_behind_another():
    text = """f (float[n, 4] x, bool c, string[1] words) => (float[n, 4] y) {
      first = Mystery(x)
      second = Relu<sharpness = 2>(first)
      fine = MatMul(second, second)
      third = If(c) <then_branch = a () => (float p) { p = local.Enigma(fine) },
                     else_branch = b () => (float q) { q = Riddle(fine) }>
      y = Softmax<temperature = 1.0>(third)
    }"""
    onnx.save(parse(text), "bad.onnx")
    result = cli("check", "bad.onnx", status=3)
    lines = result.stdout.splitlines()
    expected = [
        "input 'words'",
        "'first' (Mystery)",
        "'sharpness'",
        "'p' (Enigma)",
        "'q' (Riddle)",
        "'temperature'",
    ]
    assert len(lines) == len(expected), lines
    assert all(part in line for part, line in zip(expected, lines, strict=True)), lines
    assert "6 blockers" in result.stderr


def test_an_invalid_node_is_a_bad_model():
    onnx.save(parse("f (float[2] a, float[3] b) => (float y) { y = Add(a, b) }"), "bad.onnx")
    assert "node 'y' (Add)" in cli("check", "bad.onnx", status=1).stdout
