import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import pytest

import tilery
from programs import STRICT_CC
from samples import Arrays, classifier


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--target", help="what the tests that name no target compile for, such as vulkan")


@pytest.fixture(autouse=True)
def _target(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> Iterator[None]:
    spelling = request.config.getoption("--target")
    if spelling:
        monkeypatch.setenv("CC", STRICT_CC)
    with tilery.Target(spelling) if spelling else contextlib.nullcontext():
        yield


def pytest_sessionfinish(session: pytest.Session) -> None:
    """Under `make test ALL=1`, only a reason that starts with "hardware:" excuses a skip."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if not os.environ.get("TILERY_FAIL_ON_SKIP") or reporter is None:
        return
    if any("Skipped: hardware:" not in str(report.longrepr) for report in reporter.stats.get("skipped", [])):
        reporter.write_line("\nA test was skipped for want of something other than hardware.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def artifact() -> tilery.Artifact:
    return tilery.compile(classifier(), dims={"batch": 3})


@pytest.fixture
def inputs() -> Arrays:
    return {"x": np.random.default_rng(1).standard_normal((3, 20), np.float32), "ids": np.array([4, 0, -1])}


@pytest.fixture
def folder(
    tmp_path: Path, artifact: tilery.Artifact, inputs: Arrays, monkeypatch: pytest.MonkeyPatch
) -> Path:
    """The working folder, with a space in its name, holding model.onnx, model.tly and in.npz."""
    path = tmp_path / "a folder"
    path.mkdir()
    monkeypatch.chdir(path)
    onnx.save(classifier(), "model.onnx")
    artifact.save("model.tly")
    np.savez("in.npz", **inputs)
    return path
