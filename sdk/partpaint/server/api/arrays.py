"""NumPy's .npy format, which carries pixels exactly and costs nothing to encode. The page speaks it too."""

import io
import math
from collections.abc import Iterator

import numpy as np

from partpaint.errors import PartPaintError, one_line

MAGIC = np.lib.format.MAGIC_PREFIX
DTYPES = ("|b1", "|u1", "<u2", "<f4")


def read_arrays(data: bytes, name: str) -> Iterator[np.ndarray]:
    """Read-only views of the arrays that follow each other in `data`. Unlike `np.load`, this allocates nothing."""
    file = io.BytesIO(data)
    while file.tell() < len(data):
        try:
            np.lib.format.read_magic(file)
            shape, by_column, dtype = np.lib.format.read_array_header_1_0(file)
        except Exception as error:  # a damaged header raises errors of several classes
            raise PartPaintError(f"cannot read {name}: it is a damaged .npy file ({one_line(error)})") from error
        if dtype.str not in DTYPES or len(shape) not in (2, 3) or min(shape) < 1 or math.prod(shape[2:]) > 4:
            raise PartPaintError(
                f"{name} must be uint8, uint16 or float32 of shape (H, W) or (H, W, 1 to 4), not {dtype} {shape}"
            )
        start, count = file.tell(), math.prod(shape)
        if start + count * dtype.itemsize > len(data):
            raise PartPaintError(f"cannot read {name}: it is a .npy file that was cut short")
        yield np.frombuffer(data, dtype, count, start).reshape(shape, order="F" if by_column else "C")
        file.seek(count * dtype.itemsize, io.SEEK_CUR)


def write_arrays(*arrays: np.ndarray) -> bytes:
    file = io.BytesIO()
    for array in arrays:
        np.save(file, np.ascontiguousarray(array))
    return file.getvalue()
