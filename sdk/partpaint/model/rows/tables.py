"""The indices that features in rows are gathered by. They depend on the picture's size, so they are inputs."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

BAND_VALUES = 600_000  # gathered at a time, so that they stay in the cache
LEAST_BAND = 256  # tiles: with fewer, reading the weights takes longer than using them


@dataclass(frozen=True)
class Table:
    stride: int  # of the features that it indexes

    def arrays(self, height: int, width: int) -> tuple[np.ndarray, ...]:
        raise NotImplementedError

    def for_mask(self, mask: np.ndarray) -> tuple[np.ndarray, ...]:
        return _cached(self, mask.shape[0] // self.stride, mask.shape[1] // self.stride)


@lru_cache(256)
def _cached(table: Table, height: int, width: int) -> tuple[np.ndarray, ...]:
    return tuple(np.ascontiguousarray(array) for array in table.arrays(height, width))


def _positions(height: int, width: int) -> np.ndarray:
    return np.arange(height * width, dtype=np.int32).reshape(height, width)


def _by_position(tiled: np.ndarray, height: int, width: int) -> np.ndarray:
    """From [tile row, tile column, row within, column within] to reading order."""
    return tiled.swapaxes(1, 2).reshape(tiled.shape[0] * tiled.shape[2], -1)[:height, :width].ravel()


class Size(Table):
    """The shape to give rows, on the way back to planes."""

    def arrays(self, height: int, width: int) -> tuple[np.ndarray, ...]:
        return (np.array([1, height, width, -1], np.int64),)


class Doubling(Table):
    def arrays(self, height: int, width: int) -> tuple[np.ndarray, ...]:
        return (_positions(height, width).repeat(2, 0).repeat(2, 1).ravel(),)


class Halving(Table):
    def arrays(self, height: int, width: int) -> tuple[np.ndarray, ...]:
        return (_positions(height, width)[::2, ::2].ravel(),)


@dataclass(frozen=True)
class Cells(Table):
    """The positions in each cell, and where each position is in that list."""

    patch: int

    def arrays(self, height: int, width: int) -> tuple[np.ndarray, ...]:
        patch = self.patch
        members = sliding_window_view(_positions(height, width), (patch, patch))[::patch, ::patch]
        places = _by_position(_positions(height, width).reshape(members.shape), height, width)
        return members.reshape(-1, patch * patch), places


@dataclass(frozen=True)
class Tiles(Table):
    """What a 3x3 convolution reads, in bands of tiles, and where each position is in the bands' results.

    Zero padding reads the row after the last.
    """

    tile: int  # the side of a tile's result: 4 or 2 for Winograd's algorithm, and 1 for the direct sum
    step: int
    reflect: bool
    channels: int
    reach: int | None  # results farther than this many pixels from the hole are not needed

    def arrays(self, height: int, width: int) -> tuple[np.ndarray, ...]:
        return self._banded(height, width, None)

    def for_mask(self, mask: np.ndarray) -> tuple[np.ndarray, ...]:
        side = self.stride * self.step * self.tile
        if self.reach is None or mask.shape[0] % side or mask.shape[1] % side:
            return super().for_mask(mask)
        near = cv2.dilate((mask > 0).view(np.uint8), np.ones((2 * self.reach + 1,) * 2, np.uint8))
        needed = near.reshape(-1, side, near.shape[1]).max(1).reshape(len(near) // side, -1, side).max(2).ravel()
        needed[0] = 1  # what is not needed is given this tile's results
        return self._banded(mask.shape[0] // self.stride, mask.shape[1] // self.stride, np.flatnonzero(needed))

    def _banded(self, height: int, width: int, chosen: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        tile, reads = self.tile, _reads(height, width, self.tile, self.step, self.reflect)
        rows, columns, taps = reads.shape
        chosen = np.arange(rows * columns) if chosen is None else chosen
        bands = max(1, min(len(chosen) * taps * self.channels // BAND_VALUES, len(chosen) // LEAST_BAND))
        # With a band in halves, each thread keeps its own tiles from step to step, and they stay in its cache.
        lanes = 2 if tile > 1 and len(chosen) >= LEAST_BAND else 1
        length = -(-len(chosen) // (bands * lanes))
        reads = reads.reshape(-1, taps)[np.resize(chosen, bands * lanes * length)].reshape(bands, lanes, length, taps)
        order = np.zeros(rows * columns, np.int32)
        order[chosen] = np.arange(len(chosen))
        places = (order + order // length * length * (tile * tile - 1))[:, None] + length * _positions(1, tile * tile)
        places = _by_position(places.reshape(rows, columns, tile, tile), height // self.step, width // self.step)
        return np.ascontiguousarray(reads.swapaxes(2, 3) if tile > 1 else reads[:, 0]), places


@lru_cache(256)
def _reads(height: int, width: int, tile: int, step: int, reflect: bool) -> np.ndarray:
    padding, positions = [(1, 1 + -side % tile) for side in (height, width)], _positions(height, width)
    padded = np.pad(positions, padding, "reflect") if reflect else np.pad(positions, padding, constant_values=-1)
    windows = sliding_window_view(padded, (tile + 2, tile + 2))[:: tile * step, :: tile * step]
    return windows.reshape(*windows.shape[:2], -1)
