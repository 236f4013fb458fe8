"""Tells a coarse texture, such as pebbles or a wall, from a subject. The finder's network often cannot."""

import cv2
import numpy as np

from partpaint.framing.scenery.looks import vivid

LEAST_AREA = 0.12  # in square units. Less holds too few grains to tell, and may be lettering
MOST_UNEVEN = 0.7  # above most gravel and brick, and below every subject found in 500 photos of Flickr8k


def is_texture(colours: np.ndarray, region: np.ndarray, unit: int) -> bool:
    """Whether a region's colour and roughness are the same all over it, and all along its rows."""
    window, rows, colours = (unit // 4 | 1,) * 2, region.any(1), vivid(colours)
    broad = cv2.blur(colours, window)
    grain = ((colours - broad) ** 2).sum(2) + 1e-6
    roughness = np.sqrt(cv2.blur(grain, window)[rows])
    within = broad[region].var(0).sum() / grain[region].mean()
    beside = ((broad - np.median(broad, 1, keepdims=True))[rows] ** 2).sum(2).mean() / grain[rows].mean()
    return bool(np.sqrt(within) + np.sqrt(beside) + roughness.std() / roughness.mean() < MOST_UNEVEN)


def without_textures(marked: np.ndarray, colours: np.ndarray, unit: int) -> np.ndarray:
    _, labels, stats, _ = cv2.connectedComponentsWithStats(marked)
    large = np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] > LEAST_AREA * unit**2) + 1
    return marked & ~np.isin(labels, [label for label in large if is_texture(colours, labels == label, unit)])
