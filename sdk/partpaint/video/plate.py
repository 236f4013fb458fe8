"""The scene without the hole: what was seen where possible, and what was painted elsewhere."""

import cv2
import numpy as np

from partpaint.framing.frame import Pixels
from partpaint.pictures.residence import empty_beside
from partpaint.video.fit import Fit
from partpaint.video.resampling import Light, Region, copy_of, draw, shrink, translation
from partpaint.video.view import Hole, View, halved, moved, reduced, travel

# A cell's trust is the mismatch that it withstands.
SEEN, PAINTED, MISSING = 0.9, 0.4, -1.0
WEAR = 0.5  # how much of the mismatch is taken off the trust when the ring is renewed
RIM = 3  # cells. Next to a mask lie the object's blur and halo, which must not become background
RENEWAL_FRAMES, RENEWAL_TRAVEL = 8, 0.04  # the latter of the frame's longer side
MOST_DISTORTION = 0.02  # of that side too


class Plate:
    """Its pixels move only by whole steps, and `pose` holds the rest. So a fill does not blur as it is carried."""

    _age: int  # frames since it was renewed
    _thumbnail: np.ndarray | None  # None once the pixels have changed

    def __init__(self, canvas: Pixels, hole: Hole) -> None:
        self.pose = np.eye(3)  # from the frame's pixels to the plate's
        self._pixels, self._goal, self._fade_left = copy_of(canvas), None, 0.0
        self._trust = _trust_at_first(hole)
        self._renewed(hole, hole.cells)

    @property
    def is_fading(self) -> bool:
        return self._goal is not None

    @property
    def trust(self) -> np.ndarray:
        """By the frame's cells."""
        return _nearest(self._trust, reduced(self.pose, self._hole.cell))

    def advance(self, back: np.ndarray, pace: float) -> None:
        """To the next frame. `back` leads from its pixels to the last one's, and `pace` is a share of a fade."""
        self.pose, self._age = self.pose @ back, self._age + 1
        if self._goal is not None:
            draw(self._pixels, self._goal, np.eye(3), self._kept, share=min(pace / self._fade_left, 1))
            self._fade_left -= pace
            self._goal, self._thumbnail = self._goal if self._fade_left > 0.01 else None, None

    def fit(self, view: View) -> Fit:
        hole = view.hole
        if self._thumbnail is None:
            self._thumbnail = shrink(self._pixels, hole.scale, hole.cell)
        return Fit(view, halved(moved(self._thumbnail, reduced(self.pose, hole.scale))), self.trust > MISSING)

    def draw_into(self, canvas: Pixels, hole: Hole, fit: Fit) -> None:
        draw(canvas, self._pixels, self.pose, hole, fit.seamless)

    def is_behind(self, hole: Hole) -> bool:
        """Whether the frame shows enough that the plate lacks."""
        distance = travel(np.linalg.solve(self._renewed_pose, self.pose), hole.mask.shape)
        if distance > RENEWAL_TRAVEL * max(hole.mask.shape):
            return True
        return self._age >= RENEWAL_FRAMES and (hole is not self._hole or distance > 2 * hole.cell)

    def renew(self, canvas: Pixels, hole: Hole, fit: Fit, rim: float = RIM) -> None:
        """Takes over all that the frame shows, and keeps what lies in its hole."""
        shape, trust = hole.mask.shape, self.trust
        middle = np.array([shape[1] / 2, shape[0] / 2, 1])
        shift = translation(*(self.pose @ middle - middle)[:2].round())  # from the new plate to the old
        if travel(np.linalg.solve(shift, self.pose), shape) > MOST_DISTORTION * max(shape) + 1:
            shift = self.pose  # it has turned or zoomed so far that it must be resampled
        self.pose = np.linalg.solve(shift, self.pose)
        to_frame = np.linalg.inv(self.pose)
        by_cell = reduced(to_frame, hole.cell)

        keeps = hole.cells | ((hole.distance <= rim) & (trust > PAINTED))
        worn = np.where(trust > MISSING, (trust - WEAR * fit.mismatch).clip(0), MISSING)
        self._trust = _nearest(np.where(keeps, worn, _trust_at_first(hole)), by_cell)
        self._renewed(hole, moved(keeps.astype(np.float32), by_cell) > 0.25)
        light = Light(fit.light.gain, moved(fit.light.offset, by_cell), hole.cell)

        def carry(old: Pixels, new: Pixels) -> Pixels:
            draw(new, old, shift, self._kept, light)
            return new

        seen = empty_beside(canvas, canvas.shape)
        draw(seen, canvas, to_frame)
        self._goal = None if self._goal is None else carry(self._goal, copy_of(seen))
        self._pixels = carry(self._pixels, seen)

    def take(self, painted: Pixels, cells: np.ndarray, fade: bool) -> None:
        """Replaces these cells of a plate that has just been renewed, by a fade or at once."""
        hole, to_frame = self._hole, np.linalg.inv(self.pose)
        around = cv2.dilate(cells.view(np.uint8), np.ones((2 * RIM + 1, 2 * RIM + 1), np.uint8))
        replaced = moved(around.astype(np.float32), reduced(to_frame, hole.cell)) > 0.25
        self._trust[replaced] = PAINTED
        region = Region(hole.pixels_of(replaced))
        if fade:
            self._goal, self._fade_left = copy_of(self._pixels), 1.0
        else:
            draw(self._pixels, painted, to_frame, region)
        if self._goal is not None:
            draw(self._goal, painted, to_frame, region)

    def _renewed(self, hole: Hole, kept: np.ndarray) -> None:
        self._hole, self._kept, self._renewed_pose, self._age = hole, Region(hole.pixels_of(kept)), self.pose, 0
        self._thumbnail = None


def _trust_at_first(hole: Hole) -> np.ndarray:
    return np.where(hole.distance <= RIM, np.float32(PAINTED), np.float32(SEEN))


def _nearest(trust: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return moved(trust, matrix, MISSING, cv2.INTER_NEAREST)
