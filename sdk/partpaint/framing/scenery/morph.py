"""Lets one photo turn into another across the whole of a gap, not at a line in its middle.

Both are moved halfway towards each other, in the height of their horizon and in the colour of each row. Pieces are
fitted in that state, and the gap is then moved back, the more so the nearer it is to either photo.
"""

import cv2
import numpy as np

from partpaint.framing.host import white_of

MOST_STRETCH = 1.3  # of what is above or below a horizon, at halfway
CLEAR_HORIZON = 0.5  # the least share of the variance between rows that a horizon explains
BAND_PIXELS = 1 << 20


class Horizons:
    def __init__(self, thumbnails: list[np.ndarray], axis: int) -> None:
        """Heights are shares of the picture's."""
        found = [height for each in thumbnails if axis and (height := _horizon(each)) is not None]
        self.middle = self.first = self.second = 0.5
        if len(found) == 2:
            self.middle = (found[0] + found[1]) / 2
            most = (1 - 1 / MOST_STRETCH) * min(self.middle, 1 - self.middle) * 2
            shift = float(np.clip(found[0] - self.middle, -most, most))
            self.first, self.second = self.middle + shift, self.middle - shift
        self.differ = abs(self.first - self.second) > 0.01

    def level(self, picture: np.ndarray, index: int) -> np.ndarray:
        """The first or second photo, with its horizon halfway."""
        if not self.differ:
            return picture
        levelled, count = picture.copy(), picture.shape[1]
        _move(levelled, np.full(count, (self.first, self.second)[index]), np.full(count, self.middle))
        return levelled

    def restore(self, gap: np.ndarray) -> None:
        if self.differ:
            count = gap.shape[1]
            _move(gap, np.full(count, self.middle), self.first + (self.second - self.first) * _ease(count))


def colour_shift(thumbnails: list[np.ndarray], axis: int, unit: int) -> np.ndarray:
    """What takes the first photo halfway to the second: a colour for each row, or one for all above and below."""
    if len(thumbnails) == 1:
        return np.zeros((1, 1, 3), np.float32)
    first, second = thumbnails
    if axis:
        near = unit // 2  # farther in, a subject would lend its colour
        rows = np.median(second[:, :near], 1, keepdims=True) - np.median(first[:, -near:], 1, keepdims=True)
        return cv2.GaussianBlur(rows / 2, (0, 0), unit / 16, borderType=cv2.BORDER_REPLICATE)
    return (second[: unit // 4] - first[-(unit // 4) :]).mean((0, 1), keepdims=True) / 2


def progress(places: np.ndarray) -> np.ndarray:
    """How far the change has gone, at shares of the gap."""
    places = places.clip(0, 1)
    return (places + places**2 * (3 - 2 * places)) / 2


def _ease(count: int) -> np.ndarray:
    return progress((np.arange(count) + 0.5) / count)


def _horizon(thumbnail: np.ndarray) -> float | None:
    """The height that best parts the rows into two kinds, if it parts them well."""
    rows = thumbnail.mean(1) - thumbnail.mean((0, 1))
    above = np.arange(1, len(rows))
    explained = (rows.cumsum(0)[:-1] ** 2).sum(1) * len(rows) / (above * (len(rows) - above))
    if not len(above) or explained.max() <= CLEAR_HORIZON * (rows**2).sum() + 1e-3 * len(rows):
        return None
    return float(above[explained.argmax()] / len(rows))


def _move(picture: np.ndarray, old: np.ndarray, new: np.ndarray) -> None:
    """Stretches each column, in place, so that what was at one height is at another."""
    height, width = picture.shape[:2]
    places = (np.arange(height, dtype=np.float32)[:, None] + 0.5) / height
    for start in range(0, width, step := max(1, BAND_PIXELS // max(height, 64))):
        band, was, now = (
            picture[:, start : start + step],
            *(each[start : start + step].astype(np.float32) for each in (old, new)),
        )
        rows = np.where(places < now, places * was / now, 1 - (1 - places) * (1 - was) / (1 - now)) * height - 0.5
        columns = np.broadcast_to(np.arange(len(now), dtype=np.float32), rows.shape).copy()
        moved = cv2.remap(band.astype(np.float32), columns, rows, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        moved = np.atleast_3d(moved).clip(0, white_of(band.dtype))
        band[...] = moved if band.dtype.kind == "f" else moved.round()
