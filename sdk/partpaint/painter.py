"""The class that users call."""

import itertools
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import Any, NamedTuple

from partpaint.backends import open_backend
from partpaint.backends.base import Backend
from partpaint.backends.devices import gpu_number
from partpaint.errors import PartPaintError, gpu_errors
from partpaint.framing import jobs
from partpaint.framing.cancellation import stop_if_cancelled
from partpaint.framing.crossings import Crossing, by_network, in_steps
from partpaint.framing.extension import extend, join
from partpaint.framing.frame import Frame
from partpaint.guide import Guide
from partpaint.model.forks import freed_only_here
from partpaint.pictures.batch import Batch
from partpaint.pictures.limit import MAX_MEGAPIXELS
from partpaint.pictures.residence import within
from partpaint.pictures.sides import Sides, parse_aspect, whole_number
from partpaint.pictures.strip import Strip, even_gaps

OnCaption = Callable[[str], object]

CLOSED = "this Painter is closed: make a new one"


class _Pass(NamedTuple):
    """A way to paint windows, and to cross wide gaps with it. A second pass starts from the first one's picture."""

    paint: Callable[[list[Frame]], None]
    cross: Crossing


class Painter:
    """Paints the rest of a picture from a part of it. Several threads may share one.

    A picture is a Pillow image, or an array of shape (H, W) or (H, W, C) with 1 to 4 channels (grey
    or RGB, then alpha) in uint8, uint16 or float from 0 to 1. The same kind comes back, and an array
    on a GPU stays there. A list or an (N, H, W, C) array paints many. Inputs are never changed.
    A Pillow image is first turned upright by its EXIF orientation. A Painter pickles as its arguments.

    Args:
        model: a file from `partpaint export` or `partpaint build`. By default, the bundled model.
        backend: "cpu", "onnx-cuda", "cuda", "tensorrt", or "auto" for the fastest that works.
        device: the GPU to run on, as 1 or "cuda:1". By default, this thread's current one.
        max_megapixels: larger pictures and canvases are refused.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        backend: str = "auto",
        *,
        device: Any = None,
        max_megapixels: float = MAX_MEGAPIXELS,
    ) -> None:
        self.max_megapixels, self._device = max_megapixels, gpu_number(device)
        self._backend: Backend | None = freed_only_here(open_backend(backend, model, self._device))
        self.backend, self._guide = self._backend.name, Guide()
        self._arguments, self._pid = (None if model is None else Path(model).absolute(), backend), os.getpid()

    def inpaint(
        self, image: Any, mask: Any = None, seed: int = 0, grow: int = 0, *,
        invert: bool = False, label: int | None = None, out: Any = None, stream: Any = None,
        guided: bool | Guide = False, prompt: str | None = None, on_caption: OnCaption | None = None,
    ) -> Any:  # fmt: skip
        """Paints where the mask is white or True. Every other pixel is the input's own.

        Args:
            mask: one for all pictures, or one for each. With none, the transparent area is painted.
            seed: each gives another fill, and the same one every time.
            grow: widens the hole by this many pixels, to take an object's rim with it.
            invert: paints where the mask is black.
            label: paints only where the mask has this value, as in a map of class numbers.
            out: an array to write the result to. It may be `image` itself.
            stream: a CUDA stream. The work follows what is on it, and a GPU result is returned without waiting,
                ready for what is put on it next.
            guided: has a diffusion model paint over the fill, from a caption of what is known. Needs the
                `captions` extra. A `Guide` chooses the models.
            prompt: text to paint from, in place of captions. It implies `guided`.
            on_caption: is called with each caption.
        """
        seed, grow = whole_number("seed", seed), whole_number("grow", grow)
        with self._session(stream) as backend:
            batch = Batch(image, self.max_megapixels)
            holes = batch.holes(mask, grow, invert, label)
            passes = self._passes(backend, guided, prompt, on_caption)
            canvases = batch.canvases([Sides()] * len(holes), out)
            for paint, _ in passes:
                spent = holes if paint is passes[-1].paint else [hole.copy() for hole in holes]
                _run(paint, [jobs.fill(*pair, backend.layout, seed) for pair in zip(canvases, spent, strict=True)])
            return batch.result()

    def outpaint(
        self, image: Any, left: int = 0, right: int = 0, top: int = 0, bottom: int = 0, seed: int = 0, *,
        aspect: str | float | None = None, out: Any = None, stream: Any = None,
        guided: bool | Guide = False, prompt: str | None = None, on_caption: OnCaption | None = None,
    ) -> Any:  # fmt: skip
        """Extends the canvas by so many pixels on each side, or evenly to an `aspect` such as "16:9"."""
        seed, given = whole_number("seed", seed), Sides(*map(whole_number, Sides._fields, (left, right, top, bottom)))
        if aspect is not None and any(given):
            raise PartPaintError("give either an aspect or the sides to extend, not both")
        ratio = None if aspect is None else parse_aspect(aspect)
        with self._session(stream) as backend:
            batch = Batch(image, self.max_megapixels)
            sides = [given if ratio is None else Sides.for_aspect(*picture.size, ratio) for picture in batch.pictures]
            passes = self._passes(backend, guided, prompt, on_caption)
            pairs = list(zip(batch.canvases(sides, out), sides, strict=True))
            for paint, cross in passes:
                _run(paint, [extend(*pair, backend.layout, seed, cross) for pair in pairs])
            return batch.result()

    def blend(
        self, first: Any, second: Any, gap: int = 256, seed: int = 0, *, vertical: bool = False, stream: Any = None,
        guided: bool | Guide = False, prompt: str | None = None, on_caption: OnCaption | None = None,
    ) -> Any:  # fmt: skip
        """Puts `second` to the right of `first`, or below it, and paints `gap` pixels between them.

        The shorter picture is centred, and extended to the other's height (or width, if `vertical`).
        """
        gap, seed, axis = whole_number("gap", gap), whole_number("seed", seed), 0 if vertical else 1
        with self._session(stream) as backend:
            firsts, seconds = Batch(first, self.max_megapixels), Batch(second, self.max_megapixels)
            strips = [Strip(pair, (0, gap, 0), axis, self.max_megapixels) for pair in firsts.paired_with(seconds)]
            for paint, cross in self._passes(backend, guided, prompt, on_caption):
                _run(paint, [join(s.canvas, s.places, axis, False, backend.layout, seed, cross) for s in strips])
            return firsts.gathered([strip.result() for strip in strips])

    def panorama(
        self, images: Any, width: int, seed: int = 0, *, loop: bool = False, stream: Any = None,
        guided: bool | Guide = False, prompt: str | None = None, on_caption: OnCaption | None = None,
    ) -> Any:  # fmt: skip
        """Spreads one picture, or several from left to right, over a strip of this width, and paints the rest.

        One picture lies in the middle, and several reach from end to end. With `loop`, the right end continues
        into the left, and the gap across them is as wide as the others.
        """
        width, seed = whole_number("width", width), whole_number("seed", seed)
        with self._session(stream) as backend:
            pictures = Batch(images, self.max_megapixels).pictures
            strip = Strip(pictures, even_gaps([each.size[1] for each in pictures], width, loop), 1, self.max_megapixels)
            for paint, cross in self._passes(backend, guided, prompt, on_caption):
                _run(paint, [join(strip.canvas, strip.places, 1, loop, backend.layout, seed, cross)])
            return strip.result()

    def close(self) -> None:
        """Frees the model's memory, on the GPU too."""
        backend, self._backend, self._guide = self._backend, None, Guide()
        if backend and self._pid == os.getpid():
            with gpu_errors():
                backend.close()

    def __reduce__(self) -> tuple[Callable[..., "Painter"], tuple[Any, ...]]:
        if self._backend is None:
            raise PartPaintError(CLOSED)
        return partial(type(self), device=self._device, max_megapixels=self.max_megapixels), self._arguments

    def __enter__(self) -> "Painter":
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self.close()

    @contextmanager
    def _session(self, stream: Any) -> Iterator[Backend]:
        if (backend := self._backend) is None:
            raise PartPaintError(CLOSED)
        if self.backend != "cpu" and self._pid != os.getpid():
            raise PartPaintError("a forked process cannot use its parent's GPU: start it with the 'spawn' method")
        with gpu_errors(), backend.session(), nullcontext() if stream is None else within(stream):
            yield backend

    def _passes(
        self, backend: Backend, guided: bool | Guide, prompt: str | None, on_caption: OnCaption | None
    ) -> list[_Pass]:
        own = _Pass(backend.paint, by_network)
        if prompt is None and not guided:
            return [own]
        if prompt is not None and not (isinstance(prompt, str) and prompt.strip()):
            raise PartPaintError(f"the prompt must be some text, not {prompt!r}")
        diffuser = (guided if isinstance(guided, Guide) else self._guide).load(captions=prompt is None)
        return [own, _Pass(partial(diffuser.paint, prompt=prompt, on_caption=on_caption), in_steps)]


def _run(paint: Callable[[list[Frame]], None], pictures: list[jobs.Job]) -> None:
    """The pictures advance together, so that their windows share batches."""
    for waves in itertools.zip_longest(*pictures, fillvalue=[]):
        stop_if_cancelled()
        paint([frame for wave in waves for frame in wave])
