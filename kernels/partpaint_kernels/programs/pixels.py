"""Reading and writing pictures, whose dtype is a number known at run time. They are addressed in 64 bits."""

import triton
import triton.language as tl

from partpaint_kernels.programs import descriptor

FLOATING = tl.constexpr(descriptor.FLOATING)


@triton.jit
def pixel_at(strides, y, x):
    return y.to(tl.int64) * strides[0] + x.to(tl.int64) * strides[1]


@triton.jit
def mirrored(index, extent):
    index = index % (2 * extent)
    return tl.minimum(index, 2 * extent - 1 - index)


@triton.jit
def clamp(value, count):
    return tl.minimum(tl.maximum(value, 0), count - 1)


@triton.jit
def white_of(dtype):
    return tl.where(dtype == 1, 255.0, tl.where(dtype == 2, 65535.0, 1.0))


@triton.jit
def _load(address, offsets, valid, TYPE: tl.constexpr):
    return tl.load(address.to(tl.pointer_type(TYPE)) + offsets, valid, 0)


@triton.jit
def _store(address, offsets, values, valid, TYPE: tl.constexpr):
    tl.store(address.to(tl.pointer_type(TYPE)) + offsets, values.to(TYPE), valid)


@triton.jit
def load_pixels(address, offsets, valid, dtype):
    if dtype == 1:
        values = _load(address, offsets, valid, tl.uint8).to(tl.float32)
    elif dtype == FLOATING + 4:
        values = _load(address, offsets, valid, tl.float32)
    elif dtype == FLOATING + 2:
        values = _load(address, offsets, valid, tl.float16).to(tl.float32)
    elif dtype == 2:
        values = _load(address, offsets, valid, tl.uint16).to(tl.float32)
    else:
        values = _load(address, offsets, valid, tl.float64).to(tl.float32)
    return values


@triton.jit
def store_pixels(address, offsets, values, valid, dtype):
    if dtype == 1:
        _store(address, offsets, values + 0.5, valid, tl.uint8)
    elif dtype == FLOATING + 4:
        _store(address, offsets, values, valid, tl.float32)
    elif dtype == FLOATING + 2:
        _store(address, offsets, values, valid, tl.float16)
    elif dtype == 2:
        _store(address, offsets, values + 0.5, valid, tl.uint16)
    else:
        _store(address, offsets, values, valid, tl.float64)


@triton.jit
def copy_pixels(source, source_offsets, target, target_offsets, valid, dtype):
    """Bit for bit."""
    if dtype % FLOATING == 1:
        _store(target, target_offsets, _load(source, source_offsets, valid, tl.uint8), valid, tl.uint8)
    elif dtype % FLOATING == 4:
        _store(target, target_offsets, _load(source, source_offsets, valid, tl.uint32), valid, tl.uint32)
    elif dtype % FLOATING == 2:
        _store(target, target_offsets, _load(source, source_offsets, valid, tl.uint16), valid, tl.uint16)
    else:
        _store(target, target_offsets, _load(source, source_offsets, valid, tl.uint64), valid, tl.uint64)
