"""The launches that carry a fill from one frame of a video to the next."""

import numpy as np

from partpaint_kernels.device.array import DeviceArray
from partpaint_kernels.device.launch import Launch, blocks

BLOCK = 1024


def shrink(pixels: DeviceArray, scale: int, size: tuple[int, int]) -> np.ndarray:
    """The mean of each square of [H, W, C] pixels, on the host."""
    rows, columns, channels = pixels.shape
    means = pixels.device.temporary((*size, channels), pixels.dtype)
    arguments = {"pixels": pixels, "strides": pixels.steps, "means": means, "rows": rows, "columns": columns}
    arguments |= {"height": size[0], "width": size[1], "scale": scale}
    pixels.device.launch(
        Launch("video.shrink", (blocks(size[0] * size[1], BLOCK), channels), arguments, {"BLOCK": BLOCK})
    )
    return means.to_host()


def draw(
    target: DeviceArray, source: DeviceArray, matrix: np.ndarray, mask: np.ndarray | None,
    light: tuple[float, np.ndarray, int] | None, corner: tuple[int, int], share: float, white: float,
) -> None:  # fmt: skip
    """`light` is a gain, an offset for each cell, and a cell's side. `corner` is the target's x, y."""
    device, (height, width, channels) = target.device, target.shape
    gain, offset, cell = light or (1.0, None, 1)
    arguments = {
        "target": target, "target_strides": target.steps, "size": (height, width),
        "source": source, "source_strides": source.steps, "source_size": source.shape[:2],
        "matrix": device.staged(matrix.astype(np.float32)), "gain": gain,
        "mask": None if mask is None else device.staged(mask),
        "offset": None if offset is None else device.staged(offset.astype(np.float32, copy=False)),
        "cells": (1, 1) if offset is None else offset.shape[:2],
        "cell": cell, "corner": corner, "share": float(share), "white": white,
    }  # fmt: skip
    device.launch(Launch("video.draw", (blocks(height * width, BLOCK), channels), arguments, {"BLOCK": BLOCK}))
