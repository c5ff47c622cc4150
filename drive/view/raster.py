"""The layers of a raster observation, laid over each other as one coloured picture."""

import base64
import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor

from drive.drawing.style import COLORS

# From the bottom up, each layer's colours with the least shade that gets them.
_LAYERS = {
    "surface": {1: "driveway", 255: "asphalt"},
    "lanes": {1: "driveway"},
    "lines": {1: "zebra", 255: "kerb"},
    "route": {1: "agent"},
    "stop_lines": {1: "green", 128: "white", 192: "amber", 255: "red"},
    "objects": {1: "followed", 160: "seen_object", 224: "cyclist", 255: "pedestrian"},
}
_NAMES = ["outline", *{name: None for colors in _LAYERS.values() for name in colors.values()}]
_PALETTE = bytes(part for name in _NAMES for part in ImageColor.getrgb(COLORS[name]))


def as_pngs(pictures: NDArray[np.uint8], layers: tuple[str, ...]) -> list[str]:
    """A PNG in base 64 for each of [pictures, layers, rows, columns]. Velocities are left out."""
    indices = np.zeros_like(pictures[:, 0])
    for layer, colors in _LAYERS.items():
        for least, name in colors.items():
            indices[pictures[:, layers.index(layer)] >= least] = _NAMES.index(name)
    return [_png(picture) for picture in indices]


def _png(indices: NDArray[np.uint8]) -> str:
    image, file = Image.fromarray(indices), io.BytesIO()
    image.putpalette(_PALETTE)
    image.save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()
