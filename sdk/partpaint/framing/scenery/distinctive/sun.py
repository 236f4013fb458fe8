"""Finds the sun, since a sky has only one."""

import cv2
import numpy as np

SUN, GLARE = (0.12, 0.18), 0.05  # the radii of its glow in units, and the least by which light falls away from it
BLINDING, SETTING = 0.98, (0.7, 0.22)  # its least light. A setting one has less, and so much more red than blue around


def glare(colours: np.ndarray, unit: int) -> np.ndarray:
    """1 on the sun and its reflection. It is the brightest spot, if light falls away from it on all sides."""
    light = cv2.GaussianBlur(colours[..., :2].mean(2), (0, 0), unit / 100)
    glow = cv2.GaussianBlur(light, (0, 0), unit / 20)
    row, column = np.unravel_index((light + glow / 4).argmax(), light.shape)
    down, across = np.indices(light.shape) - np.array([row, column])[:, None, None]
    peak, distance = light[row, column], np.hypot(down, across)
    for radius in np.multiply(SUN, unit):
        near, far = (abs(distance / radius - ring) < 0.2 for ring in (0.8, 1.8))
        if not far.any():
            break
        inner, outer = peak - np.quantile(light[near], 0.8), np.median(light[near]) - np.median(light[far])
        red, green, blue = np.median(colours[near], 0)
        is_setting = peak > SETTING[0] and red > max(green, blue + SETTING[1])
        if inner > GLARE and ((is_setting and outer > GLARE) or (peak > BLINDING and outer > 3 * GLARE)):
            outshining = cv2.morphologyEx(glow, cv2.MORPH_TOPHAT, np.ones((1, round(4 * radius) | 1), np.uint8))
            return ((distance < radius) | ((outshining > GLARE) & (down > 0) & (abs(across) < radius))).view(np.uint8)
    return np.zeros(light.shape, np.uint8)
