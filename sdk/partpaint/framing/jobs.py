"""Painting as a sequence of waves, so that many pictures can share each batch."""

from collections.abc import Iterator

import numpy as np

from partpaint.framing.frame import Canvas, Frame, Pixels
from partpaint.framing.windows import Layout, plan
from partpaint.pictures.alpha import continue_alpha

Job = Iterator[list[Frame]]  # each wave must be painted before the next is asked for


def fill(pixels: Pixels, hole: np.ndarray, layout: Layout, seed: int) -> Job:
    """Paints the hole in place. The hole is used up."""
    unknown = hole
    if pixels.shape[2] in (2, 4):
        unknown = continue_alpha(pixels[..., -1], hole)
        pixels = pixels[..., :-1]
    canvas = Canvas(pixels, hole, unknown, seed)
    for wave in plan(hole, layout.sides, seed):
        yield [Frame(canvas, window, layout.info) for window in wave]
