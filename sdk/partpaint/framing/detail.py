"""Enlarges a painting, and adds to each cell the fine detail of its source.

The work goes by tiles whose corners are the centres of four cells. A tile fades between those
cells' sources, so no grid shows. Tile (0, 0) starts half a cell before the picture.
"""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from partpaint.framing.frame import Frame

BAND_PIXELS = 1 << 17  # worked on at a time, to stay in the cache
CORNERS = ((0, 0), (0, 1), (1, 0), (1, 1))
PAIRS = [(a, b) for a in range(4) for b in range(a)]  # of corners


def enlarge(frame: Frame, composite: np.ndarray, sources: np.ndarray | None) -> Iterator[tuple[slice, np.ndarray]]:
    """Yields bands of the frame's target at full size: their rows within it, and float pixels.

    `composite` is [H, W, C] in the picture's own range.
    """
    stencil, tiles = frame.stencil, _Tiles(frame, composite)
    side, channels = tiles.side, tiles.channels
    (top, bottom), (left, right) = ((axis.start + side // 2, axis.stop + side // 2) for axis in stencil.target)
    first_column, column_count = left // side, -(-right // side) - left // side
    band_rows = max(1, BAND_PIXELS // (column_count * side * side))
    for first_row in range(top // side, -(-bottom // side), band_rows):
        origin = first_row * side
        start, stop = max(origin, top), min(origin + band_rows * side, bottom)
        inside = slice(start - origin, stop - origin), slice(left % side, left % side + right - left)
        needed = np.zeros((band_rows * side, column_count * side), np.uint8)
        needed[inside] = stencil.paints[start - top : stop - top]
        rows, columns = np.nonzero(needed.reshape(band_rows, side, -1).max(1).reshape(band_rows, -1, side).max(2))
        if not len(rows):
            continue
        painted = tiles.enlarged(rows + first_row, columns + first_column)
        if sources is not None:
            painted += tiles.borrowed_detail(rows + first_row, columns + first_column, sources)
        band = np.zeros((band_rows, side, column_count, side * channels), np.float32)
        band[rows, :, columns] = painted
        yield slice(start - top, stop - top), band.reshape(band_rows * side, -1, channels)[inside]


class _Tiles:
    """Each method takes the rows and columns of N tiles, and gives [N, side, side * channels]."""

    def __init__(self, frame: Frame, composite: np.ndarray) -> None:
        cell, self.channels = frame.stencil.info.cell_size, composite.shape[2]
        self.pixels, self.side = frame.pixels, cell * frame.stencil.scale
        self.down = _cubic_matrix(cell, frame.stencil.scale)
        self.across = np.kron(self.down, np.eye(self.channels, dtype=np.float32)).T
        border = cell // 2 + 2
        padded = np.pad(composite, ((border, border), (border, border), (0, 0)), "edge")
        self.patches = sliding_window_view(padded, (cell + 4, cell + 4, self.channels))[::cell, ::cell, 0]
        self.fades: dict[int, dict[int, np.ndarray]] = {}

    def enlarged(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        wide = self.patches[rows, columns].reshape(-1, len(self.across)) @ self.across
        return np.asarray(self.down @ wide.reshape(len(rows), self.down.shape[1], -1))

    def own_detail(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """What reducing and enlarging lose. The tiles must be wholly known."""
        side, half = self.side, self.side // 2
        originals = sliding_window_view(self.pixels, (side, side, self.channels))[half::side, half::side, 0]
        return np.asarray(originals[rows - 1, columns - 1].reshape(len(rows), side, -1) - self.enlarged(rows, columns))

    def borrowed_detail(self, rows: np.ndarray, columns: np.ndarray, sources: np.ndarray) -> np.ndarray:
        height, width = sources.shape
        lenders = []  # for each corner, the tile that lies to its cell's source as this one lies to the cell
        for down, right in CORNERS:
            source = sources[(rows + down - 1).clip(0, height - 1), (columns + right - 1).clip(0, width - 1)]
            lenders.append(source + (1 - down) * width + (1 - right))
        distinct, which = np.unique(lenders, return_inverse=True)
        fine, which = self.own_detail(*np.divmod(distinct, width)), which.reshape(4, -1)

        sharing = sum((which[a] == which[b]) << bit for bit, (a, b) in enumerate(PAIRS))
        total = np.empty((len(rows), *fine.shape[1:]), np.float32)
        for pattern in np.unique(sharing).tolist():
            if pattern not in self.fades:
                self.fades[pattern] = _fades(pattern, self.side, self.channels)
            these = np.flatnonzero(sharing == pattern)
            total[these] = sum(fine[which[corner, these]] * weight for corner, weight in self.fades[pattern].items())
        return total


def _fades(sharing: int, side: int, channels: int) -> dict[int, np.ndarray]:
    """Each distinct corner's weight over a tile, given which pairs of corners share a lender.

    Unrelated detail adds in power, so the weights' squares sum to one. Plain ones would dim it by a third.
    """
    rising = (np.arange(side, dtype=np.float32) + 0.5) / side
    ramps = 1 - rising, rising
    weights = {corner: np.outer(ramps[down], ramps[right]) for corner, (down, right) in enumerate(CORNERS)}
    for bit, (a, b) in enumerate(PAIRS):
        if sharing >> bit & 1 and a in weights:
            weights[b] += weights.pop(a)
    length = np.sqrt(sum(weight * weight for weight in weights.values()))
    return {corner: (weight / length).repeat(channels, 1) for corner, weight in weights.items()}


def _cubic_matrix(cell: int, scale: int) -> np.ndarray:
    """Catmull-Rom weights from a tile's small pixels, and two more each side, to its large ones."""
    distance = np.abs((np.arange(cell * scale)[:, None] + 0.5) / scale + 1.5 - np.arange(cell + 4))
    near, far = (1.5 * distance - 2.5) * distance**2 + 1, ((2.5 - 0.5 * distance) * distance - 4) * distance + 2
    return np.where(distance < 1, near, np.where(distance < 2, far, 0)).astype(np.float32)
