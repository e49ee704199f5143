"""Weights that are saved beside the artifact and bound when it is loaded."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import tilery
from samples import TABLE, assert_scores, classifier, cli

pytestmark = pytest.mark.usefixtures("folder")


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist() if name.startswith("const_")}


def test_the_limit_decides_which_weights_leave(inputs):
    for limit, count in (0, 2), (TABLE.nbytes, 2), (TABLE.nbytes + 1, 1), (10**9, 0):
        cli(
            "compile",
            "model.onnx",
            "-o",
            "thin.tly",
            "--weights",
            "the weights",
            "--weights-limit",
            str(limit),
        )
        constants = json.loads(cli("inspect", "thin.tly", "--json").stdout)["constants"]
        assert {c["name"] for c in constants if c["late"]} == set(members("the weights"))
        assert len(members("the weights")) == count
        assert (TABLE.tobytes() in Path("thin.tly").read_bytes()) == (count < 2)
        cli("run", "thin.tly", "--weights", "the weights", "--inputs", "in.npz", "--outputs", "out.npz")
        assert_scores(np.load("out.npz")["scores"], inputs)


def test_weights_bind_from_a_file_or_a_map(inputs):
    artifact = tilery.compile(classifier(), weights="w", weights_limit=1)
    assert_scores(artifact.load(weights="w").run(inputs)["scores"], inputs)
    named = {name: bytearray(contents) for name, contents in members("w").items()}
    model = artifact.load(weights=named)
    for contents in named.values():
        contents[:] = bytes(len(contents))
    assert_scores(model.run(inputs)["scores"], inputs)


def test_missing_and_mismatched_weights_are_named():
    artifact = tilery.compile(classifier(), weights="w", weights_limit=1)
    good = members("w")
    for weights, message in (
        (None, "missing: const_0, const_1"),
        ({"const_1": good["const_1"], "stray": b""}, "missing: const_0; unknown: stray"),
        (good | {"const_0": good["const_0"][:-4]}, "not the one compiled: const_0$"),
        (good | {"const_1": bytes(len(good["const_1"]))}, "not the one compiled: const_1$"),
        (good | {"const_1": 5}, "'const_1' must be bytes"),
        ("nowhere", "nowhere"),
    ):
        with pytest.raises(tilery.InvalidInput, match=message):
            artifact.load(weights=weights)
    with pytest.raises(tilery.InvalidModel, match="not a Tilery weights file"):
        artifact.load(weights="model.tly")


def test_a_damaged_weights_file_is_caught():
    tilery.compile(classifier(), weights="w", weights_limit=1).save("thin.tly")
    contents = Path("w").read_bytes()
    Path("w").write_bytes(contents.replace(TABLE.tobytes(), (TABLE + 1).tobytes()))
    with pytest.raises(tilery.InvalidInput, match="not the one compiled"):
        tilery.load("thin.tly", weights="w", verify_weights=True)
    Path("w").write_bytes(contents[:-30])
    with pytest.raises(tilery.InvalidModel, match="'w'"):
        tilery.load("thin.tly", weights="w")
