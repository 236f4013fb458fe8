"""A hole at a bit for each pixel, which is all that planning reads."""

from typing import NamedTuple

import cv2
import numpy as np

BLOCK = 8  # the mask is studied in blocks of this many pixels, whose rows are bytes


class Bitmask(NamedTuple):
    """The blocks that a hole touches and those around them, at a bit for each pixel: a byte is one row of a block."""

    shape: tuple[int, ...]  # of the picture
    origin: tuple[int, int]  # in pixels
    columns: int
    bits: bytes

    @classmethod
    def of(cls, hole: np.ndarray) -> "Bitmask | None":
        """None if it is empty. This is the only pass over the whole mask."""
        packed: np.ndarray = np.packbits(hole, 1)
        height, width = hole.shape
        if width % BLOCK:  # a block at the picture's edge goes on as its last pixels do
            packed[:, -1] |= hole[:, -1] >> width % BLOCK
        if height % BLOCK:
            packed = cv2.copyMakeBorder(packed, 0, -height % BLOCK, 0, 0, cv2.BORDER_REPLICATE)
        left, top, across, down = cv2.boundingRect(packed)
        if not down:
            return None
        rows = slice(max(top // BLOCK - 1, 0) * BLOCK, ((top + down - 1) // BLOCK + 2) * BLOCK)
        kept = packed[rows, max(left - 1, 0) : left + across + 1]
        return cls(hole.shape, (rows.start, max(left - 1, 0) * BLOCK), kept.shape[1], kept.tobytes())

    def counts(self) -> np.ndarray:
        """Of the hole's pixels in each block."""
        rows = np.ndarray((len(self.bits) // (BLOCK * self.columns), BLOCK, self.columns), np.uint8, self.bits)
        return np.asarray(np.add.reduce(np.bitwise_count(rows), 1, np.uint8))
