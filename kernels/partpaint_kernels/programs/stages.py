"""Restarting, repainting, and the small layers around them."""

import triton
import triton.language as tl

from partpaint_kernels.programs.common import begin, leaky, load_mask, place, statistics, tanh


@triton.jit
def repaint(
    x, source, weights, bias, known, known_strides, sums, out, height, width, count, depth, slope,
    BOUNDED: tl.constexpr,
    CORRECTION: tl.constexpr, VARIANCE_FLOOR: tl.constexpr, DEVIATION_FLOOR: tl.constexpr,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr, OVERLAP: tl.constexpr,
):  # fmt: skip
    """Includes the 1x1 convolution that gives gamma and beta, from the `depth` channels of `source` to `count`.

    Grid: pixels, channels, samples.
    """
    begin(OVERLAP)
    sample, pixels = tl.program_id(2), tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M)
    rows, valid = sample * height * width + pixels, pixels < height * width
    channels, inner = tl.program_id(1) * BLOCK_N + tl.arange(0, BLOCK_N), tl.arange(0, BLOCK_K)
    weights += channels[None, :] * depth + inner[:, None]
    gamma, beta = tl.zeros((BLOCK_M, BLOCK_N), tl.float32), tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for start in range(0, depth, BLOCK_K):
        inputs = tl.load(source + rows[:, None] * depth + start + inner[None, :], valid[:, None], 0.0)
        gamma = tl.dot(inputs, tl.load(weights + start), gamma)
        beta = tl.dot(inputs, tl.load(weights + count * depth + start), beta)
    gamma += tl.load(bias + channels)[None, :]
    beta += tl.load(bias + count + channels)[None, :]
    if BOUNDED:
        gamma = tanh(gamma)

    part_mean, part_std = statistics(sums, sample, channels, count, 0, CORRECTION, VARIANCE_FLOOR, DEVIATION_FLOOR)
    mean, std = statistics(sums, sample, channels, count, 1, CORRECTION, VARIANCE_FLOOR, DEVIATION_FLOOR)
    offsets = rows[:, None] * count + channels[None, :]
    own = tl.load(x + offsets, valid[:, None], 0.0).to(tl.float32)
    repainted = (1 + gamma) * ((own - mean) * (part_std / std) + part_mean) + beta
    part = load_mask(known, known_strides, sample, pixels // width, pixels % width, valid)[:, None]
    tl.store(out + offsets, leaky(part * own + (1 - part) * repainted, slope).to(tl.float16), valid[:, None])


@triton.jit
def normalise(
    x, known, known_strides, sums, out, height, width, count, slope, HOLE: tl.constexpr,
    CORRECTION: tl.constexpr, VARIANCE_FLOOR: tl.constexpr, DEVIATION_FLOOR: tl.constexpr,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, OVERLAP: tl.constexpr,
):  # fmt: skip
    """Normalises, activates, and keeps only the part, or only the hole. Grid: pixels, channels, samples."""
    begin(OVERLAP)
    sample, pixels = tl.program_id(2), tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M)
    channels, valid = tl.program_id(1) * BLOCK_N + tl.arange(0, BLOCK_N), pixels < height * width
    mean, std = statistics(sums, sample, channels, count, HOLE, CORRECTION, VARIANCE_FLOOR, DEVIATION_FLOOR)
    offsets = (sample * height * width + pixels)[:, None] * count + channels[None, :]
    values = leaky((tl.load(x + offsets, valid[:, None], 0.0).to(tl.float32) - mean) / std, slope)
    if known is not None:
        part = load_mask(known, known_strides, sample, pixels // width, pixels % width, valid)[:, None]
        values *= 1 - part if HOLE else part
    tl.store(out + offsets, values.to(tl.float16), valid[:, None])


@triton.jit
def restart(
    distribution, noise, out, count, pixels, CHANNELS: tl.constexpr, LIMIT: tl.constexpr,
    BLOCK: tl.constexpr, OVERLAP: tl.constexpr,
):  # fmt: skip
    """`noise` has its channels first."""
    begin(OVERLAP)
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    sample, pixel, channel = place(index, pixels, CHANNELS)
    valid = index < count
    mean = tl.load(distribution + 2 * sample * CHANNELS + channel, valid, 0.0).to(tl.float32)
    log_variance = tl.load(distribution + (2 * sample + 1) * CHANNELS + channel, valid, 0.0).to(tl.float32)
    if LIMIT > 0:
        log_variance = LIMIT * tanh(log_variance)
    drawn = tl.load(noise + (sample * CHANNELS + channel) * pixels + pixel, valid, 0.0)
    tl.store(out + index, (mean + tl.exp(log_variance / 2) * drawn).to(tl.float16), valid)


@triton.jit
def average(
    x, out, pixels, CHANNELS: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, OVERLAP: tl.constexpr
):
    """Grid: channels, samples."""
    begin(OVERLAP)
    sample, channels = tl.program_id(1), tl.program_id(0) * BLOCK_N + tl.arange(0, BLOCK_N)
    total = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for start in range(0, pixels, BLOCK_M):
        pixel = start + tl.arange(0, BLOCK_M)[:, None]
        total += tl.load(x + (sample * pixels + pixel) * CHANNELS + channels[None, :], pixel < pixels, 0.0).to(
            tl.float32
        )
    tl.store(out + sample * CHANNELS + channels, (tl.sum(total, 0) / pixels).to(tl.float16))


@triton.jit
def blank(image, mask, part, known, count, pixels, BLOCK: tl.constexpr, OVERLAP: tl.constexpr):
    """The part gets 16 channels, the fewest that a matrix product takes."""
    begin(OVERLAP)
    rows, channels = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), tl.arange(0, 16)[None, :]
    valid = rows < count
    given = 1 - tl.load(mask + rows, valid, 0.0)
    planes = (rows // pixels * 3 * pixels + rows % pixels)[:, None] + channels * pixels
    colours = tl.load(image + planes, valid[:, None] & (channels < 3), 0.0) * given[:, None]
    tl.store(part + rows[:, None] * 16 + channels, colours.to(tl.float16), valid[:, None])
    tl.store(known + rows, given, valid)


@triton.jit
def coverage(seen, gain, count, height, width, BLOCK: tl.constexpr, OVERLAP: tl.constexpr):
    """`height` and `width` are the gain's, half of those of `seen`."""
    begin(OVERLAP)
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    sample, y, x = place(rows, height, width)
    hits = tl.zeros((BLOCK,), tl.float32)
    for tap in tl.static_range(9):
        row, column = 2 * y + tap // 3 - 1, 2 * x + tap % 3 - 1
        inside = (rows < count) & (row >= 0) & (column >= 0)
        hits += (tl.load(seen + (sample * 2 * height + row) * 2 * width + column, inside, 0.0) > 0).to(tl.float32)
    tl.store(gain + rows, tl.where(hits > 0, 9 / tl.maximum(hits, 1.0), 0.0), rows < count)
