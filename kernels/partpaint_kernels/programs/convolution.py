"""Convolution as an implicit matrix product, with its neighbours fused into its loads and its epilogue."""

import triton
import triton.language as tl

from partpaint_kernels.programs.common import begin, leaky, load_mask, place


@triton.jit
def _accumulate(
    total, source, weights, sample, top, left, valid, height, width,
    CHANNELS: tl.constexpr, DOUBLED: tl.constexpr, KERNEL: tl.constexpr, PAD: tl.constexpr, REFLECT: tl.constexpr,
    BLOCK_K: tl.constexpr, SPLITS: tl.constexpr,
):  # fmt: skip
    """Adds this program's share of one source's taps and channels. A doubled source is upsampled as it is read."""
    PER_TAP: tl.constexpr = CHANNELS // BLOCK_K
    STEPS: tl.constexpr = KERNEL * KERNEL * PER_TAP
    if SPLITS == 1:
        start, stop = 0, STEPS
    else:
        start, stop = tl.program_id(2) * STEPS // SPLITS, (tl.program_id(2) + 1) * STEPS // SPLITS
    inner = tl.arange(0, BLOCK_K)
    for step in range(start, stop):
        y, x, inside = top + step // PER_TAP // KERNEL, left + step // PER_TAP % KERNEL, valid
        if REFLECT:
            y, x = tl.minimum(tl.abs(y), 2 * height - 2 - y), tl.minimum(tl.abs(x), 2 * width - 2 - x)
        elif PAD > 0:
            inside = valid & (y >= 0) & (y < height) & (x >= 0) & (x < width)
        pixel = (sample * (height >> DOUBLED) + (y >> DOUBLED)) * (width >> DOUBLED) + (x >> DOUBLED)
        offsets = (pixel * CHANNELS + step % PER_TAP * BLOCK_K)[:, None] + inner[None, :]
        pixels = tl.load(source + offsets, inside[:, None], 0.0)
        total = tl.dot(pixels, tl.load(weights + step * BLOCK_K + inner[:, None]), total)
    return total


@triton.jit
def _add_sums(sums, values, weight, columns, OUTPUTS: tl.constexpr, HOLE: tl.constexpr):
    # In float64, the order in which tiles arrive does not show in the float32 that is read back.
    weighted, rows = values * weight[:, None], sums + 2 * HOLE * OUTPUTS + columns
    tl.atomic_add(rows, tl.sum(weighted, 0).to(tl.float64), sem="relaxed")
    tl.atomic_add(rows + OUTPUTS, tl.sum(weighted * values, 0).to(tl.float64), sem="relaxed")
    if tl.program_id(1) == 0:
        tl.atomic_add(sums + 4 * OUTPUTS + HOLE, tl.sum(weight, 0).to(tl.float64), sem="relaxed")


