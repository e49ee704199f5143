"""`torch.compile(model, backend="tilery")`."""

import pytest
import torch
import torchvision
import transformers
from torch import nn

import tilery
from tilery import _torch_backend


@pytest.fixture(autouse=True)
def artifacts(monkeypatch):
    """Those that the test has compiled so far."""
    made = []

    def compile_and_keep(*arguments, **options):
        made.append(tilery.compile(*arguments, **options))
        return made[-1]

    monkeypatch.setattr(_torch_backend, "compile", compile_and_keep)
    torch.compiler.reset()
    torch.manual_seed(0)
    with torch.no_grad():
        yield made


def compiled(function, **options):
    return torch.compile(function, backend="tilery", **options)


def test_a_classifier_has_its_weights_inside_and_takes_any_batch(artifacts) -> None:
    net = torchvision.models.resnet18()
    net(torch.randn(4, 3, 64, 64))  # for real statistics
    fast = compiled(net.eval())
    for batch in 2, 3, 5:
        x = torch.randn(batch, 3, 64, 64)
        torch.testing.assert_close(fast(x), net(x), atol=1e-4, rtol=1e-4)
    assert [len(artifact.inputs) for artifact in artifacts] == [1, 1]


def test_a_transformer_is_compiled_once_for_all_sizes(artifacts) -> None:
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 48}
    net = transformers.BertModel(transformers.BertConfig(**sizes)).eval()
    fast = compiled(net, dynamic=True)
    for shape in (2, 7), (3, 12):
        ids = torch.randint(1000, shape)
        torch.testing.assert_close(dict(fast(ids)), dict(net(ids)))
    assert len(artifacts) == 1


def test_other_weights_and_changed_weights_are_noticed(artifacts) -> None:
    x, first, second = torch.randn(2, 4), nn.Linear(4, 3), nn.Linear(4, 3)
    fast = compiled(lambda net: net(x))
    for net in first, second, first:
        torch.testing.assert_close(fast(net), net(x))
    assert len(artifacts) == 2
    for _ in range(4):
        first.bias += 1
        torch.testing.assert_close(fast(first), first(x))
    assert [len(artifact.inputs) for artifact in artifacts[2:]] == [1, 2]


def test_numbers_and_sizes_cross_a_graph_break() -> None:
    def function(x, count, scale):
        half = x.shape[0] // 2
        y = x * scale + count
        torch._dynamo.graph_break()
        return y[:half].sum(), half

    fast = compiled(function, dynamic=True)
    for arguments in (torch.randn(6), 3, 0.5), (torch.randn(9), 4, 0.5), (torch.randn(9), 4, 1.5):
        torch.testing.assert_close(fast(*arguments), function(*arguments))


def test_types_that_numpy_lacks_and_results_that_repeat() -> None:
    def function(x, unused, y):
        total = x + y
        return total, total.clone(), x.clone(), total > 0

    x = torch.randn(3, 4).bfloat16()
    with torch.inference_mode():
        torch.testing.assert_close(compiled(function)(x, x, x.T[:, 0]), function(x, x, x.T[:, 0]))


def test_autocast_gives_the_types_that_pytorch_expects() -> None:
    net, x = nn.Linear(4, 3), torch.randn(2, 4)
    with torch.autocast("cpu", torch.bfloat16):
        torch.testing.assert_close(compiled(net)(x), net(x))


def test_the_advice_on_the_fast_path_of_attention_works(request) -> None:
    net, x = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True).eval(), torch.randn(2, 5, 16)
    with pytest.raises(tilery.Unsupported, match=r"set_fastpath_enabled\(False\)"):
        compiled(net)(x)
    request.addfinalizer(lambda: torch.backends.mha.set_fastpath_enabled(True))
    torch.backends.mha.set_fastpath_enabled(False)
    torch.testing.assert_close(compiled(net)(x), net(x))


def test_options_reach_the_compiler(tmp_path) -> None:
    compiled(lambda x: x.exp(), options={"dump": tmp_path})(torch.ones(3))
    assert any(tmp_path.iterdir())


def test_training_is_refused() -> None:
    with torch.enable_grad(), pytest.raises(tilery.Unsupported, match=r"no gradients.*no_grad"):
        compiled(nn.Linear(2, 2))(torch.ones(2))
    with pytest.raises(tilery.Unsupported, match="training mode"):
        compiled(nn.Sequential(nn.BatchNorm1d(2)))(torch.randn(3, 2))
    with pytest.raises(tilery.Unsupported, match=r"random numbers.*eval"):
        compiled(nn.Sequential(nn.Dropout()))(torch.ones(2))
