"""Cutting windows for the network and pasting them back. `partpaint.framing` is the reference for each kernel.

A launch serves a batch: the grid's second axis is the window, and a `descriptor` holds all that differs between them.
The network's arrays are turned as the seed says. All others are upright, and `area` is the network's in pixels.
"""

import triton
import triton.language as tl

from partpaint_kernels.programs import descriptor
from partpaint_kernels.programs.common import begin
from partpaint_kernels.programs.pixels import (
    clamp,
    copy_pixels,
    load_pixels,
    mirrored,
    pixel_at,
    store_pixels,
    white_of,
)

LENGTH, EQUATIONS_AT = tl.constexpr(descriptor.LENGTH), tl.constexpr(descriptor.EQUATIONS_AT)
FIELDS = tl.constexpr(descriptor.Descriptor._fields)


@triton.constexpr_function
def _position(name, names):
    return names.index(name)


@triton.jit
def _field(windows, NAME: tl.constexpr):
    return windows + tl.program_id(1) * LENGTH + _position(NAME, FIELDS)


@triton.jit
def _number(windows, NAME: tl.constexpr):
    return tl.load(_field(windows, NAME)).to(tl.int32)


@triton.jit
def _array(windows, NAME: tl.constexpr, TYPE: tl.constexpr):
    return tl.load(_field(windows, NAME)).to(tl.pointer_type(TYPE))


@triton.jit
def _accumulator(windows, NAME: tl.constexpr):
    return _field(windows, NAME).to(tl.pointer_type(tl.int32))


@triton.jit
def _picture(windows):
    """Its address, its strides and its dtype."""
    strides = (_number(windows, "row_step"), _number(windows, "column_step"), _number(windows, "channel_step"))
    return _array(windows, "pixels", tl.uint8), strides, _number(windows, "dtype")


@triton.jit
def _size(windows):
    return _number(windows, "height"), _number(windows, "width")


@triton.jit
def _is_set(windows, NAME: tl.constexpr, y, x, valid):
    """In a mask of bits. Where it is not `valid`, it counts as set."""
    bits = tl.load(_array(windows, NAME, tl.uint8) + y * tl.cdiv(_number(windows, "columns"), 8) + (x >> 3), valid, 255)
    return bits.to(tl.int32) & 128 >> (x & 7) != 0


@triton.jit
def _flipped(y, x, height, width, turn):
    return tl.where(turn & 2 != 0, height - 1 - y, y), tl.where(turn & 1 != 0, width - 1 - x, x)


@triton.jit
def _turned(windows, y, x, height, width):
    """Where an upright position is in a plane of the network's."""
    turn = _number(windows, "turn")
    y, x = _flipped(y, x, height, width, turn)
    return tl.where(turn & 4 != 0, x * height + y, y * width + x)


