"""Reducing a frame and drawing one picture onto another. `partpaint.video.resampling` is the reference for both.

Each grid is the result's pixels, then its channels.
"""

import triton
import triton.language as tl

from partpaint_kernels.programs.framing import _clamp, _mirrored, _pixel


@triton.jit
def _store(target, values, valid):
    if target.dtype.element_ty.is_int():
        values += 0.5
    tl.store(target, values.to(target.dtype.element_ty), valid)


@triton.jit
def shrink(pixels, strides, means, rows, columns, height, width, scale, BLOCK: tl.constexpr):
    index, channel = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), tl.program_id(1)
    pixels += channel.to(tl.int64) * strides[2]
    total = tl.zeros((BLOCK,), tl.float32)
    for step in range(scale * scale):
        y, x = (
            _clamp(index // width * scale + step // scale, rows),
            _clamp(index % width * scale + step % scale, columns),
        )
        total += tl.load(pixels + _pixel(strides, y, x)).to(tl.float32)
    _store(means + index * tl.num_programs(1) + channel, total / (scale * scale), index < height * width)


@triton.jit
def _cubic_tap(place, tap, count):
    """A tap's mirrored position, and its weight in OpenCV's cubic, whose slope at 1 is -0.75."""
    position = tl.floor(place) + tap - 1
    distance = tl.abs(place - position)
    near = (1.25 * distance - 2.25) * distance * distance + 1
    far = ((3.75 - 0.75 * distance) * distance - 6) * distance + 3
    position = position.to(tl.int32)
    return _mirrored(tl.where(position < 0, -1 - position, position), count), tl.where(distance < 1, near, far)


@triton.jit
def _linear_tap(index, cell, tap, count):
    place = (index + 0.5) / cell - 0.5
    position = tl.floor(place) + tap
    return _clamp(position.to(tl.int32), count), 1 - tl.abs(place - position)


@triton.jit
def draw(
    target, target_strides, size, source, source_strides, source_size, matrix, mask, offset, cells, cell, corner,
    gain, share, white, BLOCK: tl.constexpr,
):  # fmt: skip
    index, channel = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), tl.program_id(1)
    y, x, valid = index // size[1], index % size[1], index < size[0] * size[1]
    if mask is not None:
        valid = tl.load(mask + index, valid, 0) != 0
    from_x = tl.load(matrix) * x + tl.load(matrix + 1) * y + tl.load(matrix + 2)
    from_y = tl.load(matrix + 3) * x + tl.load(matrix + 4) * y + tl.load(matrix + 5)
    source += channel.to(tl.int64) * source_strides[2]
    values = tl.zeros((BLOCK,), tl.float32)
    for down in tl.static_range(4):
        row, row_weight = _cubic_tap(from_y, down, source_size[0])
        for across in tl.static_range(4):
            column, column_weight = _cubic_tap(from_x, across, source_size[1])
            taken = tl.load(source + _pixel(source_strides, row, column), valid, 0).to(tl.float32)
            values += row_weight * column_weight * taken

    if offset is not None:
        values *= gain
        for tap in tl.static_range(4):
            row, row_weight = _linear_tap(y + corner[1], cell, tap // 2, cells[0])
            column, column_weight = _linear_tap(x + corner[0], cell, tap % 2, cells[1])
            added = tl.load(offset + (row * cells[1] + column) * tl.num_programs(1) + channel)
            values += white * row_weight * column_weight * added

    target += channel.to(tl.int64) * target_strides[2] + _pixel(target_strides, y, x)
    values = share * values + (1 - share) * tl.load(target, valid & (share < 1), 0).to(tl.float32)
    _store(target, tl.minimum(tl.maximum(values, 0.0), white), valid)
