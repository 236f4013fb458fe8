"""Convolution as an implicit matrix product, with its neighbours fused into its loads and its epilogue.

Sizes are arguments, so that one kernel serves many layers. All that depends on a row is worked out before the loop,
and before `begin`, where it overlaps the kernel before. A step then adds one scalar to each address.
"""

import triton
import triton.language as tl

from partpaint_kernels.programs.common import begin, divide, leaky, load_mask


@triton.jit
def _neighbours(index, size, doubled):
    """Two bits for each of three reflected taps: how far it is from the middle one in the source, plus one."""
    before, after, middle = tl.abs(index - 1), tl.minimum(index + 1, 2 * size - 3 - index), index >> doubled
    return ((before >> doubled) - middle + 1) | 4 | ((after >> doubled) - middle + 1) << 4


@triton.jit
def _accumulate(
    total, source, weights, sample, top, left, valid, height, width, channels, doubled, kernel, pad, per_tap, per_row,
    is_needed, REFLECT: tl.constexpr, SPLITS: tl.constexpr, BLOCK_K: tl.constexpr, OVERLAP: tl.constexpr,
):  # fmt: skip
    """Adds this program's share of one source's taps and channels. A doubled source is upsampled as it is read.

    `per_tap` and `per_row` are the reciprocals of the steps in one tap, and in one row of them.
    """
    start, stop = 0, tl.where(is_needed, kernel * kernel * (channels // BLOCK_K), 0)
    if SPLITS:
        start, stop = tl.program_id(2) * stop // tl.num_programs(2), (tl.program_id(2) + 1) * stop // tl.num_programs(2)
    inner, source_width = tl.arange(0, BLOCK_K), width >> doubled
    if REFLECT:
        down, across = _neighbours(top + 1, height, doubled), _neighbours(left + 1, width, doubled)
        top, left = (top + 1 >> doubled) - 1, (left + 1 >> doubled) - 1
    else:
        # A bit for each tap that is inside the source. With no padding they all are, however many.
        taps = tl.where(left < 0, 0o666, 0o777) & tl.where(left + 2 < width, 0o777, 0o333)
        taps &= tl.where(top < 0, 0o770, 0o777) & tl.where(top + 2 < height, 0o777, 0o077)
        taps = tl.where(valid, tl.where(pad == 0, -1, taps), 0)
        top, left = top >> doubled, left >> doubled
    corner = (
        source + (((sample * (height >> doubled) + top) * source_width + left) * channels)[:, None] + inner[None, :]
    )
    weights += inner[:, None]
    begin(OVERLAP)
    for step in range(start, stop):
        tap, row = divide(step, per_tap), divide(step, per_row)
        if REFLECT:
            shift = (down >> 2 * row & 3) * (source_width * channels) + (across >> 2 * (tap - 3 * row) & 3) * channels
            pixels = tl.load(corner + (shift + (step * BLOCK_K - tap * channels))[:, None], valid[:, None], 0.0)
        else:  # the taps of one row lie together
            shift = step * BLOCK_K + row * ((width - kernel) * channels)
            pixels = tl.load(corner + shift, (taps & 1 << tl.minimum(tap, 9) != 0)[:, None], 0.0)
        total = tl.dot(pixels, tl.load(weights + step * BLOCK_K), total)
    return total


@triton.jit
def _touches_hole(
    mask, sample, top, left, height, width, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
    SCALE: tl.constexpr, HALO: tl.constexpr,
):  # fmt: skip
    """Whether a tile, or a halo around it, has any hole. The mask is SCALE times as large, and was written long ago."""
    TALL: tl.constexpr = (ROWS + 2 * HALO) * SCALE
    WIDE: tl.constexpr = (COLUMNS + 2 * HALO) * SCALE
    index = tl.arange(0, triton.next_power_of_2(TALL * WIDE))
    y, x = (top - HALO) * SCALE + index // WIDE, (left - HALO) * SCALE + index % WIDE
    inside = (index < TALL * WIDE) & (y >= 0) & (y < height * SCALE) & (x >= 0) & (x < width * SCALE)
    return tl.max(tl.load(mask + ((sample * height * SCALE + y) * width * SCALE + x), inside, 0.0)) > 0


@triton.jit
def _add_sums(sums, values, weight, columns, outputs, HOLE: tl.constexpr):
    # In float64, the order in which tiles arrive does not show in the float32 that is read back.
    weighted, rows = values * weight[:, None], sums + 2 * HOLE * outputs + columns
    tl.atomic_add(rows, tl.sum(weighted, 0).to(tl.float64), sem="relaxed")
    tl.atomic_add(rows + outputs, tl.sum(weighted * values, 0).to(tl.float64), sem="relaxed")
    if tl.program_id(1) == 0:
        tl.atomic_add(sums + 4 * outputs + HOLE, tl.sum(weight, 0).to(tl.float64), sem="relaxed")


@triton.jit
def convolve(
    first, second, weights, bias, gain, residual, known, known_strides, sums, mask, partials, arrivals,
    out, out_strides, first_channels, second_channels, outputs, height, width, out_height, out_width, group_rows,
    kernel, stride, pad, doubled, slope, reciprocals,
    REFLECT: tl.constexpr, UNIT_TANH: tl.constexpr, RESIDUAL_FIRST: tl.constexpr, RESIDUAL_DOUBLED: tl.constexpr,
    SHUFFLE: tl.constexpr, MASK_SCALE: tl.constexpr, HALO: tl.constexpr, MOST_SPLITS: tl.constexpr,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr, OVERLAP: tl.constexpr,
):  # fmt: skip
    """Grid: row tiles, column tiles, splits of the sum.

    A tile stays within a group of rows: one sample when `sums` are gathered, else the whole batch. Given the `mask`,
    a tile is a rectangle, and one that the hole cannot see gets only its bias.
    Weights are [outputs, first's taps and channels then second's], padded to whole column tiles.
    """
    per_width, per_height, first_per_tap, first_per_row, second_per_tap, second_per_row = reciprocals
    local, is_needed = tl.arange(0, BLOCK_M), True
    if mask is None:
        tiles = tl.cdiv(group_rows, BLOCK_M)
        group = tl.program_id(0) // tiles
        local += (tl.program_id(0) - group * tiles) * BLOCK_M
        rows, valid = group * group_rows + local, local < group_rows
        line = divide(rows, per_width)
        sample = divide(line, per_height)
        y, x = line - sample * out_height, rows - line * out_width
    else:
        WIDE: tl.constexpr = BLOCK_M // 8
        across, down = tl.cdiv(out_width, WIDE), tl.cdiv(out_height, 8)
        group = tl.program_id(0) // (across * down)
        tile_y, tile_x = tl.program_id(0) // across % down * 8, tl.program_id(0) % across * WIDE
        sample, y, x = group + 0 * local, tile_y + local // WIDE, tile_x + local % WIDE
        rows, valid = (sample * out_height + y) * out_width + x, (y < out_height) & (x < out_width)
        is_needed = _touches_hole(mask, group, tile_y, tile_x, out_height, out_width, 8, WIDE, MASK_SCALE, HALO)
    columns = tl.program_id(1) * BLOCK_N + tl.arange(0, BLOCK_N)

    top, left = y * stride - pad, x * stride - pad
    weights += columns[None, :] * (kernel * kernel * (first_channels + second_channels))
    total = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    total = _accumulate(
        total, first, weights, sample, top, left, valid, height, width, first_channels, doubled, kernel, pad,
        first_per_tap, first_per_row, is_needed, REFLECT, partials is not None, BLOCK_K, OVERLAP,
    )  # fmt: skip
    if second is not None:
        total = _accumulate(
            total, second, weights + kernel * kernel * first_channels, sample, top, left, valid, height, width,
            second_channels, 0, kernel, pad, second_per_tap, second_per_row, is_needed,
            REFLECT, partials is not None, BLOCK_K, False,
        )  # fmt: skip

    if partials is not None:  # noqa: SIM102  the first test is made as it compiles
        if tl.num_programs(2) > 1:
            # The last split to arrive adds them all, in a fixed order, and finishes the tile.
            splits, tile = tl.num_programs(2), tl.program_id(0) * tl.num_programs(1) + tl.program_id(1)
            parts = partials + tile * splits * (BLOCK_M * BLOCK_N)
            parts += tl.arange(0, BLOCK_M)[:, None] * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
            tl.store(parts + tl.program_id(2) * (BLOCK_M * BLOCK_N), total)
            tl.debug_barrier()
            if tl.atomic_add(arrivals + tile, 1, sem="acq_rel") % splits != splits - 1:
                return
            tl.debug_barrier()
            total = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
            for split in tl.static_range(MOST_SPLITS):  # unrolled, so that the loads are in flight together
                total += tl.load(parts + split * (BLOCK_M * BLOCK_N), split < splits, 0.0, cache_modifier=".cg")

    stored = valid[:, None]
    if out_strides is None:
        offsets = rows[:, None] * outputs + columns[None, :]
    else:
        stored = stored & (columns < outputs)[None, :]
        within = columns // (SHUFFLE * SHUFFLE) * out_strides[3]
        within += columns // SHUFFLE % SHUFFLE * out_strides[1] + columns % SHUFFLE * out_strides[2]
        starts = sample * out_strides[0] + (y * out_strides[1] + x * out_strides[2]) * SHUFFLE
        offsets = starts[:, None] + within[None, :]

    if gain is not None:  # a partial convolution
        factor = tl.load(gain + rows, valid, 0.0)[:, None]
        total = tl.where(factor > 0, total * factor + tl.load(bias + columns)[None, :], 0.0)
    else:
        total += tl.load(bias + columns)[None, :]
    if not RESIDUAL_FIRST:
        total = leaky(total, slope)
    if residual is not None:
        if RESIDUAL_DOUBLED:
            coarse = (sample * (out_height // 2) + y // 2) * (out_width // 2) + x // 2
            total += tl.load(residual + coarse[:, None] * outputs + columns[None, :], stored, 0.0).to(tl.float32)
        else:
            total += tl.load(residual + offsets, stored, 0.0).to(tl.float32)
    if RESIDUAL_FIRST:
        total = leaky(total, slope)
    if UNIT_TANH:
        total = tl.sigmoid(2 * total)
    result = total.to(out.dtype.element_ty)
    tl.store(out + offsets, result, stored)

    if sums is not None:
        # Of the rounded values, which are the ones that will be normalised.
        sums += group * 5 * outputs
        if known is None:
            _add_sums(sums, result.to(tl.float32), valid.to(tl.float32), columns, outputs, 0)
        else:
            part = load_mask(known, known_strides, sample, y, x, valid)
            _add_sums(sums, result.to(tl.float32), part, columns, outputs, 0)
            _add_sums(sums, result.to(tl.float32), tl.where(valid, 1 - part, 0.0), columns, outputs, 1)
