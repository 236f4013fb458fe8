"""Measures of a thumbnail [H, W, 3] in 0 to 1."""

import cv2
import numpy as np

HUE_GAIN = 2.5
CELLS = 32  # to a unit, when looking for what stands out
MOST_COMPARED = 2048
SQUARE = np.ones((3, 3), np.uint8)  # grows or shrinks a mask by a pixel


def vivid(colours: np.ndarray) -> np.ndarray:
    """Hue tells rock from grass better than brightness does, so it is made to count for more."""
    grey = colours.mean(2, keepdims=True)
    return grey + HUE_GAIN * (colours - grey)


def looks(colours: np.ndarray) -> np.ndarray:
    """What pieces are matched on: colour, less the part that a tint can mend, and roughness."""
    rough = np.sqrt(cv2.GaussianBlur(_fine(colours.mean(2)), (0, 0), 1.5))
    return np.dstack([vivid(colours - 0.5 * cv2.blur(colours, (21, 21))), 0.7 * rough])


def liveliness(colours: np.ndarray, unit: int) -> np.ndarray:
    """Contrast and detail at each pixel."""
    grey = colours.mean(2)
    return np.dstack([np.abs(grey - cv2.blur(grey, (unit // 8 * 2 + 1,) * 2)), _fine(grey)])


def uprightness(colours: np.ndarray, unit: int) -> np.ndarray:
    """For each row, how much of the change along it comes from tall things, such as trunks and towers."""
    across = cv2.Sobel(cv2.GaussianBlur(colours.mean(2), (0, 0), 1), -1, 1, 0)
    tall = cv2.blur(across, (1, unit // 4))
    return np.sqrt((tall**2).mean(1) / (cv2.blur(across**2, (1, unit // 4)).mean(1) + 1e-3))


def oddness(features: np.ndarray, unit: int, edge: int | None) -> np.ndarray:
    """Zero for most pixels, and more for what would be noticed if it came twice: a sun, a kite, a lone tree.

    That is whatever has no like elsewhere at its height. Above and below a photo, it has none at that `edge`.
    """
    height, width = features.shape[:2]
    size = max(1, round(width * CELLS / unit)), max(1, round(height * CELLS / unit))
    small = cv2.resize(features, size, interpolation=cv2.INTER_AREA)
    surroundings = cv2.GaussianBlur(small, (0, 0), 1.5) - cv2.GaussianBlur(small, (0, 0), 4)
    rows, columns = np.divmod(np.arange(size[0] * size[1]), size[0])
    cells = np.dstack([small, 2 * surroundings]).reshape(len(rows), -1)
    if edge is None:
        cells, others = np.column_stack([cells, np.float32(0.5 * rows / CELLS)]), np.arange(len(cells))
    else:
        others = np.flatnonzero(abs(rows - rows[edge]) < 3)
    others = np.random.default_rng(0).permutation(others)[:MOST_COMPARED]
    nearest = np.empty(len(cells), np.float32)
    for start in range(0, len(cells), MOST_COMPARED):
        these = slice(start, start + MOST_COMPARED)
        distance = (cells[these, None] ** 2).sum(2) + (cells[others] ** 2).sum(1) - 2 * cells[these] @ cells[others].T
        distance[abs(columns[these, None] - columns[others]) < min(size[0], 2 * CELLS) // 5] = 4
        nearest[these] = np.sqrt(distance.min(1).clip(0))
    usual = np.quantile(nearest if edge is None else nearest[others], 0.8) + 0.01
    return cv2.resize(((nearest / usual - 1).clip(0) ** 2).reshape(size[::-1]).astype(np.float32), (width, height))


def _fine(grey: np.ndarray) -> np.ndarray:
    return np.abs(grey - cv2.blur(grey, (3, 3)))
