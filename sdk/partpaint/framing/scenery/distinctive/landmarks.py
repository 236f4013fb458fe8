"""Finds large things by colour and outline alone: a tower, a lone tree, or the rest of a subject."""

import cv2
import numpy as np

from partpaint.framing.scenery.looks import SQUARE, vivid

CELLS = 40  # to a unit
SIDE_SHARE = 0.1  # of the width, at each side, is taken for background
CORE, FRINGE = 0.15, 0.09  # how far a subject stands out at its middle, and at its edge
# The weights of `_traits` come from a logistic regression, of regions in DETR's boxes against those of landscapes.
THING, LEAST_THING = (1.38, 1.45, 1.65, -3.51), -1.5
PART_OF_SUBJECT = 0.35  # a region with so much of a subject in it is the rest of that subject
MOST_COMPARED = 512


def landmarks(colours: np.ndarray, subjects: np.ndarray, unit: int) -> np.ndarray:
    """1 where an outline encloses colours that are not found at the photo's sides, else 0."""
    height, width = colours.shape[:2]
    size = max(1, round(width * CELLS / unit)), max(1, round(height * CELLS / unit))
    red, green, blue = vivid(cv2.resize(colours, size, interpolation=cv2.INTER_AREA)).transpose(2, 0, 1)
    grey = (red + green + blue) / 3
    cells = np.dstack([grey, (red - green) / 2, 0.8 * (blue - grey)])
    enclosed = np.linalg.norm(_flooded(cells) + _flooded(-cells), axis=2)
    standing_out = cv2.GaussianBlur(np.sqrt(enclosed * _unlike_sides(cells)), (0, 0), 1.2)

    _, labels, stats, _ = cv2.connectedComponentsWithStats((standing_out > FRINGE).view(np.uint8))
    slopes = [np.linalg.norm(cv2.Sobel(vivid(colours), -1, *way), axis=2) / 8 for way in ((1, 0), (0, 1))]
    small_slopes = cv2.resize(np.dstack(slopes), size, interpolation=cv2.INTER_AREA)
    known, found = cv2.resize(subjects, size, interpolation=cv2.INTER_AREA), np.zeros(labels.shape, bool)
    for label in np.unique(labels[standing_out > CORE]):
        region, (wide, tall) = labels == label, stats[label, cv2.CC_STAT_WIDTH : cv2.CC_STAT_AREA]
        score = np.dot(THING, _traits(tall / wide, small_slopes[region], cells[region]))
        if wide < (1 - SIDE_SHARE) * size[0] and (score > LEAST_THING or known[region].mean() > PART_OF_SUBJECT):
            found |= region
    return cv2.resize(cv2.dilate(found.view(np.uint8), SQUARE), (width, height), interpolation=cv2.INTER_NEAREST_EXACT)


def _traits(aspect: float, slopes: np.ndarray, cells: np.ndarray) -> tuple[float, ...]:
    """Things are taller than scenery, have more upright edges and more varied colours, and are less green."""
    across, down = slopes.mean(0) + 3e-3
    _, red, blue = cells.mean(0)
    return np.log(aspect), np.log(across / down), np.log(cells.std(0).sum() + 3e-3), -1.5 * red - 0.9375 * blue


def _flooded(heights: np.ndarray) -> np.ndarray:
    """How deep water would stand, if it ran off at the top and the sides. People often reach the bottom."""
    level = heights.copy()
    level[1:, 1:-1] = heights.max()
    while not np.array_equal(level, lower := np.maximum(cv2.erode(level, SQUARE), heights)):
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
