"""How the framing kernels read their window's descriptor. `partpaint.framing` is the reference for those kernels.

A launch serves a batch: the grid's second axis is the window, and its descriptor holds all that differs from the rest.
The network's arrays are turned as the seed says. All others are upright, and `area` is the network's in pixels.
"""

import triton
import triton.language as tl

from partpaint_kernels.programs import descriptor

LENGTH, FIELDS = tl.constexpr(descriptor.LENGTH), tl.constexpr(descriptor.Descriptor._fields)


@triton.constexpr_function
def _position(name, names):
    return names.index(name)


@triton.jit
def field(windows, NAME: tl.constexpr):
    return windows + tl.program_id(1) * LENGTH + _position(NAME, FIELDS)


@triton.jit
def number(windows, NAME: tl.constexpr):
    return tl.load(field(windows, NAME)).to(tl.int32)


@triton.jit
def array(windows, NAME: tl.constexpr, TYPE: tl.constexpr):
    return tl.load(field(windows, NAME)).to(tl.pointer_type(TYPE))


@triton.jit
def accumulator(windows, NAME: tl.constexpr):
    return field(windows, NAME).to(tl.pointer_type(tl.int32))


@triton.jit
def picture(windows):
    """Its address, its strides and its dtype."""
    strides = (number(windows, "row_step"), number(windows, "column_step"), number(windows, "channel_step"))
    return array(windows, "pixels", tl.uint8), strides, number(windows, "dtype")


@triton.jit
def network_size(windows):
    return number(windows, "height"), number(windows, "width")


@triton.jit
def is_set(windows, NAME: tl.constexpr, y, x, valid):
    """In a mask of bits. Where it is not `valid`, it counts as set."""
    bits = tl.load(array(windows, NAME, tl.uint8) + y * tl.cdiv(number(windows, "columns"), 8) + (x >> 3), valid, 255)
    return bits.to(tl.int32) & 128 >> (x & 7) != 0


@triton.jit
def _flipped(y, x, height, width, turn):
    return tl.where(turn & 2 != 0, height - 1 - y, y), tl.where(turn & 1 != 0, width - 1 - x, x)


@triton.jit
def turned_index(windows, y, x, height, width):
    """Where an upright position is in a plane of the network's."""
    turn = number(windows, "turn")
    y, x = _flipped(y, x, height, width, turn)
    return tl.where(turn & 4 != 0, x * height + y, y * width + x)


@triton.jit
def upright_index(windows, index, height, width):
    """The reverse, as a flat index."""
    turn = number(windows, "turn")
    y, x = (
        tl.where(turn & 4 != 0, index % height, index // width),
        tl.where(turn & 4 != 0, index // height, index % width),
    )
    y, x = _flipped(y, x, height, width, turn)
    return y * width + x
