"""Finds what a photo is of, so that it is not copied: a dog on a lawn, a rocket against the sky."""

import cv2
import numpy as np

from partpaint.framing.scenery.looks import SQUARE, vivid

CELLS = 40  # to a unit
SIDE_SHARE = 0.1  # of the width, at each side, is taken for background
CORE, FRINGE, BOLD = 0.19, 0.09, 0.17  # how far a subject stands out at its middle, at its edge, and all over
WIDEST = 1.0  # in units. What is wider is a part of the scene, such as a lake, unless it is tall and bold
MOST_COMPARED = 512
LANDMARK, FEW = 0.2, 6  # the largest in units, and the most in a square unit
PLAINLY_SEEN, ALONE = 15, 3.3  # how far one stands out: in levels, and then as a multiple of what is usual around it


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
    return cv2.resize(cv2.dilate(found.view(np.uint8), SQUARE), (width, height), interpolation=cv2.INTER_NEAREST_EXACT)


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


def landmarks(colours: np.ndarray, unit: int) -> np.ndarray:
    """1 on small things that stand alone, such as a rock in a field. Seen twice, they give a repeat away."""
    levels, side = (255 * vivid(colours).clip(0, 1)).astype(np.uint8), 2 * round(LANDMARK * unit / 2) + 1
    departure = cv2.GaussianBlur(cv2.absdiff(levels, cv2.medianBlur(levels, side)).max(2), (0, 0), 1.0)
    usual = cv2.medianBlur(departure, 2 * side + 1).astype(np.float32)
    standing_out = (departure - np.float32(PLAINLY_SEEN)) / (usual + 1)
    found = np.zeros(standing_out.shape, bool)
    for level in (ALONE, 3 * ALONE):  # the higher parts a bold thing from fainter ones that touch it
        _, labels, stats, _ = cv2.connectedComponentsWithStats((standing_out > level / 3).view(np.uint8))
        cores = np.unique(labels[standing_out > level])
        is_small = stats[cores, cv2.CC_STAT_WIDTH : cv2.CC_STAT_AREA].max(1, initial=0) < 1.3 * side
        cores = cores[is_small & (stats[cores, cv2.CC_STAT_AREA] >= side)]
        if len(cores) <= FEW * colours.shape[0] * colours.shape[1] / unit**2:  # many make a texture
            found |= np.isin(labels, cores)
    return cv2.dilate(found.view(np.uint8), SQUARE)
