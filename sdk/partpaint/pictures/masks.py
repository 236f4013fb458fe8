"""Reads the hole out of a mask, however it was made."""

from collections.abc import Iterable
from typing import Any

import cv2
import numpy as np
from PIL import Image

from partpaint.errors import PartPaintError
from partpaint.framing.windows import bounding_box
from partpaint.pictures.pillow import plain_mode
from partpaint.pictures.residence import on_host

NEARLY_BLACK = 16  # a mask no brighter than this has no shape drawn on it


def hole_of(mask: Any, size: tuple[int, int], *, grow: int = 0, invert: bool = False) -> np.ndarray:
    """A new array of the picture's size: 255 where to paint, 0 elsewhere."""
    hole = _fit(_shape_in(_as_channels(mask)), size)
    if invert:
        cv2.bitwise_not(hole, dst=hole)
    if grow and (box := bounding_box(hole, grow)):
        distance = cv2.distanceTransform(~hole[box], cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        hole[box] = (distance <= grow).view(np.uint8) * np.uint8(255)
    if hole[0].all() and hole.all():
        raise PartPaintError(
            "the mask covers the whole picture, so nothing is left to paint from: white is painted"
            + (", and --grow widens it" if grow else "")
            + "; if yours is the other way round, use --invert (invert=True in Python)"
        )
    return hole


def boxes_mask(boxes: Iterable[tuple[int, int, int, int]], size: tuple[int, int]) -> np.ndarray:
    """Each box is x, y, width, height."""
    mask = np.zeros(size, bool)
    for x, y, width, height in boxes:
        inside = mask[max(y, 0) : max(y + height, 0), max(x, 0) : max(x + width, 0)]
        if not inside.size:
            raise PartPaintError(f"the box {x},{y},{width},{height} lies outside the {size[1]}x{size[0]} picture")
        inside[...] = True
    return mask


def transparent_area(alpha: np.ndarray) -> np.ndarray:
    """Soft edges count, or they would be left as a see-through ring."""
    return np.asarray(alpha < (1 if alpha.dtype.kind == "f" else np.iinfo(alpha.dtype).max))


def _as_channels(mask: Any) -> np.ndarray:
    values = np.asarray(plain_mode(mask)) if isinstance(mask, Image.Image) else on_host(mask)
    if values.ndim == 3 and values.shape[0] == 1 and values.shape[2] > 4:
        values = values[0]
    if (
        values.dtype.kind not in "buif"
        or not values.size
        or not (values.ndim == 2 or values.shape[2:] in ((1,), (2,), (3,), (4,)))
    ):
        got = f"{values.dtype} {values.shape}" if values.ndim else f"a {type(mask).__name__}"
        raise PartPaintError(f"a mask must be a Pillow image or numbers of shape (H, W) or (H, W, 1 to 4), not {got}")
    if values.dtype == bool:
        values = values.view(np.uint8)
    elif values.dtype != np.uint8:
        low, top = float(values.min()), float(values.max())
        if not np.isfinite([low, top]).all():
            raise PartPaintError("the mask has values that are not finite")
        white = 65535 if top > 383 else 1 if top < 1.5 else 255
        values = (np.maximum(values, 0) if low < 0 else values).astype(np.float32, copy=False)
        values = cv2.convertScaleAbs(values, alpha=255 / white).reshape(values.shape)
    return np.atleast_3d(values)


def _shape_in(mask: np.ndarray) -> np.ndarray:
    has_alpha = mask.shape[2] in (2, 4)
    brightness = mask[..., 0]
    for channel in range(1, mask.shape[2] - has_alpha):
        brightness = np.maximum(brightness, mask[..., channel])
    if has_alpha:
        opaque = _bright(mask[..., -1]) > 0
        if opaque.any() and not opaque.all():
            return _shape_in_layer(mask[..., :-1], brightness, opaque).view(np.uint8) * np.uint8(255)
    return _bright(brightness)


def _shape_in_layer(colour: np.ndarray, brightness: np.ndarray, opaque: np.ndarray) -> np.ndarray:
    white, black = opaque & (colour.min(2) > 223), opaque & (brightness < 32)
    if white.any() and white.sum() + black.sum() > 0.9 * opaque.sum():
        return np.asarray(opaque & (brightness > 127))
    # Strokes on a clear layer, or a shape erased from a solid one: the background holds the border.
    border = np.concatenate([opaque[0], opaque[-1], opaque[:, 0], opaque[:, -1]])
    return ~opaque if border.mean() > 0.5 else opaque


def _bright(values: np.ndarray) -> np.ndarray:
    """Half of the peak is where a feathered or compressed edge was drawn."""
    peak = int(values.max())
    if 1 < peak < NEARLY_BLACK:
        if np.count_nonzero(values[:, 1:] != values[:, :-1]) < np.count_nonzero(values) / 4:
            raise PartPaintError(
                f"the mask is nearly black (values up to {peak}): if those are labels, make the ones to paint white"
            )
        return np.zeros(values.shape, np.uint8)  # only noise
    return _above(values, peak // 2)


def _above(values: np.ndarray, level: int) -> np.ndarray:
    return cv2.threshold(values, level, 255, cv2.THRESH_BINARY)[1]


def _fit(hole: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    if hole.shape == size:
        return hole
    (height, width), (mask_height, mask_width) = size, hole.shape
    # Whoever scaled it rounded one side by less than a pixel.
    if abs(mask_width * height - mask_height * width) > max(height, width, mask_height, mask_width):
        turned = "; it may have been drawn on a rotated copy" if hole.shape == size[::-1] else ""
        raise PartPaintError(
            f"the mask is {mask_width}x{mask_height} but the picture is {width}x{height}, "
            f"and their proportions differ{turned}"
        )
    if mask_height > height:  # any trace counts, so that thin lines survive
        return _above(cv2.resize(hole, (width, height), interpolation=cv2.INTER_AREA), 0)
    return _above(cv2.resize(hole, (width, height), interpolation=cv2.INTER_LINEAR), 127)
