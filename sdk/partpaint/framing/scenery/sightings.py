"""Where each part of a photo is already on show. Places are in a thumbnail's pixels, from the gap's corner."""

from collections import deque

import cv2
import numpy as np

from partpaint.framing.windows import Box

# In units:
MEMORY = 1.5  # how far away a repeat is still noticed
SAME_MARK = 0.1  # a mark this near to itself is the rest of one that the piece before began
REMEMBERED = 100  # pieces, and places of each mark


class Sightings:
    def __init__(self, marks: np.ndarray, corner: np.ndarray, unit: int) -> None:
        """`marks` is 1 on small, striking things. `corner` is where the photo lies."""
        self.corner, self.unit = corner, unit
        _, self.marks, _, centres = cv2.connectedComponentsWithStats(marks)
        self.places = [deque([centre[::-1] + corner], REMEMBERED) for centre in centres]
        self.uses: deque[tuple[Box, np.ndarray, bool]] = deque(maxlen=REMEMBERED)

    def wear(self, rows: slice, box: Box) -> np.ndarray:
        """How much each pixel of some rows is on show near a box, in the photo or in pieces: as it is, and mirrored."""
        centre, reach = centre_of(box), MEMORY * self.unit
        down, across = np.arange(rows.start, rows.stop)[:, None], np.arange(self.marks.shape[1])
        wear = np.zeros((2, len(down), len(across)), np.float32)
        wear[0] = np.exp(-np.hypot(down + self.corner[0] - centre[0], across + self.corner[1] - centre[1]) / reach)
        for (its_rows, columns), place, is_mirrored in self.uses:
            shared = slice(max(its_rows.start - rows.start, 0), max(its_rows.stop - rows.start, 0))
            wear[int(is_mirrored), shared, columns] += 0.5 * np.exp(-np.hypot(*(place - centre)) / reach)
        return wear

    def record(self, rows: slice, columns: np.ndarray, box: Box) -> np.ndarray:
        """Notes a piece that is laid in a box, and gives those of its marks that come again too soon."""
        used = slice(max(int(columns.min()), 0), int(columns.max()) + 1)
        self.uses.append(((rows, used), centre_of(box), columns[0] > columns[-1]))
        marks, too_soon = self.marks[rows].take(columns.round().astype(int), 1, mode="clip"), []
        for mark in np.unique(marks[marks > 0]):
            place = np.argwhere(marks == mark).mean(0) + np.array([side.start for side in box])
            apart = np.linalg.norm(self.places[mark] - place, axis=1).min() / self.unit
            if apart > MEMORY:
                self.places[mark].append(place)
            elif apart > SAME_MARK:
                too_soon.append(mark)
        return np.isin(marks, too_soon)


def centre_of(box: Box) -> np.ndarray:
    return np.array([(side.start + side.stop) / 2 for side in box])
