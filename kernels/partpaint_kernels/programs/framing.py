"""Cutting a window for the network and pasting it back. `partpaint.framing` is the reference for each kernel.

`height` and `width` are the network's. Pictures are addressed in 64 bits, since they can be huge.
"""

import triton
import triton.language as tl


@triton.jit
def _pixel(strides, y, x):
    return y.to(tl.int64) * strides[0] + x.to(tl.int64) * strides[1]


@triton.jit
def _plane(strides, channel, y, x):
    return channel * strides[0] + y * strides[1] + x * strides[2]


@triton.jit
def _mirrored(index, extent):
    index = index % (2 * extent)
    return tl.minimum(index, 2 * extent - 1 - index)


@triton.jit
def _clamp(value, count):
    return tl.minimum(tl.maximum(value, 0), count - 1)


@triton.jit
def cut(
    pixels, pixels_strides, unknown, hole, image, image_strides, mask, mask_strides, faults,
    rows, columns, channels, width, scale, white, lowest, highest, BLOCK: tl.constexpr,
):  # fmt: skip
    """Grid: the network's pixels, its three colours."""
    index, colour = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), tl.program_id(1)
    y, x = index // width, index % width
    top, left = _mirrored(y, tl.cdiv(rows, scale)) * scale, _mirrored(x, tl.cdiv(columns, scale)) * scale
    pixels += (colour % channels).to(tl.int64) * pixels_strides[2]
    total, count = tl.zeros((BLOCK,), tl.float32), tl.zeros((BLOCK,), tl.float32)
    for step in range(scale * scale):
        row, column = top + step // scale, left + step % scale
        known = tl.load(unknown + row.to(tl.int64) * columns + column, (row < rows) & (column < columns), 1) == 0
        total += tl.load(pixels + _pixel(pixels_strides, row, column), known, 0).to(tl.float32)
        count += known.to(tl.float32)
    mean = total / (tl.maximum(count, 1.0) * white)
    tl.store(image + _plane(image_strides, colour, y, x), mean)
    tl.store(faults + index * 0, 1, ((mean >= lowest) & (mean <= highest)) == 0)
    if colour == 0:
        tl.store(mask + _plane(mask_strides, 0, y, x), tl.load(hole + index).to(tl.float32))


@triton.jit
def _terms(y, x, height, width, term):
    """The trend's six terms at each pixel: [pixels, len(term)], with zeros past the sixth."""
    v, u, term = (2.0 * y / (height - 1) - 1)[:, None], (2.0 * x / (width - 1) - 1)[:, None], term[None, :]
    squares = tl.where(term == 3, v * v, tl.where(term == 4, u * u, tl.where(term == 5, v * u, 0.0)))
    return tl.where(term == 0, 1.0, tl.where(term == 1, v, tl.where(term == 2, u, squares)))


@triton.jit
def _samples(image, strides, fitted, height, width, STEP: tl.constexpr, BLOCK: tl.constexpr):
    """This program's fitted pixels: 16 columns of their terms and, from column 8, their colours."""
    index, column = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), tl.arange(0, 16)
    y, x = index // (width // STEP) * STEP, index % (width // STEP) * STEP
    known = (tl.load(fitted + y * width + x) != 0)[:, None]
    is_colour = ((column >= 8) & (column < 11))[None, :]
    colours = tl.load(image + _plane(strides, column[None, :] - 8, y[:, None], x[:, None]), known & is_colour, 0.0)
    return tl.where(known, _terms(y, x, height, width, column) + colours, 0.0)


@triton.jit
def _column(matrix, which):
    return tl.sum(tl.where(tl.arange(0, 16)[None, :] == which, matrix, 0.0), 1)


@triton.jit
def _row(matrix, which):
    return tl.sum(tl.where(tl.arange(0, 16)[:, None] == which, matrix, 0.0), 0)


@triton.jit
def gather_equations(image, image_strides, fitted, equations, height, width, STEP: tl.constexpr, BLOCK: tl.constexpr):
    """Sums the trend's normal equations [6, 16]."""
    samples = _samples(image, image_strides, fitted, height, width, STEP, BLOCK)
    for term in tl.static_range(6):
        products = tl.sum(_column(samples, term)[:, None] * samples, 0)
        tl.atomic_add(equations + 16 * term + tl.arange(0, 16), products.to(tl.float64), sem="relaxed")


