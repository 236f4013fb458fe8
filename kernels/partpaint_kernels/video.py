"""The launches that carry a fill from one frame of a video to the next."""

from collections.abc import Callable
from typing import Any

import numpy as np

from partpaint_kernels.device.array import DeviceArray, Foreign
from partpaint_kernels.device.launch import Launch, blocks

BLOCK = 128
Light = tuple[float, Any, int]  # a gain, an offset for each cell, and a cell's side


def shrink(pixels: DeviceArray, scale: int, size: tuple[int, int]) -> np.ndarray:
    """The mean of each square of [H, W, C] pixels, on the host."""
    means = pixels.device.temporary((*size, pixels.shape[2]), pixels.dtype)
    pixels.device.launch(_shrinking(pixels, means, scale))
    return means.to_host()


def draw(
    target: DeviceArray, source: DeviceArray, matrix: np.ndarray, mask: np.ndarray | None,
    light: Light | None, corner: tuple[int, int], share: float,
) -> None:  # fmt: skip
    """`corner` is the target's x, y."""
    staged = target.device.staged
    light = light and (light[0], staged(light[1].astype(np.float32, copy=False)), light[2])
    target.device.launch(_drawing(target, source, matrix, None if mask is None else staged(mask), light, corner, share))


def every_launch(allocate: Callable[..., DeviceArray]) -> list[Launch]:
    """One of each kernel, to be compiled."""
    pixels = allocate((1, 1, 1), np.uint8)
    return [_shrinking(pixels, pixels, 1), _drawing(pixels, pixels, np.eye(3), None, None, (0, 0), 1)]


def _shrinking(pixels: DeviceArray, means: DeviceArray, scale: int) -> Launch:
    (rows, columns, channels), (height, width, _) = pixels.shape, means.shape
    arguments = pixels.untyped("pixels") | means.untyped("means") | {"rows": rows, "columns": columns}
    arguments |= {"height": height, "width": width, "scale": scale}
    return Launch("video.shrink", (blocks(height * width, BLOCK), channels), arguments, {"BLOCK": BLOCK})


def _drawing(
    target: DeviceArray, source: DeviceArray, matrix: np.ndarray, mask: DeviceArray | None,
    light: Light | None, corner: tuple[int, int], share: float,
) -> Launch:  # fmt: skip
    def null(dtype: Any) -> DeviceArray:
        return DeviceArray.dense(Foreign(0, None), (1, 1), dtype)

    (height, width, channels), (gain, offset, cell) = target.shape, light or (1, null(np.float32), 0)
    arguments = target.untyped("target") | source.untyped("source") | {
        "size": (height, width), "source_size": source.shape[:2], "matrix": tuple(map(float, matrix[:2].flat)),
        "mask": mask or null(np.uint8), "is_masked": int(mask is not None),
        "gain": float(gain), "offset": offset, "cells": offset.shape[:2], "cell": cell,
        "corner": corner, "share": float(share),
    }  # fmt: skip
    return Launch("video.draw", (blocks(height * width, BLOCK), channels), arguments, {"BLOCK": BLOCK})