@triton.jit
def convolve(
    first, second, weights, bias, gain, residual, known, known_strides, sums, partials, arrivals, out, out_strides,
    height, width, out_height, out_width, group_rows,
    FIRST: tl.constexpr, SECOND: tl.constexpr, FIRST_DOUBLED: tl.constexpr, OUTPUTS: tl.constexpr,
    KERNEL: tl.constexpr, STRIDE: tl.constexpr, PAD: tl.constexpr, REFLECT: tl.constexpr,
    SLOPE: tl.constexpr, UNIT_TANH: tl.constexpr, RESIDUAL_FIRST: tl.constexpr, RESIDUAL_DOUBLED: tl.constexpr,
    SHUFFLE: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr,
    SPLITS: tl.constexpr, OVERLAP: tl.constexpr,
):  # fmt: skip
    """Grid: row tiles, column tiles, splits of the sum.

    A tile stays within a group of rows: one sample when `sums` are gathered, else the whole batch.
    Weights are [outputs, first's taps and channels then second's], padded to whole column tiles.
    """
    begin(OVERLAP)
    tiles = tl.cdiv(group_rows, BLOCK_M)
    group, local = tl.program_id(0) // tiles, tl.program_id(0) % tiles * BLOCK_M + tl.arange(0, BLOCK_M)
    rows, valid = group * group_rows + local, local < group_rows
    sample, y, x = place(rows, out_height, out_width)
    columns = tl.program_id(1) * BLOCK_N + tl.arange(0, BLOCK_N)

    top, left = y * STRIDE - PAD, x * STRIDE - PAD
    weights += columns[None, :] * (KERNEL * KERNEL * (FIRST + SECOND))
    total = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    total = _accumulate(
        total, first, weights, sample, top, left, valid, height, width,
        FIRST, FIRST_DOUBLED, KERNEL, PAD, REFLECT, BLOCK_K, SPLITS,
    )  # fmt: skip
    if second is not None:
        total = _accumulate(
            total, second, weights + KERNEL * KERNEL * FIRST, sample, top, left, valid, height, width,
            SECOND, 0, KERNEL, PAD, REFLECT, BLOCK_K, SPLITS,
        )  # fmt: skip

    if SPLITS > 1:
        # The last split to arrive adds them all, in a fixed order, and finishes the tile.
        tile = tl.program_id(0) * tl.num_programs(1) + tl.program_id(1)
        partials += tile * (SPLITS * BLOCK_M * BLOCK_N)
        partials += tl.arange(0, BLOCK_M)[:, None] * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
        tl.store(partials + tl.program_id(2) * (BLOCK_M * BLOCK_N), total)
        tl.debug_barrier()
        if tl.atomic_add(arrivals + tile, 1, sem="acq_rel") != SPLITS - 1:
            return
        tl.debug_barrier()
        total = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for split in tl.static_range(SPLITS):
            total += tl.load(partials + split * (BLOCK_M * BLOCK_N), cache_modifier=".cg")

    stored = valid[:, None]
    if OUTPUTS % BLOCK_N != 0:
        stored = stored & (columns < OUTPUTS)[None, :]
    if out_strides is None:
        offsets = rows[:, None] * OUTPUTS + columns[None, :]
    else:
        within = columns // (SHUFFLE * SHUFFLE) * out_strides[3]
        within += columns // SHUFFLE % SHUFFLE * out_strides[1] + columns % SHUFFLE * out_strides[2]
        offsets = (sample * out_strides[0] + (y * out_strides[1] + x * out_strides[2]) * SHUFFLE)[:, None] + within[
            None, :
        ]

    if gain is not None:  # a partial convolution
        factor = tl.load(gain + rows, valid, 0.0)[:, None]
        total = tl.where(factor > 0, total * factor + tl.load(bias + columns)[None, :], 0.0)
    elif bias is not None:
        total += tl.load(bias + columns)[None, :]
    if not RESIDUAL_FIRST:
        total = leaky(total, SLOPE)
    if residual is not None:
        if RESIDUAL_DOUBLED:
            coarse = (sample * (out_height // 2) + y // 2) * (out_width // 2) + x // 2
            total += tl.load(residual + coarse[:, None] * OUTPUTS + columns[None, :], stored, 0.0).to(tl.float32)
        else:
            total += tl.load(residual + offsets, stored, 0.0).to(tl.float32)
    if RESIDUAL_FIRST:
        total = leaky(total, SLOPE)
    if UNIT_TANH:
        total = tl.sigmoid(2 * total)
    result = total.to(out.dtype.element_ty)
    tl.store(out + offsets, result, stored)

    if sums is not None:
        # Of the rounded values, which are the ones that will be normalised.
        sums += group * 5 * OUTPUTS
        if known is None:
            _add_sums(sums, result.to(tl.float32), valid.to(tl.float32), columns, OUTPUTS, 0)
        else:
            part = load_mask(known, known_strides, sample, y, x, valid)
            _add_sums(sums, result.to(tl.float32), part, columns, OUTPUTS, 0)
            _add_sums(sums, result.to(tl.float32), tl.where(valid, 1 - part, 0.0), columns, OUTPUTS, 1)
