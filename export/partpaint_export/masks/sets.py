"""A named kind of mask, or a folder of masks, to draw from."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from partpaint.errors import PartPaintError
from partpaint.files.reading import read_picture
from partpaint.pictures.masks import hole_of
from partpaint.pictures.pillow import size_of
from partpaint_export.masks import KINDS, holes
from partpaint_export.photos.files import list_pictures

log = logging.getLogger("partpaint")

MOST_HIDDEN = 97  # per cent
ATTEMPTS = 200


class Ingredient(NamedTuple):
    weight: float
    mark: Callable[[np.random.Generator, np.ndarray, float], None]
    hidden: tuple[int, int]  # per cent


FREE_FORM = (
    Ingredient(22, holes.strokes, (2, 45)),
    Ingredient(7, holes.scratches, (2, 25)),
    Ingredient(31, holes.objects, (2, 40)),
)
MIXTURES = {
    "free-form": FREE_FORM,
    "four-side": (Ingredient(8, holes.four_side, (75, 75)),),
    "two-side": (Ingredient(1, holes.two_side, (50, 50)),),
    "one-side": (Ingredient(1, holes.one_side, (50, 50)),),
    "extension": (Ingredient(15, holes.extension, (6, 70)),),
    "irregular": (Ingredient(8, holes.irregular, (50, 90)),),
    "gap": (Ingredient(7, holes.gap, (12, 58)),),
}
MIXTURES["mixed"] = (
    *(ingredient for mixture in MIXTURES.values() for ingredient in mixture),
    Ingredient(1, holes.irregular, (90, MOST_HIDDEN)),
    Ingredient(1, holes.extension, (70, MOST_HIDDEN)),
)


class MaskSet:
    """
    Args:
        source: one of `KINDS`, or a folder of masks in which white is hidden.
        hidden: the least and the most of the picture to hide, in per cent. By default, as suits the kind.
    """

    def __init__(self, source: str | Path = "mixed", hidden: tuple[int, int] | None = None) -> None:
        if hidden and not 1 <= hidden[0] <= hidden[1] <= MOST_HIDDEN:
            raise PartPaintError(f"masks can hide from 1 to {MOST_HIDDEN} per cent, not {hidden[0]} to {hidden[1]}")
        if source not in KINDS and not Path(source).is_dir():
            raise PartPaintError(f"{source} is neither a folder of masks nor one of {', '.join(KINDS)}")
        self.source, self.hidden = source, hidden
        self._reported: set[str] = set()
        self.files = [] if source in KINDS else [Path(source, name) for name in list_pictures(Path(source))]

    def draw(self, rng: np.random.Generator, height: int, width: int) -> np.ndarray:
        """A bool [height, width] array that is True where hidden. Some pixels always are, and some never."""
        problem = f"none hides {self.hidden[0]} to {self.hidden[1]} per cent" if self.hidden else "it is too small"
        for _ in range(ATTEMPTS):
            if self.files:
                try:
                    hole = read_mask(self.files[rng.integers(len(self.files))], height, width)
                except PartPaintError as error:
                    if (problem := str(error)) not in self._reported:
                        self._reported.add(problem)
                        log.warning("skipped a mask: %s", problem)
                    continue
                least, most = self.hidden or (0, 100)
            else:
                hole, (least, most) = self._make(rng, height, width)
            share = 100 * np.count_nonzero(hole) / hole.size
            # An exact share can be met only to the nearest row and column.
            slack = 1 + 100 / height + 100 / width if least == most else 0
            if 0 < share < 100 and least - slack <= share <= most + slack:
                return hole
        raise PartPaintError(f"cannot draw a {width}x{height} mask from {self.source}: {problem}")

    def _make(self, rng: np.random.Generator, height: int, width: int) -> tuple[np.ndarray, tuple[int, int]]:
        mixture = MIXTURES[str(self.source)]
        weights = np.array([ingredient.weight for ingredient in mixture])
        ingredient = mixture[rng.choice(len(mixture), p=weights / weights.sum())]
        canvas, hidden = np.zeros((height, width), np.uint8), self.hidden or ingredient.hidden
        ingredient.mark(rng, canvas, rng.uniform(*hidden) / 100)
        return canvas.view(bool), hidden


def read_mask(path: Path, height: int, width: int) -> np.ndarray:
    """Read as `partpaint inpaint` reads it, then squeezed to the size."""
    pixels = read_picture(path).pixels
    try:
        hole = hole_of(pixels, size_of(pixels))
    except PartPaintError as error:
        raise PartPaintError(f"cannot use {path}: {str(error).split(':')[0]}") from error
    hole = cv2.resize(hole, (width, height), interpolation=cv2.INTER_AREA) > 127
    if hole.all() or not hole.any():
        raise PartPaintError(f"cannot use {path}: at {width}x{height} it hides {'all' if hole.any() else 'nothing'}")
    return hole
