"""Fits pieces into a gap's thumbnail, and cuts each along the line where it differs least from its neighbours."""

import itertools
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from partpaint.framing.cancellation import stop_if_cancelled
from partpaint.framing.gaps import span
from partpaint.framing.scenery import tints
from partpaint.framing.scenery.looks import SQUARE, liveliness, vivid
from partpaint.framing.scenery.stock import Offer, Stock, Wish
from partpaint.framing.windows import Box

MARGIN = 4  # pixels of each photo that pieces are matched to. No cut can be made in a photo, so only its edge counts
# In units:
PIECE_HEIGHT, OVERLAP = 0.6, 0.16
TALLEST = 2  # where a cut would sever trunks and towers
PIECE_WIDTH = (0.26, 0.5)  # narrow where little lies beside a subject
JOIN_RADIUS = 0.035
UNEVEN = 0.3  # how far the end of a piece may be moved, as a share of the step between pieces

JOINS = ((0.08, 1), (0.17, 2), (0.26, 3))  # a seam with such a step in colour is painted over, so many radii wide
HIDING = 3.5  # how large a step a rough texture hides
SHORE_CARE = 3.5  # of the fit against a photo, where the seam is straight
KEPT_BY_JOINS = 0.55  # of contrast and detail, where the network paints
MOST_GAIN = 1.2  # in making up for that
FOREIGN_COST = 20  # of a piece that lies a whole gap nearer to the other photo than to its own


@dataclass(frozen=True)
class Piece:
    stock: int
    offer: Offer
    box: Box  # from the gap's corner. It may overlap a photo
    cover: np.ndarray  # its opacity
    tint: np.ndarray  # added to it, to meet its neighbours
    gain: float = 1  # multiplies it first


