"""Extends a canvas, and joins the pictures of a strip."""

import math

import numpy as np

from partpaint.framing.frame import Pixels
from partpaint.framing.jobs import Job, fill
from partpaint.framing.windows import Layout
from partpaint.pictures.residence import empty_beside
from partpaint.pictures.sides import Sides

LEAST_STEP = 96  # pixels: as far as the network paints at the picture's own scale
STEP_SHARE = 0.4  # of the picture's shorter side, so that a step still sees most of the scene


def extend(pixels: Pixels, sides: Sides, layout: Layout, seed: int) -> Job:
    """Paints the sides of a canvas whose middle is already there."""
    height, width = pixels.shape[0] - sides.top - sides.bottom, pixels.shape[1] - sides.left - sides.right
    step = max(LEAST_STEP, round(STEP_SHARE * min(height, width)))
    near = Sides(*(side if side <= step else 0 for side in sides))
    rows = slice(sides.top - near.top, sides.top + height + near.bottom)
    columns = slice(sides.left - near.left, sides.left + width + near.right)
    if any(near):
        hole = np.full(pixels[rows, columns].shape[:2], 255, np.uint8)
        hole[near.inner(height, width)] = 0
        yield from fill(pixels[rows, columns], hole, layout, seed)

    for strip, span, axis in ((pixels[rows], columns, 1), (pixels.swapaxes(0, 1), rows, 0)):
        for outward in (strip[:, span.start :], strip[:, : span.stop][:, ::-1]):
            yield from _extend_far(outward, span.stop - span.start, axis, step, layout, seed)


def _extend_far(pixels: Pixels, known: int, axis: int, step: int, layout: Layout, seed: int) -> Job:
    """Paints all but the first `known` columns, a step at a time. Columns run along the picture's `axis`.

    Fed only its own output, the network darkens and turns to stripes. So each step paints a gap
    between the edge and a strip of the original, and keeps the nearer part.
    """
    height, width, channels = pixels.shape
    steps = math.ceil((width - known) / step)
    anchor, gap, edge = min(step, known), step * 3 // 2, known
    for index in range(steps):
        keep, context = (width - edge) // (steps - index), min(step, edge)
        length = context + gap + anchor
        shape = (height, length) if axis else (length, height)
        canvas, hole = empty_beside(pixels, (*shape, channels)), np.zeros(shape, np.uint8)
        hole.swapaxes(axis, 1)[:, context:-anchor] = 255
        scratch = canvas.swapaxes(axis, 1)
        scratch[:, :context] = pixels[:, edge - context : edge]
        scratch[:, -anchor:] = pixels[:, known - anchor : known][:, ::-1]
        yield from fill(canvas, hole, layout, seed)
        pixels[:, edge : edge + keep] = scratch[:, context : context + keep]
        edge += keep


def join(pixels: Pixels, places: list[tuple[slice, slice]], axis: int, layout: Layout, seed: int) -> Job:
    """Paints between pictures that lie along an axis."""
    strip = pixels.swapaxes(axis, 1)
    for place in places:
        across, along = place[1 - axis], place[axis]
        spare = across.start, strip.shape[0] - across.stop
        sides = Sides(0, 0, *spare) if axis else Sides(*spare)
        yield from extend(strip[:, along].swapaxes(axis, 1), sides, layout, seed)
    hole = np.full(pixels.shape[:2], 255, np.uint8)
    for place in places:
        hole.swapaxes(axis, 1)[:, place[axis]] = 0
    yield from fill(pixels, hole, layout, seed)
