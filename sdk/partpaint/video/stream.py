"""The class that users call for cameras and pipelines."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from partpaint.errors import PartPaintError, gpu_errors
from partpaint.framing.frame import Pixels
from partpaint.framing.host import FLOAT_RANGE, OUT_OF_RANGE
from partpaint.pictures.batch import Batch
from partpaint.pictures.residence import is_on_gpu
from partpaint.pictures.sides import Sides, parse_aspect, whole_number
from partpaint.video import repair
from partpaint.video.motion import Tracker
from partpaint.video.plate import RIM, Plate
from partpaint.video.resampling import copy_of
from partpaint.video.view import Hole, View

if TYPE_CHECKING:
    from partpaint.painter import Painter

# Frames over which new paint replaces old. Sides are larger, so a change in them is plainer and dearer.
HOLE_FADE, SIDE_FADE = 6, 12
HASTE = 25  # how much faster it does so amid things that move, where a lag would show more than a change

# Paints at least most of these cells of a canvas's hole, in place. Returns the cells that it painted.
Paint = Callable[[Pixels, Hole, np.ndarray], np.ndarray]


class VideoStream:
    """Paints the frames of one video, in order, with a fill that holds still and follows the camera and the light.

    A frame is any single picture that `Painter` takes, on the host or a GPU, and the same kind comes back at
    once. A stream is for one thread at a time. Several streams may share a painter.

    Args:
        seed: each gives another fill.

    Attributes:
        frames: how many it has been given.
        painted_frames: how many of them needed the network.
    """

    def __init__(self, painter: "Painter", seed: int = 0) -> None:
        self.painter, self.seed = painter, whole_number("seed", seed)
        self.frames = self.painted_frames = 0
        self._hole: Hole | None = None
        self._kind: tuple[object, ...] = ()
        self.reset()

    def inpaint(
        self, frame: Any, mask: Any = None, grow: int = 0,
        *, invert: bool = False, label: int | None = None, out: Any = None,
    ) -> Any:  # fmt: skip
        """As `Painter.inpaint`. The mask may differ from frame to frame."""

        def paint(canvas: Pixels, hole: Hole, cells: np.ndarray) -> np.ndarray:
            self.painter.inpaint(canvas, hole.mask & hole.pixels_of(cells), self.seed, out=canvas)
            return cells

        with self._taking(frame) as batch:
            (hole,) = batch.holes(mask, whole_number("grow", grow), invert, label)
            self._fill(batch.canvases([Sides()], out)[0], hole, paint, HOLE_FADE)
            return batch.result()

    def outpaint(
        self, frame: Any, left: int = 0, right: int = 0, top: int = 0, bottom: int = 0,
        *, aspect: str | float | None = None, out: Any = None,
    ) -> Any:  # fmt: skip
        """As `Painter.outpaint`. What the camera pans away from stays in the side that it leaves by."""
        sides = Sides(*map(whole_number, Sides._fields, (left, right, top, bottom)))
        if aspect is not None and any(sides):
            raise PartPaintError("give either an aspect or the sides to extend, not both")

        def paint(canvas: Pixels, hole: Hole, cells: np.ndarray) -> np.ndarray:
            height, width = hole.mask.shape
            outer = repair.sides_over(cells, sides, hole.cell, (height, width))
            inner = outer.inner(height - outer.top - outer.bottom, width - outer.left - outer.right)
            self.painter.outpaint(copy_of(canvas[inner]), *outer, self.seed, out=canvas)
            return Hole(_border((height, width), inner)).cells

        with self._taking(frame) as batch:
            size = batch.pictures[0].size
            if aspect is not None:
                sides = Sides.for_aspect(*size, parse_aspect(aspect))
            (canvas,) = batch.canvases([sides], out)
            self._fill(canvas, _border(canvas.shape[:2], sides.inner(*size)), paint, SIDE_FADE)
            return batch.result()

    def reset(self) -> None:
        """Forgets all earlier frames, as at a cut. Call it after a seek."""
        self._memory: tuple[Tracker, Plate] | None = None

    @contextmanager
    def _taking(self, frame: Any) -> Iterator[Batch]:
        with gpu_errors():
            batch = Batch(frame, self.painter.max_megapixels)
            if batch.listed or batch.stack is not None:
                raise PartPaintError("a stream takes one frame at a time, not a list or a batch")
            yield batch

    def _fill(self, canvas: Pixels, mask: np.ndarray, paint: Paint, fade: int) -> None:
        last, kind = self._hole, (canvas.shape, canvas.dtype, is_on_gpu(canvas), fade)
        # Put back only on success, so that a frame that fails leaves nothing half changed.
        memory, self._memory = self._memory if kind == self._kind else None, None
        self.frames += 1
        if not mask.any():
            return
        hole = last if last and np.array_equal(last.mask, mask) else Hole(mask)
        self._hole, self._kind, view = hole, kind, View(canvas, hole)
        if not FLOAT_RANGE[0] <= view.cells.min() <= view.cells.max() <= FLOAT_RANGE[1]:
            raise PartPaintError(OUT_OF_RANGE)

        if memory is None or last is None or (motion := memory[0].follow(view)) is None:
            paint(canvas, hole, hole.cells)
            self._memory = Tracker(view), Plate(canvas, hole)
            self.painted_frames += 1
            return
        plate, pace = memory[1], (1 + HASTE * motion.stir) / fade
        plate.advance(motion.back, pace)
        fit = plate.fit(view)
        plate.draw_into(canvas, hole, fit)

        urgent = repair.appeared(hole, last, motion.back) | repair.hopeless(hole, fit.mismatch)
        stale = urgent if plate.is_fading else urgent | repair.worn(hole, plate.trust, fit.mismatch)
        if stale.any():
            at_once = pace >= 1 or urgent.any()
            painted = canvas if at_once else copy_of(canvas)
            stale = paint(painted, hole, stale)
            plate.renew(canvas, hole, fit, 0 if at_once else RIM)
            plate.take(painted, stale, fade=not at_once)
            self.painted_frames += 1
        elif plate.is_behind(hole):
            plate.renew(canvas, hole, fit)
        self._memory = memory


def _border(size: tuple[int, int], inner: tuple[slice, slice]) -> np.ndarray:
    mask = np.full(size, 255, np.uint8)
    mask[inner] = 0
    return mask
