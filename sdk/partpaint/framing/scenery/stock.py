"""One photo as a supply of pieces, and what each would cost. Lengths are in a thumbnail's pixels."""

from dataclasses import dataclass

import cv2
import numpy as np

from partpaint.framing.scenery.looks import liveliness, looks, oddness
from partpaint.framing.scenery.subjects import landmarks, subjects
from partpaint.framing.windows import Box

STRETCHES = (0.78, 0.88, 1.0, 1.13, 1.28)  # of the width only, so that a horizon stays where it is
# In units:
SEARCH = (1.0, 2.5)  # how far to either side pieces are looked for: above or below the photo, and beside it
RISE = 0.08  # how far a piece beside the photo may lie from its own height
DEPTH = (0.15, 0.45)  # the least and most of the photo that is used above or below it
MEMORY = 1.5  # how far away a repeat is still noticed
ECHO = 0.1  # a piece from this near its neighbour's source only continues or mirrors it
# Costs are added to the logarithm of a piece's mismatch.
MISMATCH_FLOOR = 1e-4
GOOD_ENOUGH = 0.05  # of the rows' variance: a perfect fit is little better, and is a copy
WEAR_COST, ECHO_COST, ODD_COST, SHIFT_COST, DULL_COST, WHIM = 2.0, 1.8, 1.3, 4.0, 4.0, 0.2
UNWANTED_COST, ODD_GAIN = 12, 40
AIM = 1.12  # of the photo's contrast and detail, since cuts and joins lose some
MOST_MADE_UP = 1.3
REMEMBERED = 100  # pieces


@dataclass(frozen=True)
class Wish:
    """What is known of a place that needs a piece."""

    box: Box  # from the gap's corner
    looks: np.ndarray
    known: np.ndarray  # 1 where `looks` counts, else 0
    origins: np.ndarray  # the photo's column that each pixel came from, or NaN
    care: float  # how much the fit matters, against variety


@dataclass(frozen=True)
class Offer:
    cost: float
    rows: slice
    columns: np.ndarray  # for each of its columns, the photo's. They fall if it is mirrored
    surplus: np.ndarray  # of contrast and of detail, as shares of the photo's own


