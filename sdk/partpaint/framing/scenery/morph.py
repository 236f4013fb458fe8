"""Lets one photo's colours turn into another's across the whole of a gap, not at a line in its middle.

Both are moved halfway towards each other, row by row. Pieces are fitted in that state, and are then moved back, the
more so the nearer they are to either photo.
"""

import cv2
import numpy as np


def colour_shift(thumbnails: list[np.ndarray], unwanted: list[np.ndarray], axis: int, unit: int) -> np.ndarray:
    """What takes the first photo halfway to the second: a colour for each row, or one for all above and below."""
    if len(thumbnails) == 1:
        return np.zeros((1, 1, 3), np.float32)
    first, second = (
        np.ma.array(colours, mask=np.dstack([mask > 0.5] * 3))
        for colours, mask in zip(thumbnails, unwanted, strict=True)
    )
    if axis:
        # Over all that pieces come from. At the edges alone, a hill facing sky would pass for a change of light.
        rows = np.ma.median(second, 1) - np.ma.median(first, 1)
        return cv2.GaussianBlur(rows.filled(0)[:, None] / 2, (0, 0), unit / 16, borderType=cv2.BORDER_REPLICATE)
    step = second[: unit // 4].mean((0, 1)) - first[-(unit // 4) :].mean((0, 1))
    return step.filled(0).astype(np.float32)[None, None] / 2


def progress(places: np.ndarray) -> np.ndarray:
    """How far the change has gone, at shares of the gap."""
    places = places.clip(0, 1)
    return (places + places**2 * (3 - 2 * places)) / 2
