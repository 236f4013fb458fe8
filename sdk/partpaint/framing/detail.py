"""Enlarges a painting and gives it the picture's own fine detail, guided by the transmit's source map."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from partpaint.framing.frame import Frame, box_sum

STEPS = (4, 2, 1, 1)  # how far away, in cells, each round of smoothing looks for a better source
TEXTURE_WEIGHT = 2.5  # of a cell's contrast against its colour
DISTANCE_WEIGHT = 0.001  # of each pixel of distance against colour
PAINTED_GAIN = 1.45  # paintings are softer than photos, and would otherwise choose soft sources
DISAGREEMENT = 2.0  # what each neighbour that copies from elsewhere adds to a source's cost, as a factor
BAND_PIXELS = 1 << 17  # enlarged at a time, to stay in the cache
NEIGHBOURS = ((0, 1), (1, 0), (0, -1), (-1, 0))


def describe(composite: np.ndarray, mask: np.ndarray, cell: int) -> np.ndarray:
    """Each cell's mean colour, its contrast down and across, and its place: [7, rows, columns]."""
    # Each is taken over all that a cell gives: half a cell past each edge.
    half = cell // 2
    padded = np.pad(composite, ((0, 0), (half, half + 1), (half, half + 1)), "edge")
    grey = padded.mean(0)
    planes = (*padded[:, :-1, :-1], np.abs(np.diff(grey, axis=0))[:, :-1], np.abs(np.diff(grey, axis=1))[:-1])
    quarters = np.stack([box_sum(plane[..., None], cell)[..., 0] for plane in planes]) / cell**2
    means = (quarters[:, 1:, 1:] + quarters[:, 1:, :-1] + quarters[:, :-1, 1:] + quarters[:, :-1, :-1]) / 4
    gain = np.where(mask[half::cell, half::cell], PAINTED_GAIN, 1)
    # The root tells a clear sky from faint ripples as surely as grass from gravel.
    contrasts = TEXTURE_WEIGHT * np.sqrt(gain * means[3:])
    return np.concatenate([means[:3], contrasts, DISTANCE_WEIGHT * cell * np.indices(gain.shape)], dtype=np.float32)


def smooth_sources(source: np.ndarray, donors: np.ndarray, descriptions: np.ndarray) -> np.ndarray:
    """Turns the map into coherent runs: a cell adopts a neighbour's offset if it looks as good.

    The network matches features, not looks, so its raw map scatters specks of unrelated edges.
    """
    height, width = source.shape
    flat, source, donors = descriptions.reshape(len(descriptions), -1).T.copy(), source.flatten(), donors.ravel()
    gives = donors == np.arange(height * width)
    cells = np.flatnonzero(~gives)
    rows, columns = np.divmod(cells, width)
    own, fallback = flat[cells], donors[cells]

    def proposal(down: int, across: int) -> np.ndarray:
        """The source that continues the run of the cell that far away."""
        other = (rows + down).clip(0, height - 1) * width + (columns + across).clip(0, width - 1)
        proposed = (source[other] + cells - other).clip(0, len(source) - 1)
        return np.where(gives[proposed], proposed, fallback)

    for step in STEPS:
        beside = np.stack([proposal(*way) for way in NEIGHBOURS])
        farther = beside if step == 1 else [proposal(down * step, across * step) for down, across in NEIGHBOURS]
        candidates = np.stack([source[cells], fallback, *farther])
        difference = flat[candidates] - own
        cost = np.einsum("kcd,kcd->kc", difference, difference)
        cost *= 1 + DISAGREEMENT * (candidates != beside[:, None]).sum(0)
        source[cells] = np.take_along_axis(candidates, cost.argmin(0)[None], 0)[0]
    return source.reshape(height, width)


