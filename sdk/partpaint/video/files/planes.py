"""A frame's planes as RGB to paint on, and the fill written back. No sample outside the hole is converted."""

from typing import Any, cast

import cv2
import numpy as np
from av import VideoFormat, VideoFrame

from partpaint.framing.host import white_of
from partpaint.pictures.sides import Sides
from partpaint.video.resampling import Region, padded

# The weights of red and blue in luma, by FFmpeg's number for the matrix. The rest are taken as BT.601.
LUMA_WEIGHTS = {1: (0.2126, 0.0722), 7: (0.212, 0.087), 9: (0.2627, 0.0593), 10: (0.2627, 0.0593)}
BT709, UNSPECIFIED, FULL_RANGE = 1, 2, 2


class Planes:
    """For frames like `frame`, which must be planar.

    Limited range is not stretched to full, which would clip the highlights that cameras record above white.
    """

    def __init__(self, frame: VideoFrame) -> None:
        layout, big = frame.format, VideoFormat(frame.format.name, 16, 16)
        self.count, self.top = len(layout.components), 2 ** layout.components[0].bits - 1
        self.dtype = np.dtype(np.uint8 if self.top == 255 else np.uint16)
        self.subsampled = (1, 2) if self.count > 2 else ()
        # The pixels that share a colour sample. The rows of an interlaced frame share with their own field.
        self.step = (16 // big.chroma_height(), 16 // big.chroma_width())
        self.block = (self.step[0] * (2 if frame.interlaced_frame else 1), self.step[1])

        matrix = np.eye(self.count + 1)
        if layout.is_rgb:
            matrix[:3] = matrix[[2, 0, 1]]  # stored as green, blue, red
        elif self.count > 2:
            tag = BT709 if frame.colorspace == UNSPECIFIED and frame.width >= 1280 else frame.colorspace
            red, blue = LUMA_WEIGHTS.get(tag, (0.299, 0.114))
            chroma = np.array([[0, 2 - 2 * red], [0, 0], [2 - 2 * blue, 0]])
            chroma[1] = -(red * chroma[0] + blue * chroma[2]) / (1 - red - blue)
            chroma *= 1 if frame.color_range == FULL_RANGE else 219 / 224
            matrix[:3, 0], matrix[:3, 1:3], matrix[:3, -1] = 1, chroma, -chroma.sum(1) * (self.top + 1) / 2
        matrix[:-1] *= white_of(self.dtype) / self.top
        self._to_rgb, self._from_rgb = matrix[:-1], np.linalg.inv(matrix)[:-1]

    def whole_blocks(self, hole: np.ndarray) -> Region:
        """A colour sample that is partly in the hole shows what was there, so all its pixels count as unknown."""
        (rows, columns), (height, width) = self.block, hole.shape
        blocks = cv2.dilate(hole, np.ones(self.block, np.uint8), anchor=(0, 0))[::rows, ::columns]
        return Region(np.ascontiguousarray(_enlarged(blocks, self.block)[:height, :width]))

    def to_rgb(self, frame: VideoFrame) -> np.ndarray:
        planes = self._views(frame)
        for index in self.subsampled:
            planes[index] = _enlarged(planes[index], self.step)[: frame.height, : frame.width]
        return np.atleast_3d(cv2.transform(cv2.merge(planes), self._to_rgb))

    def put(self, frame: VideoFrame, rgb: np.ndarray, hole: np.ndarray, blocks: Region) -> None:
        """Luma changes only in the hole, and colour in its `whole_blocks`."""
        frame.make_writable()
        planes = self._views(frame)
        for box in blocks.boxes:
            values = cv2.split(cv2.transform(rgb[box], self._from_rgb))
            for index, (plane, new) in enumerate(zip(planes, values, strict=True)):
                target, mask = plane[box], hole[box]
                if index in self.subsampled and self.step != (1, 1):
                    mask = blocks.mask[box][:: self.step[0], :: self.step[1]]
                    target = plane[box[0].start // self.step[0] :, box[1].start // self.step[1] :]
                    target = target[: mask.shape[0], : mask.shape[1]]
                    new = padded(new, max(self.step))[: mask.shape[0] * self.step[0], : mask.shape[1] * self.step[1]]
                    new = cv2.resize(new, mask.shape[::-1], interpolation=cv2.INTER_AREA)
                np.copyto(target, np.minimum(new, self.top), where=mask > 0)

    def extended(self, frame: VideoFrame, sides: Sides) -> VideoFrame:
        """With the frame's own samples in the middle, and its timing and tags."""
        height, width = sides.outer(frame.height, frame.width)
        canvas = frame.reformat(width, height, interpolation="POINT", threads=1)  # PyAV's one way to copy the tags
        for index, (plane, own) in enumerate(zip(self._views(canvas), self._views(frame), strict=True)):
            rows, columns = self.step if index in self.subsampled else (1, 1)
            plane[sides.top // rows :, sides.left // columns :][: own.shape[0], : own.shape[1]] = own
        return canvas

    def _views(self, frame: VideoFrame) -> list[np.ndarray]:
        return [
            np.ndarray(
                (plane.height, plane.width),
                self.dtype,
                cast(Any, plane),
                0,
                (plane.line_size, self.dtype.itemsize),
            )
            for plane in frame.planes
        ]


def _enlarged(values: np.ndarray, by: tuple[int, int]) -> np.ndarray:
    # Repeated and not interpolated, which would spread the hole's colours to its neighbours.
    return cv2.resize(values, None, fx=by[1], fy=by[0], interpolation=cv2.INTER_NEAREST)
