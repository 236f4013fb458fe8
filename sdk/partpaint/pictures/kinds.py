"""Converts between depths and numbers of channels."""

from typing import Any

import numpy as np
from PIL import Image

from partpaint.framing.host import white_of


def common_kind(arrays: list[Any]) -> tuple[np.dtype, int]:
    """The least depth and channels that hold each of these [H, W, C] arrays without loss."""
    channels = [array.shape[2] for array in arrays]
    colours, alpha = 3 if max(channels) > 2 else 1, any(count % 2 == 0 for count in channels)
    return np.result_type(*(array.dtype for array in arrays)), colours + alpha


def as_kind(pixels: np.ndarray, dtype: np.dtype, channels: int) -> np.ndarray:
    """Grey may become colour, and alpha be added or dropped."""
    if pixels.dtype != dtype:
        scaled = pixels * np.result_type(dtype, np.float32).type(white_of(dtype) / white_of(pixels.dtype))
        pixels = (scaled if dtype.kind == "f" else scaled.round().clip(0, white_of(dtype))).astype(dtype)
    if pixels.shape[2] == channels:
        return pixels
    converted = np.full((*pixels.shape[:2], channels), white_of(dtype), dtype)
    converted[..., : 3 if channels > 2 else 1] = pixels[..., : 3 if pixels.shape[2] > 2 else 1]
    if channels % 2 == pixels.shape[2] % 2 == 0:
        converted[..., -1] = pixels[..., -1]
    return converted


def as_rgb8(picture: np.ndarray | Image.Image) -> np.ndarray:
    pixels = np.asarray(picture.convert("RGB")) if isinstance(picture, Image.Image) else np.atleast_3d(picture)
    return as_kind(pixels, np.dtype(np.uint8), 3)
