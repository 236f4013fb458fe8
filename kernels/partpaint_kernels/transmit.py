"""The launches of one patch transmit. The `cuda` backend and the TensorRT plugin both use them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from partpaint_kernels.device.array import DeviceArray
from partpaint_kernels.device.gpus import Gpu
from partpaint_kernels.device.launch import Launch, blocks
from partpaint_kernels.errors import GpuError

LIST_BLOCK = 2048


def workspace(batch: int, cells: int, depth: int) -> dict[str, tuple[tuple[int, ...], Any]]:
    """The shape and type of each scratch array. All are linear in the cells."""
    return {
        "packed": ((batch, cells, depth), np.float16),
        "best": ((batch, cells), np.int64),
        "order": ((batch, cells), np.int32),
        "key_counts": ((batch,), np.int32),
    }


def transmit_launches(
    x: DeviceArray,
    known: DeviceArray,
    moved: DeviceArray,
    source: DeviceArray,
    allocate: Callable[[tuple[int, ...], Any], DeviceArray],
    gpu: Gpu,
) -> list[Launch]:
    """`x` and `moved` are views [N, H, W, C] of any layout; `known` and `source` are [N, H / patch, W / patch]."""
    (batch, height, width), channels = known.shape, x.shape[3]
    cells, patch = height * width, x.shape[1] // height
    depth = channels * patch * patch
    if depth not in (16, 32, 64, 128, 256):
        raise GpuError(f"the transmit takes cells of 16, 32, 64, 128 or 256 features, not {depth}")
    if x.size >= 2**31:
        raise GpuError(f"features of shape {x.shape} are too many for the transmit: use a smaller batch")
    packed, best, order, key_counts = (allocate(*each) for each in workspace(batch, cells, depth).values())

    channels_last = channels % 16 == 0 and all(
        a.steps[3] == 1 and not any(s % 16 for s in a.steps[:3]) for a in (x, moved)
    )
    layout = {"CHANNELS": channels, "PATCH": patch, "CHANNELS_LAST": channels_last, "BLOCK": 4096 // depth}
    features = {"x": x, "x_strides": x.steps, "order": order, "best": best, "cells": cells, "width": width}
    by_cells = (blocks(cells, 4096 // depth), batch)
    block_m, block_n, warps, buffers, resident = _search_tile(depth, gpu)
    # No more than run at once, since each has an equal share and a second wave would double the time.
    workers = min(max(1, resident * gpu.sms // batch), blocks(cells, 2 * block_m) * blocks(cells, 2 * block_n))
    return [
        Launch(
            "transmit.list_cells",
            (blocks(cells, LIST_BLOCK), batch),
            {"known": known, "known_strides": known.steps, "order": order, "key_counts": key_counts}
            | {"cells": cells, "width": width},
            {"BLOCK": LIST_BLOCK},
            warps=8,
        ),
        Launch("transmit.pack", by_cells, features | {"packed": packed}, layout, aligned=("x", "packed")),
        Launch(
            "transmit.search",
            (workers, batch),
            {"packed": packed, "key_counts": key_counts, "best": best, "cells": cells},
            {"DEPTH": depth, "BLOCK_M": block_m, "BLOCK_N": block_n},
            warps,
            gpu.stages_for(buffers),
            resident,
            aligned=("packed",),
        ),
        Launch(
            "transmit.gather",
            by_cells,
            features | {"key_counts": key_counts, "moved": moved, "moved_strides": moved.steps, "source": source},
            layout,
            aligned=("x", "moved"),
        ),
    ]


def _search_tile(depth: int, gpu: Gpu) -> tuple[int, int, int, int, int]:
    """Queries, keys, warps, buffers of keys, and the blocks that fit on an SM."""
    if not gpu.has_tensor_cores:
        return 32, 32, 4, 1, 1
    if depth <= 64:
        return 128, 64, 4, 3, 2
    if gpu.shared_bytes < 160 << 10:
        return 64, 32, 4, 3, 1
    return 128, 64, 8, 3 if gpu.shared_bytes > 200 << 10 else 2, 1
