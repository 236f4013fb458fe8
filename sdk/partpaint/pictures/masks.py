"""Reads the hole out of a mask, however it was made."""

import math
from collections.abc import Iterable
from typing import Any

import cv2
import numpy as np
from PIL import Image

from partpaint.errors import PartPaintError
from partpaint.framing.host import FLOAT_RANGE
from partpaint.framing.windows import bounding_box
from partpaint.pictures.labels import labels_in
from partpaint.pictures.orientation import upright
from partpaint.pictures.pillow import plain_mode
from partpaint.pictures.residence import on_host
from partpaint.pictures.sides import whole_number

NEARLY_BLACK = 16  # a mask no brighter than this has no shape drawn on it
BRUSH_COLOURS = 8
CHOOSE_ONE = "choose the one to paint with --label N (label= in Python)"


def hole_of(
    mask: Any, size: tuple[int, int],
    *, grow: int = 0, invert: bool = False, label: int | None = None, turn: Image.Transpose | None = None,
) -> np.ndarray:  # fmt: skip
    """A new array of the picture's size: 255 where to paint, 0 elsewhere.

    With a `label`, the shape is where the mask has that value, or a Pillow image that palette index.
    `turn` is what made the picture upright. A mask that lies as the picture was stored is turned too.
    """
    values = _as_channels(mask, keep_indices=label is not None)
    shape = _shape_in(values) if label is None else _labelled(values, whole_number("label", label))
    if turn is not None and not _in_proportion(shape.shape, size) and _in_proportion(shape.shape[::-1], size):
        shape = np.array(Image.fromarray(shape).transpose(turn))
    hole = _fit(shape, size)
    if invert:
        cv2.bitwise_not(hole, dst=hole)
    if grow and (box := bounding_box(hole, grow)):
        distance = cv2.distanceTransform(~hole[box], cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        hole[box] = _white_where(distance <= grow)
    if hole[0, 0] and hole[-1, -1] and hole.all():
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


def _as_channels(mask: Any, keep_indices: bool) -> np.ndarray:
    if isinstance(mask, Image.Image):
        mask = upright(mask)
        values = np.asarray(mask if keep_indices and mask.mode == "P" else plain_mode(mask))
    else:
        values = on_host(mask)
    if values.ndim == 3 and values.shape[0] == 1 and values.shape[2] > 4:
        values = values[0]
    if (
        values.dtype.kind not in "buif"
        or not values.size
        or not (values.ndim == 2 or values.shape[2:] in ((1,), (2,), (3,), (4,)))
    ):
        got = f"{values.dtype} {values.shape}" if values.ndim else f"a {type(mask).__name__}"
        raise PartPaintError(f"a mask must be a Pillow image or numbers of shape (H, W) or (H, W, 1 to 4), not {got}")
    return values if values.ndim == 3 else values[..., None]


def _labelled(mask: np.ndarray, label: int) -> np.ndarray:
    if mask.shape[2] > 2 and (mask[..., 1:3] != mask[..., :1]).any():
        raise PartPaintError(f"the mask is in colour, so it has no label {label}: give its class numbers as grey")
    return _white_where(mask[..., 0] == label)


def _shape_in(mask: np.ndarray) -> np.ndarray:
    has_alpha = mask.shape[2] in (2, 4)
    if has_alpha:
        layer = _as_bytes(mask, _range_of(mask)[1])
        opaque = _bright(layer[..., -1]) > 0
        if opaque.any() and not opaque.all():
            return _white_where(_shape_in_layer(layer[..., :-1], opaque))
    return _shape_in_grey(_brightness(mask[..., : mask.shape[2] - has_alpha]))


def _shape_in_layer(colour: np.ndarray, opaque: np.ndarray) -> np.ndarray:
    brightness = _brightness(colour)
    white, black = opaque & (colour.min(2) > 223), opaque & (brightness < 32)
    if white.any() and white.sum() + black.sum() > 0.9 * opaque.sum():
        return np.asarray(opaque & (brightness > 127))
    # Strokes on a clear layer are the hole. From a solid layer or a photo, the hole was erased.
    return ~opaque if _holds_border(opaque) or _is_photo(colour[opaque]) else opaque


def _is_photo(colours: np.ndarray) -> bool:
    """Strokes are nearly all in a few colours, give or take rounding."""
    sample = colours[:: max(len(colours) // 10_000, 1)] // 4
    counts = np.unique(sample, axis=0, return_counts=True)[1]
    return bool(np.sort(counts)[-BRUSH_COLOURS:].sum() < 0.9 * len(sample))


def _shape_in_grey(values: np.ndarray) -> np.ndarray:
    # The usual masks take a pass or two: read as signed, the bytes from 1 to 127 are the positive ones.
    if values.dtype == bool or (values.dtype == np.uint8 and values.view(np.int8).max() <= 0):
        return _white_where(values)
    low, peak = _range_of(values)
    if _are_scores(values, low, peak):
        return _white_where(values > 0)
    labels = labels_in(values) if peak > 1 else []
    # The lowest is the background. Brightness will do, unless it would lose another.
    if len(labels) < 2 or labels[1] > max(peak / 2, NEARLY_BLACK * _white_for(peak) / 255):
        return _bright(_as_bytes(values, peak))
    if not _holds_border(values <= 0):
        listed = ", ".join(map(str, labels[:12])) + ", ..." * (len(labels) > 12)
        raise PartPaintError(f"the mask holds the labels {listed}, and 0 is not its background: {CHOOSE_ONE}")
    return _white_where(values > 0)


def _are_scores(values: np.ndarray, low: float, peak: float) -> bool:
    """A segmenter's background lies well below zero. Resampling dips below it only a little, and only at edges."""
    return low < FLOAT_RANGE[0] and bool(low < -peak / 2 or np.median(values[values <= 0]) < -peak / 32)


def _range_of(values: np.ndarray) -> tuple[float, float]:
    low, peak = 0.0 if values.dtype.kind == "u" else float(values.min()), float(values.max())
    if not math.isfinite(peak - low):
        raise PartPaintError("the mask has values that are not finite")
    return low, peak


def _white_for(peak: float) -> int:
    return 65535 if peak > 383 else 1 if peak < 1.5 else 255


def _as_bytes(values: np.ndarray, peak: float) -> np.ndarray:
    if values.dtype == np.uint8:
        return values
    positive = np.maximum(values, 0, dtype=np.float32)
    return cv2.convertScaleAbs(positive, alpha=255 / _white_for(peak)).reshape(values.shape)


def _brightness(colour: np.ndarray) -> np.ndarray:
    brightness = colour[..., 0]
    for channel in range(1, colour.shape[2]):
        brightness = np.maximum(brightness, colour[..., channel])
    return brightness


def _holds_border(area: np.ndarray) -> bool:
    return bool(np.concatenate([area[0], area[-1], area[:, 0], area[:, -1]]).mean() > 0.5)


def _bright(values: np.ndarray) -> np.ndarray:
    """Half of the peak is where a feathered or compressed edge was drawn."""
    peak = int(values.max())
    if 1 < peak < NEARLY_BLACK:
        if np.count_nonzero(values[:, 1:] != values[:, :-1]) < np.count_nonzero(values) / 4:
            raise PartPaintError(f"the mask is nearly black (values up to {peak}): if those are labels, {CHOOSE_ONE}")
        return np.zeros(values.shape, np.uint8)  # only noise
    return _above(values, peak // 2)


def _white_where(marked: np.ndarray) -> np.ndarray:
    return _above(marked.view(np.uint8), 0)


def _above(values: np.ndarray, level: int) -> np.ndarray:
    return cv2.threshold(values, level, 255, cv2.THRESH_BINARY)[1]


def _in_proportion(one: tuple[int, ...], other: tuple[int, ...]) -> bool:
    """Whoever scaled one to the other rounded a side by less than a pixel."""
    return abs(one[1] * other[0] - one[0] * other[1]) <= max(*one, *other)


def _fit(hole: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    if hole.shape == size:
        return hole
    (height, width), (mask_height, mask_width) = size, hole.shape
    if not _in_proportion(hole.shape, size):
        turned = "; it may have been drawn on a rotated copy" if hole.shape == size[::-1] else ""
        raise PartPaintError(
            f"the mask is {mask_width}x{mask_height} but the picture is {width}x{height}, "
            f"and their proportions differ{turned}"
        )
    if mask_height > height:  # any trace counts, so that thin lines survive
        return _above(cv2.resize(hole, (width, height), interpolation=cv2.INTER_AREA), 0)
    return _above(cv2.resize(hole, (width, height), interpolation=cv2.INTER_LINEAR), 127)
