"""Chooses the windows to paint, from the mask alone. Work follows the holes, not the picture."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from partpaint.framing.bitmask import BLOCK, Bitmask
from partpaint.model.file import ModelInfo

SIDES = (128, 256, 384, 512)  # few sizes, so that GPU engines are reused
# Distances from here on are in the network's pixels.
REACH = 72  # a hole is reduced until its deepest point is about this far from a known pixel
FARTHEST = 128  # past this, a painting fades to a wash
TRAINED_SIDE = 256
THIN = 16  # a hole no deeper than this can be cut into tiles without a visible join
MARGIN, THIN_MARGIN = 48, 32  # the least context on each side
JITTER = 16  # how far a seed may shift a window
WINDOW_COST = 64 * 64  # the fixed cost of a window, as an area
OUTSIDE = np.float32(-1)

Box = tuple[slice, slice]


@dataclass(frozen=True)
class Layout:
    """A model, and the window sides that its backend can run."""

    info: ModelInfo
    sides: tuple[int, ...]
    least_scale: int = 1  # every hole is reduced by at least so much

    @classmethod
    def of(cls, info: ModelInfo, least: int = SIDES[0], most: int = SIDES[-1]) -> "Layout":
        if info.fixed_size:
            return cls(info, (info.trained_size,))
        return cls(info, tuple(sorted({min(max(side, least), most) for side in SIDES})))


class Window(NamedTuple):
    box: Box  # what the network sees
    scale: int  # picture pixels to one of the network's
    size: tuple[int, int]  # the network's height and width. A box that falls short is mirrored to fill it
    target: Box  # what is painted
    blocks: np.ndarray  # which blocks of the target belong to this window


def plan(hole: Bitmask, sides: tuple[int, ...], seed: int, least_scale: int = 1) -> list[list[Window]]:
    """Waves of windows. No window sees what another of its wave paints, so a wave can be batched."""
    counts = hole.counts()
    # A stray known pixel is too little to paint from, unless there is nothing better.
    solid = counts > int(0.9 * BLOCK**2)
    if np.count_nonzero(solid) == solid.size:
        solid = counts == BLOCK**2
    depth = BLOCK * cv2.distanceTransform(solid.view(np.uint8), cv2.DIST_L2, 5)
    if max(hole.shape) <= TRAINED_SIDE:  # reduced, it would be smaller than any picture that the network has seen
        depth = depth * (REACH / FARTHEST)
    if least_scale > 1:
        depth = np.maximum(depth, REACH * (least_scale - 0.5))
    tiler = _Tiler(hole.shape, hole.origin, sides, seed)
    layers = [tiler.cover(layer, (0, 0))[1] for layer in _layers(counts > 0, depth)]
    # Thin holes go first, so that they do not spoil the context of thick ones.
    return _waves(layers[::-1])


def bounding_box(hole: np.ndarray, border: int = 0) -> Box | None:
    _, top, _, height = cv2.boundingRect(hole.max(1)[:, None])  # three times as fast as on the whole mask
    left, _, width, _ = cv2.boundingRect(hole[top : top + height].max(0, initial=0)[None])
    if not height:
        return None
    return (
        slice(max(top - border, 0), min(top + height + border, hole.shape[0])),
        slice(max(left - border, 0), min(left + width + border, hole.shape[1])),
    )


def _scale_for(depth: float) -> int:
    return max(1, math.ceil(depth / REACH))


def _greatest(values: np.ndarray) -> float:
    return float(values.flat[values.argmax()])  # `max` takes three times as long to set up


def _layers(blocks: np.ndarray, depth: np.ndarray) -> Iterator[np.ndarray]:
    """Sorts the holes by thickness, thickest first. A thin tail parts from the blob that it touches.

    A layer is the depth of its blocks, and -1 elsewhere.
    """
    while (deepest := _greatest(layer := np.where(blocks, depth, OUTSIDE))) >= 0:
        if _scale_for(deepest) == 1:
            yield layer
            return
        core = layer > deepest / 2
        near = BLOCK * cv2.distanceTransform((~core).view(np.uint8), cv2.DIST_L2, 5) <= 2 * deepest
        count, labels = cv2.connectedComponents((blocks & near).view(np.uint8))
        taken = (np.bincount(labels[core], minlength=count) > 0).take(labels)
        yield np.where(taken, np.maximum(depth, deepest / 2), OUTSIDE)
        blocks = blocks & ~taken


@lru_cache(64)
def _shift(seed: int) -> list[int]:
    return list(np.random.default_rng(seed).integers(-JITTER, JITTER + 1, 2).tolist()) if seed else [0, 0]


class _Tiler:
    def __init__(self, shape: tuple[int, ...], origin: tuple[int, int], sides: tuple[int, ...], seed: int) -> None:
        self.shape, self.origin, self.sides, self.shift = shape, origin, sides, _shift(seed)

    def cover(self, layer: np.ndarray, corner: tuple[int, int]) -> tuple[float, list[Window]]:
        """The cheaper of one window for all the layer's blocks, and the best cover of their two halves."""
        blocks = layer >= 0
        left, top, width, height = cv2.boundingRect(blocks.view(np.uint8))
        box, corner = np.s_[top : top + height, left : left + width], (corner[0] + top, corner[1] + left)
        blocks, layer, deepest = blocks[box], layer[box], _greatest(layer)
        window, misfit = self._window(blocks, corner, deepest)
        cost = math.inf if misfit else window.size[0] * window.size[1] + WINDOW_COST
        if cost <= 2 * (self.sides[0] ** 2 + WINDOW_COST):
            return cost, [window]

        for axis in sorted(misfit or (0, 1), key=lambda axis: -blocks.shape[axis]):
            length = blocks.shape[axis]
            cuttable = length > 1 and (misfit or deepest <= THIN)
            # A gap near one end would make the search as deep as the holes are many.
            cut = _middle_gap(np.logical_or.reduce(blocks, 1 - axis).tobytes(), 0.3 if cuttable else 0.45)
            if cut is None and not cuttable:
                continue
            cut = length // 2 if cut is None else cut
            first, second = (layer[:, :cut], layer[:, cut:]) if axis else (layer[:cut], layer[cut:])
            first_cost, first_windows = self.cover(first, corner)
            second_cost, second_windows = self.cover(second, (corner[0] + cut * (1 - axis), corner[1] + cut * axis))
            if first_cost + second_cost < cost:
                return first_cost + second_cost, first_windows + second_windows
            break
        return cost, [window]

    def _window(self, blocks: np.ndarray, corner: tuple[int, int], depth: float) -> tuple[Window, list[int]]:
        """A window around the blocks, and the axes along which even the largest is too short."""
        scale = _scale_for(depth * max(1, TRAINED_SIDE / self.sides[-1]))
        margin = min(THIN_MARGIN if depth <= THIN else MARGIN, self.sides[-1] // 4)
        box, size, target, misfit = [], [], [], []
        for axis in (0, 1):
            limit, start = self.shape[axis], self.origin[axis] + BLOCK * corner[axis]
            stop = min(start + BLOCK * blocks.shape[axis], limit)
            wanted = min(stop - start + 2 * margin * scale, limit)
            side = self.sides[min(bisect_left(self.sides, wanted / scale), len(self.sides) - 1)]
            if side * scale < wanted:
                misfit.append(axis)
            first = max(min((start + stop + (self.shift[axis] - side) * scale) // 2, limit - side * scale), 0)
            box.append(slice(first, min(first + side * scale, limit)))
            size.append(side)
            target.append(slice(start, stop))
        return Window((box[0], box[1]), scale, (size[0], size[1]), (target[0], target[1]), blocks), misfit


def _middle_gap(lines: bytes, reach: float) -> int | None:
    """The empty line that is nearest the middle, if it is within this share of the length from it."""
    middle = len(lines) / 2
    before, after = lines.rfind(0, 0, math.ceil(middle)), lines.find(0, math.ceil(middle))
    gap = before if after < 0 or middle - before <= after - middle else after
    return gap if abs(gap - middle) < reach * len(lines) else None


def _waves(layers: list[list[Window]]) -> list[list[Window]]:
    windows = [window for layer in layers for window in layer]
    if len(windows) == 1:
        return [windows]
    # Two ranges overlap if each starts before the other stops, which one comparison tests on both axes.
    boxes = np.array([(y.start, x.start, -y.stop, -x.stop) for y, x in (window.box for window in windows)])
    targets = np.array([(y.stop, x.stop, -y.start, -x.start) for y, x in (window.target for window in windows)])

    waves: list[list[Window]] = []
    wave_of: list[int] = []
    for layer in layers:
        layer_start = len(wave_of)
        for index, window in enumerate(layer, layer_start):
            sees, is_seen = boxes[index] < targets[:index], boxes[:index] < targets[index]
            clashes = (np.logical_and.reduce(sees, 1) | np.logical_and.reduce(is_seen, 1)).nonzero()[0].tolist()
            wave = max((wave_of[other] for other in clashes if other < layer_start), default=-1) + 1
            taken = {wave_of[other] for other in clashes}
            while wave in taken:
                wave += 1
            if wave == len(waves):
                waves.append([])
            waves[wave].append(window)
            wave_of.append(wave)
    return waves
