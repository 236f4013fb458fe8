"""Chooses the windows to paint, from the mask alone. Work follows the holes, not the picture."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from partpaint.model.file import ModelInfo

BLOCK = 8  # the mask is studied in blocks of this many pixels
SIDES = (128, 256, 384, 512)  # few sizes, so that GPU engines are reused
# Distances from here on are in the network's pixels.
REACH = 72  # a hole is reduced until its deepest point is about this far from a known pixel
FARTHEST = 128  # past this, a painting fades to a wash
TRAINED_SIDE = 256
THIN = 16  # a hole no deeper than this can be cut into tiles without a visible join
MARGIN, THIN_MARGIN = 48, 32  # the least context on each side
JITTER = 16  # how far a seed may shift a window
WINDOW_COST = 64 * 64  # the fixed cost of a window, as an area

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


@dataclass(frozen=True)
class Window:
    box: Box  # what the network sees
    scale: int  # picture pixels to one of the network's
    size: tuple[int, int]  # the network's height and width. A box that falls short is mirrored to fill it
    target: Box  # what is painted
    blocks: np.ndarray  # which blocks of the target belong to this window


def plan(hole: np.ndarray, sides: tuple[int, ...], seed: int, least_scale: int = 1) -> list[list[Window]]:
    """Waves of windows. No window sees what another of its wave paints, so a wave can be batched."""
    bounds = bounding_box(hole, BLOCK)
    if bounds is None:
        return []
    bounds = (
        slice(bounds[0].start // BLOCK * BLOCK, bounds[0].stop),
        slice(bounds[1].start // BLOCK * BLOCK, bounds[1].stop),
    )
    share = _hole_share(hole[bounds])
    # A stray known pixel is too little to paint from, unless there is nothing better.
    solid = share > 230 if share.min() <= 230 else share == 255
    depth = BLOCK * cv2.distanceTransform(solid.view(np.uint8), cv2.DIST_L2, 5)
    if max(hole.shape) <= TRAINED_SIDE:  # reduced, it would be smaller than any picture that the network has seen
        depth = depth * (REACH / FARTHEST)
    if least_scale > 1:
        depth = np.maximum(depth, REACH * (least_scale - 0.5))
    tiler = _Tiler(hole.shape, (bounds[0].start, bounds[1].start), sides, seed)
    layers = [tiler.cover(blocks, layer_depth, (0, 0))[1] for blocks, layer_depth in _layers(share > 0, depth)]
    # Thin holes go first, so that they do not spoil the context of thick ones.
    return _waves(layers[::-1])


def bounding_box(hole: np.ndarray, border: int = 0) -> Box | None:
    rows = np.flatnonzero(hole.max(1))  # several times as fast as cv2.boundingRect
    if not len(rows):
        return None
    top, bottom = int(rows[0]), int(rows[-1]) + 1
    left, last = np.flatnonzero(hole[top:bottom].max(0))[[0, -1]].tolist()
    return (
        slice(max(top - border, 0), min(bottom + border, hole.shape[0])),
        slice(max(left - border, 0), min(last + 1 + border, hole.shape[1])),
    )


def _scale_for(depth: float) -> int:
    return max(1, math.ceil(depth / REACH))


def _hole_share(hole: np.ndarray) -> np.ndarray:
    padded = cv2.copyMakeBorder(hole, 0, -hole.shape[0] % BLOCK, 0, -hole.shape[1] % BLOCK, cv2.BORDER_REPLICATE)
    return cv2.resize(padded, (padded.shape[1] // BLOCK, padded.shape[0] // BLOCK), interpolation=cv2.INTER_AREA)


def _layers(blocks: np.ndarray, depth: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Sorts the holes by thickness, thickest first. A thin tail parts from the blob that it touches."""
    while blocks.any():
        deepest = float(depth[blocks].max())
        if _scale_for(deepest) == 1:
            yield blocks, depth
            return
        core = blocks & (depth > deepest / 2)
        near = BLOCK * cv2.distanceTransform((~core).view(np.uint8), cv2.DIST_L2, 5) <= 2 * deepest
        labels = cv2.connectedComponents((blocks & near).view(np.uint8))[1]
        layer = np.isin(labels, np.unique(labels[core]))
        yield layer, np.maximum(depth, deepest / 2)
        blocks = blocks & ~layer


