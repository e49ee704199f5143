"""Real photographs, as ImageNet classifiers take them. scikit-image ships them, so nothing is downloaded."""

import numpy as np
from numpy.typing import NDArray
from skimage import color, data, transform

Image = NDArray[np.float32]

SIDE = 224
# Of the shorter side, after the usual resizing to 256 pixels.
CENTRAL_SHARE = SIDE / 256
MEAN = np.array([0.485, 0.456, 0.406])
DEVIATION = np.array([0.229, 0.224, 0.225])


def _originals() -> dict[str, NDArray[np.uint8]]:
    images = {
        "astronaut": data.astronaut(),
        "cameraman": data.camera(),
        "cat": data.chelsea(),
        "clock": data.clock(),
        "coffee": data.coffee(),
        "coins": data.coins(),
        "motorcycle": data.stereo_motorcycle()[0],
        "rocket": data.rocket(),
    }
    return {name: image if image.ndim == 3 else color.gray2rgb(image) for name, image in images.items()}


def _crop(image: NDArray[np.uint8], share: float, down: float = 0.5, across: float = 0.5) -> Image:
    """A square of that share of the shorter side, normalised, and with its channels first."""
    height, width, _ = image.shape
    side = round(share * min(height, width))
    top, left = round(down * (height - side)), round(across * (width - side))
    pixels = transform.resize(image[top : top + side, left : left + side], (SIDE, SIDE))
    return np.ascontiguousarray(((pixels - MEAN) / DEVIATION).transpose(2, 0, 1), np.float32)


def photographs() -> dict[str, Image]:
    """The middle of each, in the shape [1, 3, 224, 224]."""
    return {name: _crop(image, CENTRAL_SHARE)[None] for name, image in _originals().items()}


def calibration_images() -> Image:
    """Four mirrored, seeded crops of each photograph, in the shape [32, 3, 224, 224].

    None is an image of `photographs`, but with so few photographs they show the same scenes. So agreement on
    those is a check of the quantiser, and no measure of accuracy on unseen pictures.
    """
    rng = np.random.default_rng(0)
    crops = [
        _crop(image[:, ::-1], share, rng.uniform(), rng.uniform())
        for image in _originals().values()
        for share in (0.5, 0.65, 0.8, 1.0)
    ]
    return np.stack(crops)
