"""What is known on one side of a gap, on the host, at full size and as a thumbnail."""

from functools import cached_property

import cv2
import numpy as np

from partpaint.errors import PartPaintError
from partpaint.framing import host
from partpaint.framing.frame import nearest_zero
from partpaint.framing.gaps import LEAST_STEP, Gap, span
from partpaint.framing.scenery.distinctive.subjects import subjects
from partpaint.framing.scenery.distinctive.textures import is_texture
from partpaint.framing.scenery.looks import vivid
from partpaint.framing.scenery.stock import DEPTH, SEARCH
from partpaint.pictures.residence import on_host

THUMBNAIL_UNIT = 144  # at most
PLAIN = 0.12  # how far a broad patch of a plain photo may differ from the rest at its height


class Shore:
    def __init__(self, gap: Gap, is_before: bool) -> None:
        self.axis, self.is_before, unit = gap.axis, is_before, max(gap.unit, LEAST_STEP)
        self.scale = -(-unit // THUMBNAIL_UNIT)
        self.unit = unit // self.scale  # in the thumbnail
        self.pixels = self._cut(gap, unit)
        hidden = np.zeros(self.pixels.shape[:2], np.uint8)
        if self.pixels.shape[2] % 2 == 0:
            self.pixels, hidden = self.pixels[..., :-1], (self.pixels[..., -1] == 0).view(np.uint8)
        if hidden.any():  # what cannot be seen must not be painted from
            self.pixels = np.zeros_like(self.pixels) if hidden.all() else nearest_zero(hidden, self.pixels)
        self.hidden = self._reduced(hidden)[..., 0]
        thumbnail = self._reduced(self.pixels) / np.float32(host.white_of(self.pixels.dtype))
        if not host.FLOAT_RANGE[0] <= thumbnail.min() <= thumbnail.max() <= host.FLOAT_RANGE[1]:
            raise PartPaintError(host.OUT_OF_RANGE)
        self.thumbnail = thumbnail.repeat(3 // thumbnail.shape[2], 2)

    @cached_property
    def unwanted(self) -> np.ndarray:
        """1 where the thumbnail is transparent, or shows a subject."""
        plain = self.pixels if self.pixels.dtype.kind == "u" else self.pixels.astype(np.float32)
        return np.maximum(self.hidden, subjects(plain, self.thumbnail, self.unit))

    @property
    def is_plain(self) -> bool:
        """Whether its pieces would hold only sky or texture, and so nothing to recognise."""
        inwards = self.thumbnail[:: -1 if self.is_before else 1]
        used = self.thumbnail if self.axis else inwards[: round(DEPTH[1] * self.unit)]
        broad = vivid(cv2.blur(used, (self.unit // 5,) * 2))
        is_even = np.abs(broad - np.median(broad, 1, keepdims=True)).mean(2).max() < PLAIN
        return bool(is_even) or is_texture(used, np.ones(used.shape[:2], bool), self.unit)

    def _cut(self, gap: Gap, unit: int) -> np.ndarray:
        """In whole pixels of the thumbnail, and a unit deep at least."""
        depth = gap.start if self.is_before else gap.pixels.shape[gap.axis] - gap.stop
        wanted = int(np.clip(depth, unit, SEARCH[gap.axis] * unit)) // self.scale * self.scale
        along = slice(max(gap.start - wanted, 0), gap.start) if self.is_before else slice(gap.stop, gap.stop + wanted)
        pixels = on_host(gap.pixels[span(gap.axis, along)])
        padding, lacking = [(0, -side % self.scale) for side in pixels.shape[:2]], wanted - pixels.shape[gap.axis]
        padding[gap.axis] = (lacking, 0) if self.is_before else (0, lacking)
        return np.pad(pixels, [*padding, (0, 0)], "symmetric") if np.any(padding) else pixels

    def _reduced(self, pixels: np.ndarray) -> np.ndarray:
        plain = pixels if pixels.dtype.kind == "u" else pixels.astype(np.float32)
        size = pixels.shape[1] // self.scale, pixels.shape[0] // self.scale
        return np.atleast_3d(cv2.resize(plain, size, interpolation=cv2.INTER_AREA)).astype(np.float32)
