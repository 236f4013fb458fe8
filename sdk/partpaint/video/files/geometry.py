"""How stored frames are shown. They are painted as they are stored, so masks and sides are turned to suit."""

import struct
from dataclasses import dataclass
from fractions import Fraction

import cv2
import numpy as np
from av import AVRational, VideoFrame

from partpaint.pictures.sides import Sides


@dataclass(frozen=True)
class Geometry:
    stored: tuple[int, int]  # height and width
    matrix: tuple[int, ...] | None  # the file's display matrix
    pixel_shape: Fraction  # a stored pixel's width over its height

    @classmethod
    def of(cls, frame: VideoFrame, pixel_shape: AVRational) -> "Geometry":
        tag = frame.side_data.get("DISPLAYMATRIX")
        matrix = None if tag is None else struct.unpack("9i", bytes(tag))
        shape = Fraction(pixel_shape.num, pixel_shape.den) if pixel_shape else Fraction(1)
        return cls((frame.height, frame.width), matrix, shape)

    @property
    def upright(self) -> tuple[int, int]:
        return self.stored[::-1] if self._turn[0] else self.stored

    def to_upright(self, stored: np.ndarray) -> np.ndarray:
        swaps, down, across = self._turn
        return (stored.swapaxes(0, 1) if swaps else stored)[::down, ::across]

    def to_stored(self, upright: np.ndarray) -> np.ndarray:
        swaps, down, across = self._turn
        return np.ascontiguousarray(upright[::down, ::across].swapaxes(0, swaps))

    def unstretched(self, mask: np.ndarray) -> np.ndarray:
        """A mask that was drawn on a player's stretched picture, in the frame's own pixels. Any other as it is."""
        shown = float(self.stored[1] * self.pixel_shape / self.stored[0]) ** (-1 if self._turn[0] else 1)
        if self.pixel_shape == 1 or abs(mask.shape[1] - mask.shape[0] * shown) > 2 * max(shown, 1):
            return mask
        values = mask.view(np.uint8) if mask.dtype == bool else mask
        return cv2.resize(values, self.upright[::-1], interpolation=cv2.INTER_NEAREST_EXACT)

    def sides_for(self, aspect: float, block: tuple[int, int]) -> Sides:
        """The stored frame's sides, in whole blocks of colour, that show it at this aspect."""
        ratio = (1 / aspect if self._turn[0] else aspect) / self.pixel_shape
        sides = Sides.for_aspect(*self.stored, ratio)

        def split(total: int, step: int) -> tuple[int, int]:
            step = max(step, 2)  # the encoder may have larger blocks than the input
            steps = round(total / step)
            return steps // 2 * step, (steps - steps // 2) * step

        return Sides(*split(sides.left + sides.right, block[1]), *split(sides.top + sides.bottom, block[0]))

    @property
    def _turn(self) -> tuple[int, int, int]:
        """Whether rows and columns swap, and then the direction of each."""
        a, b, _, c, d = (self.matrix or (1, 0, 0, 0, 1))[:5]
        swaps = abs(b) > abs(a)
        return int(swaps), -1 if (b if swaps else d) < 0 else 1, -1 if (c if swaps else a) < 0 else 1
