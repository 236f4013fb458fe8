"""A frame at the two reduced sizes on which all decisions are made. Neither shows what is under the mask."""

import math
from functools import cached_property

import cv2
import numpy as np

from partpaint.framing.frame import Pixels
from partpaint.framing.windows import Box, bounding_box
from partpaint.video.resampling import Region, padded, shrink

THUMBNAIL_PIXELS = 480 * 270  # about the most
RING = 5  # cells around the hole that are compared
SEAM = 2.0  # cells into the hole over which any step at its edge is smoothed away


class Hole(Region):
    """What can be worked out from a mask alone. A cell is two thumbnail pixels square."""

    def __init__(self, mask: np.ndarray) -> None:
        super().__init__(mask)
        self.scale = math.ceil(math.sqrt(mask.size / THUMBNAIL_PIXELS))
        self.cell = 2 * self.scale
        self.in_thumbnail = _any_in(padded(mask, self.cell), self.scale)
        self.cells = _any_in(self.in_thumbnail.view(np.uint8), 2)

    @cached_property
    def distance(self) -> np.ndarray:
        """Of each cell from the hole, in cells."""
        return cv2.distanceTransform((~self.cells).view(np.uint8), cv2.DIST_L2, 3)

    @cached_property
    def seam(self) -> np.ndarray:
        """For each cell, a weight that falls from 1 at the hole's edge to 0 inside."""
        depth = cv2.distanceTransform(self.cells.view(np.uint8), cv2.DIST_L2, 3)
        return np.asarray(np.exp(-(depth - 1).clip(0, 20 * SEAM) / SEAM))

    @cached_property
    def surroundings(self) -> Box:
        """The cells of the hole and its ring."""
        box = bounding_box(self.cells.view(np.uint8), RING + 2)
        assert box is not None
        return box

    @cached_property
    def parts(self) -> np.ndarray:
        """A number from 1 for the cells of each separate part."""
        return cv2.connectedComponents(self.cells.view(np.uint8))[1]

    def pixels_of(self, cells: np.ndarray) -> np.ndarray:
        """A full-size mask of these cells."""
        height, width = self.mask.shape
        return (cells.view(np.uint8) * np.uint8(255)).repeat(self.cell, 1)[:, :width].repeat(self.cell, 0)[:height]


class View:
    """Colours are float32 in 0 to 1, and 0 wherever the hole touches."""

    def __init__(self, pixels: Pixels, hole: Hole) -> None:
        self.hole = hole
        self.thumbnail = shrink(pixels, hole.scale, hole.cell)
        cv2.copyTo(np.zeros_like(self.thumbnail), hole.in_thumbnail.view(np.uint8), self.thumbnail)
        self.cells = halved(self.thumbnail)


def halved(thumbnail: np.ndarray) -> np.ndarray:
    return np.atleast_3d(cv2.resize(thumbnail, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))


def reduced(matrix: np.ndarray, scale: float) -> np.ndarray:
    """The same motion between pictures that are `scale` times smaller."""
    enlarge = np.array([[scale, 0, (scale - 1) / 2], [0, scale, (scale - 1) / 2], [0, 0, 1]])
    return np.asarray(np.linalg.solve(enlarge, matrix @ enlarge))


def moved(
    values: np.ndarray, matrix: np.ndarray, outside: float | None = None, interpolation: int = cv2.INTER_LINEAR
) -> np.ndarray:
    """A small picture as seen through `matrix`, which leads from the result's places to its own."""
    border, flags = (
        cv2.BORDER_REPLICATE if outside is None else cv2.BORDER_CONSTANT,
        interpolation | cv2.WARP_INVERSE_MAP,
    )
    result = cv2.warpAffine(values, matrix[:2], values.shape[1::-1], None, flags, border, [outside or 0] * 4)
    return result.reshape(values.shape)


def travel(matrix: np.ndarray, shape: tuple[int, ...]) -> float:
    """How far it takes the corner of a picture that it takes farthest."""
    corners = np.array([[0, shape[1], 0, shape[1]], [0, 0, shape[0], shape[0]], [1, 1, 1, 1]])
    return float(np.linalg.norm(matrix @ corners - corners, axis=0).max())


def _any_in(mask: np.ndarray, side: int) -> np.ndarray:
    rows = mask.reshape(-1, side, mask.shape[1]).max(1)
    return np.asarray(np.maximum.reduce([rows[:, start::side] for start in range(side)]) > 0)
