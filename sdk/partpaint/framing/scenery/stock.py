"""One photo as a supply of pieces, and what each would cost. Lengths are in a thumbnail's pixels."""

from dataclasses import dataclass

import cv2
import numpy as np

from partpaint.framing.scenery.distinctive.landmarks import landmarks
from partpaint.framing.scenery.distinctive.marks import isolation, marks
from partpaint.framing.scenery.distinctive.sun import glare
from partpaint.framing.scenery.looks import liveliness, looks, oddness, uprightness
from partpaint.framing.scenery.sightings import Sightings, centre_of
from partpaint.framing.windows import Box

VIEWS, MOST_STRETCH = 5, 1.45  # of the width only, so that a horizon stays where it is
SQUEEZE = 1.07  # of them all, since a widened piece is softer than the photo
# In units:
SEARCH = (1.0, 2.5)  # how far to either side pieces are looked for: above or below the photo, and beside it
RISE = 0.08  # how far a piece beside the photo may lie from its own height
DEPTH = (0.15, 0.45)  # the least and most of the photo that is used above or below it
ECHO = 0.1  # a piece from this near its neighbour's source only continues or mirrors it
# How isolated a small thing is if it may come again only far away, or never. And the most in a square unit:
STRIKING, UNIQUE = (1.9, 10), (4.5, 6)
ONE_OFF = (2, 3)  # the same for how odd it is if it never may
ODD = 0.3  # from here, it is not sought for its contrast
ROOM = 3  # a piece's width, over the distance that its row can keep from what is unwanted
UPRIGHT = 0.55  # from here, a cut across the photo would sever trunks and towers
# Costs are added to the logarithm of a piece's mismatch.
MISMATCH_FLOOR = 1e-4
GOOD_ENOUGH = 0.05  # of the rows' variance: a perfect fit is little better, and is a copy
WEAR_COST, ECHO_COST, SHIFT_COST, DULL_COST, WHIM = 3.5, 1.2, 4.0, 4.0, 0.2
UNWANTED_COST, TOUCH_COST = 12, 4  # for its share of a piece, and for the root of that: an edge of it is bad enough
ODD_GAIN, ODD_ANYWHERE = 40, 0.1
FACING = 0.35  # how much more a repeat shows if it faces the same way, and less if not
AIM = 1.25  # of the photo's contrast and detail, since cuts and joins lose some
MOST_MADE_UP, MOST_OWED = 1.3, 0.4  # pressed harder, it would use the liveliest piece again and again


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
    step: float  # from one of those to the next
    surplus: np.ndarray  # of contrast and of detail, as shares of the photo's own


