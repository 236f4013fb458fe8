"""Fits a quadratic surface around each hole, and holds the painting to it."""

import triton
import triton.language as tl

from partpaint_kernels.programs import descriptor
from partpaint_kernels.programs.common import begin
from partpaint_kernels.programs.window import (
    LENGTH,
    accumulator,
    array,
    network_size,
    number,
    turned_index,
)

EQUATIONS_AT = tl.constexpr(descriptor.EQUATIONS_AT)


@triton.jit
def _terms(y, x, height, width, term):
    """The trend's six terms at each pixel: [pixels, len(term)], with zeros past the sixth."""
    v, u, term = (2.0 * y / (height - 1) - 1)[:, None], (2.0 * x / (width - 1) - 1)[:, None], term[None, :]
    squares = tl.where(term == 3, v * v, tl.where(term == 4, u * u, tl.where(term == 5, v * u, 0.0)))
    return tl.where(term == 0, 1.0, tl.where(term == 1, v, tl.where(term == 2, u, squares)))


@triton.jit
def _sampled(windows, area, STEP: tl.constexpr, BLOCK: tl.constexpr):
    """The y and x of this program's share of the pixels that a trend may be fitted to, and their place in `fitted`."""
    index, columns = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), number(windows, "width") // STEP
    return index // columns * STEP, index % columns * STEP, tl.program_id(1) * (area // (STEP * STEP)) + index


@triton.jit
def _samples(windows, image, y, x, is_fitted, area):
    """16 columns for each fitted pixel: its terms and, from column 8, its colours."""
    height, width = network_size(windows)
    column = tl.arange(0, 16)
    places = (tl.program_id(1) * 3 + column[None, :] - 8) * area + turned_index(windows, y, x, height, width)[:, None]
    colours = tl.load(image + places, is_fitted[:, None] & ((column >= 8) & (column < 11))[None, :], 0.0)
    return tl.where(is_fitted[:, None], _terms(y, x, height, width, column) + colours, 0.0)


@triton.jit
def _equations(windows):
    return (windows + tl.program_id(1) * LENGTH + EQUATIONS_AT).to(tl.pointer_type(tl.float64))


@triton.jit
def _column(matrix, which):
    return tl.sum(tl.where(tl.arange(0, 16)[None, :] == which, matrix, 0.0), 1)


@triton.jit
def _row(matrix, which):
    return tl.sum(tl.where(tl.arange(0, 16)[:, None] == which, matrix, 0.0), 0)


@triton.jit
def gather_equations(
    windows, image, hole, row_dilated, fitted, area,
    BAND: tl.constexpr, STEP: tl.constexpr, BLOCK: tl.constexpr, OVERLAP: tl.constexpr,
):  # fmt: skip
    """Finds the known pixels near the hole, and sums the trend's normal equations [6, 16] over them."""
    begin(OVERLAP)
    height, width = network_size(windows)
    y, x, place = _sampled(windows, area, STEP, BLOCK)
    at, near, scale = tl.program_id(1) * area + y * width + x, tl.zeros((BLOCK,), tl.uint8), number(windows, "scale")
    for down in tl.static_range(-BAND, BAND + 1):
        inside = (y + down).to(tl.uint32) < height.to(tl.uint32)
        near |= tl.load(row_dilated + at // STEP + down * (width // STEP), inside, 0)
    is_real = (y * scale < number(windows, "rows")) & (x * scale < number(windows, "columns"))
    is_fitted = (near > tl.load(hole + at)) & is_real
    tl.store(fitted + place, is_fitted.to(tl.uint8))
    if tl.max(is_fitted.to(tl.int32)) > 0:
        samples = _samples(windows, image, y, x, is_fitted, area)
        for term in range(6):
            products = tl.sum(_column(samples, term)[:, None] * samples, 0)
            tl.atomic_add(_equations(windows) + 16 * term + tl.arange(0, 16), products.to(tl.float64), sem="relaxed")


@triton.jit
def fit_trend(
    windows, image, fitted, ridge, weights, area, STEP: tl.constexpr, BLOCK: tl.constexpr, OVERLAP: tl.constexpr
):
    """Each program solves the equations, then measures how far its pixels depart from the trend."""
    begin(OVERLAP)
    y, x, place = _sampled(windows, area, STEP, BLOCK)
    is_fitted = tl.load(fitted + place) != 0
    if (tl.program_id(0) > 0) & (tl.max(is_fitted.to(tl.int32)) == 0):
        return
    row, column = tl.arange(0, 16)[:, None], tl.arange(0, 16)[None, :]
    count = tl.load(_equations(windows))
    matrix = tl.load(_equations(windows) + 16 * row + column, row < 6, 0.0)
    matrix += tl.where(row == column, count * tl.load(ridge + row, row < 6, 0.0) + 1e-30, 0.0)
    for term in range(6):  # Gauss-Jordan. The matrix is positive definite, so it needs no pivoting
        pivot_row = _row(matrix, term)[None, :]
        pivot_row = pivot_row / _column(pivot_row, term)[:, None]
        matrix = tl.where(row == term, pivot_row, matrix - _column(matrix, term)[:, None] * pivot_row)
    samples = _samples(windows, image, y, x, is_fitted, area)
    worst = tl.where(count > 0, 0.0, 1.0)  # with nothing to fit to, the painting is left alone
    for colour in range(3):
        solved = _column(matrix, 8 + colour).to(tl.float32)
        error = _column(samples, 8 + colour) - tl.sum(samples * solved[None, :], 1)
        worst = tl.maximum(worst, tl.max(tl.abs(error), 0))
        if tl.program_id(0) == 0:
            tl.store(weights + 16 * (tl.program_id(1) * 3 + colour) + tl.arange(0, 16), solved)
    tl.atomic_max(accumulator(windows, "departure"), worst.to(tl.int32, bitcast=True), sem="relaxed")


@triton.jit
def compose(
    windows, image, painting, hole, weights, composite, area, smooth, BLOCK: tl.constexpr, OVERLAP: tl.constexpr
):
    """The part, and the painting held to the trend. The composite's fourth plane is its grey."""
    begin(OVERLAP)
    height, width = network_size(windows)
    window, index = tl.program_id(1), tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    y, x = index // width, index % width
    v, u = 2.0 * y / (height - 1) - 1, 2.0 * x / (width - 1) - 1
    worst = number(windows, "departure").to(tl.float32, bitcast=True)
    leeway = worst * (1 + worst / smooth)
    leeway = tl.where(leeway > 1, 1e30, leeway)
    is_hole, turned = tl.load(hole + window * area + index) != 0, turned_index(windows, y, x, height, width)
    grey = tl.zeros((BLOCK,), tl.float32)
    for colour in tl.static_range(3):
        w = weights + 16 * (window * 3 + colour)
        trend = tl.load(w) + v * (tl.load(w + 1) + v * tl.load(w + 3) + u * tl.load(w + 5))
        trend += u * (tl.load(w + 2) + u * tl.load(w + 4))
        painted = tl.load(painting + (window * 3 + colour) * area + turned)
        tl.store(array(windows, "faults", tl.int32) + 1 + index * 0, 1, (tl.abs(painted) < 1e30) == 0)
        painted = tl.minimum(tl.maximum(painted, trend - leeway), trend + leeway)
        part = tl.load(image + (window * 3 + colour) * area + turned)
        values = tl.where(is_hole, tl.minimum(tl.maximum(painted, 0.0), 1.0), part)
        tl.store(composite + (window * 4 + colour) * area + index, values)
        grey += values
    tl.store(composite + (window * 4 + 3) * area + index, grey / 3)
