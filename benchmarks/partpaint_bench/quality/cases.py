"""Turns a folder of photos into test cases: each at the task's size, with its hole."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from partpaint.errors import PartPaintError
from partpaint.files.folders import MASK_SUFFIX
from partpaint_export.masks import MaskSet
from partpaint_export.masks.sets import read_mask
from partpaint_export.photos.files import list_pictures, name_hash, resize

WIDTHS = {"two-side": 2, "one-side": 2, "blend": 3}  # in heights. The other tasks are square


class Case(NamedTuple):
    name: str  # the photo's path in its folder
    original: np.ndarray  # uint8 [H, W, 3]
    hole: np.ndarray  # bool [H, W]

    @property
    def part(self) -> np.ndarray:
        """All that a painter is shown."""
        return self.original * ~self.hole[..., None]


class ByName:
    """A folder whose files are named after photos, whatever their format."""

    def __init__(self, folder: Path, names: Sequence[str]) -> None:
        self.folder, self.files = folder, defaultdict(list)
        for name in names:
            self.files[MASK_SUFFIX.sub("", self._stem(name))].append(name)

    def find(self, photo: str) -> Path | None:
        # "a.jpg.png" before "a.png", which could also be meant for an "a.tif".
        found = self.files.get(photo.lower()) or self.files.get(MASK_SUFFIX.sub("", self._stem(photo)), [])
        if len(found) > 1:
            raise PartPaintError(f"{self.folder} has several files for {photo}: {', '.join(found)}")
        return self.folder / found[0] if found else None

    @staticmethod
    def _stem(name: str) -> str:
        return str(PurePosixPath(name).with_suffix("")).lower()


class Task:
    def __init__(self, name: str, size: int, masks: Path | None, hidden: tuple[int, int] | None, seed: int) -> None:
        if name == "blend" and hidden:
            raise PartPaintError("the blend task always hides the middle third: leave out --hidden")
        self.name, self.seed = name, seed
        self.height, self.width = size, size * WIDTHS.get(name, 1)
        self.masks = None if name == "blend" else MaskSet(masks or name, hidden)
        self.own_masks = ByName(masks, list_pictures(masks)) if masks else None

    def case(self, name: str, photo: np.ndarray) -> Case:
        if self.masks is None:  # no photo survives being squeezed to 3:1, so its middle is cut out
            height, width = photo.shape[:2]
            top, left = max(height - -(-width // 3), 0) // 2, max(width - 3 * height, 0) // 2
            photo = photo[top : height - top, left : width - left]
            hole = np.zeros((self.height, self.width), bool)
            hole[:, self.height : -self.height] = True
        elif own := self.own_masks and self.own_masks.find(name):
            hole = read_mask(own, self.height, self.width)
        else:
            hole = self.masks.draw(np.random.default_rng([self.seed, name_hash(name)]), self.height, self.width)
        return Case(name, self.fit(photo), hole)

    def fit(self, photo: np.ndarray) -> np.ndarray:
        return to_bytes(resize(photo, self.height, self.width))


def to_bytes(pixels: np.ndarray) -> np.ndarray:
    return pixels if pixels.dtype == np.uint8 else np.rint(pixels / 257).astype(np.uint8)
