"""Pieces that several kernels share."""

import triton
import triton.language as tl
from triton.language.extra.cuda import gdc_launch_dependents, gdc_wait


@triton.jit
def begin(OVERLAP: tl.constexpr):
    """Waits for the kernel before this one, and lets the next be set up. Before it, nothing may be written,
    and nothing read that the kernel before writes.
    """
    if OVERLAP:
        gdc_wait()
        gdc_launch_dependents()


@triton.jit
def divide(dividend, reciprocal):
    """By the divisor of `launch.reciprocal`. A GPU has no instruction that divides integers."""
    return tl.umulhi((2 * dividend).to(tl.uint32), reciprocal.to(tl.uint32)).to(tl.int32)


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
def leaky(x, slope):
    """For a slope from 0 to 1, or None for no activation."""
    if slope is not None:
        x = tl.maximum(x, x * slope)
    return x


@triton.jit
def statistics(
    sums, sample, channels, count, HOLE: tl.constexpr,
    CORRECTION: tl.constexpr, VARIANCE_FLOOR: tl.constexpr, DEVIATION_FLOOR: tl.constexpr,
):  # fmt: skip
    """Mean and deviation of the part or the hole, from a convolution's sums [N, 5, C]."""
    sums += sample * 5 * count
    total = tl.maximum(tl.load(sums + 4 * count + HOLE).to(tl.float32), 1e-3)
    mean = tl.load(sums + 2 * HOLE * count + channels).to(tl.float32) / total
    square = tl.load(sums + (2 * HOLE + 1) * count + channels).to(tl.float32) / total
    variance = tl.maximum(square - mean * mean, 0.0) * total / tl.maximum(total - CORRECTION, 1e-3)
    return mean[None, :], (tl.sqrt(variance + VARIANCE_FLOOR) + DEVIATION_FLOOR)[None, :]
