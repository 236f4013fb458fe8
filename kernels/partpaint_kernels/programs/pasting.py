"""Enlarges paintings, adds their detail, and writes them into the pictures."""

import triton
import triton.language as tl

from partpaint_kernels.programs.common import begin
from partpaint_kernels.programs.pixels import (
    clamp,
    copy_pixels,
    load_pixels,
    pixel_at,
    store_pixels,
    white_of,
)
from partpaint_kernels.programs.window import (
    array,
    field,
    is_set,
    network_size,
    number,
    picture,
)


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
    pixels, strides, dtype = picture(windows)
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
    channel, channels = tl.program_id(2), number(windows, "channels")
    if channel >= channels:
        return
    height, width = network_size(windows)
    pixels, strides, dtype = picture(windows)
    columns, scale = number(windows, "target_columns"), number(windows, "scale")
    count, in_place = number(windows, "target_rows") * columns, tl.load(field(windows, "result")) == 0
    plane = composite + (tl.program_id(1) * 4 + tl.where(channels == 1, 3, channel)) * area
    sources += tl.program_id(1) * (area // (CELL * CELL))
    result = tl.where(in_place, tl.load(field(windows, "pixels")), tl.load(field(windows, "result")))

    for first in range(tl.program_id(0) * BLOCK, count, tl.num_programs(0) * BLOCK):
        index = first + tl.arange(0, BLOCK)
        row, column, inside = index // columns, index % columns, index < count
        y, x = number(windows, "top") + row, number(windows, "left") + column
        owned = array(windows, "blocks", tl.uint8) + row // OWNED * tl.cdiv(columns, OWNED) + column // OWNED
        paints = (tl.load(owned, inside, 0) != 0) & is_set(windows, "hole", y, x, inside)
        offsets = pixel_at(strides, y, x) + channel.to(tl.int64) * strides[2]
        result_offsets = tl.where(in_place, offsets, index.to(tl.int64) * channels + channel)
        if not in_place:
            copy_pixels(pixels, offsets, result, result_offsets, inside & ~paints, dtype)
        if tl.max(paints.to(tl.int32)) > 0:
            if scale == 1:
                values = tl.load(plane + y * width + x, paints, 0.0)
            else:
                values = _enlarged(plane, y, x, paints, height, width, scale)
                if tl.load(field(windows, "donors")) != 0:
                    values += _borrowed_detail(windows, plane, sources, y, x, paints, height, width, scale, CELL)
            values = white_of(dtype) * tl.minimum(tl.maximum(values, 0.0), 1.0)
            store_pixels(result, result_offsets, values, paints, dtype)
