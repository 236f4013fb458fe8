"""Chooses the known cell that gives each painted cell its fine detail."""

import triton
import triton.language as tl

from partpaint_kernels.programs.common import begin
from partpaint_kernels.programs.pixels import (
    clamp,
)
from partpaint_kernels.programs.window import (
    array,
    field,
    network_size,
    number,
    turned_index,
    upright_index,
)


@triton.jit
def _clamped(plane, y, x, height, width):
    return tl.load(plane + clamp(y, height) * width + clamp(x, width))


@triton.jit
def describe(
    windows, composite, hole, source, descriptions, sources, area, painted_gain, texture_weight, distance_weight,
    CELL: tl.constexpr, BLOCK: tl.constexpr, OVERLAP: tl.constexpr,
):  # fmt: skip
    """Writes each cell's description [cells, 8] and its first source."""
    begin(OVERLAP)
    if tl.load(field(windows, "donors")) == 0:
        return
    height, width = network_size(windows)
    cell, tap = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), tl.arange(0, 4 * CELL * CELL)[None, :]
    row, column, cells = cell // (width // CELL), cell % (width // CELL), area // (CELL * CELL)
    y, x = row[:, None] * CELL - CELL // 2 + tap // (2 * CELL), column[:, None] * CELL - CELL // 2 + tap % (2 * CELL)
    first = tl.program_id(1) * cells
    composite += tl.program_id(1) * 4 * area
    descriptions += (first + cell) * 8
    for colour in tl.static_range(3):
        values = _clamped(composite + colour * area, y, x, height, width)
        tl.store(descriptions + colour, tl.sum(values, 1) / (4 * CELL * CELL))
    centre = tl.program_id(1) * area + (row * CELL + CELL // 2) * width + column * CELL + CELL // 2
    gain = tl.where(tl.load(hole + centre) != 0, painted_gain, 1.0) / (4 * CELL * CELL)
    grey = _clamped(composite + 3 * area, y, x, height, width)
    for across in tl.static_range(2):
        contrast = tl.sum(tl.abs(_clamped(composite + 3 * area, y + 1 - across, x + across, height, width) - grey), 1)
        tl.store(descriptions + 3 + across, texture_weight * tl.sqrt(gain * contrast))
    tl.store(descriptions + 5, distance_weight * CELL * row)
    tl.store(descriptions + 6, distance_weight * CELL * column)
    tl.store(descriptions + 7, 0.0)
    chosen = clamp(tl.load(source + first + turned_index(windows, row, column, height // CELL, width // CELL)), cells)
    donor = array(windows, "donors", tl.int32) + upright_index(windows, chosen, height // CELL, width // CELL)
    tl.store(sources + first + cell, tl.load(donor))


@triton.jit
def _proposal(sources, donors, cell, down, across, rows, columns):
    other = clamp(cell // columns + down, rows) * columns + clamp(cell % columns + across, columns)
    proposed = clamp(tl.load(sources + other) + cell - other, rows * columns)
    return tl.where(tl.load(donors + proposed) == proposed, proposed, tl.load(donors + cell))


@triton.jit
def smooth_sources(
    windows, sources, descriptions, smoothed, area, step, disagreement,
    CELL: tl.constexpr, BLOCK: tl.constexpr, OVERLAP: tl.constexpr,
):  # fmt: skip
    """One round."""
    begin(OVERLAP)
    if tl.load(field(windows, "donors")) == 0:
        return
    rows, columns = number(windows, "height") // CELL, number(windows, "width") // CELL
    donors, first = array(windows, "donors", tl.int32), tl.program_id(1) * (area // (CELL * CELL))
    sources += first
    descriptions += first * 8
    cell, feature = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), tl.arange(0, 8)[None, :]
    way = tl.arange(0, 4)[None, :]
    beside = _proposal(sources, donors, cell[:, None], way % 2 * (2 - way), (1 - way % 2) * (1 - way), rows, columns)
    own, fallback = tl.load(descriptions + cell[:, None] * 8 + feature), tl.load(donors + cell)
    best, least = fallback, tl.full((BLOCK,), 1e30, tl.float32)
    for turn in tl.static_range(-2, 4):
        if turn == -2:
            candidate = tl.load(sources + cell)
        elif turn == -1:
            candidate = fallback
        else:
            down, across = turn % 2 * (2 - turn) * step, (1 - turn % 2) * (1 - turn) * step
            candidate = _proposal(sources, donors, cell, down, across, rows, columns)
        difference = tl.load(descriptions + candidate[:, None] * 8 + feature) - own
        dissenters = tl.sum((candidate[:, None] != beside).to(tl.float32), 1)
        cost = tl.sum(difference * difference, 1) * (1 + disagreement * dissenters)
        best, least = tl.where(cost < least, candidate, best), tl.minimum(cost, least)
    tl.store(smoothed + first + cell, tl.where(fallback == cell, tl.load(sources + cell), best))
