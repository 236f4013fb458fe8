"""Keeps a fill in a flat colour or a smooth gradient from drifting.

A quadratic surface is fitted to the pixels around the hole, and the fill may depart from it only as far as
they do. The leeway grows with the square of that departure, so textured windows are left alone.
"""

import cv2
import numpy as np

from partpaint.framing.frame import Stencil

BAND = 32  # how far from the hole pixels are fitted to
SMOOTH = 8 / 255  # the departure at which the leeway is twice as wide
RIDGE = (0, 1e-6, 1e-6, 1e-4, 1e-4, 1e-4)  # for each term, so that a sliver of known pixels cannot bend the surface
STEP = 2  # every second row and column is enough to fit to


def fitted_pixels(stencil: Stencil) -> np.ndarray:
    """The known pixels near the hole. Mirrored ones are left out, since mirroring folds a gradient."""
    near = cv2.dilate(stencil.mask.view(np.uint8), np.ones((2 * BAND + 1, 2 * BAND + 1), np.uint8)) > stencil.mask
    near[stencil.extent[0] :] = near[:, stencil.extent[1] :] = False
    return np.asarray(near)


def hold_to_trend(painting: np.ndarray, image: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    """Pictures are [3, H, W]."""
    y, x = (np.linspace(-1, 1, side) for side in fitted.shape)
    rows, columns = (STEP * index for index in np.nonzero(fitted[::STEP, ::STEP]))
    if not len(rows):
        return painting
    terms, colours = np.stack(np.broadcast_arrays(*_terms(y[rows], x[columns]))), image[:, rows, columns]
    weights = np.linalg.solve(terms @ terms.T + len(rows) * np.diag(RIDGE), terms @ colours.T).T
    departure = np.abs(colours - weights @ terms).max()
    leeway = np.float32(departure * (1 + departure / SMOOTH))
    if leeway > 1:
        return painting
    trend = np.zeros_like(painting)
    for weight, term in zip(weights.T, _terms(y[:, None], x[None]), strict=True):
        trend += weight.astype(np.float32)[:, None, None] * np.float32(term)
    return np.clip(painting, trend - leeway, trend + leeway)


def _terms(y: np.ndarray, x: np.ndarray) -> list[np.ndarray]:
    return [np.ones(1), y, x, y * y, x * x, y * x]
