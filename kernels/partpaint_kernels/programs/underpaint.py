"""The edge generator's colour wash and first input.

Level k is [N, 4, H / k, W / k]: the part's colours, then `known`.
"""

import triton
import triton.language as tl

from partpaint_kernels.programs.common import begin, place


@triton.jit
def _pool(tile, level, plane, height, width, SIDE: tl.constexpr, FACTOR: tl.constexpr):
    """Stores and returns the tile reduced to `SIDE` square. `height` and `width` count tiles."""
    pooled = tl.sum(tl.sum(tl.reshape(tile, (SIDE, FACTOR, SIDE, FACTOR)), 3), 1) / (FACTOR * FACTOR)
    y = (plane * height + tl.program_id(1)) * SIDE + tl.arange(0, SIDE)[:, None]
    tl.store(level + (y * width + tl.program_id(0)) * SIDE + tl.arange(0, SIDE)[None, :], pooled)
    return pooled


@triton.jit
def pyramid(image, mask, level4, level8, level16, level32, level64, OVERLAP: tl.constexpr):
    """Grid: tiles of 64 pixels across, then down, then each sample's four planes."""
    begin(OVERLAP)
    width, height, plane = tl.num_programs(0), tl.num_programs(1), tl.program_id(2)
    y = tl.program_id(1) * 64 + tl.arange(0, 64)[:, None]
    offsets, area = (y * width + tl.program_id(0)) * 64 + tl.arange(0, 64)[None, :], height * width * 4096
    tile = 1 - tl.load(mask + plane // 4 * area + offsets)
    if plane % 4 < 3:
        tile *= tl.load(image + (plane // 4 * 3 + plane % 4) * area + offsets)
    tile = _pool(tile, level4, plane, height, width, 16, 4)
    tile = _pool(tile, level8, plane, height, width, 8, 2)
    tile = _pool(tile, level16, plane, height, width, 4, 2)
    tile = _pool(tile, level32, plane, height, width, 2, 2)
    _pool(tile, level64, plane, height, width, 1, 2)


@triton.jit
def _bilinear(plane, y, x, height, width, valid, FACTOR: tl.constexpr):
    """Samples a plane of this size as if it were enlarged."""
    down, across = tl.maximum((y + 0.5) / FACTOR - 0.5, 0.0), tl.maximum((x + 0.5) / FACTOR - 0.5, 0.0)
    top, left = down.to(tl.int32), across.to(tl.int32)
    bottom, right = tl.minimum(top + 1, height - 1), tl.minimum(left + 1, width - 1)
    down, across = down - top, across - left
    upper = tl.load(plane + top * width + left, valid, 0.0) * (1 - across)
    upper += tl.load(plane + top * width + right, valid, 0.0) * across
    lower = tl.load(plane + bottom * width + left, valid, 0.0) * (1 - across)
    lower += tl.load(plane + bottom * width + right, valid, 0.0) * across
    return upper * (1 - down) + lower * down


@triton.jit
def _mix(level, coarser, mean, height, width, BLOCK: tl.constexpr):
    """Replaces one colour plane of the level by its wash."""
    tl.debug_barrier()  # other threads of this program wrote, or still read, these planes
    area, plane = height * width, tl.program_id(1) * 4 + tl.program_id(0)
    for start in range(0, area, BLOCK):
        index = start + tl.arange(0, BLOCK)
        valid = index < area
        if coarser is None:
            under = mean
        else:
            under = _bilinear(
                coarser + plane * (area // 4), index // width, index % width, height // 2, width // 2, valid, 2
            )
        cover = tl.load(level + (tl.program_id(1) * 4 + 3) * area + index, valid, 0.0)
        weight = tl.maximum(cover, 0.25)
        mixed = tl.load(level + plane * area + index, valid, 0.0) / weight + (1 - cover / weight) * under
        tl.debug_barrier()
        tl.store(level + plane * area + index, mixed, valid)


@triton.jit
def wash(level8, level16, level32, level64, height, width, BLOCK: tl.constexpr, OVERLAP: tl.constexpr):
    """Grid: colours, samples. `height` and `width` are level 64's."""
    begin(OVERLAP)
    area = height * width
    colour, cover = tl.zeros((BLOCK,), tl.float32), tl.zeros((BLOCK,), tl.float32)
    for start in range(0, area, BLOCK):
        index = start + tl.arange(0, BLOCK)
        colour += tl.load(level64 + (tl.program_id(1) * 4 + tl.program_id(0)) * area + index, index < area, 0.0)
        cover += tl.load(level64 + (tl.program_id(1) * 4 + 3) * area + index, index < area, 0.0)
    mean = tl.sum(colour, 0) / tl.maximum(tl.sum(cover, 0), 1e-4 * area)
    _mix(level64, None, mean, height, width, BLOCK)
    _mix(level32, level64, mean, 2 * height, 2 * width, BLOCK)
    _mix(level16, level32, mean, 4 * height, 4 * width, BLOCK)
    _mix(level8, level16, mean, 8 * height, 8 * width, BLOCK)


@triton.jit
def stack(image, mask, level8, features, full_wash, height, width, BLOCK: tl.constexpr, OVERLAP: tl.constexpr):
    """Writes the wash at full size, and the 8 input planes unshuffled into 32 channels."""
    begin(OVERLAP)
    rows, columns = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None], tl.arange(0, 32)[None, :]
    sample, y, x = place(rows, height // 2, width // 2)
    y, x, plane = 2 * y + columns // 2 % 2, 2 * x + columns % 2, columns // 4
    coloured = (plane < 6) & (rows >= 0)
    coarse = level8 + (sample * 4 + plane % 3) * (height * width // 64)
    under = _bilinear(coarse, y, x, height // 8, width // 8, coloured, 8)
    offsets = ((sample * 3 + plane % 3) * height + y) * width + x
    hole = tl.load(mask + (sample * height + y) * width + x)
    detail = 4 * (tl.load(image + offsets, coloured, 0.0) - under) * (1 - hole)
    values = tl.where(plane < 3, detail, tl.where(plane < 6, 4 * under - 2, tl.where(plane == 6, 1 - hole, hole)))
    tl.store(features + rows * 32 + columns, values.to(tl.float16))
    tl.store(full_wash + offsets, under, coloured & (plane < 3))