@triton.jit
def fit_trend(
    image, image_strides, fitted, equations, ridge, weights, departure, height, width,
    STEP: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    """Every program solves the equations, then measures how far its pixels depart from the trend."""
    row, column = tl.arange(0, 16)[:, None], tl.arange(0, 16)[None, :]
    count = tl.load(equations)
    matrix = tl.load(equations + 16 * row + column, row < 6, 0.0)
    matrix += tl.where(row == column, count * tl.load(ridge + row, row < 6, 0.0) + 1e-30, 0.0)
    for term in tl.static_range(6):  # Gauss-Jordan. The matrix is positive definite, so it needs no pivoting
        pivot_row = _row(matrix, term)[None, :]
        pivot_row = pivot_row / _column(pivot_row, term)[:, None]
        matrix = tl.where(row == term, pivot_row, matrix - _column(matrix, term)[:, None] * pivot_row)
    samples = _samples(image, image_strides, fitted, height, width, STEP, BLOCK)
    worst = tl.where(count > 0, 0.0, 1.0)  # with nothing to fit to, the painting is left alone
    for colour in tl.static_range(3):
        solved = _column(matrix, 8 + colour).to(tl.float32)
        error = _column(samples, 8 + colour) - tl.sum(samples * solved[None, :], 1)
        worst = tl.maximum(worst, tl.max(tl.abs(error), 0))
        if tl.program_id(0) == 0:
            tl.store(weights + 16 * colour + tl.arange(0, 16), solved)
    tl.atomic_max(departure, worst.to(tl.int32, bitcast=True), sem="relaxed")


@triton.jit
def compose(
    image, image_strides, painting, painting_strides, hole, weights, departure, composite, faults,
    height, width, smooth, BLOCK: tl.constexpr,
):  # fmt: skip
    """The part, and the painting held to the trend. Grid: the network's pixels, its three colours."""
    index, colour, term = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), tl.program_id(1), tl.arange(0, 8)
    y, x = index // width, index % width
    trend = tl.sum(_terms(y, x, height, width, term) * tl.load(weights + 16 * colour + term)[None, :], 1)
    worst = tl.load(departure).to(tl.float32, bitcast=True)
    leeway = worst * (1 + worst / smooth)
    leeway = tl.where(leeway > 1, 1e30, leeway)
    painted = tl.load(painting + _plane(painting_strides, colour, y, x))
    tl.store(faults + 1 + index * 0, 1, (tl.abs(painted) < 1e30) == 0)
    painted = tl.minimum(tl.maximum(painted, trend - leeway), trend + leeway)
    part = tl.load(image + _plane(image_strides, colour, y, x))
    values = tl.where(tl.load(hole + index) != 0, tl.minimum(tl.maximum(painted, 0.0), 1.0), part)
    tl.store(composite + colour * height * width + index, values)


@triton.jit
def _grey(composite, y, x, height, width):
    at = composite + _clamp(y, height) * width + _clamp(x, width)
    return (tl.load(at) + tl.load(at + height * width) + tl.load(at + 2 * height * width)) / 3