@triton.jit
def _upright(windows, index, height, width):
    """The reverse, as a flat index."""
    turn = _number(windows, "turn")
    y, x = (
        tl.where(turn & 4 != 0, index % height, index // width),
        tl.where(turn & 4 != 0, index // height, index % width),
    )
    y, x = _flipped(y, x, height, width, turn)
    return y * width + x


@triton.jit
def cut(windows, image, counts, area, lowest, highest, BLOCK: tl.constexpr, OVERLAP: tl.constexpr):
    """Reduces the known pixels, and counts those under each of the network's."""
    begin(OVERLAP)
    index, colour = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None], tl.arange(0, 4)[None, :]
    height, width = _size(windows)
    pixels, strides, dtype = _picture(windows)
    rows, columns, scale = _number(windows, "rows"), _number(windows, "columns"), _number(windows, "scale")
    y, x = index // width, index % width
    top, left = mirrored(y, tl.cdiv(rows, scale)) * scale, mirrored(x, tl.cdiv(columns, scale)) * scale
    channel = (colour % _number(windows, "channels")).to(tl.int64) * strides[2]
    total, count = tl.zeros((BLOCK, 4), tl.float32), tl.zeros((BLOCK, 1), tl.int32)
    for down in range(scale):
        for across in range(scale):
            row, column = top + down, left + across
            known = ~_is_set(windows, "unknown", row, column, (row < rows) & (column < columns))
            total += load_pixels(pixels, pixel_at(strides, row, column) + channel, known & (colour < 3), dtype)
            count += known.to(tl.int32)
    mean = total / (tl.maximum(count, 1).to(tl.float32) * white_of(dtype))
    tl.store(image + (tl.program_id(1) * 3 + colour) * area + _turned(windows, y, x, height, width), mean, colour < 3)
    tl.store(_array(windows, "faults", tl.int32) + 0 * (index + colour), 1, ((mean >= lowest) & (mean <= highest)) == 0)
    tl.store(counts + tl.program_id(1) * area + index, count)
    tl.atomic_max(_accumulator(windows, "most_known"), tl.max(count), sem="relaxed")


@triton.jit
def make_mask(
    windows, counts, mask, hole, beside_hole, noise, area, noise_size,
    BAND: tl.constexpr, STEP: tl.constexpr, BLOCK: tl.constexpr, OVERLAP: tl.constexpr,
):  # fmt: skip
    """Also copies the noise, and widens the hole along its rows by the trend's band, at every STEP-th column."""
    begin(OVERLAP)
    height, width = _size(windows)
    first, most = tl.program_id(1) * area, _number(windows, "most_known")
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    is_hole = 2 * tl.load(counts + first + index) <= most
    tl.store(hole + first + index, is_hole.to(tl.uint8))
    tl.store(mask + first + _turned(windows, index // width, index % width, height, width), is_hole.to(tl.float32))

    sampled = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK // STEP) * STEP
    least, x = tl.zeros_like(sampled) + most + 1, sampled % width
    for across in tl.static_range(-BAND, BAND + 1):
        inside = (x + across).to(tl.uint32) < width.to(tl.uint32)
        least = tl.minimum(least, tl.load(counts + first + sampled + across, inside, 1 << 29))
    tl.store(beside_hole + (first + sampled) // STEP, (2 * least <= most).to(tl.uint8))

    for start in range(tl.program_id(0) * BLOCK, noise_size, area):
        drawn = start + tl.arange(0, BLOCK)
        values = tl.load(_array(windows, "noise", tl.float32) + drawn, drawn < noise_size)
        tl.store(noise + tl.program_id(1) * noise_size + drawn, values, drawn < noise_size)


@triton.jit
def _terms(y, x, height, width, term):
    """The trend's six terms at each pixel: [pixels, len(term)], with zeros past the sixth."""
    v, u, term = (2.0 * y / (height - 1) - 1)[:, None], (2.0 * x / (width - 1) - 1)[:, None], term[None, :]
    squares = tl.where(term == 3, v * v, tl.where(term == 4, u * u, tl.where(term == 5, v * u, 0.0)))
    return tl.where(term == 0, 1.0, tl.where(term == 1, v, tl.where(term == 2, u, squares)))


@triton.jit
def _sampled(windows, area, STEP: tl.constexpr, BLOCK: tl.constexpr):
    """The y and x of this program's share of the pixels that a trend may be fitted to, and their place in `fitted`."""
    index, columns = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), _number(windows, "width") // STEP
    return index // columns * STEP, index % columns * STEP, tl.program_id(1) * (area // (STEP * STEP)) + index


@triton.jit
def _samples(windows, image, y, x, is_fitted, area):
    """16 columns for each fitted pixel: its terms and, from column 8, its colours."""
    height, width = _size(windows)
    column = tl.arange(0, 16)
    places = (tl.program_id(1) * 3 + column[None, :] - 8) * area + _turned(windows, y, x, height, width)[:, None]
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
    windows, image, hole, beside_hole, fitted, area,
    BAND: tl.constexpr, STEP: tl.constexpr, BLOCK: tl.constexpr, OVERLAP: tl.constexpr,
):  # fmt: skip
    """Finds the known pixels near the hole, and sums the trend's normal equations [6, 16] over them."""
    begin(OVERLAP)
    height, width = _size(windows)
    y, x, place = _sampled(windows, area, STEP, BLOCK)
    at, near, scale = tl.program_id(1) * area + y * width + x, tl.zeros((BLOCK,), tl.uint8), _number(windows, "scale")
    for down in tl.static_range(-BAND, BAND + 1):
        inside = (y + down).to(tl.uint32) < height.to(tl.uint32)
        near |= tl.load(beside_hole + at // STEP + down * (width // STEP), inside, 0)
    is_real = (y * scale < _number(windows, "rows")) & (x * scale < _number(windows, "columns"))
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
    tl.atomic_max(_accumulator(windows, "departure"), worst.to(tl.int32, bitcast=True), sem="relaxed")


@triton.jit
def compose(
    windows, image, painting, hole, weights, composite, area, smooth, BLOCK: tl.constexpr, OVERLAP: tl.constexpr
):
    """The part, and the painting held to the trend. The composite's fourth plane is its grey."""
    begin(OVERLAP)
    height, width = _size(windows)
    window, index = tl.program_id(1), tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    y, x = index // width, index % width
    v, u = 2.0 * y / (height - 1) - 1, 2.0 * x / (width - 1) - 1
    worst = _number(windows, "departure").to(tl.float32, bitcast=True)
    leeway = worst * (1 + worst / smooth)
    leeway = tl.where(leeway > 1, 1e30, leeway)
    is_hole, turned = tl.load(hole + window * area + index) != 0, _turned(windows, y, x, height, width)
    grey = tl.zeros((BLOCK,), tl.float32)
    for colour in tl.static_range(3):
        w = weights + 16 * (window * 3 + colour)
        trend = tl.load(w) + v * (tl.load(w + 1) + v * tl.load(w + 3) + u * tl.load(w + 5))
        trend += u * (tl.load(w + 2) + u * tl.load(w + 4))
        painted = tl.load(painting + (window * 3 + colour) * area + turned)
        tl.store(_array(windows, "faults", tl.int32) + 1 + index * 0, 1, (tl.abs(painted) < 1e30) == 0)
        painted = tl.minimum(tl.maximum(painted, trend - leeway), trend + leeway)
        part = tl.load(image + (window * 3 + colour) * area + turned)
        values = tl.where(is_hole, tl.minimum(tl.maximum(painted, 0.0), 1.0), part)
        tl.store(composite + (window * 4 + colour) * area + index, values)
        grey += values
    tl.store(composite + (window * 4 + 3) * area + index, grey / 3)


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
    if tl.load(_field(windows, "donors")) == 0:
        return
    height, width = _size(windows)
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
    chosen = clamp(tl.load(source + first + _turned(windows, row, column, height // CELL, width // CELL)), cells)
    donor = _array(windows, "donors", tl.int32) + _upright(windows, chosen, height // CELL, width // CELL)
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
    if tl.load(_field(windows, "donors")) == 0:
        return
    rows, columns = _number(windows, "height") // CELL, _number(windows, "width") // CELL
    donors, first = _array(windows, "donors", tl.int32), tl.program_id(1) * (area // (CELL * CELL))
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


@triton.jit
def _cubic(index, scale, tap, count):
    """A tap's position among the small pixels, and its Catmull-Rom weight."""
    first = (2 * index + 1 + scale) // (2 * scale) - 2
    distance = tl.abs(((2 * index + 1 - scale) - 2 * scale * (first + tap)) / (2.0 * scale))
    near, far = (1.5 * distance - 2.5) * distance * distance + 1, ((2.5 - 0.5 * distance) * distance - 4) * distance + 2
    return clamp(first + tap, count), tl.where(distance < 1, near, tl.where(distance < 2, far, 0.0))


@triton.jit
def _enlarged(plane, y, x, valid, height, width, scale):
    total = tl.zeros(y.shape, tl.float32)
    for down in range(4):
        row, row_weight = _cubic(y, scale, down, height)
        for across in tl.static_range(4):
            column, column_weight = _cubic(x, scale, across, width)
            total += row_weight * column_weight * tl.load(plane + row * width + column, valid, 0.0)
    return total


@triton.jit
def _borrowed_detail(windows, plane, sources, y, x, valid, height, width, scale, CELL: tl.constexpr):
    pixels, strides, dtype = _picture(windows)
    side, columns = CELL * scale, width // CELL
    corner = tl.arange(0, 4)[None, :]
    down, across, tall, wide = corner // 2, corner % 2, (y + side // 2)[:, None], (x + side // 2)[:, None]
    cell_row, cell_column, seen = tall // side + down - 1, wide // side + across - 1, valid[:, None] & (corner >= 0)
    chosen = tl.load(sources + clamp(cell_row, height // CELL) * columns + clamp(cell_column, columns), seen, 0)
    from_y = y[:, None] + (chosen // columns - cell_row) * side
    from_x = x[:, None] + (chosen % columns - cell_column) * side
    offsets = pixel_at(strides, from_y, from_x) + tl.program_id(2).to(tl.int64) * strides[2]
    fine = load_pixels(pixels, offsets, seen, dtype) / white_of(dtype)
    fine -= _enlarged(plane, from_y, from_x, seen, height, width, scale)
    below, beside = (tall % side + 0.5) / side, (wide % side + 0.5) / side
    weight = tl.where(down == 1, below, 1 - below) * tl.where(across == 1, beside, 1 - beside)
    same = (from_y[:, :, None] == from_y[:, None, :]) & (from_x[:, :, None] == from_x[:, None, :])
    power = tl.sum(weight * tl.sum(tl.where(same, weight[:, None, :], 0.0), 2), 1)
    return tl.sum(weight * fine, 1) * tl.rsqrt(power)


@triton.jit
def paste(
    windows, composite, sources, area,
    CELL: tl.constexpr, OWNED: tl.constexpr, BLOCK: tl.constexpr, OVERLAP: tl.constexpr,
):  # fmt: skip
    """Grid: workers that share the target's pixels, windows, channels. A window owns blocks of OWNED pixels square."""
    begin(OVERLAP)
    channel, channels = tl.program_id(2), _number(windows, "channels")
    if channel >= channels:
        return
    height, width = _size(windows)
    pixels, strides, dtype = _picture(windows)
    columns, scale = _number(windows, "target_columns"), _number(windows, "scale")
    count, in_place = _number(windows, "target_rows") * columns, tl.load(_field(windows, "result")) == 0
    plane = composite + (tl.program_id(1) * 4 + tl.where(channels == 1, 3, channel)) * area
    sources += tl.program_id(1) * (area // (CELL * CELL))
    result = tl.where(in_place, tl.load(_field(windows, "pixels")), tl.load(_field(windows, "result")))

    for first in range(tl.program_id(0) * BLOCK, count, tl.num_programs(0) * BLOCK):
        index = first + tl.arange(0, BLOCK)
        row, column, inside = index // columns, index % columns, index < count
        y, x = _number(windows, "top") + row, _number(windows, "left") + column
        owned = _array(windows, "blocks", tl.uint8) + row // OWNED * tl.cdiv(columns, OWNED) + column // OWNED
        paints = (tl.load(owned, inside, 0) != 0) & _is_set(windows, "hole", y, x, inside)
        offsets = pixel_at(strides, y, x) + channel.to(tl.int64) * strides[2]
        result_offsets = tl.where(in_place, offsets, index.to(tl.int64) * channels + channel)
        if not in_place:
            copy_pixels(pixels, offsets, result, result_offsets, inside & ~paints, dtype)
        if tl.max(paints.to(tl.int32)) > 0:
            if scale == 1:
                values = tl.load(plane + y * width + x, paints, 0.0)
            else:
                values = _enlarged(plane, y, x, paints, height, width, scale)
                if tl.load(_field(windows, "donors")) != 0:
                    values += _borrowed_detail(windows, plane, sources, y, x, paints, height, width, scale, CELL)
            values = white_of(dtype) * tl.minimum(tl.maximum(values, 0.0), 1.0)
            store_pixels(result, result_offsets, values, paints, dtype)