class Stock:
    def __init__(self, colours: np.ndarray, unwanted: np.ndarray, corner: np.ndarray, axis: int, unit: int) -> None:
        """`corner` is where the photo lies, from the gap's corner. `unwanted` is 1 where it must not be copied."""
        self.colours, self.corner, self.axis, self.unit = colours, corner, axis, unit
        self.looks, self.liveliness = looks(colours), liveliness(colours, unit)
        edge = None if axis else 0 if corner[0] >= 0 else -1
        self.oddness = oddness(np.dstack([colours, self.looks[..., 3]]), unit, edge)
        self.unwanted = np.maximum(unwanted, glare(colours, unit) | (landmarks(colours, unwanted, unit) if axis else 0))
        isolated = isolation(colours, unit)
        unique = marks(isolated, unit, *UNIQUE) | marks(axis * self.oddness, unit, *ONE_OFF)
        self.painted_out = np.maximum(self.unwanted, unique)[..., None]
        self.sightings = Sightings(marks(isolated, unit, *STRIKING), corner, unit)
        self.notice = isolated**2 + 0.02  # how much a repeat of each pixel would show
        # A subject lends no contrast to a piece. The livelier parts of its background make up for some of that.
        wanted = (self.painted_out[..., 0] < 0.5) & (self.oddness < ODD)
        self.own_liveliness = self.liveliness.mean((0, 1))
        self.liveliness[~wanted] = self.liveliness[wanted].mean(0) if wanted.any() else 0
        self.aim = AIM * np.clip(self.own_liveliness / (self.liveliness.mean((0, 1)) + 1e-6), 1, MOST_MADE_UP)
        self.liveliness_by_row = self.liveliness.mean(1)
        self.profile = self.looks.mean(1)
        self.variance = ((self.looks - self.profile[:, None]) ** 2).sum(2).mean(1)
        self.depth = len(colours) if edge is None else self._depth(edge)
        free = cv2.distanceTransform(np.pad(self.unwanted < 0.5, ((0, 0), (1, 1))).view(np.uint8), cv2.DIST_L1, 3)
        self.room = ROOM * np.median(free.max(1)) / unit
        self.is_upright = uprightness(colours, unit)[len(colours) // 3 : len(colours) * 2 // 3 + 1].min() > UPRIGHT

    def offer(self, wish: Wish, owed: np.ndarray, random: np.random.Generator) -> Offer:
        """Its best piece for a place. `owed` is the contrast and detail that the pieces before have lacked."""
        (height, width), centre = wish.known.shape, centre_of(wish.box)
        last = len(self.colours) - height
        rise = round(RISE * self.unit) if self.axis else max(self.depth - height, 0)
        level = int(np.clip(wish.box[0].start - self.corner[0], 0, last))
        tops = np.arange(max(level - rise, 0), min(level + rise, last) + 1)
        rows, own_rows = slice(tops[0], tops[-1] + height), slice(level, level + height)
        nearest = np.clip(centre[1] - self.corner[1], 0, self.colours.shape[1])
        columns, steps = self._views(nearest, random)
        whole = columns.round().astype(int).clip(0, self.colours.shape[1] - 1)

        def viewed(plane: np.ndarray) -> np.ndarray:
            return plane[rows].take(whole, 1)

        def mean_of(view: np.ndarray) -> np.ndarray:
            """Over each candidate."""
            means = cv2.blur(view, (width, height), anchor=(0, 0))
            return means[: len(tops), : len(columns) - width + 1]

        seen, wanted = resample(self.looks[rows], columns), wish.looks * wish.known[..., None]
        mismatch = cv2.matchTemplate(np.einsum("yxc,yxc->yx", seen, seen), wish.known, cv2.TM_CCORR)
        mismatch += (wanted * wish.looks).sum() - 2 * cv2.matchTemplate(seen, wanted, cv2.TM_CCORR)
        floor = MISMATCH_FLOOR + GOOD_ENOUGH * self.variance[own_rows].mean()
        cost = np.log(mismatch.clip(0) / wish.known.sum() + floor)
        cost = wish.care * (cost + ECHO_COST * self._echo(wish.origins, columns))
        plain, mirrored = self.sightings.wear(rows, wish.box).take(whole, 2)
        wear, notice = (
            plain + mirrored + FACING * (plain - mirrored) * np.sign(steps, dtype=np.float32),
            viewed(self.notice),
        )
        cost += WEAR_COST * mean_of(wear * notice) / mean_of(notice)
        cost += np.log1p(ODD_GAIN * mean_of(viewed(self.oddness) * (wear + ODD_ANYWHERE)).clip(0))
        share = mean_of(viewed(self.unwanted)).clip(0)
        cost += UNWANTED_COST * share + TOUCH_COST * np.sqrt(share)
        cost += SHIFT_COST * self._shift(own_rows, tops)[:, None]
        lively = mean_of(viewed(self.liveliness)) - self.aim * self.liveliness_by_row[own_rows].mean(0)
        surplus = lively / (self.liveliness_by_row.mean(0) + 1e-3)
        cost += DULL_COST * self.axis * ((surplus - owed.clip(-MOST_OWED, MOST_OWED)) ** 2).sum(2)
        whims = WHIM * random.standard_normal(len(columns)).repeat(self.unit // 4)[: cost.shape[1]]
        cost += np.where(steps[: cost.shape[1]] == steps[width - 1 :], wish.care * whims, np.inf)
        top, left = np.unravel_index(cost.argmin(), cost.shape)
        chosen = slice(tops[top], tops[top] + height)
        return Offer(float(cost[top, left]), chosen, columns[left : left + width], steps[left], surplus[top, left])

    def take(self, offer: Offer, box: Box) -> list[np.ndarray]:
        """The piece's colours, its looks, and what in it must be painted over."""
        planes = [resample(each[offer.rows], offer.columns) for each in (self.colours, self.looks, self.painted_out)]
        planes[2][self.sightings.record(offer.rows, offer.columns, box)] = 1
        return planes

    def _views(self, around: float, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The photo's columns, and the step between them, for several stretches and their mirror images.

        They lie side by side, so that one search covers them all. Each piece has stretches of its own.
        """
        reach = SEARCH[self.axis] * self.unit
        first, last = max(around - reach, 0), min(around + reach, self.colours.shape[1])
        powers = 2 * (np.arange(VIEWS) + random.random(VIEWS)) / VIEWS - 1
        steps = SQUEEZE * MOST_STRETCH**powers
        ramps = [first - 0.5 + step * (np.arange(int((last - first) / step)) + 0.5) for step in steps]
        ramps += [ramp[::-1] for ramp in ramps]
        return np.concatenate(ramps).astype(np.float32), np.repeat([*steps, *-steps], [len(ramp) for ramp in ramps])

    def _depth(self, edge: int) -> int:
        """How many rows are like those at the top or bottom edge. Pieces from deeper in would put a lake in the sky."""
        profile, variance = (each[:: -1 if edge else 1] for each in (self.profile, self.variance))
        rim = max(self.unit // 16, 1)
        unlike = ((profile - profile[:rim].mean(0)) ** 2).sum(1) > 0.3 * variance[:rim].mean() + 10 * MISMATCH_FLOOR
        return round(np.clip(np.append(unlike, True).argmax(), *np.multiply(DEPTH, self.unit)))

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
