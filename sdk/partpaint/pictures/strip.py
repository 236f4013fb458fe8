"""Several pictures in a row on one canvas, and the way back to the kind that they were."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from partpaint.errors import PartPaintError
from partpaint.framing.gaps import span
from partpaint.pictures import cmyk
from partpaint.pictures.kinds import as_kind, common_kind
from partpaint.pictures.limit import check_size
from partpaint.pictures.picture import Picture
from partpaint.pictures.residence import finish, is_on_gpu, on_host


def even_gaps(widths: list[int], width: int, loop: bool) -> list[int]:
    """Before each picture of a panorama, and after the last."""
    if not widths:
        raise PartPaintError("a panorama needs at least one picture")
    if (spare := width - sum(widths)) < loop:
        raise PartPaintError(
            f"the pictures take {sum(widths)} pixels, which leaves nothing to paint in a width of {width}: raise it"
        )
    ends = 0.5 if loop or len(widths) == 1 else 0
    shares = np.cumsum([0, ends, *[1] * (len(widths) - 1), ends]).tolist()
    edges = [spare * round(2 * share) // round(2 * shares[-1]) for share in shares]
    return [stop - start for start, stop in itertools.pairwise(edges)]


class Strip:
    def __init__(self, pictures: list[Picture], gaps: Sequence[int], axis: int, max_megapixels: float) -> None:
        """`gaps` lie before each picture and after the last. Across the axis, pictures are centred."""
        self.pictures, self.places = pictures, []
        breadth, start = max(each.size[1 - axis] for each in pictures), gaps[0]
        for each, gap in zip(pictures, gaps[1:], strict=True):
            side, length = (breadth - each.size[1 - axis]) // 2, each.size[axis]
            self.places.append(span(axis, slice(start, start + length), slice(side, side + each.size[1 - axis])))
            start += length + gap
        size = (breadth, start) if axis else (start, breadth)
        check_size("the joined canvas", *size, max_megapixels)

        self.is_pillow = all(each.pillow is not None for each in pictures)
        arrays = self._in_one_space()
        dtype, channels = common_kind(arrays)
        if self.is_pillow and dtype != np.uint8 and channels > 1:
            raise PartPaintError("Pillow cannot hold deep grey with colour or alpha: pass these pictures as arrays")
        allocate: Any = next((array.device.temporary for array in arrays if is_on_gpu(array)), np.empty)
        self.canvas = allocate((*size, channels), dtype)
        for array, place in zip(arrays, self.places, strict=True):
            alike = (array.dtype, array.shape[2]) == (dtype, channels)
            self.canvas[place] = array if alike else as_kind(on_host(array), dtype, channels)

    def result(self) -> Any:
        finish([self.canvas])
        flat = self.canvas.shape[2] == 1 and (self.is_pillow or self.pictures[0].flat)
        painted = self.canvas[..., 0] if flat else self.canvas
        if not self.is_pillow:
            return painted
        image = cmyk.to_image(painted, self.inks) if self.inks else Image.fromarray(painted)
        image.info.update(self.info)
        return image

    def _in_one_space(self) -> list[Any]:
        """Only Pillow images have profiles. Arrays are taken to be in the space of the result."""
        self.inks: list[Any] = []
        if not self.is_pillow:
            return [each.pixels for each in self.pictures]
        from partpaint.pictures.profiles import in_one_space

        infos = [each.kept_info() for each in self.pictures]
        given: list[Any] = [each.pixels if each.inks is None else each.pillow for each in self.pictures]
        arrays, chosen = in_one_space(
            [(each, info.get("icc_profile")) for each, info in zip(given, infos, strict=True)]
        )
        self.info = {} if chosen is None else infos[chosen]
        if isinstance(arrays[0], Image.Image):  # all are CMYK, in one profile
            self.inks = [(at, each.inks, each.kept_inks) for at, each in zip(self.places, self.pictures, strict=True)]
            return [each.pixels for each in self.pictures]
        return [np.atleast_3d(np.asarray(array)) for array in arrays]
