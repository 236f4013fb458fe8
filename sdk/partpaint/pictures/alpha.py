"""Transparency in and around a hole."""

import cv2
import numpy as np

from partpaint.framing.frame import Pixels, nearest_zero
from partpaint.framing.windows import bounding_box
from partpaint.pictures.residence import on_host


def continue_alpha(alpha: Pixels, hole: np.ndarray) -> np.ndarray:
    """Gives each pixel of the hole the alpha of the nearest one outside it.

    Returns the pixels that must not be painted from: the hole, and those that cannot be seen.
    """
    box = bounding_box(hole, 1)
    if box is None:
        return hole
    values = on_host(alpha)
    near, inside = values[box].copy(), hole[box]
    rim = near[cv2.dilate(inside, np.ones((3, 3), np.uint8)) > inside]
    if rim.min() == rim.max():
        np.copyto(near, rim[0], where=inside > 0)
    else:
        near = nearest_zero(inside, near)
    alpha[box] = near
    unknown = (values == 0).view(np.uint8)
    unknown *= 255
    unknown |= hole
    return hole if unknown.all() else unknown
