"""A band of a canvas that is still to be painted."""

from dataclasses import dataclass

import numpy as np

from partpaint.framing.frame import Pixels
from partpaint.framing.windows import Box

LEAST_STEP = 96  # pixels: as far as the network paints at the picture's own scale
STEP_SHARE = 0.4  # of the picture's shorter side, so that a step still sees most of the scene


def step_for(unit: int) -> int:
    return max(LEAST_STEP, round(STEP_SHARE * unit))


def span(axis: int, along: slice, across: slice = slice(None)) -> Box:
    return (across, along) if axis else (along, across)


@dataclass(frozen=True)
class Gap:
    """From `start` to `stop` along an axis. All the other pixels are known, and lie on one side of it or on both."""

    pixels: Pixels
    axis: int
    start: int
    stop: int
    unit: int  # the shorter side of the photos, which sets the scale of their scene
    is_scenic: bool = True  # part of a blend or a panorama, not of a plain extension

    @property
    def box(self) -> Box:
        return span(self.axis, slice(self.start, self.stop))

    @property
    def shores(self) -> tuple[bool, bool]:
        """Whether anything is known before it, and after it."""
        return self.start > 0, self.stop < self.pixels.shape[self.axis]

    def hole(self) -> np.ndarray:
        hole = np.zeros(self.pixels.shape[:2], np.uint8)
        hole[self.box] = 255
        return hole

    def part(self, start: int, stop: int, before: bool, after: bool) -> "Gap":
        """Some of it, with a unit of what lies on the given sides."""
        first, last = max(start - before * self.unit, 0), stop + after * self.unit
        return Gap(self.pixels[span(self.axis, slice(first, last))], self.axis, start - first, stop - first, self.unit)
