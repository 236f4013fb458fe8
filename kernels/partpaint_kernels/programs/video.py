"""Reducing a frame and drawing one picture onto another. `partpaint.video.resampling` is the reference for both.

Each grid is the result's pixels, then its channels.
"""

import triton
import triton.language as tl

from partpaint_kernels.programs.pixels import clamp, load_pixels, mirrored, pixel_at, store_pixels, white_of


@triton.jit
def shrink(
    pixels, pixels_strides, means, means_strides, dtype, rows, columns, height, width, scale, BLOCK: tl.constexpr
):
    index, channel = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), tl.program_id(1)
    plane, valid = channel.to(tl.int64) * pixels_strides[2], index < height * width
    total = tl.zeros((BLOCK,), tl.float32)
    for step in range(scale * scale):
        y, x = (
            clamp(index // width * scale + step // scale, rows),
            clamp(index % width * scale + step % scale, columns),
        )
        total += load_pixels(pixels, plane + pixel_at(pixels_strides, y, x), valid, dtype)
    store_pixels(means, index * means_strides[1] + channel, total / (scale * scale), valid, dtype)


@triton.jit
def _cubic_tap(place, tap, count):
    """A tap's mirrored position, and its weight in OpenCV's cubic, whose slope at 1 is -0.75."""
    position = tl.floor(place) + tap - 1
    distance = tl.abs(place - position)
    near = (1.25 * distance - 2.25) * distance * distance + 1
    far = ((3.75 - 0.75 * distance) * distance - 6) * distance + 3
    position = position.to(tl.int32)
    return mirrored(tl.where(position < 0, -1 - position, position), count), tl.where(distance < 1, near, far)


@triton.jit
def _linear_tap(index, cell, tap, count):
    place = (index + 0.5) / cell - 0.5
    position = tl.floor(place) + tap
    return clamp(position.to(tl.int32), count), 1 - tl.abs(place - position)


@triton.jit
def draw(
    target, target_strides, size, source, source_strides, source_size, dtype, matrix, mask, is_masked,
    offset, cells, cell, corner, gain, share, BLOCK: tl.constexpr,
):  # fmt: skip
    """`mask` is read only if it `is_masked`, and `offset` only if `cell` is not 0."""
    index, channel = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), tl.program_id(1)
    y, x, valid = index // size[1], index % size[1], index < size[0] * size[1]
    if is_masked:
        valid = tl.load(mask + index, valid, 0) != 0
    from_x, from_y = matrix[0] * x + matrix[1] * y + matrix[2], matrix[3] * x + matrix[4] * y + matrix[5]
    plane, white = channel.to(tl.int64) * source_strides[2], white_of(dtype)
    values, taps = tl.zeros((BLOCK,), tl.float32), tl.arange(0, 4)[None, :]
    columns, column_weights = _cubic_tap(from_x[:, None], taps, source_size[1])
    for down in range(4):
        row, row_weight = _cubic_tap(from_y, down, source_size[0])
        offsets = plane + pixel_at(source_strides, row[:, None], columns)
        values += row_weight * tl.sum(column_weights * load_pixels(source, offsets, valid[:, None], dtype), 1)

    if cell > 0:
        values *= gain
        for tap in tl.static_range(4):
            cell_row, below = _linear_tap(y + corner[1], cell, tap // 2, cells[0])
            cell_column, beside = _linear_tap(x + corner[0], cell, tap % 2, cells[1])
            added = tl.load(offset + (cell_row * cells[1] + cell_column) * tl.num_programs(1) + channel)
            values += white * below * beside * added

    places = channel.to(tl.int64) * target_strides[2] + pixel_at(target_strides, y, x)
    values = share * values + (1 - share) * load_pixels(target, places, valid & (share < 1), dtype)
    store_pixels(target, places, tl.minimum(tl.maximum(values, 0.0), white), valid, dtype)
