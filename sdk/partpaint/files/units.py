"""Paints a float picture whose values are in units of its own, such as metres, and not in 0 to 1."""

from collections.abc import Callable

import numpy as np

from partpaint.errors import PartPaintError
from partpaint.framing.host import FLOAT_RANGE
from partpaint.pictures.sides import Sides

HEADROOM = 0.1  # of the range, at each end: a summit inside the hole is higher than all that is known


def is_in_own_units(values: np.ndarray) -> bool:
    """Values that are not a number count for nothing."""
    return values.dtype.kind == "f" and bool(((values < FLOAT_RANGE[0]) | (values > FLOAT_RANGE[1])).any())


def paint_floats(
    pixels: np.ndarray, hole: np.ndarray | None, sides: Sides, no_data: float | None,
    paint: Callable[[np.ndarray, np.ndarray | None], np.ndarray],
) -> np.ndarray:  # fmt: skip
    """`paint` fills a hole in a picture in 0 to 1, or extends it by `sides` if the hole is None.

    Missing values outside the hole are not painted from, and stay missing.
    """
    count = 3 if np.atleast_3d(pixels).shape[2] > 2 else 1  # alpha has no units
    colours = np.atleast_3d(pixels)[..., :count]
    kept = np.ones(pixels.shape[:2], bool) if hole is None else hole == 0
    missing = kept & (~np.isfinite(colours) | (colours == no_data)).any(2)
    if not (known := colours[kept & ~missing]).size:
        raise PartPaintError("the picture has no values to paint from")
    low, span = 0.0, 1.0
    if is_in_own_units(known):
        span = (float(known.max()) - float(known.min())) / (1 - 2 * HEADROOM)
        low = float(known.min()) - HEADROOM * span

    scaled = pixels.astype(np.float32)
    with np.errstate(over="ignore"):  # only in what is unknown
        np.atleast_3d(scaled)[..., :count] = (colours.astype(np.float64) - low) / (span or 1)
    if missing.any():
        scaled = paint(scaled, missing | ~kept)
    if hole is None or not missing.any():
        scaled = paint(scaled, hole)

    painted = scaled.astype(pixels.dtype)
    np.atleast_3d(painted)[..., :count] = np.atleast_3d(scaled)[..., :count] * np.float64(span) + low
    painted[sides.inner(*kept.shape)][kept] = pixels[kept]
    return painted
