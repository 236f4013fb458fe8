"""Smooth changes of colour that hide seams. Pictures are thumbnails [H, W, 3] in 0 to 1."""

import cv2
import numpy as np

MOST_TINT = (0.05, 0.35)  # in texture, where a larger step is another material, and in a smooth sky
SMOOTH = 0.008  # the detail at which the first takes over
MOST_RAISED = 0.1  # of a departure from the local mean
CLEAR = 0.004  # the detail of a sky that is only just clear


def spread(values: np.ndarray, weights: np.ndarray, reach: float) -> np.ndarray:
    """Carries values [H, W, 3] outwards from where they have weight, smoother the farther they go."""
    total, weight = np.zeros_like(values), np.zeros_like(weights)
    weighted, side = values * weights[..., None], 3
    while side < 2 * reach:
        weighted, weights = cv2.blur(weighted, (side, side)), cv2.blur(weights, (side, side))
        total, weight, side = total + weighted / side, weight + weights / side, 2 * side - 1
    return total / (weight[..., None] + 1e-6)


def mendable(step: np.ndarray, filled: np.ndarray) -> np.ndarray:
    """As much of a step in colour as a tint can take without leaving a smudge."""
    inner = cv2.erode(filled.view(np.uint8), np.ones((3, 3), np.uint8)).astype(np.float32)
    detail = spread(np.abs(step - cv2.blur(step, (3, 3))), inner, 5).mean(2, keepdims=True)
    most = MOST_TINT[0] + (MOST_TINT[1] - MOST_TINT[0]) * np.exp(-((detail / SMOOTH) ** 2))
    return step.clip(-most, most)


def fading(step: np.ndarray, seam: np.ndarray, reach: float) -> np.ndarray:
    """The step at a seam, dying away from it so that colours do not drift from piece to piece."""
    distance = cv2.distanceTransform((seam == 0).view(np.uint8), cv2.DIST_L2, 3)
    return cv2.blur(spread(step, seam, reach), (5, 5)) * np.exp(-distance / reach)[..., None]


def ironing(colours: np.ndarray, fixed: np.ndarray, axis: int, unit: int) -> np.ndarray:
    """For the creases where two gradients meet in a clear sky."""
    width = 2 * (unit // 6) + 1
    small, middling, wide = ((side, 1) if axis else (1, side) for side in (3, 9, width))
    near = cv2.blur(colours, small)
    detail = (np.abs(colours - near) + np.abs(near - cv2.blur(near, middling)) / 4).mean(2)
    clear = cv2.erode(np.exp(-((cv2.blur(detail, (5, 5)) / CLEAR) ** 2)), np.ones(wide[::-1]))
    away = cv2.distanceTransform((~fixed).view(np.uint8), cv2.DIST_L1, 3) / width
    return (cv2.blur(near, wide) - near) * (cv2.blur(clear, wide) * away.clip(0, 1))[..., None]


def base(colours: np.ndarray, unit: int) -> np.ndarray:
    """What a gain in contrast leaves as it is: the local mean, and strong edges, which would get a halo."""
    return colours - MOST_RAISED * np.tanh((colours - cv2.GaussianBlur(colours, (0, 0), unit / 16)) / MOST_RAISED)
