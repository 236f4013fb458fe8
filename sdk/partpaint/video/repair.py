"""Chooses the cells of a hole that the network must paint again."""

import cv2
import numpy as np

from partpaint.pictures.sides import Sides
from partpaint.video.plate import PAINTED
from partpaint.video.view import Hole, moved, reduced

WORN_SHARE = 0.12  # of a part of the hole
HOPELESS_MISMATCH = 0.85
SUDDEN_GROWTH = 1.6


def appeared(hole: Hole, last: Hole, back: np.ndarray) -> np.ndarray:
    """The parts that were not masked a frame ago. What was seen there may be the very thing to remove."""
    if hole is last:
        return np.zeros_like(hole.cells)
    areas = np.bincount(last.parts.ravel())
    areas[0] = 0
    carried = moved(last.parts.astype(np.float32), reduced(back, hole.cell), 0, cv2.INTER_NEAREST).astype(int)
    count, _, boxes, _ = cv2.connectedComponentsWithStats(hole.cells.view(np.uint8))
    new = np.zeros(count, bool)
    for part, (x, y, width, height, area) in enumerate(boxes[1:], 1):
        reach = min(width, height) // 2
        near = slice(max(y - reach, 0), y + height + reach), slice(max(x - reach, 0), x + width + reach)
        new[part] = area > SUDDEN_GROWTH * areas[np.union1d(last.parts[near], carried[near])].sum()
    return np.asarray(new[hole.parts])


def hopeless(hole: Hole, mismatch: np.ndarray) -> np.ndarray:
    """The parts around which nothing is as it was."""
    return _parts_where(hole, mismatch, HOPELESS_MISMATCH)


def worn(hole: Hole, trust: np.ndarray, mismatch: np.ndarray) -> np.ndarray:
    """In each part of which enough has failed, all that is no better than paint: paint from paint would decay."""
    return np.asarray(_parts_where(hole, mismatch > trust, WORN_SHARE) & ((trust <= PAINTED) | (mismatch > trust)))


def sides_over(cells: np.ndarray, sides: Sides, cell: int, size: tuple[int, int]) -> Sides:
    """How much of each of a canvas's sides must be extended again, to cover most of these cells."""

    def depth(strip: np.ndarray, side: int, overhang: int) -> int:
        lines = np.flatnonzero(strip[:, : -(-(side + overhang) // cell)].mean(0) > WORN_SHARE)
        return min(side, (int(lines[-1]) + 1) * cell - overhang) if len(lines) else 0

    rows, columns = (
        slice(a // cell, -(-(n - b) // cell)) for a, b, n in ((*sides[2:], size[0]), (*sides[:2], size[1]))
    )
    beside, above = cells[rows], cells[:, columns].T
    return Sides(
        depth(beside, sides.left, 0),
        depth(beside[:, ::-1], sides.right, -size[1] % cell),
        depth(above, sides.top, 0),
        depth(above[:, ::-1], sides.bottom, -size[0] % cell),
    )


def _parts_where(hole: Hole, values: np.ndarray, least_mean: float) -> np.ndarray:
    parts = hole.parts[hole.cells]
    chosen = np.bincount(parts, values[hole.cells]) > least_mean * np.bincount(parts)
    return np.asarray(chosen[hole.parts])
