"""Estimates the work of a painting before it starts, in megapixels through the network.

The size of a canvas says little: a large picture is painted reduced, and a small one at full scale.
"""

import numpy as np

from partpaint.framing.gaps import LEAST_STEP, step_for
from partpaint.framing.scenery.laying import JOIN_UNIT
from partpaint.framing.scenery.shores import THUMBNAIL_UNIT
from partpaint.framing.windows import SIDES
from partpaint.pictures.sides import Sides
from partpaint.server.traffic.workers import Size

CELL = SIDES[0]
OVERLAP = 2  # how many crops see each pixel
QUILTING = (40, 8)  # the network's pixels that take as long as one of a quilt, laid downwards and sideways


def inpaint_cost(hole: np.ndarray) -> float:
    """Crops follow the hole's outline, since a solid hole is reduced until it fits in one."""
    bands = np.split(hole, range(CELL, len(hole), CELL))
    starts = np.arange(0, hole.shape[1], CELL)
    cells = sum(
        np.count_nonzero(np.maximum.reduceat(band.max(0), starts) > np.minimum.reduceat(band.min(0), starts))
        for band in bands
    )
    return float(OVERLAP * cells * CELL**2 / 1e6)


def outpaint_cost(size: Size, sides: Sides) -> float:
    unit, width = min(size), sides.outer(*size)[1]
    beside = sum(_gap_cost(side, size[0], 1, unit) for side in (sides.left, sides.right))
    return beside + sum(_gap_cost(side, width, 0, unit) for side in (sides.top, sides.bottom))


def blend_cost(sizes: list[Size], gap: int, axis: int) -> float:
    """The narrower picture is first extended to the other's breadth."""
    breadth = max(size[1 - axis] for size in sizes)
    cost = _gap_cost(gap, breadth, axis, min(breadth, max(size[axis] for size in sizes)))
    for size in sizes:
        cost += 2 * _gap_cost(-((size[1 - axis] - breadth) // 2), size[axis], 1 - axis, min(size))
    return cost


def _gap_cost(length: int, breadth: int, axis: int, unit: int) -> float:
    if length <= step_for(unit):
        return OVERLAP * CELL * breadth / 1e6 if length else 0
    thumbnail_scale, join_scale = -(-max(unit, LEAST_STEP) // THUMBNAIL_UNIT), max(unit // JOIN_UNIT, 1)
    return length * max(breadth, LEAST_STEP) * (QUILTING[axis] / thumbnail_scale**2 + OVERLAP / join_scale**2) / 1e6