class Quilt:
    """Its planes hold the gap, and a margin of the photo on either side."""

    def __init__(
        self, size: tuple[int, int], stocks: list[Stock], axis: int, unit: int, random: np.random.Generator
    ) -> None:
        self.size, self.stocks, self.axis, self.unit, self.random = size, stocks, axis, unit, random
        self.corner, shape = np.zeros(2, int), list(size)
        shape[axis] += len(stocks) * MARGIN
        self.colours, self.fixed = np.zeros((*shape, 3), np.float32), np.zeros(shape, bool)
        self.looks = np.zeros((*shape, 4), np.float32)
        self.origins = np.full((len(stocks), *shape), np.nan, np.float32)
        for stock, origins in zip(stocks, self.origins, strict=True):
            head, tail = span(axis, slice(MARGIN)), span(axis, slice(-MARGIN, None))
            margin, edge = (head, tail) if stock.corner[axis] < 0 else (tail, head)
            self.colours[margin], self.looks[margin], self.fixed[margin] = stock.colours[edge], stock.looks[edge], True
            origins[margin] = np.arange(stock.colours.shape[1])[edge[1]]
            self.corner[axis] -= MARGIN * (margin is head)
        self.filled, self.misfit = self.fixed.copy(), np.zeros(shape, np.float32)
        self.unwanted, self.echoes = np.zeros(shape, bool), self.origins.copy()
        self.owed = np.zeros(2, np.float32)

    def pieces(self) -> list[Piece]:
        """In the order in which they are laid: outwards from the photos."""
        axis, shape = self.axis, self.filled.shape
        depth = min(stock.depth for stock in self.stocks)
        height = round(PIECE_HEIGHT * self.unit) if axis else depth * 7 // 10
        if axis and any(stock.is_upright for stock in self.stocks):
            height = TALLEST * self.unit
        width = np.clip(min(stock.room for stock in self.stocks), *PIECE_WIDTH)
        sides = np.minimum((height, round(width * self.unit)), shape).tolist()
        shores = [0 if stock.corner[axis] < 0 else shape[axis] for stock in self.stocks]
        laid, rungs = [], self._spans(shape[axis], sides[axis])
        for along in sorted(rungs, key=lambda rung: min(abs(rung.start + rung.stop - 2 * at) for at in shores)):
            boxes = [span(axis, along, across) for across in self._spans(shape[1 - axis], sides[1 - axis])]
            # Only earlier rungs count as echoes, so that a tree or a tower may go on from one piece to the next.
            self.echoes[(..., *span(axis, along))] = self.origins[(..., *span(axis, along))]
            # The busiest go first, since they have the fewest good matches.
            for box in sorted(boxes, key=lambda box: -self.colours[box][self.filled[box]].std(0).sum()):
                stop_if_cancelled()
                laid.append((box, self._lay(box)))
        ironing = tints.ironing(self.colours, self.fixed, axis, self.unit)
        gain, base = self._gain(), tints.base(self.colours + ironing, self.unit)
        pieces = []
        for box, piece in laid:
            its_gain = 1 if self.fixed[box].any() else gain
            pieces.append(
                replace(piece, tint=its_gain * (piece.tint + ironing[box]) + (1 - its_gain) * base[box], gain=its_gain)
            )
        return pieces

    def joins(self) -> np.ndarray:
        """The part of the gap that the network must paint: seams that show, the photos' edges, and their subjects."""

        def widened(mask: np.ndarray, share: float) -> np.ndarray:
            side = 2 * round(share * JOIN_RADIUS * self.unit) + 1
            return cv2.dilate(mask.view(np.uint8), cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side)))

        hole, shore = widened(self.fixed | self.unwanted, 1), widened(self.fixed, 0.5) > 0
        for misfit, radius in JOINS:
            hole |= widened((self.misfit > misfit) & shore, 1.5 + 1.6 * radius) | widened(self.misfit > misfit, radius)
        if len(self.stocks) == 2:
            first, second = np.isfinite(self.origins)
            hole |= widened((widened(first, 0.5) > 0) & second & (self.misfit > JOINS[0][0] / 2), 3)
        return hole[tuple(slice(-at, side - at) for at, side in zip(self.corner, self.size, strict=True))]

    def _gain(self) -> float:
        """What brings the contrast and detail that will be left back to the photos' own."""
        joins = np.zeros_like(self.fixed)
        joins[~self.fixed] = self.joins().ravel()
        left = (liveliness(self.colours, self.unit) * np.where(joins, KEPT_BY_JOINS, 1)[..., None]).mean((0, 1))
        own = np.mean([stock.own_liveliness for stock in self.stocks], 0)
        return float(np.clip((own / (left + 1e-6)).mean(), 1, MOST_GAIN))

    def _spans(self, length: int, side: int) -> list[slice]:
        """Overlapping spans of about a side that cover a length. Even ones would beat out a rhythm."""
        overlap = min(round(OVERLAP * self.unit), side // 3)
        count = 1 if side >= length else -(-(length - overlap) // (side - overlap))
        cuts = np.arange(count + 1) + np.pad(self.random.uniform(-UNEVEN, UNEVEN, count - 1), 1)
        starts = np.rint(cuts * (length - overlap) / count).astype(int).tolist()
        return [slice(start, stop + overlap) for start, stop in itertools.pairwise(starts)]

    def _lay(self, box: Box) -> Piece:
        old, filled = self.colours[box], self.filled[box]
        rows, columns = (slice(side.start + at, side.stop + at) for side, at in zip(box, self.corner, strict=True))
        index, offer = self._choose(box, (rows, columns))
        new, its_looks, unwanted = self.stocks[index].take(offer, (rows, columns))
        self.owed = 0.9 * self.owed - 0.5 * offer.surplus

        step, reach = tints.mendable(old - new, filled), filled.shape[self.axis] / (2 - self.axis)
        tinted = new + cv2.blur(tints.spread(step, filled.astype(np.float32), reach), (13, 13))
        taken = self._cut(box, tinted)
        seam = ((cv2.dilate(taken.view(np.uint8), SQUARE) > taken) & filled).astype(np.float32)
        tint = tints.fading(step, seam, reach)
        hidden = HIDING * np.minimum(self.looks[box][..., 3], its_looks[..., 3]) ** 2
        shows = (np.maximum(*(np.abs(vivid(old - each)).mean(2) for each in (tinted, new + tint))) - hidden) * seam
        misfit = cv2.blur(shows, (5, 5)) / (cv2.blur(seam, (5, 5)) + 1e-6)
        cover = np.maximum(cv2.blur(taken.astype(np.float32), (3, 3)), cv2.dilate((~filled).view(np.uint8), SQUARE))

        self.misfit[box] = np.where(seam, misfit, self.misfit[box] * ~taken)
        old[taken], filled[...] = (new + tint)[taken], True
        its_looks[..., :3] += vivid(tint)
        self.looks[box][taken], self.unwanted[box][taken] = its_looks[taken], unwanted[taken, 0] > 0.5
        for other, origins in enumerate(self.origins):
            np.copyto(origins[box], offer.columns if other == index else np.nan, where=taken)
        return Piece(index, offer, (rows, columns), cover, tint)

    def _choose(self, box: Box, place: Box) -> tuple[int, Offer]:
        known = self.filled[box].astype(np.float32)
        known[self.fixed[box]] = OVERLAP * self.unit / MARGIN  # so that the narrow margin counts as an overlap does
        care = SHORE_CARE if self.fixed[box].any() else 1
        along = (place[self.axis].start + place[self.axis].stop) / 2 / self.size[self.axis]
        away = [0.0] if len(self.stocks) == 1 else [max(2 * along - 1, 0), max(1 - 2 * along, 0)]
        offers = {
            index: stock.offer(
                Wish(place, self.looks[box], known, self.echoes[index][box], care), self.owed, self.random
            )
            for index, stock in enumerate(self.stocks)
            if away[index] < 0.5
        }
        return min(offers.items(), key=lambda item: item[1].cost + FOREIGN_COST * away[item[0]])

    def _cut(self, box: Box, new: np.ndarray) -> np.ndarray:
        """Which pixels of the box the new piece takes."""
        wider = tuple(slice(max(side.start - 2, 0), side.stop + 2) for side in box)
        corners = [(0, 0), (box[1].start - wider[1].start, box[0].start - wider[0].start)]
        # The cut must stay inside the box, where it can be measured.
        free = np.zeros_like(self.filled[wider], np.uint8)
        inside = tuple(slice(at, at + side) for at, side in zip(corners[1][::-1], new.shape, strict=False))
        free[inside] = 255
        may_take = (cv2.erode(free, SQUARE)[inside] > 0) & ~self.fixed[box] | ~self.filled[box]
        masks = [self.filled[wider] * np.uint8(255), may_take * np.uint8(255)]
        finder: Any = cv2.detail.GraphCutSeamFinder("COST_COLOR")  # its stubs take only UMat
        cut = finder.find([255 * self.colours[wider], 255 * new], corners, masks)
        return (cut[1].get() > 0) | ~self.filled[box]