@triton.jit
def describe(
    composite, hole, source, source_strides, donors_by_source, descriptions, sources,
    height, width, painted_gain, texture_weight, distance_weight, CELL: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    """Writes each cell's description [cells, 8] and its first source."""
    cell, tap = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), tl.arange(0, 4 * CELL * CELL)[None, :]
    row, column = cell // (width // CELL), cell % (width // CELL)
    y, x = row[:, None] * CELL - CELL // 2 + tap // (2 * CELL), column[:, None] * CELL - CELL // 2 + tap % (2 * CELL)
    descriptions += cell * 8
    for colour in tl.static_range(3):
        values = tl.load(composite + (colour * height + _clamp(y, height)) * width + _clamp(x, width))
        tl.store(descriptions + colour, tl.sum(values, 1) / (4 * CELL * CELL))
    painted = tl.load(hole + (row * CELL + CELL // 2) * width + column * CELL + CELL // 2) != 0
    gain, grey = tl.where(painted, painted_gain, 1.0) / (4 * CELL * CELL), _grey(composite, y, x, height, width)
    for across in tl.static_range(2):
        contrast = tl.sum(tl.abs(_grey(composite, y + 1 - across, x + across, height, width) - grey), 1)
        tl.store(descriptions + 3 + across, texture_weight * tl.sqrt(gain * contrast))
    tl.store(descriptions + 5, distance_weight * CELL * row)
    tl.store(descriptions + 6, distance_weight * CELL * column)
    tl.store(descriptions + 7, 0.0)
    chosen = tl.load(source + row * source_strides[0] + column * source_strides[1])
    tl.store(sources + cell, tl.load(donors_by_source + _clamp(chosen, height * width // (CELL * CELL))))


@triton.jit
def _proposal(sources, donors, cell, down, across, rows, columns):
    other = _clamp(cell // columns + down, rows) * columns + _clamp(cell % columns + across, columns)
    proposed = _clamp(tl.load(sources + other) + cell - other, rows * columns)
    return tl.where(tl.load(donors + proposed) == proposed, proposed, tl.load(donors + cell))


@triton.jit
def smooth_sources(sources, donors, descriptions, smoothed, rows, columns, step, disagreement, BLOCK: tl.constexpr):
    """One round."""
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
    tl.store(smoothed + cell, tl.where(fallback == cell, tl.load(sources + cell), best))


@triton.jit
def _cubic(index, scale, tap, count):
    """A tap's position among the small pixels, and its Catmull-Rom weight."""
    first = (2 * index + 1 + scale) // (2 * scale) - 2
    distance = tl.abs(((2 * index + 1 - scale) - 2 * scale * (first + tap)) / (2.0 * scale))
    near, far = (1.5 * distance - 2.5) * distance * distance + 1, ((2.5 - 0.5 * distance) * distance - 4) * distance + 2
    return _clamp(first + tap, count), tl.where(distance < 1, near, tl.where(distance < 2, far, 0.0))


@triton.jit
def _small(composite, offsets, area, valid, GREY: tl.constexpr):
    if GREY:
        values = tl.load(composite + offsets, valid, 0.0) + tl.load(composite + area + offsets, valid, 0.0)
        values = (values + tl.load(composite + 2 * area + offsets, valid, 0.0)) / 3
    else:
        values = tl.load(composite + tl.program_id(1) * area + offsets, valid, 0.0)
    return values


@triton.jit
def _enlarged(composite, y, x, valid, height, width, scale, GREY: tl.constexpr):
    total = tl.zeros(y.shape, tl.float32)
    for down in range(4):
        row, row_weight = _cubic(y, scale, down, height)
        for across in tl.static_range(4):
            column, column_weight = _cubic(x, scale, across, width)
            total += row_weight * column_weight * _small(composite, row * width + column, height * width, valid, GREY)
    return total


@triton.jit
def paste(
    pixels, pixels_strides, paints, composite, sources, target, height, width, scale, white,
    GREY: tl.constexpr, CELL: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    """Grid: the target's pixels, the picture's channels. `target` is its top, left, height and width."""
    first = tl.program_id(0).to(tl.int64) * BLOCK
    along = (first % target[3]).to(tl.int32) + tl.arange(0, BLOCK)
    row, column = (first // target[3]).to(tl.int32) + along // target[3], along % target[3]
    valid = tl.load(paints + first + tl.arange(0, BLOCK), row < target[2], 0) != 0
    if tl.max(valid.to(tl.int32), 0) == 0:
        return
    y, x = target[0] + row, target[1] + column
    pixels += tl.program_id(1).to(tl.int64) * pixels_strides[2]
    values = white * _enlarged(composite, y, x, valid, height, width, scale, GREY)

    if sources is not None:
        side, columns = CELL * scale, width // CELL
        corner, seen = tl.arange(0, 4)[None, :], valid[:, None]
        down, across, tall, wide = corner // 2, corner % 2, (y + side // 2)[:, None], (x + side // 2)[:, None]
        cell_row, cell_column = tall // side + down - 1, wide // side + across - 1
        chosen = tl.load(sources + _clamp(cell_row, height // CELL) * columns + _clamp(cell_column, columns), seen, 0)
        from_y = y[:, None] + (chosen // columns - cell_row) * side
        from_x = x[:, None] + (chosen % columns - cell_column) * side
        seen = seen & (corner >= 0)
        original = tl.load(pixels + _pixel(pixels_strides, from_y, from_x), seen, 0).to(tl.float32)
        fine = original - white * _enlarged(composite, from_y, from_x, seen, height, width, scale, GREY)
        below, beside = (tall % side + 0.5) / side, (wide % side + 0.5) / side
        weight = tl.where(down == 1, below, 1 - below) * tl.where(across == 1, beside, 1 - beside)
        same = (from_y[:, :, None] == from_y[:, None, :]) & (from_x[:, :, None] == from_x[:, None, :])
        power = tl.sum(weight * tl.sum(tl.where(same, weight[:, None, :], 0.0), 2), 1)
        values += tl.sum(weight * fine, 1) * tl.rsqrt(power)

    values = tl.minimum(tl.maximum(values, 0.0), white)
    if pixels.dtype.element_ty.is_int():
        values += 0.5
    tl.store(pixels + _pixel(pixels_strides, y, x), values.to(pixels.dtype.element_ty), valid)
