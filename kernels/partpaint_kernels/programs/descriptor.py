"""What the host tells the framing kernels about one window. Both import this, so it needs no Triton."""

import struct
from typing import Any, NamedTuple

FLOATING = 16


def dtype_code(dtype: Any) -> int:
    """Kernels on pictures take their dtype as a number, so that one kernel serves them all."""
    return int(dtype.itemsize + FLOATING * (dtype.kind == "f"))


class Descriptor(NamedTuple):
    """Each field is an int64. Addresses are on the GPU, steps count elements, and sizes are upright."""

    pixels: int  # the window of the picture
    row_step: int
    column_step: int
    channel_step: int
    rows: int
    columns: int
    channels: int
    dtype: int
    result: int  # a dense array for the target's pixels, or 0 to paint them in place
    unknown: int  # a bit for each of the window's pixels, as `np.packbits` gives them by rows
    hole: int  # the same
    blocks: int  # bool: which blocks of the target this window paints
    noise: int
    donors: int  # int32, or 0 for a window that gets no detail
    faults: int  # int32, set to 1: at 0 for pixels out of range, and at 1 for a painting that is not finite
    top: int  # of the target, within the window
    left: int
    target_rows: int
    target_columns: int
    scale: int
    turn: int  # bits: mirrored across, mirrored down, transposed
    height: int  # the network's
    width: int
    # The kernels accumulate in these two, and in the trend's equations after them. So no launch has to clear them.
    most_known: int = 0
    departure: int = 0


EQUATIONS_AT, EQUATIONS = 32, 6 * 16
LENGTH = EQUATIONS_AT + EQUATIONS
LAYOUT = struct.Struct(f"<{len(Descriptor._fields)}q{8 * (LENGTH - len(Descriptor._fields))}x")
