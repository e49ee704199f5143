"""Every node, simple and PyTorch test of the onnx package is right, or is listed here as refused."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner

import tilery
from op_harness import assert_same, make_model

onnx_backend = tilery.onnx_backend

KINDS = ["node", "simple", "pytorch-converted", "pytorch-operator"]
CASES = sorted((case for kind in KINDS for case in load_model_tests(kind=kind)), key=lambda case: case.name)

REFUSED = {
    "strings": r"string|strnorm|regex_full_match|tfidfvectorizer",
    "image decoding": r"image_decoder",
    "training": r"^test_(adagrad|adam|momentum|nesterov_momentum|gradient_of)",
    "ai.onnx.ml": r"ai_onnx_ml",
    "a rank that depends on the run": r"affine_grid_3d_align_corners_expanded",
    "opset 1": r"^test_not_\dd$",
}
# Their expected values come from NumPy's random stream, so only types and shapes can be compared.
RANDOM = r"^test_(bernoulli|training_dropout(?!_zero_ratio))"
# Their files hold 1.9e-7, a float32 transform's rounding error, where the true value is 0. That is beyond
# their own tolerance, so they are compared with a float64 transform, and do not count as passed.
MISROUNDED = r"^test_dft_inverse(_opset19)?$"


def is_refused(name: str) -> bool:
    return any(re.search(pattern, name) for pattern in REFUSED.values())


def read_value(path: Path, declared: onnx.TypeProto) -> Any:
    if declared.HasField("sequence_type"):
        return numpy_helper.to_list(onnx.SequenceProto.FromString(path.read_bytes()))
    if declared.HasField("optional_type"):
        return numpy_helper.to_optional(onnx.OptionalProto.FromString(path.read_bytes()))
    return numpy_helper.to_array(onnx.load_tensor(path))


def read_values(folder: Path, prefix: str, declared: Any) -> list[Any]:
    count = len(list(folder.glob(f"{prefix}_*.pb")))
    return [read_value(folder / f"{prefix}_{i}.pb", declared[i].type) for i in range(count)]


def type_of(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [type_of(part) for part in value]
    return None if value is None else (value.dtype, value.shape)


def tensors_in(value: Any) -> list[np.ndarray]:
    """ONNX's comparison fails on a tensor of rank 0 in a sequence, so it is given a flat list."""
    if isinstance(value, list | tuple):
        return [tensor for part in value for tensor in tensors_in(part)]
    return [] if value is None else [value]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name.removeprefix("test_"))
def test_case(case: Any) -> None:
    folder = Path(case.model_dir)
    model = onnx.load(folder / "model.onnx")
    if is_refused(case.name):
        with pytest.raises(tilery.Unsupported):
            onnx_backend.prepare(model)
        return

    prepared = onnx_backend.prepare(model)
    data_sets = sorted(folder.glob("test_data_set_*"))
    assert data_sets
    for data in data_sets:
        expected = read_values(data, "output", model.graph.output)
        inputs = read_values(data, "input", model.graph.input)
        actual = prepared.run(inputs)
        assert type_of(actual) == type_of(expected)
        if re.search(MISROUNDED, case.name):
            exact = np.fft.ifft(inputs[0].astype(np.float64) @ [1, 1j], axis=1)
            expected = [np.stack([exact.real, exact.imag], -1).astype(np.float32)]
        if not re.search(RANDOM, case.name):
            Runner.assert_similar_outputs(
                tensors_in(expected), tensors_in(actual), rtol=case.rtol, atol=case.atol
            )


def test_at_least_92_percent_must_be_right() -> None:
    others = "|".join([*REFUSED.values(), RANDOM, MISROUNDED])
    compared = [case for case in CASES if not re.search(others, case.name)]
    assert len(CASES) == 1905
    assert len(compared) >= 0.92 * len(CASES)


def test_a_prepared_model_takes_any_size_by_position_or_by_name() -> None:
    x = np.array([1, -2, 3], np.float32)
    model = make_model([helper.make_node("Neg", ["x"], ["y"])], {"x": x}, ["y"], shapes={"x": ["n"]})
    prepared = onnx_backend.prepare(model)
    assert_same(prepared.run([x])[0], -x)
    assert_same(prepared.run(x[:1])[0], -x[:1])
    assert_same(prepared.run({"x": x[:2]})["y"], -x[:2])
    assert_same(onnx_backend.run_model(model, [x])[0], -x)
    with pytest.raises(tilery.InvalidInput, match="takes 1 inputs, not 2"):
        prepared.run([x, x])
    with pytest.raises(tilery.Unsupported, match="CUDA"):
        onnx_backend.prepare(model, "CUDA")


def test_one_node_runs_in_the_opset_asked_for() -> None:
    node, x = helper.make_node("Softmax", ["x"], ["y"]), np.zeros((1, 2, 4), np.float32)
    assert_same(onnx_backend.run_node(node, [x])[0], x + 1 / 4)
    assert_same(onnx_backend.run_node(node, [x], opset_version=11)[0], x + 1 / 8)
