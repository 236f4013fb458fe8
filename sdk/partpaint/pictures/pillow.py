"""Pillow images as arrays, and back."""

import numpy as np
from PIL import Image

BAND_PIXELS = 1 << 22


def size_of(picture: Image.Image | np.ndarray) -> tuple[int, int]:
    """Height and width."""
    return (picture.height, picture.width) if isinstance(picture, Image.Image) else picture.shape[:2]


def plain_mode(image: Image.Image) -> Image.Image:
    """The same picture as grey or RGB, with or without alpha."""
    if image.mode.startswith("I") or image.mode == "F":
        return image
    grey = image.mode in ("1", "L", "LA", "La")
    mode = ("L" if grey else "RGB") + ("A" if image.has_transparency_data else "")
    return image if image.mode == mode else image.convert(mode)


def to_array(image: Image.Image) -> np.ndarray:
    """A band at a time: `np.asarray` holds two more copies of the picture while it works."""
    rows = max(1, BAND_PIXELS // max(image.width, 1))
    sample = np.asarray(image.crop((0, 0, 1, 1)))
    pixels = np.empty((image.height, image.width, *sample.shape[2:]), sample.dtype.newbyteorder("="))
    for top in range(0, image.height, rows):
        pixels[top : top + rows] = image.crop((0, top, image.width, min(top + rows, image.height)))
    return pixels
