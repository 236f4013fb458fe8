"""Painting as a sequence of waves, so that many pictures can share each batch."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from partpaint.framing.bitmask import Bitmask
from partpaint.framing.frame import Frame, Pixels, Stencil
from partpaint.framing.windows import Layout, plan
from partpaint.pictures.alpha import continue_alpha

Job = Iterator[list[Frame]]  # each wave must be painted before the next is asked for

MOST_REMEMBERED = 9_000_000  # pixels: a 4K frame
_recent: deque[tuple[object, list[list[Stencil]]]] = deque(maxlen=4)


def fill(pixels: Pixels, hole: np.ndarray, layout: Layout, seed: int) -> Job:
    """Paints the hole in place. The hole is used up."""
    unknown = hole
    if pixels.shape[2] in (2, 4):
        unknown = continue_alpha(pixels[..., -1], hole)
        pixels = pixels[..., :-1]
    for wave in _waves(hole, unknown, layout, seed):
        yield [Frame(stencil, pixels[stencil.window.box]) for stencil in wave]


def _waves(hole: np.ndarray, unknown: np.ndarray, layout: Layout, seed: int) -> Iterator[list[Stencil]]:
    """Planning takes longer than a GPU takes to paint, and videos and batches repeat their masks."""
    if not (packed := Bitmask.of(hole)):
        return
    key = None
    if hole.size <= MOST_REMEMBERED:
        key = (packed, seed, layout, unknown is hole or unknown.tobytes())
        for its_key, waves in list(_recent):
            if its_key == key:
                yield from waves
                return

    waves = []
    for windows in plan(packed, layout.sides, seed, layout.least_scale):
        last = waves[-1] if waves else []
        for painted in last if key else ():
            painted.detach()
        for painted in last:
            kept = painted.paints - np.uint8(1)  # 0 where it paints, else 255
            hole[painted.window.target] &= kept
            unknown[painted.window.target] &= kept
        wave = [Stencil(window, hole, unknown, seed, layout.info) for window in windows]
        waves = [*waves, wave] if key else [wave]
        yield wave
    if key:
        _recent.appendleft((key, waves))
