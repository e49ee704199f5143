"""`tilery.compile` on PyTorch's modules."""

import importlib
import subprocess
import sys

import pytest
import torch
from torch import nn

import tilery
from pages import run_page


class Function(nn.Module):
    def __init__(self, function) -> None:
        super().__init__()
        self.function = function
        self.eval()

    def forward(self, x):
        return self.function(x)


def test_importing_tilery_leaves_pytorch_alone() -> None:
    code = "import sys, tilery; tilery.ops; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_page(tmp_path, monkeypatch) -> None:
    monkeypatch.chdir(tmp_path)
    importlib.import_module("tilery._torch_backend")  # a checkout has no entry point
    page = run_page("pytorch.md")
    assert page["artifact"].inputs == (("input", "float32", ("batch", 3, 32, 32)),)
    with torch.no_grad():
        expected = page["net"](page["images"])
    torch.testing.assert_close(page["scores"], expected)
    torch.testing.assert_close(page["same_scores"], expected)


def test_arguments_and_results_keep_their_names() -> None:
    class Masked(nn.Module):
        def forward(self, values, mask):
            return {"mul": values.sum(1), "kept": values * mask, "again": values}

    inputs = {"values": torch.randn(3, 5), "mask": torch.rand(3, 5) > 0.5}
    sizes = {0: "rows", 1: "columns"}
    artifact = tilery.compile(
        Masked().eval(), example_inputs=inputs, dynamic_shapes={"values": sizes, "mask": sizes}
    )
    for rows in 1, 7:
        inputs = {"values": torch.randn(9, rows).T, "mask": torch.rand(rows, 9) > 0.5}
        outputs = {name: torch.from_dlpack(array) for name, array in artifact.load().run(inputs).items()}
        torch.testing.assert_close(outputs, Masked()(**inputs))


def test_a_size_that_takes_the_other_branch_is_refused() -> None:
    module = Function(lambda x: x + 1 if x.shape[0] > 4 else x - 1)
    options = {"example_inputs": torch.zeros(6), "dynamic_shapes": {"x": {0: "n"}}}
    model = tilery.compile(module, **options).load()
    assert model.run({"x": torch.zeros(5)})["output"].tolist() == [1] * 5
    with pytest.raises(tilery.InvalidInput, match="'n'"):
        model.run({"x": torch.zeros(4)})
    with pytest.raises(tilery.InvalidInput, match="holds only where 'n' is from 5"):
        tilery.compile(module, dims={"n": (1, 8)}, **options)


@pytest.mark.parametrize(
    ("condition", "example"),
    [
        (lambda n: n % 2 == 0, 6),
        (lambda n: n % 2 == 0, 7),
        (lambda n: (n // 3 + 1) % 2 == 1, 7),
        (lambda n: (2 * n - 9) % 5 > 1, 6),
    ],
)
@pytest.mark.parametrize("taken", [lambda x: x + 1, lambda x: x], ids=["computed", "returned"])
def test_a_run_checks_a_branch_that_no_range_describes(condition, example: int, taken) -> None:
    is_taken = condition(example)
    module = Function(lambda x: taken(x) if bool(condition(x.shape[0])) == is_taken else x - 1)
    model = tilery.compile(module, example_inputs=torch.zeros(example), dynamic_shapes={"x": {0: "n"}}).load()
    assert model.outputs[0].shape == ("n",)
    for size in range(14):
        x = torch.randn(size)
        if condition(size) == is_taken:
            torch.testing.assert_close(torch.from_dlpack(model.run({"x": x})["output"]), module(x))
        else:
            with pytest.raises(tilery.InvalidInput, match=r"holds only for sizes where .*Mod.*\bn\b"):
                model.run({"x": x})


@pytest.mark.parametrize("condition", [lambda n, m: n > m, lambda n, m: n * m > 20, lambda n, m: n != 4])
def test_a_run_checks_a_branch_on_two_sizes(condition) -> None:
    module = Function(lambda x: x + 1 if condition(*x.shape) else x - 1)
    options = {"example_inputs": torch.zeros(7, 3), "dynamic_shapes": {"x": {0: "n", 1: "m"}}}
    model = tilery.compile(module, **options).load()
    assert torch.from_dlpack(model.run({"x": torch.zeros(9, 8)})["output"]).sum() == 72
    with pytest.raises(tilery.InvalidInput, match="holds only for sizes where"):
        model.run({"x": torch.zeros(4, 5)})


def test_what_pytorch_assumes_of_strides_refuses_no_size() -> None:
    conv = nn.Conv2d(3, 4, 3, 2)
    module = Function(lambda x: conv(x).permute(0, 2, 3, 1).relu().contiguous())
    sizes = {"x": {0: "n", 2: "h", 3: "w"}}
    model = tilery.compile(module, example_inputs=torch.zeros(2, 3, 12, 9), dynamic_shapes=sizes).load()
    for x in torch.randn(1, 3, 3, 3), torch.randn(40, 3, 4, 99):
        torch.testing.assert_close(torch.from_dlpack(model.run({"x": x})["output"]), module(x).detach())


def test_only_compile_takes_a_module(tmp_path) -> None:
    with pytest.raises(tilery.InvalidInput, match="only compile takes a PyTorch module"):
        tilery.emit(nn.ReLU().eval(), tmp_path / "out", "c")
    with pytest.raises(tilery.InvalidInput, match="only compile takes a PyTorch module"):
        tilery.tune(nn.ReLU().eval(), tmp_path / "db.jsonl")


def test_a_size_that_the_module_fixes_cannot_be_symbolic() -> None:
    with pytest.raises(tilery.Unsupported, match="static shape of 2"):
        tilery.compile(
            Function(lambda x: x.reshape(6)), example_inputs=torch.ones(2, 3), dynamic_shapes=({0: "n"},)
        )


@pytest.mark.parametrize(
    ("module", "examples", "error", "message"),
    [
        (nn.Dropout(), torch.ones(2), tilery.InvalidInput, r"training mode.*\.eval\(\)"),
        (nn.ReLU().eval(), None, tilery.InvalidInput, "needs example_inputs"),
        ("model.onnx", torch.ones(2), tilery.InvalidInput, "are for a torch.nn.Module"),
        (Function(lambda x: x.add_(1) * 2), torch.ones(2), tilery.Unsupported, "writes to 'x'"),
        (Function(lambda x: x if x.sum() > 0 else -x), torch.ones(2), tilery.Unsupported, "data-dependent"),
        (Function(torch.randn_like), torch.ones(2), tilery.Unsupported, "draws random numbers"),
        (Function(torch.linalg.eigvalsh), torch.eye(2), tilery.Unsupported, "cannot export.*eigh"),
    ],
)
def test_what_cannot_be_compiled_says_why(module, examples, error, message) -> None:
    with pytest.raises(error, match=message):
        tilery.compile(module, example_inputs=examples)
