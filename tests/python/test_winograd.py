"""Winograd's convolution against ONNX Runtime's direct one."""

import numpy as np
import onnx
import pytest

from op_harness import run_onnxruntime
from random_networks import Network, assert_close, compiled, kernel_names
from samples import cli


def random_convolution(seed):
    net = Network(seed)
    window = net.pick((3, 3), (3, 3), (3, 3), (5, 5), (3, 5), (3,), (5,))
    sizes = [net.between(14, 45) if len(window) == 2 else net.between(200, 500) for _ in window]
    inputs, outputs = net.pick(64, 67, 96, 128), net.pick(64, 75, 80, 128)
    x = net.input(net.pick(1, 1, 2, 3), inputs, *sizes, symbolic=net.pick((), (), (0,), (0, 2, 3)))
    pads = [net.between(0, 3) for _ in window * 2]
    return net, net.conv(x, inputs, outputs, window, pads=pads), window


def uses_winograd(artifact):
    return any("winograd" in name for name in kernel_names(artifact))


@pytest.mark.parametrize("seed", range(24))
def test_random_sizes_and_padding(seed):
    net, y, _ = random_convolution(seed)
    model = net.model(net.activate(y))
    artifact = compiled(model)
    assert uses_winograd(artifact)
    [expected] = run_onnxruntime(model, net.inputs)
    for threads in 1, 3:
        assert_close(*artifact.load(threads=threads).run(net.inputs).values(), expected)


@pytest.mark.parametrize("seed", range(8))
def test_dilation(seed):
    net = Network(seed)
    window = net.pick((3, 3), (3, 3), (3,))
    sizes = [net.between(36, 50) if len(window) == 2 else net.between(300, 500) for _ in window]
    x = net.input(net.pick(1, 2), 67, *sizes, symbolic=net.pick((), (0,)))
    dilations = [net.between(1, 3) for _ in window[1:]] + [net.between(2, 4)]
    pads = [net.between(0, 5) for _ in window * 2]
    model = net.model(net.activate(net.conv(x, 67, 80, window, dilations=dilations, pads=pads)))
    artifact = compiled(model)
    assert uses_winograd(artifact)
    assert_close(*artifact.load().run(net.inputs).values(), *run_onnxruntime(model, net.inputs))


def test_symbolic_sizes_down_to_nothing():
    net = Network(0)
    model = net.model(net.conv(net.input(1, 32, 1, 1, symbolic=(0, 2, 3)), 32, 32, (3, 3), pads=[1] * 4))
    artifact = compiled(model)
    assert uses_winograd(artifact)
    loaded = artifact.load()
    for batch, height, width in (1, 1, 1), (2, 2, 9), (1, 5, 4), (1, 150, 131):
        inputs = {"x0": net.rng.standard_normal((batch, 32, height, width), np.float32)}
        assert_close(*loaded.run(inputs).values(), *run_onnxruntime(model, inputs))
    assert loaded.run({"x0": np.zeros((0, 32, 4, 4), np.float32)})["Conv0"].shape == (0, 32, 4, 4)


@pytest.mark.parametrize("seed", range(6))
def test_what_is_not_finite_spreads_only_across_its_tiles(seed):
    net, y, window = random_convolution(seed)
    x = net.inputs["x0"]
    for special in np.nan, np.inf, -np.inf:
        x[tuple(net.between(0, size - 1) for size in x.shape)] = special
    model = net.model(y)
    [expected] = run_onnxruntime(model, net.inputs)
    [actual] = compiled(model).load().run(net.inputs).values()

    near = ~np.isfinite(expected)
    assert not np.isfinite(actual[near]).any()
    for axis in range(2, 2 + len(window)):
        near = np.any([np.roll(near, shift, axis) for shift in range(-3, 4)], axis=0)
    assert_close(actual[~near], expected[~near])

    direct = compiled(model, winograd=False)
    assert not uses_winograd(direct)
    assert_close(*direct.load().run(net.inputs).values(), expected)


@pytest.mark.parametrize("attributes", [{"strides": [2, 1]}, {"dilations": [11, 11]}, {"group": 2}])
def test_other_convolutions_stay_direct(attributes):
    net = Network(0)
    model = net.model(net.conv(net.input(1, 64, 30, 30), 64, 64, (3, 3), **attributes))
    artifact = compiled(model)
    assert not uses_winograd(artifact)
    assert_close(*artifact.load().run(net.inputs).values(), *run_onnxruntime(model, net.inputs))


def test_inspect_marks_it_and_a_flag_turns_it_off(tmp_path):
    net, source, artifact = Network(0), tmp_path / "m.onnx", tmp_path / "m.tly"
    onnx.save(net.model(net.conv(net.input(1, 64, 30, 30), 64, 64, (3, 3))), source)

    def inspected(*flags):
        cli("compile", source, "-o", artifact, *flags)
        return cli("inspect", artifact).stdout

    assert "winograd_conv on cpu0: Conv0" in inspected()
    direct = inspected("--no-winograd")
    assert "winograd: off" in direct
    assert "winograd_conv" not in direct
