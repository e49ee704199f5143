import gc
import os
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import tilery
from samples import BUILD, Arrays, assert_scores, classifier, parse


def test_compiles_a_path_bytes_or_a_proto_to_the_same_file(folder: Path, inputs: Arrays) -> None:
    for source in folder / "model.onnx", "model.onnx", classifier().SerializeToString():
        tilery.compile(source, dims={"batch": 3}).save("again.tly")
        assert Path("again.tly").read_bytes() == Path("model.tly").read_bytes()
    for source in folder / "model.tly", Path("model.tly").read_bytes():
        assert_scores(tilery.load(source, verify_weights=True).run(inputs)["scores"], inputs)


def test_describes_the_model(artifact: tilery.Artifact) -> None:
    for described in artifact, artifact.load():
        assert described.inputs == (("x", "float32", (3, 20)), ("ids", "int64", (3,)))
        assert described.outputs == (("scores", "float32", (3, 9)),)
        assert described.metadata == {"author": "Zoë"}


def test_a_range_serves_every_size_in_it() -> None:
    model = tilery.compile(classifier(), dims={"batch": (0, 130)}).load()
    assert model.inputs[0].shape == ("batch", 20)
    for batch in 0, 1, 7, 130:
        inputs = {"x": np.ones((batch, 20), np.float32), "ids": np.arange(batch) % 5}
        assert_scores(model.run(inputs)["scores"], inputs)
    with pytest.raises(tilery.InvalidInput, match="'batch' must be from 0 to 130"):
        model.run({"x": np.ones((131, 20), np.float32), "ids": np.zeros(131, np.int64)})


def test_takes_arrays_in_any_layout(artifact: tilery.Artifact, inputs: Arrays) -> None:
    x = inputs["x"]

    class Foreign:
        __dlpack__ = staticmethod(x.__dlpack__)
        __dlpack_device__ = staticmethod(x.__dlpack_device__)

    unaligned = np.frombuffer(b"-" + x.tobytes(), np.float32, offset=1).reshape(x.shape)
    spaced = np.repeat(x, 2, axis=1)[:, ::2]
    model = artifact.load()
    for layout in np.asfortranarray(x), x[::-1].copy()[::-1], spaced, unaligned, x.astype(">f4"), Foreign():
        assert_scores(model.run(inputs | {"x": layout})["scores"], inputs)


def test_outputs_are_shared_and_outlive_the_model(artifact: tilery.Artifact, inputs: Arrays) -> None:
    model = artifact.load()
    scores = model.run(inputs)["scores"]
    assert not np.shares_memory(scores, model.run(inputs)["scores"])
    del model
    gc.collect()
    assert np.shares_memory(np.asarray(scores), np.from_dlpack(scores))
    assert_scores(scores, inputs)


def test_runs_without_copies_and_without_the_gil() -> None:
    model = tilery.compile(parse("g (float[4000000] x) => (float[4000000] y) { y = Exp(x) }")).load(threads=1)
    x = np.zeros(4_000_000, np.float32)
    tracemalloc.start()
    model.run({"x": x})
    assert tracemalloc.get_traced_memory()[1] < x.nbytes / 10
    tracemalloc.stop()

    # With switching off, the other thread can run only while this one has released the GIL.
    gate, ran = threading.Event(), threading.Event()
    other = threading.Thread(target=lambda: gate.wait() and ran.set())
    other.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        gate.set()
        assert any(model.run({"x": x}) and ran.is_set() for _ in range(1000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_eight_threads_get_the_answers_of_one(artifact: tilery.Artifact, inputs: Arrays) -> None:
    cases = [inputs | {"x": inputs["x"] + i} for i in range(400)]
    alone, shared = artifact.load(threads=1), artifact.load(threads=2)
    with ThreadPoolExecutor(8) as pool:
        for case, outputs in zip(cases, pool.map(shared.run, cases), strict=True):
            np.testing.assert_array_equal(outputs["scores"], alone.run(case)["scores"])


def test_loading_an_overwritten_path_gives_the_new_model(tmp_path: Path) -> None:
    x = {"x": np.array([-2], np.float32)}
    kept = []
    for operator, answer in ("Neg", 2), ("Relu", 0), ("Reciprocal", -0.5):
        tilery.compile(parse(f"g (float[1] x) => (float[1] y) {{ y = {operator}(x) }}")).save(tmp_path / "m")
        assert tilery.load(tmp_path / "m").run(x)["y"] == answer
        kept.append(tilery.load(tmp_path / "m"))
    assert [model.run(x)["y"] for model in kept] == [2, 0, -0.5]


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("bool", bool), ("uint8", np.uint8), ("float16", np.float16), ("bfloat16", ml_dtypes.bfloat16)],
)
def test_scalars_of_each_family_of_types_pass_through(name: str, dtype: type) -> None:
    model = tilery.compile(parse(f"g ({name} x) => ({name} y) {{ y = Identity(x) }}")).load()
    np.testing.assert_array_equal(model.run({"x": np.ones((), dtype)})["y"], np.ones((), dtype), strict=True)


def test_names_may_hold_any_text_but_must_be_text() -> None:
    model = parse("g (float[1] AAAAA) => (float[1] BBBBB) { BBBBB = Neg(AAAAA) }").SerializeToString()
    loaded = tilery.compile(model.replace(b"AAAAA", b"../\0x").replace(b"BBBBB", '"\né{'.encode())).load()
    assert loaded.run({"../\0x": np.ones(1, np.float32)}) == {'"\né{': -1}
    with pytest.raises(tilery.InvalidModel, match="not UTF-8"):
        tilery.compile(model.replace(b"AAAAA", b"AAAA\xff"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"z": np.zeros(1)}, "no input 'z'; the model takes 'x', 'ids'"),
        ({"x": np.zeros((3, 20))}, "'x' has type float64, but the model takes float32"),
        ({"x": np.zeros((3, 21), np.float32)}, r"'x' has shape \[3, 21\], but the model takes \[3, 20\]"),
        ({"x": "text"}, "'x' has type <U4"),
        ({"x": None}, "'x' has type object"),
        ({"ids": np.array([0, 5, 0])}, "lookup.*range"),
        ({"ids": np.array([0, -(2**63), 0])}, "lookup.*range"),
    ],
)
def test_bad_inputs(artifact: tilery.Artifact, inputs: Arrays, change: Arrays, message: str) -> None:
    model = artifact.load()
    with pytest.raises(tilery.InvalidInput, match=message):
        model.run(inputs | change)
    assert_scores(model.run(inputs)["scores"], inputs)


def test_each_failure_has_its_exception(folder: Path) -> None:
    with pytest.raises(tilery.InvalidModel, match="empty"):
        tilery.compile(b"")
    with pytest.raises(tilery.InvalidModel, match="not a valid Tilery artifact"):
        tilery.load("model.onnx")
    with pytest.raises(tilery.InvalidInput, match=r"absent\.onnx"):
        tilery.compile("absent.onnx")
    with pytest.raises(tilery.InvalidInput, match="threads"):
        tilery.load("model.tly", threads=0)
    with pytest.raises(tilery.InvalidInput, match="batch"):
        tilery.compile("model.onnx", dims={"batch": (5, 2)})
    with pytest.raises(tilery.Unsupported, match="Teleport"):
        tilery.compile(parse("g (float[1] x) => (float[1] y) { y = my.domain.Teleport(x) }"))


def test_running_does_not_load_llvm(folder: Path) -> None:
    script = (
        "import tilery; m = tilery.load('model.tly'); assert 'LLVM' not in open('/proc/self/maps').read()"
    )
    subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": str(BUILD / "python")}, check=True
    )
