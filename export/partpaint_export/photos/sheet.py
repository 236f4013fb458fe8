"""A sheet that shows each part, its painting and the original."""

from collections.abc import Sequence

import numpy as np

MARGIN = 2


def sheet(originals: Sequence[np.ndarray], holes: Sequence[np.ndarray], paintings: Sequence[np.ndarray]) -> np.ndarray:
    """From uint8 [H, W, 3] pictures. Square ones get a column each, and wide ones a row."""
    parts = [np.where(hole[..., None], np.uint8(128), photo) for photo, hole in zip(originals, holes, strict=True)]
    tiles = np.array([parts, paintings, originals])
    tiles = tiles.swapaxes(0, 1) if tiles.shape[3] > tiles.shape[2] else tiles
    tiles = np.pad(tiles, [(0, 0), (0, 0), (MARGIN, MARGIN), (MARGIN, MARGIN), (0, 0)], constant_values=255)
    return np.vstack([np.hstack(row) for row in tiles])
