"""A frame, cut again at a pipeline's own resolution."""

import cv2
import numpy as np

from partpaint.framing import host
from partpaint.framing.frame import Frame, Stencil
from partpaint.framing.scenery.tints import spread
from partpaint.framing.windows import Window

RIM = 8  # pixels around the hole, where the pipeline's drift in colour is measured


class FineWindow:
    """The network must reduce a window until it can reach across the hole. A pipeline need only have it fit."""

    def __init__(self, frame: Frame, side: int) -> None:
        coarse = frame.stencil
        (height, width), cell = coarse.unknown.shape, coarse.info.cell_size
        scale = -(-max(height, width) // side)
        size = cell * -(-height // (scale * cell)), cell * -(-width // (scale * cell))
        window = Window((slice(0, height), slice(0, width)), scale, size, coarse.target, coarse.window.blocks)
        paints = np.zeros_like(coarse.unknown)
        paints[coarse.target] = coarse.paints

        def framed(unknown: np.ndarray) -> Frame:
            return Frame(Stencil(window, paints, unknown, 0, coarse.info), frame.pixels)

        # The pipeline starts from this window's fill. What else is unknown may be transparent, and must not be seen.
        self.frame, (self.image, blank) = framed(coarse.unknown), host.cut(framed(coarse.unknown * (paints == 0)))
        if blank.any():
            around = spread(self.image.transpose(1, 2, 0).copy(), 1 - blank[0], max(size))
            self.image = np.where(blank, around.transpose(2, 0, 1), self.image)
        self.extent = np.s_[: self.frame.stencil.extent[0], : self.frame.stencil.extent[1]]
        self.start = np.rint(255 * self.image.transpose(1, 2, 0)[self.extent].clip(0, 1)).astype(np.uint8)
        self.hole = np.ascontiguousarray(self.frame.stencil.mask[self.extent])

    def paste(self, painting: np.ndarray) -> None:
        """Takes floats in 0 to 1, of the shape of `start`."""
        stencil, start = self.frame.stencil, self.image.transpose(1, 2, 0)[self.extent]
        rim = cv2.dilate(self.hole.view(np.uint8), np.ones((2 * RIM + 1,) * 2, np.uint8)) > self.hole
        drift = cv2.blur(spread(painting - start, rim.astype(np.float32), max(rim.shape)), (2 * RIM + 1,) * 2)
        whole = stencil.mirrored(np.where(self.hole[..., None], painting - drift, start)).transpose(2, 0, 1)
        # All of it counts as painted, so none is held to the surroundings' trend, which would erase a kite from a sky.
        stencil.mask = np.ones(stencil.size, bool)
        cells = np.floor_divide(stencil.size, stencil.info.cell_size)
        host.paste(self.frame, self.image, whole, np.arange(cells.prod()).reshape(cells))
