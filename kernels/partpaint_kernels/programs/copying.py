"""Moving and clearing memory."""

import triton
import triton.language as tl

from partpaint_kernels.programs.common import begin
from partpaint_kernels.programs.pixels import copy_pixels


@triton.jit
def copy(source, source_strides, target, target_strides, dtype, columns, channels, BLOCK: tl.constexpr):
    per_row = tl.cdiv(columns * channels, BLOCK)
    row = (tl.program_id(0) // per_row).to(tl.int64)
    index = tl.program_id(0) % per_row * BLOCK + tl.arange(0, BLOCK)
    column, channel = (index // channels).to(tl.int64), (index % channels).to(tl.int64)
    offsets = row * source_strides[0] + column * source_strides[1] + channel * source_strides[2]
    target_offsets = row * target_strides[0] + column * target_strides[1] + channel * target_strides[2]
    copy_pixels(source, offsets, target, target_offsets, column < columns, dtype)


@triton.jit
def clear(target, count, BLOCK: tl.constexpr, OVERLAP: tl.constexpr):
    begin(OVERLAP)
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(target + index, 0, index < count)
