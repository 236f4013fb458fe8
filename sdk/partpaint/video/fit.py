"""Compares what the plate predicts around the hole with what is there, and carries the difference inwards."""

import math
from functools import reduce

import cv2
import numpy as np

from partpaint.video.resampling import Light
from partpaint.video.view import RING, View

# From where a difference starts to count as another scene and not another light, to where it fully does.
SHARP_DIFFERENCE, BROAD_DIFFERENCE = (0.02, 0.06), (0.1, 0.2)
GAINS = (1 / 32, 4)


class Fit:
    """All arrays are by cell. `covered` is where the plate predicts anything."""

    def __init__(self, view: View, predicted: np.ndarray, covered: np.ndarray) -> None:
        hole, box = view.hole, view.hole.surroundings
        shared = covered & ~hole.cells
        gains = gain_between(predicted[::3, ::3][shared[::3, ::3]], view.cells[::3, ::3][shared[::3, ::3]])
        gain, predicted, distance = float(gains[:3].mean()), predicted[box], hole.distance[box]
        lit = np.atleast_3d(cv2.transform(predicted, np.diag(gains)))
        difference = view.cells[box] - np.minimum(lit, 1)
        ring = (shared[box] & (distance <= RING)).astype(np.float32)
        sharp = difference - _local_mean(difference, ring)
        wrong = np.maximum(_ramp(sharp, *SHARP_DIFFERENCE), _ramp(difference, *BROAD_DIFFERENCE))

        # The share of the ring nearby that is wrong. A plate that needs much gain was too dark to show its detail.
        self.mismatch = np.zeros(hole.cells.shape, np.float32)
        self.mismatch[box] = _spread(wrong[..., None], ring)[..., 0] + math.log2(max(gain, 1)) / 4
        # Something that passes by must not tint the fill, except at the very edge.
        inside = _spread(difference, ring * (1 - wrong))
        edge = _local_mean(difference - inside, ring * (distance < 1.5)) * hole.seam[box][..., None]
        self.light, self.seamless = (Light(gain, np.zeros_like(view.cells), hole.cell) for _ in range(2))
        self.light.offset[box] = inside + lit - gain * predicted
        self.seamless.offset[box] = self.light.offset[box] + edge


def gain_between(before: np.ndarray, now: np.ndarray) -> np.ndarray:
    """For each channel of two lists of colours."""
    if not len(before):
        return np.ones(before.shape[1], np.float32)
    return np.asarray(np.median((now + 0.004) / (before + 0.004), 0).clip(*GAINS))


def brightest(differences: np.ndarray) -> np.ndarray:
    """The largest in any channel. NumPy's own reduction is slow over so short an axis."""
    return np.asarray(reduce(np.maximum, np.moveaxis(np.abs(differences), -1, 0)))


def _ramp(differences: np.ndarray, start: float, end: float) -> np.ndarray:
    return np.asarray(((brightest(differences) - start) / (end - start)).clip(0, 1))


def _local_mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    total, weight = (cv2.GaussianBlur(each, (0, 0), 1.5) for each in (values * weights[..., None], weights))
    return np.asarray(np.atleast_3d(total) / (weight[..., None] + 1e-3))


def _spread(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Continues values smoothly from where they have weight to everywhere: each gap takes from a coarser copy."""
    pyramid = [cv2.pyrDown(cv2.merge([values * weights[..., None], weights]))]
    while max(pyramid[-1].shape[:2]) > 1:
        pyramid.append(cv2.pyrDown(pyramid[-1]) * 2)
    result = pyramid.pop()
    result = result[..., :-1] / (result[..., -1:] + 1e-6)
    for level in reversed(pyramid):
        coarse, weight = np.atleast_3d(cv2.pyrUp(result, dstsize=level.shape[1::-1])), level[..., -1:]
        result = (level[..., :-1] + coarse * np.maximum(0.5 - weight, 0)) / np.maximum(weight, 0.5)
    return np.atleast_3d(cv2.pyrUp(result, dstsize=weights.shape[::-1]))
