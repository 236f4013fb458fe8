"""Finds what a photo is of, so that it is not copied: a dog on a lawn, a rocket against the sky."""

import cv2
import numpy as np

from partpaint.framing.scenery.looks import vivid

CELLS = 40  # to a unit
SIDE_SHARE = 0.1  # of the width, at each side, is taken for background
CORE, FRINGE, BOLD = 0.19, 0.09, 0.17  # how far a subject stands out at its middle, at its edge, and all over
WIDEST = 1.0  # in units. What is wider is a part of the scene, such as a lake, unless it is tall and bold
MOST_COMPARED = 512


def subjects(colours: np.ndarray, unit: int) -> np.ndarray:
    """1 where an outline encloses colours that are not found at the photo's sides, else 0."""
    height, width = colours.shape[:2]
    size = max(1, round(width * CELLS / unit)), max(1, round(height * CELLS / unit))
    red, green, blue = vivid(cv2.resize(colours, size, interpolation=cv2.INTER_AREA)).transpose(2, 0, 1)
    grey = (red + green + blue) / 3
    cells = np.dstack([grey, (red - green) / 2, 0.8 * (blue - grey)])
    enclosed = np.linalg.norm(_flooded(cells) + _flooded(-cells), axis=2)
    standing_out = cv2.GaussianBlur(np.sqrt(enclosed * _unlike_sides(cells)), (0, 0), 1.2)

    _, labels, stats, _ = cv2.connectedComponentsWithStats((standing_out > FRINGE).view(np.uint8))
    cores = np.unique(labels[standing_out > CORE])
    widths, heights, areas = stats[cores, cv2.CC_STAT_WIDTH :].T
    is_bold = np.bincount(labels.ravel(), standing_out.ravel())[cores] > BOLD * areas
    is_compact = (widths <= WIDEST * CELLS) | (is_bold & (heights > 0.75 * widths))
    found = np.isin(labels, cores[is_compact & (widths < (1 - SIDE_SHARE) * size[0])])
    return cv2.resize(cv2.dilate(found.view(np.uint8), None), (width, height), interpolation=cv2.INTER_NEAREST_EXACT)


def _flooded(heights: np.ndarray) -> np.ndarray:
    """How deep water would stand, if it ran off at the top and the sides. People often reach the bottom."""
    level = heights.copy()
    level[1:, 1:-1] = heights.max()
    while not np.array_equal(level, lower := np.maximum(cv2.erode(level, None), heights)):
        level = lower
    return level - heights


def _unlike_sides(cells: np.ndarray) -> np.ndarray:
    height, width = cells.shape[:2]
    placed = np.dstack([cells, np.indices((height, width))[0] / (2 * height)]).astype(np.float32)
    side = max(1, round(SIDE_SHARE * width))
    background = np.hstack([placed[:, :side], placed[:, -side:]]).reshape(-1, 4)
    background = np.random.default_rng(0).permutation(background)[:MOST_COMPARED]
    distances, _ = cv2.batchDistance(placed.reshape(-1, 4), background, cv2.CV_32F, K=min(8, len(background)))
    return distances.mean(1).reshape(height, width)