class _Tiler:
    def __init__(self, shape: tuple[int, ...], origin: tuple[int, int], sides: tuple[int, ...], seed: int) -> None:
        self.shape, self.origin, self.sides = shape, origin, sides
        self.shift = np.random.default_rng(seed).integers(-JITTER, JITTER + 1, 2).tolist() if seed else [0, 0]

    def cover(self, blocks: np.ndarray, depth: np.ndarray, corner: tuple[int, int]) -> tuple[float, list[Window]]:
        """The cheaper of one window for all the blocks, and the best cover of their two halves."""
        box = bounding_box(blocks.view(np.uint8))
        assert box is not None
        blocks, depth, corner = blocks[box], depth[box], (corner[0] + box[0].start, corner[1] + box[1].start)
        deepest = float(depth[blocks].max())
        window, misfit = self._window(blocks, corner, deepest)
        cost = math.inf if misfit else window.size[0] * window.size[1] + WINDOW_COST
        if cost <= 2 * (self.sides[0] ** 2 + WINDOW_COST):
            return cost, [window]

        for axis in sorted(misfit or (0, 1), key=lambda axis: -blocks.shape[axis]):
            length = blocks.shape[axis]
            gaps = np.flatnonzero(~blocks.any(1 - axis))
            cuttable = length > 1 and (misfit or deepest <= THIN)
            # A gap near one end would make the search as deep as the holes are many.
            gaps = gaps[abs(gaps - length / 2) < length * (0.3 if cuttable else 0.45)]
            if not len(gaps) and not cuttable:
                continue
            cut = int(gaps[abs(gaps - length / 2).argmin()]) if len(gaps) else length // 2
            (first, second), (first_depth, second_depth) = np.split(blocks, [cut], axis), np.split(depth, [cut], axis)
            first_cost, first_windows = self.cover(first, first_depth, corner)
            second_corner = (corner[0] + cut * (1 - axis), corner[1] + cut * axis)
            second_cost, second_windows = self.cover(second, second_depth, second_corner)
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
            side = next((side for side in self.sides if side * scale >= wanted), self.sides[-1])
            if side * scale < wanted:
                misfit.append(axis)
            first = max(min((start + stop + (self.shift[axis] - side) * scale) // 2, limit - side * scale), 0)
            box.append(slice(first, min(first + side * scale, limit)))
            size.append(side)
            target.append(slice(start, stop))
        return Window((box[0], box[1]), scale, (size[0], size[1]), (target[0], target[1]), blocks), misfit


def _waves(layers: list[list[Window]]) -> list[list[Window]]:
    windows = [window for layer in layers for window in layer]
    boxes = np.array([[(side.start, side.stop) for side in window.box] for window in windows])
    targets = np.array([[(side.start, side.stop) for side in window.target] for window in windows])

    def overlap(many: np.ndarray, one: np.ndarray) -> np.ndarray:
        return np.asarray(((many[..., 0] < one[:, 1]) & (one[:, 0] < many[..., 1])).all(1))

    waves: list[list[Window]] = []
    wave_of = np.zeros(len(windows), int)
    index = 0
    for layer in layers:
        layer_start = index
        for window in layer:
            clashes = overlap(boxes[:index], targets[index]) | overlap(targets[:index], boxes[index])
            wave = int(wave_of[:layer_start][clashes[:layer_start]].max(initial=-1)) + 1
            taken = set(wave_of[:index][clashes].tolist())
            while wave in taken:
                wave += 1
            if wave == len(waves):
                waves.append([])
            waves[wave].append(window)
            wave_of[index] = wave
            index += 1
    return waves
