"""Pieces that several kernels share."""

import triton
import triton.language as tl
from triton.language.extra.cuda import gdc_launch_dependents, gdc_wait


@triton.jit
def begin(OVERLAP: tl.constexpr):
    """Waits for the kernel before this one, and lets the next be set up. No memory may be touched before it."""
    if OVERLAP:
        gdc_wait()
        gdc_launch_dependents()


@triton.jit
def place(row, height, width):
    """The sample, y and x of a flat pixel index."""
    return row // (height * width), row // width % height, row % width


@triton.jit
def load_mask(mask, strides, sample, y, x, valid):
    return tl.load(mask + sample * strides[0] + y * strides[1] + x * strides[2], valid, 0.0)


@triton.jit
def tanh(x):
    return 2 * tl.sigmoid(2 * x) - 1


@triton.jit
def leaky(x, SLOPE: tl.constexpr):
    return x if SLOPE == 1 else tl.where(x > 0, x, x * SLOPE)


@triton.jit
def statistics(
    sums, sample, channels, CHANNELS: tl.constexpr, HOLE: tl.constexpr,
    CORRECTION: tl.constexpr, VARIANCE_FLOOR: tl.constexpr, DEVIATION_FLOOR: tl.constexpr,
):  # fmt: skip
    """Mean and deviation of the part or the hole, from a convolution's sums [N, 5, C]."""
    sums += sample * 5 * CHANNELS
    total = tl.maximum(tl.load(sums + 4 * CHANNELS + HOLE).to(tl.float32), 1e-3)
    mean = tl.load(sums + 2 * HOLE * CHANNELS + channels).to(tl.float32) / total
    square = tl.load(sums + (2 * HOLE + 1) * CHANNELS + channels).to(tl.float32) / total
    variance = tl.maximum(square - mean * mean, 0.0) * total / tl.maximum(total - CORRECTION, 1e-3)
    return mean[None, :], (tl.sqrt(variance + VARIANCE_FLOOR) + DEVIATION_FLOOR)[None, :]
