"""Moving and clearing memory."""

import triton
import triton.language as tl

from partpaint_kernels.programs.common import begin


@triton.jit
def copy(source, source_strides, target, target_strides, columns, channels, BLOCK: tl.constexpr):
    per_row = tl.cdiv(columns * channels, BLOCK)
    row = (tl.program_id(0) // per_row).to(tl.int64)
    index = tl.program_id(0) % per_row * BLOCK + tl.arange(0, BLOCK)
    column, channel = (index // channels).to(tl.int64), (index % channels).to(tl.int64)
    valid = column < columns
    values = tl.load(source + row * source_strides[0] + column * source_strides[1] + channel * source_strides[2], valid)
    tl.store(target + row * target_strides[0] + column * target_strides[1] + channel * target_strides[2], values, valid)


@triton.jit
def clear(target, count, BLOCK: tl.constexpr, OVERLAP: tl.constexpr):
    begin(OVERLAP)
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(target + index, 0, index < count)
