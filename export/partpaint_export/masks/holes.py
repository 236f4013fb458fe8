"""Each function marks a hole with ones on a clear uint8 canvas, aiming to hide `share` of it."""

import math
from collections.abc import Callable, Sequence

import cv2
import numpy as np
from numpy.random import Generator

from partpaint_export.masks import outlines
from partpaint_export.masks.outlines import Outline


def strokes(rng: Generator, canvas: np.ndarray, share: float) -> None:
    """A brush."""
    _scribble(rng, canvas, share, widths=(0.03, 0.22), reach=0.43)


def scratches(rng: Generator, canvas: np.ndarray, share: float) -> None:
    """Wires, captions and damage."""
    _scribble(rng, canvas, share, widths=(0.004, 0.055), reach=0.27)


def objects(rng: Generator, canvas: np.ndarray, share: float) -> None:
    """Things to remove, anywhere."""
    makers = (outlines.blob,) * 8 + (outlines.rectangle,) * 3 + outlines.SHAPES + outlines.SILHOUETTES
    _scatter(rng, canvas, share, makers, count=rng.choice([1, 1, 2, 3]), margin=0.12)


def irregular(rng: Generator, canvas: np.ndarray, share: float) -> None:
    """The paper's irregular outpainting: all but some overlapping shapes, or all but an object's silhouette."""
    if rng.random() < 0.6:
        _scatter(rng, canvas, 1 - share, outlines.SHAPES, count=int(rng.integers(2, 5)), margin=0.3)
    else:
        _scatter(rng, canvas, 1 - share, outlines.SILHOUETTES, count=1, margin=0.42)
    canvas ^= 1


def extension(rng: Generator, canvas: np.ndarray, share: float) -> None:
    """Any of the four sides, each to its own depth."""
    depths = rng.uniform(0.2, 1, (2, 2)) * (rng.random((2, 2)) < rng.uniform(0.1, 0.7))
    depths.flat[rng.integers(4)] = rng.uniform(0.2, 1)
    down, across = depths.sum(1)
    # The lesser root of (1 - scale * down) * (1 - scale * across) = 1 - share.
    scale = 2 * share / (down + across + math.sqrt((down + across) ** 2 - 4 * down * across * share))
    _keep(canvas, *(scale * depths))


def gap(rng: Generator, canvas: np.ndarray, share: float) -> None:
    """A band between two pictures that stand side by side."""
    start, width = rng.uniform(0.15, 0.85) * (1 - share), canvas.shape[1]
    canvas[:, round(start * width) : round((start + share) * width)] = 1


def four_side(rng: Generator, canvas: np.ndarray, share: float) -> None:
    depth = (1 - math.sqrt(1 - share)) / 2
    _keep(canvas, (depth, depth), (depth, depth))


def two_side(rng: Generator, canvas: np.ndarray, share: float) -> None:
    _keep(canvas, (0, 0), (share / 2, share / 2))


def one_side(rng: Generator, canvas: np.ndarray, share: float) -> None:
    _keep(canvas, (0, 0), (0, share))


def _keep(canvas: np.ndarray, *depths: Sequence[float]) -> None:
    """Hides so much of the top and bottom, then of the left and right."""
    rows, columns = (
        slice(round(before * side), side - round(after * side))
        for side, (before, after) in zip(canvas.shape, depths, strict=True)
    )
    canvas[:] = 1
    canvas[rows, columns] = 0


def _scribble(rng: Generator, canvas: np.ndarray, share: float, widths: tuple[float, float], reach: float) -> None:
    corner, unit = np.array(canvas.shape[::-1]), math.sqrt(canvas.size)
    while True:
        point, angle = rng.random(2) * corner, rng.uniform(0, 2 * np.pi)
        width = max(1, round(unit * min(rng.uniform(*widths), math.sqrt(share) / 2)))
        for _ in range(rng.integers(1, 6)):
            angle += rng.normal(0, 1.2)
            end = (point + unit * rng.uniform(0.04, reach) * outlines.direction(angle)).clip(0, corner)
            cv2.line(canvas, point.astype(int).tolist(), end.astype(int).tolist(), 1, width)
            if cv2.countNonZero(canvas) >= share * canvas.size:
                return
            point = end


def _scatter(
    rng: Generator, canvas: np.ndarray, share: float, makers: Sequence[Callable[[Generator], Outline]], count: int,
    margin: float,
) -> None:  # fmt: skip
    """Places outlines, and grows or shrinks them about their centres until they cover the share."""
    chosen = [makers[index](rng) for index in rng.integers(len(makers), size=count)]
    centres = rng.uniform(margin, 1 - margin, (count, 2)) * canvas.shape[::-1]
    radii = rng.uniform(0.6, 1.3, count) * math.sqrt(share * canvas.size / count / np.pi)
    for _ in range(6):
        canvas[:] = 0
        for outline, centre, radius in zip(chosen, centres, radii, strict=True):
            for polygon in outline:  # one at a time, or their overlaps would cancel
                cv2.fillPoly(canvas, [np.rint(centre + radius * polygon).astype(np.int32)], 1)
        shortfall = share * canvas.size / max(cv2.countNonZero(canvas), 1)
        if abs(shortfall - 1) < 0.02:
            return
        radii *= min(shortfall, 4) ** 0.6
