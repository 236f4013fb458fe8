"""Keeps a fill in a flat colour or a smooth gradient from drifting.

A quadratic surface is fitted to the known pixels, and the fill may depart from it only as far as
they do. The leeway grows with the square of that departure, so textured windows are left alone.
"""

import numpy as np

SMOOTH = 8 / 255  # the departure at which the leeway is twice as wide
RIDGE = (0, 1e-6, 1e-6, 1e-4, 1e-4, 1e-4)  # for each term, so that a sliver of known pixels cannot bend the surface
STEP = 2  # every second row and column is enough to fit to


def hold_to_trend(painting: np.ndarray, image: np.ndarray, mask: np.ndarray, extent: tuple[int, int]) -> np.ndarray:
    """Pictures are [3, H, W]. Only `extent` is fitted to, since mirroring folds a gradient."""
    y, x = (np.linspace(-1, 1, side) for side in mask.shape)
    rows, columns = (STEP * index for index in np.nonzero(~mask[: extent[0] : STEP, : extent[1] : STEP]))
    if not len(rows):
        return painting
    terms, colours = np.stack(np.broadcast_arrays(*_terms(y[rows], x[columns]))), image[:, rows, columns]
    weights = np.linalg.solve(terms @ terms.T + len(rows) * np.diag(RIDGE), terms @ colours.T).T
    departure = np.abs(colours - weights @ terms).max()
    leeway = np.float32(departure * (1 + departure / SMOOTH))
    trend = np.zeros_like(painting)
    for weight, term in zip(weights.T, _terms(y[:, None], x[None]), strict=True):
        trend += weight.astype(np.float32)[:, None, None] * np.float32(term)
    return np.clip(painting, trend - leeway, trend + leeway)


def _terms(y: np.ndarray, x: np.ndarray) -> list[np.ndarray]:
    return [np.ones(1), y, x, y * y, x * x, y * x]