def enlarge(frame: Frame, composite: np.ndarray, source: np.ndarray | None) -> Iterator[tuple[slice, np.ndarray]]:
    """Yields bands of the frame's target at full size: their rows within it, and float pixels.

    `composite` is [H, W, C] in the picture's own range. The work goes by tiles whose corners are the
    centres of four cells; each tile fades between those cells' sources, so no grid shows.
    """
    cell, scale, channels = frame.info.cell_size, frame.scale, composite.shape[2]
    side, half = cell * scale, cell * scale // 2
    cubic = _cubic_matrix(cell, scale)
    across = np.kron(cubic, np.eye(channels, dtype=np.float32)).T
    border = cell // 2 + 2
    padded = np.pad(composite, ((border, border), (border, border), (0, 0)), "edge")
    patches = sliding_window_view(padded, (cell + 4, cell + 4, channels))[::cell, ::cell, 0]

    def enlarged(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        wide = patches[rows, columns].reshape(-1, across.shape[0]) @ across
        return np.asarray(cubic @ wide.reshape(len(rows), cell + 4, -1))

    def detail(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        assert source is not None
        height, width = source.shape
        corners = []
        for down, right in np.ndindex(2, 2):
            row, column = (rows + down - 1).clip(0, height - 1), (columns + right - 1).clip(0, width - 1)
            corners.append(source[row, column] + (1 - down) * (width + 1) + (1 - right) + source[row, column] // width)
        wanted, which = np.unique(corners, return_inverse=True)
        which = which.reshape(4, -1)
        from_row, from_column = np.divmod(wanted, width + 1)
        originals = sliding_window_view(frame.pixels, (side, side, channels))[half::side, half::side, 0]
        fine = originals[from_row - 1, from_column - 1].reshape(len(wanted), side, -1) - enlarged(from_row, from_column)
        same = sum((which[a] == which[b]) << bit for bit, (a, b) in enumerate(_PAIRS))
        total = np.empty((len(rows), side, side * channels), np.float32)
        for pattern in np.unique(same):
            these = np.flatnonzero(same == pattern)
            mixed = None
            for corner, weight in _fades(int(pattern), side, channels):
                faded = fine[which[corner, these]]
                faded *= weight
                mixed = faded if mixed is None else np.add(mixed, faded, out=mixed)
            total[these] = mixed
        return total

    (top, bottom), (left, right) = ((axis.start + half, axis.stop + half) for axis in frame.target)
    first_column, column_count = left // side, -(-right // side) - left // side
    band_rows = max(1, BAND_PIXELS // (column_count * side * side))
    for first_row in range(top // side, -(-bottom // side), band_rows):
        start, stop = max(first_row * side, top), min((first_row + band_rows) * side, bottom)
        inside = (
            slice(start - first_row * side, stop - first_row * side),
            slice(left % side, left % side + right - left),
        )
        needed = np.zeros((band_rows * side, column_count * side), np.uint8)
        needed[inside] = frame.paints[start - top : stop - top]
        rows, columns = np.nonzero(needed.reshape(band_rows, side, -1).max(1).reshape(band_rows, -1, side).max(2))
        if not len(rows):
            continue
        tiles = enlarged(rows + first_row, columns + first_column)
        if source is not None:
            tiles += detail(rows + first_row, columns + first_column)
        band = np.zeros((band_rows, side, column_count, side * channels), np.float32)
        band[rows, :, columns] = tiles
        yield slice(start - top, stop - top), band.reshape(band_rows * side, -1, channels)[inside]


_PAIRS = [(a, b) for a in range(4) for b in range(a)]


@lru_cache(16)
def _fades(same: int, side: int, channels: int) -> list[tuple[int, np.ndarray]]:
    """Each distinct corner's weight over a tile, given which pairs of corners share a source.

    Unrelated detail adds in power, so the weights' squares sum to one. Plain ones would dim it by a third.
    """
    ramp = (np.arange(side, dtype=np.float32) + 0.5) / side
    weights = {2 * down + right: np.outer(ramp if down else 1 - ramp, ramp if right else 1 - ramp)
               for down, right in np.ndindex(2, 2)}  # fmt: skip
    for bit, (a, b) in enumerate(_PAIRS):
        if same >> bit & 1 and a in weights:
            weights[b] = weights[b] + weights.pop(a)
    length = np.sqrt(sum(weight * weight for weight in weights.values()))
    return [(corner, (weight / length).repeat(channels, 1)) for corner, weight in weights.items()]


@lru_cache(64)
def _cubic_matrix(cell: int, scale: int) -> np.ndarray:
    """Catmull-Rom weights from a tile's small pixels, and two more each side, to its large ones."""
    distance = np.abs((np.arange(cell * scale)[:, None] + 0.5) / scale + 1.5 - np.arange(cell + 4))
    near, far = (1.5 * distance - 2.5) * distance**2 + 1, ((2.5 - 0.5 * distance) * distance - 4) * distance + 2
    return np.where(distance < 1, near, np.where(distance < 2, far, 0)).astype(np.float32)
