"""How the scene around the hole moves from frame to frame, and whether it is still the same scene."""

from typing import NamedTuple

import cv2
import numpy as np

from partpaint.video.fit import brightest, gain_between
from partpaint.video.view import RING, View, moved, reduced, travel

# Distances are in thumbnail pixels.
CORNERS, NEAREST = 240, 120  # how many are spread over the frame, and how many near the hole are followed
LEAST_CORNERS = 8
WINDOW = 15
AGREEMENT = 0.6  # how far a corner may land from where the common motion takes it
STILL = 0.12  # less motion than this is noise. Ignoring it keeps a tripod's fill exact
ANCHOR_REACH = 16
CHANGE = 0.07  # of white: a cell that differs by more has changed
CUT_SHARE, LOST_CUT_SHARE = 0.5, 0.15  # of the cells. The second holds when the corners are lost too


class Motion(NamedTuple):
    back: np.ndarray  # the matrix from a frame's pixels to the last one's
    stir: float  # the share of the ring around the hole that changed even so


class Tracker:
    """Follows corners from an anchor frame, not from the last one, so that errors do not add up."""

    _corners: np.ndarray  # in the anchor
    _pose: np.ndarray  # from the anchor to the last frame
    _most_agreeing: int

    def __init__(self, view: View) -> None:
        self._last, self._step = view, np.eye(3)
        self._anchor_on(view, _texture(view))

    def follow(self, view: View) -> Motion | None:
        """None at a cut."""
        texture = _texture(view)
        pose, agreeing = self._locate(view, texture)
        lost = pose is None and len(self._corners) >= LEAST_CORNERS
        self._step = np.eye(3) if pose is None else pose @ np.linalg.inv(self._pose)
        back, last, self._last = np.linalg.inv(self._step), self._last, view
        changed, distances = _changes(last, view, reduced(back, 2))
        if not len(changed) or changed.mean() > (LOST_CUT_SHARE if lost else CUT_SHARE):
            return None
        self._most_agreeing = max(self._most_agreeing, agreeing)
        if pose is None or travel(pose, texture.shape) > ANCHOR_REACH or agreeing < 0.8 * self._most_agreeing:
            self._anchor_on(view, texture)
        else:
            self._pose = pose
        ring = changed[distances <= RING]
        return Motion(reduced(back, 1 / view.hole.scale), float(ring.mean()) if len(ring) else 0.0)

    def _anchor_on(self, view: View, texture: np.ndarray) -> None:
        self._anchor, self._pose, self._most_agreeing = texture, np.eye(3), 0
        distance = view.hole.distance.repeat(2, 0).repeat(2, 1) * 2
        clear = (distance > WINDOW / 2).view(np.uint8)  # the hole's own edge would seem to stand still
        # Far apart and not all strong, so that each part of the scene has a say by its area.
        spacing = max(3, 0.7 * np.sqrt(clear.sum() / CORNERS))
        found = cv2.goodFeaturesToTrack(texture, CORNERS, 0.004, spacing, mask=clear, blockSize=5)
        corners = np.empty((0, 2), np.float32) if found is None else found.reshape(-1, 2)
        self._corners = corners[np.argsort(_at(distance, corners), kind="stable")[:NEAREST]]

    def _locate(self, view: View, texture: np.ndarray) -> tuple[np.ndarray | None, int]:
        """The matrix from the anchor to this frame, and how many corners agree with it."""
        if len(self._corners) < LEAST_CORNERS:
            return None, 0
        expected = cv2.transform(self._corners[None], (self._step @ self._pose)[:2])[0]
        places, found, _ = cv2.calcOpticalFlowPyrLK(
            self._anchor, texture, self._corners, expected, winSize=(WINDOW, WINDOW), maxLevel=3,
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        )  # fmt: skip
        usable = (found.ravel() > 0) & (_at(view.hole.distance, places / 2) > WINDOW / 4)
        if usable.sum() < LEAST_CORNERS:
            return None, 0
        before, after = self._corners[usable], places[usable]
        matrix, agree = cv2.estimateAffinePartial2D(before, after, ransacReprojThreshold=AGREEMENT, maxIters=300)
        if matrix is None or agree.sum() < max(LEAST_CORNERS, usable.sum() / 8):
            return None, 0
        before, after = before[agree.ravel() > 0], after[agree.ravel() > 0]
        # Corners that only just agree are on something that moves a little otherwise.
        closer = cv2.estimateAffinePartial2D(before, after, method=cv2.LMEDS)[0]
        pose = np.vstack([matrix if closer is None else closer, (0, 0, 1)])
        if not 0.5 < np.linalg.det(pose) < 2:
            return None, 0
        shifts = np.linalg.norm(cv2.transform(before[None], pose[:2])[0] - before, axis=1)
        return np.eye(3) if shifts.max() < STILL else pose, len(before)


def _texture(view: View) -> np.ndarray:
    """Grey, without the light that falls on it, which the corner tracker takes to be constant."""
    known, channels = (~view.hole.in_thumbnail).astype(np.float32), view.thumbnail.shape[2]
    weights = [0.3, 0.4, 0.3, 0][:channels] if channels > 2 else [1.0, 0][:channels]
    grey = cv2.transform(view.thumbnail, np.array([weights]))
    mean = cv2.blur(grey, (41, 41)) / (cv2.blur(known, (41, 41)) + 1e-6)
    return cv2.convertScaleAbs(np.maximum((grey - mean) * known / (mean + 0.1), -0.8), alpha=160, beta=128)


def _changes(last: View, view: View, back: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For a sample of the cells that both frames show: whether each has changed, and its distance from the hole."""
    shared = (moved((~last.hole.cells).astype(np.float32), back, 0) > 0.999) & ~view.hole.cells
    shared[::2] = shared[:, ::2] = False
    before, now = moved(last.cells, back)[shared], view.cells[shared]
    return brightest(now - gain_between(before, now) * before) > CHANGE, view.hole.distance[shared]


def _at(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    x, y = places.astype(int).T
    return np.asarray(values[y.clip(0, values.shape[0] - 1), x.clip(0, values.shape[1] - 1)])
