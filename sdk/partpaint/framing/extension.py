"""Extends a canvas, and joins the pictures of a strip. Both come down to crossing gaps."""

import itertools
from dataclasses import replace

import numpy as np

from partpaint.framing.crossings import Crossing
from partpaint.framing.frame import Pixels
from partpaint.framing.gaps import Gap, span, step_for
from partpaint.framing.jobs import Job, fill
from partpaint.framing.windows import Box, Layout
from partpaint.pictures.residence import empty_beside
from partpaint.pictures.sides import Sides


def extend(pixels: Pixels, sides: Sides, layout: Layout, seed: int, cross: Crossing) -> Job:
    """Paints the sides of a canvas whose middle is already there."""
    height, width = pixels.shape[0] - sides.top - sides.bottom, pixels.shape[1] - sides.left - sides.right
    unit = min(height, width)
    near = Sides(*(side if side <= step_for(unit) else 0 for side in sides))
    rows = slice(sides.top - near.top, sides.top + height + near.bottom)
    columns = slice(sides.left - near.left, sides.left + width + near.right)
    if any(near):
        hole = np.full(pixels[rows, columns].shape[:2], 255, np.uint8)
        hole[near.inner(height, width)] = 0
        yield from fill(pixels[rows, columns], hole, layout, seed)
    for strip, known, axis in ((pixels[rows], columns, 1), (pixels, rows, 0)):
        for gap in _ends(strip, known, known, axis, unit):
            yield from cross(replace(gap, is_scenic=False), layout, seed)


def join(pixels: Pixels, places: list[Box], axis: int, loop: bool, layout: Layout, seed: int, cross: Crossing) -> Job:
    """Paints all around the pictures that lie in a row along an axis. In a loop, the two ends meet."""
    breadth, spans = pixels.shape[1 - axis], [place[axis] for place in places]
    for place in places:
        spare = place[1 - axis].start, breadth - place[1 - axis].stop
        sides = Sides(0, 0, *spare) if axis else Sides(*spare)
        yield from extend(pixels[span(axis, place[axis])], sides, layout, seed, cross)

    unit = min(breadth, max(each.stop - each.start for each in spans))
    for index, (first, second) in enumerate(itertools.pairwise(spans)):
        both = pixels[span(axis, slice(first.start, second.stop))]
        if first.stop < second.start:
            gap = Gap(both, axis, first.stop - first.start, second.start - first.start, unit)
            yield from cross(gap, layout, seed + index)
    if not loop:
        for gap in _ends(pixels, spans[0], spans[-1], axis, unit):
            yield from cross(gap, layout, seed)
        return

    # The gap across the ends is painted in one piece, on a canvas of its own.
    tail, head = pixels[span(axis, slice(spans[-1].start, None))], pixels[span(axis, slice(spans[0].stop))]
    middle, length = tail.shape[axis], tail.shape[axis] + head.shape[axis]
    ring = empty_beside(pixels, (*((breadth, length) if axis else (length, breadth)), pixels.shape[2]))
    halves = ring[span(axis, slice(middle))], ring[span(axis, slice(middle, None))]
    halves[0][...], halves[1][...] = tail, head
    gap = Gap(ring, axis, spans[-1].stop - spans[-1].start, middle + spans[0].start, unit)
    yield from cross(gap, layout, seed + len(spans) - 1)
    pixels[span(axis, slice(spans[-1].stop, None))] = ring[span(axis, slice(gap.start, middle))]
    pixels[span(axis, slice(spans[0].start))] = ring[span(axis, slice(middle, gap.stop))]


def _ends(pixels: Pixels, first: slice, last: slice, axis: int, unit: int) -> list[Gap]:
    """What lies before the first known span, and after the last."""
    tail, head = pixels[span(axis, slice(last.start, None))], pixels[span(axis, slice(first.stop))]
    gaps = Gap(tail, axis, last.stop - last.start, tail.shape[axis], unit), Gap(head, axis, 0, first.start, unit)
    return [gap for gap in gaps if gap.start < gap.stop]
