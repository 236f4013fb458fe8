"""Finds small things that stand alone, such as a rock in a field."""

import cv2
import numpy as np

from partpaint.framing.scenery.looks import SQUARE, vivid

SIZE = 0.22  # in units
PLAINLY_SEEN = 12  # levels


def isolation(colours: np.ndarray, unit: int) -> np.ndarray:
    """How far each pixel stands out from what is around it, as a multiple of what is usual there."""
    levels, side = (255 * vivid(colours).clip(0, 1)).astype(np.uint8), round(SIZE * unit) | 1
    departure = cv2.GaussianBlur(cv2.absdiff(levels, cv2.medianBlur(levels, side)).max(2), (0, 0), 1.2)
    # What goes on along its row is a horizon, or a band of cloud.
    local = cv2.morphologyEx(departure, cv2.MORPH_TOPHAT, np.ones((1, 3 * side // 2 | 1), np.uint8))
    return local / (cv2.medianBlur(departure, 2 * side + 1) + np.float32(PLAINLY_SEEN))


def marks(scores: np.ndarray, unit: int, least: float, most: int) -> np.ndarray:
    """1 on small things that score `least`. More than `most` in a square unit are texture."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats((scores > least / 2.5).view(np.uint8))
    cores = np.unique(labels[scores > least]).astype(int)
    cores = cores[stats[cores, cv2.CC_STAT_WIDTH : cv2.CC_STAT_AREA].max(1, initial=0) < 1.5 * SIZE * unit]
    is_texture = len(cores) > most * scores.size / unit**2
    return cv2.dilate(np.isin(labels, [] if is_texture else cores).view(np.uint8), SQUARE)
