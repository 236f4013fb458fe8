"""All work on full-size pixels. It is done where they are: `partpaint_kernels.video` does the same on a GPU."""

from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from partpaint.framing.frame import Pixels
from partpaint.framing.host import white_of
from partpaint.framing.windows import Box
from partpaint.pictures.residence import empty_beside, is_on_gpu

LEAST_GAP = 32  # pixels: nearer parts of a mask share a box


class Region:
    """A mask of 0 and 255."""

    def __init__(self, mask: np.ndarray) -> None:
        self.mask = mask

    @cached_property
    def boxes(self) -> list[Box]:
        """They hold all of it and do not overlap, so that work follows the mask and not the frame."""
        return [(rows, columns) for rows in _runs(self.mask.max(1)) for columns in _runs(self.mask[rows].max(0))]


class Light(NamedTuple):
    """Colours are multiplied by the gain, and then the offset is added."""

    gain: float
    offset: np.ndarray  # [H / cell, W / cell, C], where 1 is white
    cell: int


def shrink(pixels: Pixels, scale: int, multiple: int) -> np.ndarray:
    """The mean of each square, as float32 in 0 to 1. The last row and column repeat up to a `multiple` of pixels."""
    height, width = (-(-side // multiple) * multiple // scale for side in pixels.shape[:2])
    if is_on_gpu(pixels):
        from partpaint_kernels import video

        means = video.shrink(pixels, scale, (height, width))
    else:
        means = cv2.resize(padded(_for_opencv(pixels), multiple), (width, height), interpolation=cv2.INTER_AREA)
    return np.multiply(np.atleast_3d(means), 1 / white_of(pixels.dtype), dtype=np.float32)


def draw(
    target: Pixels, source: Pixels, matrix: np.ndarray, region: Region | None = None,
    light: Light | None = None, share: float = 1.0,
) -> None:  # fmt: skip
    """Draws over a region of the target. `matrix` leads from its pixels to the source's, which mirror at their edges.

    With a `share` below 1, the rest of each pixel is what the target had.
    """
    white = white_of(target.dtype)
    for box in region.boxes if region else [(slice(0, target.shape[0]), slice(0, target.shape[1]))]:
        part, mask, corner = target[box], region.mask[box] if region else None, (box[1].start, box[0].start)
        from_box = matrix @ translation(*corner)
        if is_on_gpu(target):
            from partpaint_kernels import video

            video.draw(part, source, from_box, mask, light, corner, share)
            continue
        values = _sampled(source, from_box, part.shape)
        if light:
            values = _lit(values, light, corner, white)
        if share < 1:
            values = cv2.addWeighted(values, share, _for_opencv(part), 1 - share, 0)
        if target.dtype.kind == "f":
            values = values.clip(0, 1)
        if mask is not None and cv2.countNonZero(mask) < mask.size:
            values = cv2.copyTo(values, mask, _for_opencv(part).copy())
        part[...] = values.reshape(part.shape)


def copy_of(pixels: Pixels) -> Pixels:
    copy = empty_beside(pixels, pixels.shape)
    copy[...] = pixels
    return copy


def translation(x: float, y: float) -> np.ndarray:
    return np.array([[1.0, 0, x], [0, 1, y], [0, 0, 1]])


def padded(values: np.ndarray, multiple: int) -> np.ndarray:
    below, beside = (-side % multiple for side in values.shape[:2])
    return cv2.copyMakeBorder(values, 0, below, 0, beside, cv2.BORDER_REPLICATE) if below or beside else values


def _sampled(source: np.ndarray, matrix: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    x, y = (round(shift) for shift in matrix[:2, 2])
    if min(x, y) >= 0 and np.abs(matrix - translation(x, y)).max() < 1e-6:
        part = source[y : y + shape[0], x : x + shape[1]]
        if part.shape == shape:
            return _for_opencv(part)
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(_for_opencv(source), matrix[:2], shape[1::-1], None, flags, cv2.BORDER_REFLECT)


def _lit(values: np.ndarray, light: Light, corner: tuple[int, int], white: float) -> np.ndarray:
    # Only the cells under the box are enlarged, with one more on each side to interpolate towards.
    (height, width), cell = values.shape[:2], light.cell
    left, top = (max(start // cell - 1, 0) for start in corner)
    x, y = corner[0] - left * cell, corner[1] - top * cell
    cells = light.offset[top : top + (y + height) // cell + 2, left : left + (x + width) // cell + 2]
    offset = cv2.resize(cells, None, fx=cell, fy=cell)[y : y + height, x : x + width]
    depth = {"uint8": cv2.CV_8U, "uint16": cv2.CV_16U, "float32": cv2.CV_32F}[values.dtype.name]
    return cv2.addWeighted(values, light.gain, offset, white, 0, dtype=depth)


def _for_opencv(pixels: np.ndarray) -> np.ndarray:
    return pixels.astype(np.float32, copy=False) if pixels.dtype.kind == "f" else pixels


def _runs(values: np.ndarray) -> list[slice]:
    places = np.flatnonzero(values)
    runs = np.split(places, np.flatnonzero(np.diff(places) > LEAST_GAP) + 1)
    return [slice(int(run[0]), int(run[-1]) + 1) for run in runs if len(run)]
