"""The class that users call."""

import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from types import TracebackType
from typing import Any

from partpaint.backends import open_backend
from partpaint.backends.base import Backend
from partpaint.errors import PartPaintError, gpu_errors
from partpaint.framing import extension, jobs
from partpaint.pictures.batch import Batch
from partpaint.pictures.limit import MAX_MEGAPIXELS
from partpaint.pictures.sides import Sides, parse_aspect, whole_number
from partpaint.pictures.strip import Strips


class Painter:
    """Paints the rest of a picture from a part of it. Several threads may share one.

    A picture is a Pillow image, or an array of shape (H, W) or (H, W, C) with 1 to 4 channels (grey
    or RGB, then alpha) in uint8, uint16 or float from 0 to 1. The same kind comes back, and an array
    on a GPU stays there. A list or an (N, H, W, C) array paints many. Inputs are never changed.

    Args:
        model: a file from `partpaint export` or `partpaint build`. By default, the bundled model.
        backend: "cpu", "onnx-cuda", "cuda", "tensorrt", or "auto" for the fastest that works.
        max_megapixels: larger pictures and canvases are refused.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        backend: str = "auto",
        *,
        max_megapixels: float = MAX_MEGAPIXELS,
    ) -> None:
        self.max_megapixels = max_megapixels
        self._backend: Backend | None = open_backend(backend, model)
        self.backend = self._backend.name

    def inpaint(
        self, image: Any, mask: Any = None, seed: int = 0, grow: int = 0, *, invert: bool = False, out: Any = None
    ) -> Any:
        """Paints where the mask is white or True. Every other pixel is the input's own.

        Args:
            mask: one for all pictures, or one for each. With none, the transparent area is painted.
            seed: each gives another fill, and the same one every time.
            grow: widens the hole by this many pixels, to take an object's rim with it.
            invert: paints where the mask is black.
            out: an array to write the result to. It may be `image` itself.
        """
        seed, grow = whole_number("seed", seed), whole_number("grow", grow)
        with self._session() as backend:
            batch = Batch(image, self.max_megapixels)
            holes = batch.holes(mask, grow, invert)
            canvases = batch.canvases([Sides()] * len(holes), out)
            _paint(backend, [jobs.fill(*pair, backend.layout, seed) for pair in zip(canvases, holes, strict=True)])
            return batch.result()

    def outpaint(
        self,
        image: Any,
        left: int = 0,
        right: int = 0,
        top: int = 0,
        bottom: int = 0,
        seed: int = 0,
        *,
        aspect: str | float | None = None,
        out: Any = None,
    ) -> Any:
        """Extends the canvas by so many pixels on each side, or evenly to an `aspect` such as "16:9"."""
        seed, given = whole_number("seed", seed), Sides(*map(whole_number, Sides._fields, (left, right, top, bottom)))
        if aspect is not None and any(given):
            raise PartPaintError("give either an aspect or the sides to extend, not both")
        ratio = None if aspect is None else parse_aspect(aspect)
        with self._session() as backend:
            batch = Batch(image, self.max_megapixels)
            sides = [given if ratio is None else Sides.for_aspect(*picture.size, ratio) for picture in batch.pictures]
            canvases = batch.canvases(sides, out)
            _paint(backend, [extension.extend(*p, backend.layout, seed) for p in zip(canvases, sides, strict=True)])
            return batch.result()

    def blend(self, first: Any, second: Any, gap: int = 256, seed: int = 0, *, vertical: bool = False) -> Any:
        """Puts `second` to the right of `first`, or below it, and paints `gap` pixels between them.

        The shorter picture is centred, and extended to the other's height (or width, if `vertical`).
        """
        gap, seed, axis = whole_number("gap", gap), whole_number("seed", seed), 0 if vertical else 1
        with self._session() as backend:
            strips = Strips.of_pairs(first, second, gap, axis, self.max_megapixels)
            _paint(backend, [extension.join(s.canvas, s.places, axis, backend.layout, seed) for s in strips.each])
            return strips.result()

    def close(self) -> None:
        """Frees the model's memory, on the GPU too."""
        backend, self._backend = self._backend, None
        if backend:
            backend.close()

    def __enter__(self) -> "Painter":
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self.close()

    @contextmanager
    def _session(self) -> Iterator[Backend]:
        if (backend := self._backend) is None:
            raise PartPaintError("this Painter is closed: make a new one")
        with gpu_errors(), backend.session():
            yield backend


def _paint(backend: Backend, pictures: list[jobs.Job]) -> None:
    """The pictures advance together, so that their windows share batches."""
    for waves in itertools.zip_longest(*pictures, fillvalue=[]):
        backend.paint([frame for wave in waves for frame in wave])
