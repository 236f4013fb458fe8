"""The pictures of one call: a single one, a list, or an array with a batch axis."""

from typing import Any

import numpy as np
from PIL import Image

from partpaint.errors import PartPaintError
from partpaint.framing.frame import Pixels
from partpaint.pictures.limit import check_size
from partpaint.pictures.picture import Picture
from partpaint.pictures.residence import empty_beside, finish, is_on_gpu, on_host, view_of
from partpaint.pictures.sides import Sides


class Batch:
    def __init__(self, image: Any, max_megapixels: float) -> None:
        self.max_megapixels, self.listed = max_megapixels, isinstance(image, list | tuple)
        array = None if self.listed or isinstance(image, Image.Image) else view_of(image)
        self.stack = array if array is not None and array.ndim == 4 else None
        if self.stack is not None:
            images = [self.stack[index] for index in range(self.stack.shape[0])]
        else:
            images = image if self.listed else [image if array is None or not array.ndim else array]
        self.pictures = [Picture(each, max_megapixels) for each in images]

    def holes(self, mask: Any, grow: int, invert: bool, label: int | None = None) -> list[np.ndarray]:
        count, masks = len(self.pictures), None
        if isinstance(mask, list | tuple):
            masks = mask
        elif (self.listed or self.stack is not None) and mask is not None and not isinstance(mask, Image.Image):
            mask = on_host(mask)
            if mask.ndim == 4 or (mask.ndim == 3 and (mask.shape[2] > 4 or mask.shape == self._stacked_size())):
                masks = mask
        masks = [mask] if masks is None else list(masks)
        if len(masks) not in (1, count):
            raise PartPaintError(f"there are {len(masks)} masks for {count} pictures: give one, or one for each")
        return [each.hole(masks[index % len(masks)], grow, invert, label) for index, each in enumerate(self.pictures)]

    def canvases(self, sides: list[Sides], out: Any) -> list[Pixels]:
        """The arrays to paint in, each with its picture copied into place."""
        self.sides, self.out = sides, out
        shapes = [(*side.outer(*p.size), p.pixels.shape[2]) for p, side in zip(self.pictures, sides, strict=True)]
        for shape in shapes:
            check_size("the extended canvas", shape[0], shape[1], self.max_megapixels)
        if out is not None and (self.listed or any(picture.pillow for picture in self.pictures)):
            raise PartPaintError("out= takes the result of one array, not of a list or a Pillow image")
        if self.stack is not None:
            self.whole = self._destination(self.stack, (len(shapes), *(shapes or [self.stack.shape[1:]])[0]))
            self.painted = [self.whole[index] for index in range(len(shapes))]
            if shapes:
                self.whole[(slice(None), *sides[0].inner(*self.pictures[0].size))] = self.stack
            return self.painted
        self.painted = [self._canvas(*pair) for pair in zip(self.pictures, shapes, strict=True)]
        for canvas, picture, side in zip(self.painted, self.pictures, sides, strict=True):
            if canvas is not picture.pixels:
                canvas[side.inner(*picture.size)] = picture.pixels
        return self.painted

    def result(self) -> Any:
        finish(self.painted)
        if self.out is not None:
            return self.out
        if self.stack is not None:
            return self.whole
        results = list(map(Picture.as_given, self.pictures, self.painted, self.sides))
        return results if self.listed else results[0]

    def paired_with(self, other: "Batch") -> list[list[Picture]]:
        if len(self.pictures) != len(other.pictures):
            raise PartPaintError(f"cannot pair {len(self.pictures)} pictures with {len(other.pictures)}: give as many")
        return [list(pair) for pair in zip(self.pictures, other.pictures, strict=True)]

    def gathered(self, results: list[Any]) -> Any:
        """A result for each picture, held as the pictures were if they can be."""
        if self.stack is None:
            return results if self.listed else results[0]
        if len({(result.shape, result.dtype, type(result)) for result in results}) != 1:
            return results
        whole = empty_beside(results[0], (len(results), *results[0].shape))
        for index, result in enumerate(results):
            whole[index] = result
        finish([whole])
        return whole

    def _stacked_size(self) -> tuple[int, ...] | None:
        return (len(self.pictures), *self.pictures[0].size) if self.pictures else None

    def _canvas(self, picture: Picture, shape: tuple[int, ...]) -> Pixels:
        if picture.pillow is not None and shape == picture.pixels.shape:
            return picture.pixels  # already a copy
        canvas = self._destination(picture.pixels, shape[:2] if picture.flat else shape)
        return canvas[..., None] if picture.flat else canvas

    def _destination(self, like: Pixels, shape: tuple[int, ...]) -> Pixels:
        if self.out is None:
            return empty_beside(like, shape)
        out = view_of(self.out)
        if (out.shape, out.dtype, is_on_gpu(out)) != (shape, like.dtype, is_on_gpu(like)):
            raise PartPaintError(
                f"out= must be a {like.dtype} array of shape {shape} on the {'GPU' if is_on_gpu(like) else 'host'}, "
                f"not {out.dtype} {out.shape}"
            )
        if isinstance(out, np.ndarray) and (not out.flags.writeable or isinstance(self.out, Image.Image | list)):
            raise PartPaintError("out= must be an array that can be written to")
        return out
