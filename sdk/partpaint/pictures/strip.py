"""Several pictures laid along one canvas."""

from typing import Any

import numpy as np
from PIL import Image

from partpaint.errors import PartPaintError
from partpaint.pictures.batch import Batch
from partpaint.pictures.limit import check_size
from partpaint.pictures.picture import Picture
from partpaint.pictures.residence import empty_beside


class Strip:
    def __init__(self, pictures: list[Picture], gap: int, axis: int, max_megapixels: float) -> None:
        self.pictures, first = pictures, pictures[0].pixels
        if len({(each.pixels.dtype, each.pixels.shape[2]) for each in pictures}) > 1:
            raise PartPaintError("the pictures must have the same depth and channels")
        breadth, start = max(each.size[1 - axis] for each in pictures), 0
        self.places = []
        for each in pictures:
            offset = (breadth - each.size[1 - axis]) // 2
            place = slice(offset, offset + each.size[1 - axis]), slice(start, start + each.size[axis])
            self.places.append(place if axis else (place[1], place[0]))
            start += each.size[axis] + gap
        size = (breadth, start - gap) if axis else (start - gap, breadth)
        check_size("the joined canvas", *size, max_megapixels)
        self.canvas = empty_beside(first, (*size, first.shape[2]))
        for each, place in zip(pictures, self.places, strict=True):
            self.canvas[place] = each.pixels

    def result(self) -> Any:
        painted = self.canvas[..., 0] if self.pictures[0].flat else self.canvas
        return Image.fromarray(painted) if self.pictures[0].pillow else painted


class Strips:
    def __init__(self, each: list[Strip], batch: Batch) -> None:
        self.each, self.batch = each, batch

    @classmethod
    def of_pairs(cls, first: Any, second: Any, gap: int, axis: int, max_megapixels: float) -> "Strips":
        firsts, seconds = Batch(first, max_megapixels), Batch(second, max_megapixels)
        pairs = zip(firsts.pictures, seconds.pictures, strict=True)
        return cls([Strip(list(pair), gap, axis, max_megapixels) for pair in pairs], firsts)

    def result(self) -> Any:
        results = [strip.result() for strip in self.each]
        return np.stack(results) if self.batch.stack is not None else results if self.batch.listed else results[0]
