"""Whole pictures through `Painter`, framing and detail included."""

from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import skimage.data

from partpaint import Painter
from partpaint.backends import BACKENDS
from partpaint.cli.trial import TOLERANCE
from partpaint.model.file import Model
from partpaint_bench.detail import disc
from partpaint_bench.speed.cases import Case, Choices, Entry
from partpaint_export.photos.files import read_rgb, resize

SIZES = ((256, 256), (750, 1333), (1080, 1920), (4000, 6000))


def photo_at(path: Path | None, height: int, width: int) -> np.ndarray:
    photo = read_rgb(path) if path else skimage.data.coffee()
    return resize((photo >> 8 * (photo.itemsize - 1)).astype(np.uint8), height, width)


def cases(choices: Choices) -> Iterator[Case]:
    for size in [(size, size) for size in choices.sizes] or SIZES:
        yield _case(Model.load(choices.model), choices.photo, *size)


def _case(model: Model, photo: Path | None, height: int, width: int) -> Case:
    picture, hole, side = photo_at(photo, height, width), disc(height, width), width // 10

    @cache
    def expected(extended: bool) -> tuple[np.ndarray, np.ndarray]:
        """What the cpu backend paints, and where."""
        with Painter(model.path, "cpu") as painter:
            if extended:
                sides = np.pad(np.zeros_like(hole), ((0, 0), (side, side)), constant_values=True)
                return painter.outpaint(picture, side, side), sides
            return painter.inpaint(picture, hole), hole

    def error(entry: Entry, painted: np.ndarray) -> float:
        reference, painted_area = expected(entry.maker == "calls.outpaint")
        is_kept = np.array_equal(painted[~painted_area], reference[~painted_area])
        return float(np.abs(painted[painted_area].astype(int) - reference[painted_area]).mean()) if is_kept else np.inf

    def entry(name: str, backend: str, maker: str, *rest: Any) -> Entry:
        arguments = partial(tuple, (model.path, backend, picture, *rest))
        return Entry(name, "ours", "", f"calls.{maker}", arguments, max(TOLERANCE, model.tolerance))

    entries = []
    for backend in BACKENDS:
        entries += [
            entry(backend, backend, "inpaint", hole, False),
            entry(f"{backend}-new-mask", backend, "inpaint", hole, True),
            entry(f"{backend}-outpaint", backend, "outpaint", side),
        ]
        if backend in ("cuda", "tensorrt"):
            entries.append(entry(f"{backend}-gpu-array", backend, "inpaint_resident", hole))
    return Case(f"{width}x{height} picture", entries, error)