class Stock:
    def __init__(self, colours: np.ndarray, hidden: np.ndarray, corner: np.ndarray, axis: int, unit: int) -> None:
        """`corner` is where the photo lies, from the gap's corner. `hidden` is 1 where it is transparent."""
        self.colours, self.corner, self.axis, self.unit = colours, corner, axis, unit
        self.looks, self.liveliness = looks(colours), liveliness(colours, unit)
        edge = None if axis else 0 if corner[0] >= 0 else -1
        self.oddness = oddness(np.dstack([colours, self.looks[..., 3]]), unit, edge)
        self.unwanted = np.maximum(hidden, subjects(colours, unit) if axis else 0)
        self.painted_out = np.maximum(self.unwanted, landmarks(colours, unit))[..., None]
        # A subject lends no contrast to a piece. The livelier parts of its background make up for some of that.
        wanted, own = self.painted_out[..., 0] < 0.5, self.liveliness.mean((0, 1))
        self.liveliness[~wanted] = self.liveliness[wanted].mean(0) if wanted.any() else 0
        self.aim = AIM * np.clip(own / (self.liveliness.mean((0, 1)) + 1e-6), 1, MOST_MADE_UP)
        self.liveliness_by_row = self.liveliness.mean(1)
        self.profile = self.looks.mean(1)
        self.variance = ((self.looks - self.profile[:, None]) ** 2).sum(2).mean(1)
        self.depth = len(colours) if edge is None else self._depth(edge)
        # Every stretch and its mirror image lie side by side, so that one search covers them all.
        width = colours.shape[1]
        ramps = [(np.arange(count) + 0.5) * width / count - 0.5 for count in np.rint(np.multiply(STRETCHES, width))]
        ramps += [ramp[::-1] for ramp in ramps]
        self.columns = np.concatenate(ramps).astype(np.float32)
        self.variants = np.repeat(np.arange(len(ramps)), [len(ramp) for ramp in ramps])
        self.uses: list[tuple[Box, np.ndarray]] = []

    def offer(self, wish: Wish, owed: np.ndarray, random: np.random.Generator) -> Offer:
        """Its best piece for a place. `owed` is the contrast and detail that the pieces before have lacked."""
        (height, width), centre = wish.known.shape, _centre(wish.box)
        last = len(self.colours) - height
        rise = round(RISE * self.unit) if self.axis else max(self.depth - height, 0)
        level = int(np.clip(wish.box[0].start - self.corner[0], 0, last))
        tops = np.arange(max(level - rise, 0), min(level + rise, last) + 1)
        rows, own_rows = slice(tops[0], tops[-1] + height), slice(level, level + height)
        nearest = np.clip(centre[1] - self.corner[1], 0, self.colours.shape[1])
        near = abs(self.columns - nearest) < SEARCH[self.axis] * self.unit
        columns, variants = self.columns[near], self.variants[near]
        whole = columns.round().astype(int).clip(0, self.colours.shape[1] - 1)

        def mean_of(plane: np.ndarray) -> np.ndarray:
            """Over each candidate."""
            means = cv2.blur(plane.take(whole, 1), (width, height), anchor=(0, 0))
            return means[: len(tops), : len(columns) - width + 1]

        seen, wanted = resample(self.looks[rows], columns), wish.looks * wish.known[..., None]
        mismatch = cv2.matchTemplate(np.einsum("yxc,yxc->yx", seen, seen), wish.known, cv2.TM_CCORR)
        mismatch += (wanted * wish.looks).sum() - 2 * cv2.matchTemplate(seen, wanted, cv2.TM_CCORR)
        floor = MISMATCH_FLOOR + GOOD_ENOUGH * self.variance[own_rows].mean()
        cost = np.log(mismatch.clip(0) / wish.known.sum() + floor)
        cost = wish.care * (cost + ECHO_COST * self._echo(wish.origins, columns))
        cost += WEAR_COST * mean_of(self._wear(rows, centre))
        cost += ODD_COST * np.log1p(ODD_GAIN * mean_of(self.oddness[rows]).clip(0))
        cost += UNWANTED_COST * mean_of(self.unwanted[rows])
        cost += SHIFT_COST * self._shift(own_rows, tops)[:, None]
        lively = mean_of(self.liveliness[rows]) - self.aim * self.liveliness_by_row[own_rows].mean(0)
        surplus = lively / (self.liveliness_by_row.mean(0) + 1e-3)
        cost += DULL_COST * self.axis * ((surplus - owed) ** 2).sum(2)
        whims = WHIM * random.standard_normal(len(columns)).repeat(self.unit // 4)[: cost.shape[1]]
        cost += np.where(variants[: cost.shape[1]] == variants[width - 1 :], wish.care * whims, np.inf)
        top, left = np.unravel_index(cost.argmin(), cost.shape)
        chosen = slice(tops[top], tops[top] + height)
        return Offer(float(cost[top, left]), chosen, columns[left : left + width], surplus[top, left])

    def take(self, offer: Offer, box: Box) -> list[np.ndarray]:
        """The piece's colours, its looks, and what in it must be painted over."""
        used = slice(max(int(offer.columns.min()), 0), int(offer.columns.max()) + 1)
        self.uses = [*self.uses[-REMEMBERED:], ((offer.rows, used), _centre(box))]
        return [resample(each[offer.rows], offer.columns) for each in (self.colours, self.looks, self.painted_out)]

    def _depth(self, edge: int) -> int:
        """How many rows are like those at the top or bottom edge. Pieces from deeper in would put a lake in the sky."""
        profile, variance = (each[:: -1 if edge else 1] for each in (self.profile, self.variance))
        rim = max(self.unit // 16, 1)
        unlike = ((profile - profile[:rim].mean(0)) ** 2).sum(1) > 0.3 * variance[:rim].mean() + 10 * MISMATCH_FLOOR
        return round(np.clip(np.append(unlike, True).argmax(), *np.multiply(DEPTH, self.unit)))

    def _wear(self, rows: slice, centre: np.ndarray) -> np.ndarray:
        """How much each pixel is already on show near a place, in the photo itself or in pieces."""
        reach, wear = MEMORY * self.unit, np.zeros(self.colours.shape[:2], np.float32)
        down, across = np.arange(rows.start, rows.stop)[:, None], np.arange(self.colours.shape[1])
        wear[rows] = np.exp(-np.hypot(down + self.corner[0] - centre[0], across + self.corner[1] - centre[1]) / reach)
        for box, place in self.uses:
            wear[box] += 0.5 * np.exp(-np.hypot(*(place - centre)) / reach)
        return wear[rows]

    def _echo(self, origins: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The best match is always more of the same, which would rebuild the whole photo or its mirror image."""
        height, width = origins.shape
        echo = np.zeros(len(columns) - width + 1, np.float32)
        for column in np.flatnonzero(np.isfinite(origins[height // 2]))[::3]:
            apart = (columns[column : column + len(echo)] - origins[height // 2, column]) / (ECHO * self.unit)
            np.maximum(echo, np.exp(-(apart**2)), out=echo)
        return echo

    def _shift(self, own_rows: slice, tops: np.ndarray) -> np.ndarray:
        """How much a move up or down would show: much across a level horizon, and nothing in gravel."""
        own = self.profile[own_rows]
        moved = ((self.profile[tops[:, None] + np.arange(len(own))] - own) ** 2).sum(2)
        return np.log1p(moved / (self.variance[own_rows] + MISMATCH_FLOOR)).mean(1)


def resample(picture: np.ndarray, columns: np.ndarray) -> np.ndarray:
    left = np.floor(columns).astype(int)
    first, second = (picture.take(left + step, 1, mode="clip") for step in (0, 1))
    return first + (second - first) * (columns - left).astype(np.float32)[:, None]


def _centre(box: Box) -> np.ndarray:
    return np.array([(side.start + side.stop) / 2 for side in box])
