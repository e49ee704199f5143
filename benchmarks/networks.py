"""Small networks made of the layers that the well-known classifiers lack. Runs beside export.py."""

from torch import nn

Network = tuple[nn.Module, tuple[int, ...]]  # with the shape of its input


def dilated() -> Network:
    """A segmentation head."""
    layers = [nn.Conv2d(128, 128, 3, padding=rate, dilation=rate) for rate in (2, 4, 8, 16)]
    return with_relus(*layers, nn.Conv2d(128, 21, 1)), (1, 128, 65, 65)


def transposed() -> Network:
    """An image generator."""
    layers = [nn.ConvTranspose2d(width, width // 2, 4, 2, 1) for width in (512, 256, 128, 64)]
    return with_relus(*layers, nn.Conv2d(32, 3, 3, padding=1)), (1, 512, 8, 8)


def waveform() -> Network:
    """A speech encoder, of one-dimensional convolutions."""
    layers = [nn.Conv1d(256, 256, size, stride) for size, stride in ((3, 2), (3, 2), (5, 1), (3, 1), (2, 2))]
    return with_relus(nn.Conv1d(1, 256, 10, 5), *layers), (1, 1, 16000)


def odd_channels() -> Network:
    """What pruning leaves."""
    return with_relus(
        nn.Conv2d(3, 19, 3, 2, 1),
        nn.Conv2d(19, 37, 3, 1, 1),
        nn.Conv2d(37, 37, 3, 2, 1, groups=37),
        nn.Conv2d(37, 101, 1),
        nn.Conv2d(101, 75, 3, 2, 1),
        nn.Conv2d(75, 131, 3, 1, 1),
    ), (1, 3, 199, 151)


def one_row() -> Network:
    """A perceptron on one sample, which reads each weight once."""
    return with_relus(nn.Linear(1024, 4096), nn.Linear(4096, 2048), nn.Linear(2048, 1000)), (1, 1024)


def with_relus(*layers: nn.Module) -> nn.Module:
    return nn.Sequential(*[module for layer in layers for module in (layer, nn.ReLU())][:-1])


NETWORKS = {make.__name__: make for make in (dilated, transposed, waveform, odd_channels, one_row)}
