"""Reduces windows of pictures to the network's inputs."""

import triton
import triton.language as tl

from partpaint_kernels.programs.common import begin
from partpaint_kernels.programs.pixels import (
    load_pixels,
    mirrored,
    pixel_at,
    white_of,
)
from partpaint_kernels.programs.window import (
    accumulator,
    array,
    is_set,
    network_size,
    number,
    picture,
    turned_index,
)


@triton.jit
def cut(windows, image, counts, area, lowest, highest, BLOCK: tl.constexpr, OVERLAP: tl.constexpr):
    """Reduces the known pixels, and counts those under each of the network's."""
    begin(OVERLAP)
    index, colour = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None], tl.arange(0, 4)[None, :]
    height, width = network_size(windows)
    pixels, strides, dtype = picture(windows)
    rows, columns, scale = number(windows, "rows"), number(windows, "columns"), number(windows, "scale")
    y, x = index // width, index % width
    top, left = mirrored(y, tl.cdiv(rows, scale)) * scale, mirrored(x, tl.cdiv(columns, scale)) * scale
    channel = (colour % number(windows, "channels")).to(tl.int64) * strides[2]
    total, count = tl.zeros((BLOCK, 4), tl.float32), tl.zeros((BLOCK, 1), tl.int32)
    for down in range(scale):
        for across in range(scale):
            row, column = top + down, left + across
            known = ~is_set(windows, "unknown", row, column, (row < rows) & (column < columns))
            total += load_pixels(pixels, pixel_at(strides, row, column) + channel, known & (colour < 3), dtype)
            count += known.to(tl.int32)
    mean = total / (tl.maximum(count, 1).to(tl.float32) * white_of(dtype))
    tl.store(
        image + (tl.program_id(1) * 3 + colour) * area + turned_index(windows, y, x, height, width), mean, colour < 3
    )
    tl.store(array(windows, "faults", tl.int32) + 0 * (index + colour), 1, ((mean >= lowest) & (mean <= highest)) == 0)
    tl.store(counts + tl.program_id(1) * area + index, count)
    tl.atomic_max(accumulator(windows, "most_known"), tl.max(count), sem="relaxed")


@triton.jit
def make_mask(
    windows, counts, mask, hole, row_dilated, noise, area, noise_size,
    BAND: tl.constexpr, STEP: tl.constexpr, BLOCK: tl.constexpr, OVERLAP: tl.constexpr,
):  # fmt: skip
    """Also copies the noise, and widens the hole along its rows by the trend's band, at every STEP-th column."""
    begin(OVERLAP)
    height, width = network_size(windows)
    first, most = tl.program_id(1) * area, number(windows, "most_known")
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    is_hole = 2 * tl.load(counts + first + index) <= most
    tl.store(hole + first + index, is_hole.to(tl.uint8))
    tl.store(mask + first + turned_index(windows, index // width, index % width, height, width), is_hole.to(tl.float32))

    sampled = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK // STEP) * STEP
    least, x = tl.zeros_like(sampled) + most + 1, sampled % width
    for across in tl.static_range(-BAND, BAND + 1):
        inside = (x + across).to(tl.uint32) < width.to(tl.uint32)
        least = tl.minimum(least, tl.load(counts + first + sampled + across, inside, 1 << 29))
    tl.store(row_dilated + (first + sampled) // STEP, (2 * least <= most).to(tl.uint8))

    for start in range(tl.program_id(0) * BLOCK, noise_size, area):
        drawn = start + tl.arange(0, BLOCK)
        values = tl.load(array(windows, "noise", tl.float32) + drawn, drawn < noise_size)
        tl.store(noise + tl.program_id(1) * noise_size + drawn, values, drawn < noise_size)
