from pathlib import Path

import pytest

import tilery
from engines import measure
from models import MODELS, TOLERANCE, relative_error


@pytest.mark.models
@pytest.mark.parametrize("name", MODELS)
def test_matches_onnx_runtime(name: str) -> None:
    model = MODELS[name]
    source: Path = model.fetch()
    expected = measure("onnxruntime", source, model.inputs(), threads=1, seconds=0).outputs
    artifact = tilery.compile(source, dims=model.dims)
    for threads in 1, 2:
        assert relative_error(artifact.load(threads=threads).run(model.inputs()), expected) < TOLERANCE
