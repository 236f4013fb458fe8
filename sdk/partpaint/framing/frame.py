"""One window of one picture: its pixels, and a stencil of all that can be worked out from its mask."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import cv2
import numpy as np

from partpaint.framing.bitmask import BLOCK
from partpaint.framing.windows import Box, Window
from partpaint.model.file import ModelInfo
from partpaint.pictures.residence import is_on_gpu, on_host

SCATTER = 4  # cells

Pixels = Any  # [H, W, C]: a NumPy array, or a `partpaint_kernels.device.DeviceArray`


class Stencil:
    """All that a window's masks decide. It holds no pixels, so pictures with the same masks can share it.

    The masks are the whole picture's, 0 or 255. `unknown` is the hole, and whatever else must not be painted from.
    """

    def __init__(self, window: Window, hole: np.ndarray, unknown: np.ndarray, seed: int, info: ModelInfo) -> None:
        self.window, self.seed, self.info, self.scale, self.size = window, seed, info, window.scale, window.size
        self.network_size = self.size[::-1] if seed & 4 else self.size
        self.noise = _noise(seed, info.noise_shape(*self.network_size))
        self.unknown = unknown[window.box]
        # At a bit for each pixel, they are quick to study and to upload.
        self.unknown_bits = np.packbits(self.unknown, 1)
        self.hole_bits = self.unknown_bits if hole is unknown else np.packbits(hole[window.box], 1)
        (rows, columns), top, left = window.target, window.box[0].start, window.box[1].start
        self.target: Box = slice(rows.start - top, rows.stop - top), slice(columns.start - left, columns.stop - left)

    def detach(self) -> None:
        """Takes its own copy of the mask, which is cleared as painting goes on."""
        self.unknown = self.unknown.copy()

    @property
    def extent(self) -> tuple[int, int]:
        """How much of the network's input the picture fills."""
        return -(-self.unknown.shape[0] // self.scale), -(-self.unknown.shape[1] // self.scale)

    def upright(self, turned: Pixels) -> Pixels:
        """A view of a network array [..., H, W] the way up that the picture is.

        The noise changes a fill very little, so a seed also picks one of eight ways to turn the window.
        """
        seed = self.seed
        turned = turned.swapaxes(-1, -2) if seed & 4 else turned
        return turned[..., :: -1 if seed & 2 else 1, :: -1 if seed & 1 else 1]

    @cached_property
    def paints(self) -> np.ndarray:
        """The pixels of the target that this window paints."""
        hole, blocks = (
            np.unpackbits(self.hole_bits[self.target[0]], 1)[:, self.target[1]],
            self.window.blocks.view(np.uint8),
        )
        owned = blocks.repeat(BLOCK, 1)[:, : hole.shape[1]].repeat(BLOCK, 0)[: hole.shape[0]]
        return np.bitwise_and(owned, hole, out=owned)

    @cached_property
    def mask(self) -> np.ndarray:
        """The network's mask, True where a pixel is at most half as known as the best."""
        if self.scale == 1:
            return self.mirrored(self.unknown) > 0
        known = box_sum((self.unknown == 0)[..., None], self.scale)[..., 0].round()
        return np.asarray(self.mirrored(known) <= known.max() / 2)

    @cached_property
    def donors(self) -> np.ndarray | None:
        """For each cell, the flat index of a cell that can give it detail: itself, if it can. None if none can.

        Detail is read half a cell past a donor's edges, so all of its neighbours must be known too.
        """
        if self.scale == 1:
            return None
        side = self.scale * self.info.cell_size
        rows, columns = self.unknown.shape[0] // side, self.unknown.shape[1] // side
        if min(rows, columns) < 3:
            return None
        by_row = np.bitwise_or.reduce(self.unknown_bits[: rows * side].reshape(rows, side, -1), 1)
        by_row = np.unpackbits(by_row, 1, columns * side)
        by_cell = cv2.dilate(by_row, np.ones((1, side), np.uint8), anchor=(0, 0))[:, ::side]
        spoilt = cv2.dilate(by_cell, np.ones((3, 3), np.uint8), borderValue=(255,))
        if np.count_nonzero(spoilt) == spoilt.size:
            return None
        places, scatter = _cell_coordinates(rows, columns)
        nearest = nearest_zero(spoilt, places.view(np.int32)[..., 0])[..., None].view(np.int16)

        def donor_near(places: np.ndarray) -> np.ndarray:
            return cv2.remap(nearest, places, np.empty(0), cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)

        # Many cells share a nearest donor, which would repeat as a grid. So they scatter around it,
        # and those that land outside the donors bounce back in.
        scattered = nearest + scatter
        donors = cv2.copyTo(donor_near(2 * donor_near(scattered) - scattered), spoilt, nearest.copy())
        height, width = (side // self.info.cell_size for side in self.size)
        flat = donors[..., 1] * np.int32(width) + donors[..., 0]
        return cv2.copyMakeBorder(flat, 0, height - rows, 0, width - columns, cv2.BORDER_REFLECT)

    @property
    def donors_by_source(self) -> np.ndarray:
        """The same table, indexed by the values of the network's source map."""
        assert self.donors is not None
        turned = np.empty([side // self.info.cell_size for side in self.network_size], np.int32)
        self.upright(turned)[...] = self.donors
        return turned.ravel()

    def mirrored(self, reduced: np.ndarray) -> np.ndarray:
        """Fill the network's input where the picture is too small for it."""
        below, beside = self.size[0] - self.extent[0], self.size[1] - self.extent[1]
        return cv2.copyMakeBorder(reduced, 0, below, 0, beside, cv2.BORDER_REFLECT)


@dataclass
class Frame:
    stencil: Stencil
    pixels: Pixels  # of the window's box, with 1 or 3 channels

    @contextmanager
    def on_host(self) -> Iterator[None]:
        """Lets a backend that runs on host arrays paint a window of a GPU array."""
        resident, self.pixels = self.pixels, on_host(self.pixels)
        yield
        if is_on_gpu(resident):
            resident[self.stencil.target] = self.pixels[self.stencil.target]


def box_sum(values: np.ndarray, scale: int) -> np.ndarray:
    """The float32 sum of each square of `scale` pixels of [H, W, C], the partial ones at the ends included."""
    height, width, channels = values.shape
    if scale == 1:
        return values.astype(np.float32)
    # Whole rows are added first, which vectorises. Integers do so fastest in the narrowest type that holds them.
    wide = np.uint16 if values.itemsize == 1 and scale <= 257 else np.float32
    rows, whole = np.zeros((-(-height // scale), -(-width // scale) * scale, channels), np.float32), height // scale
    rows[:whole, :width] = values[: whole * scale].reshape(whole, scale, width, channels).sum(1, wide)
    rows[whole:, :width] = values[whole * scale :].sum(0, wide)
    means = cv2.resize(rows, (rows.shape[1] // scale, len(rows)), interpolation=cv2.INTER_AREA)
    return np.atleast_3d(means) * np.float32(scale)


def nearest_zero(mask: np.ndarray, values: np.ndarray) -> np.ndarray:
    """At each position, the value at the nearest position where the mask is zero."""
    labels = cv2.distanceTransformWithLabels(mask, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL)[1]
    labels -= 1  # they count the zeros in reading order, from one
    return np.asarray(values[mask == 0].take(labels, 0))


@lru_cache(32)
def _noise(seed: int, shape: tuple[int, int, int]) -> np.ndarray:
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


@lru_cache(32)
def _cell_coordinates(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's x and y, as OpenCV's maps have them, and a random offset for each."""
    scatter = np.random.default_rng(0).integers(-SCATTER, SCATTER + 1, (rows, columns, 2))
    return np.dstack(list(np.indices((rows, columns), np.int16))[::-1]), scatter[..., ::-1].astype(np.int16, order="C")
