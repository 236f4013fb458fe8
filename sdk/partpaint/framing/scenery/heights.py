"""Moves scenery up and down, so that one horizon leads to another and no two hills have the same outline.

Pieces are fitted level, with both photos' horizons halfway between their own. The quilt is then bent into the gap.
Rows are a thumbnail's, and may be fractions.
"""

import cv2
import numpy as np

from partpaint.framing.scenery.looks import vivid
from partpaint.framing.scenery.morph import progress

MOST_STRETCH = 1.3  # of what is above or below a horizon, at halfway
CLEAR_HORIZON = 0.5  # the least share of the variance between rows that a horizon explains
# In units:
MOST_RELIEF, FOOT = 0.1, 0.5  # how far a row may rise or fall, and how far from a photo it may do so fully
HILLS = ((0.8, 1.3), (0.3, 0.5))  # the usual distance from a crest to a trough, and their share of the relief

STEEPEST = 0.36  # how much more than the row next to it a row may move
TILT = 0.15  # a row is level if its edges fade when they are followed at this slope
LEVEL = (1.05, 1.35)  # by how much they fade when it may move freely, and when not at all
HORIZON_STEP = (0.03, 0.055)  # the same for the change in its median colour


class Heights:
    def __init__(self, thumbnails: list[np.ndarray], axis: int) -> None:
        """Horizons are shares of the picture's height."""
        found = [height for each in thumbnails if axis and (height := _horizon(each)) is not None]
        self.middle, self.horizons = 0.5, (0.5, 0.5)
        if len(found) == 2:
            self.middle = (found[0] + found[1]) / 2
            most = (1 - 1 / MOST_STRETCH) * min(self.middle, 1 - self.middle) * 2
            shift = float(np.clip(found[0] - self.middle, -most, most))
            self.horizons = self.middle + shift, self.middle - shift
        self.height = len(thumbnails[0])

    def in_photo(self, rows: np.ndarray, index: int) -> np.ndarray:
        """Where a levelled photo's rows are in the first or second photo itself."""
        return self._moved(rows, self.middle, self.horizons[index])

    def level(self, thumbnail: np.ndarray, index: int) -> np.ndarray:
        return rows_of(thumbnail, self.in_photo(np.indices(thumbnail.shape[:2], np.float32)[0], index))

    def in_quilt(self, size: tuple[int, int]) -> np.ndarray:
        """For each pixel of the gap, the quilt's row that it shows."""
        horizon = self.horizons[0] + np.diff(self.horizons) * progress((np.arange(size[1]) + 0.5) / size[1])
        return self._moved(np.indices(size)[0], horizon, self.middle)

    def _moved(self, rows: np.ndarray, old: float | np.ndarray, new: float | np.ndarray) -> np.ndarray:
        shares = (rows + 0.5) / self.height
        shares = np.where(shares < old, shares * new / old, 1 - (1 - shares) * (1 - new) / (1 - old))
        return (shares * self.height - 0.5).astype(np.float32)


def with_relief(
    rows: np.ndarray, thumbnails: list[np.ndarray], shores: tuple[bool, bool], unit: int, random: np.random.Generator
) -> np.ndarray:
    """Makes `in_quilt` rise and fall along the gap. What is level in a photo, such as a sea or a street, stays so."""
    height, width = rows.shape
    freedom = np.min([_freedom(each, unit) for each in thumbnails], 0)
    limits, places = np.pad(MOST_RELIEF * unit * freedom, 1), np.arange(-1, height + 1)
    slack = STEEPEST * places
    above, below = np.minimum.accumulate(limits - slack), np.minimum.accumulate((limits + slack)[::-1])[::-1]
    reach = np.minimum(above + slack, below - slack)[1:-1]
    if freedom.min() == 0:  # a reflection falls as its hill rises
        reach[np.median(np.flatnonzero(freedom == 0)).astype(int) :] *= -1

    rise = np.zeros(width)
    for length, size in HILLS:
        crests = length * unit * (np.cumsum(random.uniform(0.4, 1.6, 3 + int(width / (0.4 * length * unit)))) - 1.6)
        ramps = np.interp(np.arange(width), crests, random.uniform(-size, size, len(crests)))
        rise += cv2.GaussianBlur(ramps[None], (0, 0), length * unit / 5)[0]
    rise = np.tanh(rise)
    for is_known, distance in zip(shores, (np.arange(width), np.arange(width)[::-1]), strict=True):
        rise *= progress(distance / (FOOT * unit)) if is_known else 1
    return (rows + rise * np.interp(rows, places[1:-1], reach)).clip(-0.5, height - 0.5).astype(np.float32)


def rows_of(plane: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Each column of a plane, read at the given rows."""
    above = np.floor(rows).astype(int)
    first, second = (plane[(above + step).clip(0, len(plane) - 1), np.arange(rows.shape[1])] for step in (0, 1))
    return (first.T + (second - first).T * (rows - above).astype(np.float32).T).T


def _freedom(thumbnail: np.ndarray, unit: int) -> np.ndarray:
    """For each row, from 0 if it holds level lines to 1 if it holds none."""
    edges = cv2.Sobel(thumbnail.mean(2), -1, 0, 1, ksize=1)

    def strength(slope: float) -> np.ndarray:
        steps = np.arange(-(unit // 8), unit // 8 + 1)
        line = np.zeros((2 * round(abs(slope) * steps[-1]) + 1, len(steps)), np.float32)
        line[np.rint(slope * steps).astype(int) + len(line) // 2, np.arange(len(steps))] = 1 / len(steps)
        return cv2.blur((cv2.filter2D(edges, -1, line) ** 2).mean(1, keepdims=True), (1, 7))[:, 0] + 2e-5

    fading = np.sqrt(strength(0) / np.maximum(strength(TILT), strength(-TILT)))
    # A soft or half-hidden horizon has no such edge, but most of its columns change together.
    together = np.median(cv2.Sobel(cv2.GaussianBlur(vivid(thumbnail), (0, 0), 1.5), -1, 0, 1, ksize=1), 1)
    return np.minimum(np.interp(fading, LEVEL, (1, 0)), np.interp(abs(together).max(1), HORIZON_STEP, (1, 0)))


def _horizon(thumbnail: np.ndarray) -> float | None:
    """The height that best parts the rows into two kinds, if it parts them well."""
    rows = thumbnail.mean(1) - thumbnail.mean((0, 1))
    above = np.arange(1, len(rows))
    explained = (rows.cumsum(0)[:-1] ** 2).sum(1) * len(rows) / (above * (len(rows) - above))
    if not len(above) or explained.max() <= CLEAR_HORIZON * (rows**2).sum() + 1e-3 * len(rows):
        return None
    return float(above[explained.argmax()] / len(rows))
