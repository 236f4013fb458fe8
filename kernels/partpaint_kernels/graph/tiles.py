"""Chooses a convolution's tiling by rule. The rules have not been tuned on a GPU."""

from typing import NamedTuple

from partpaint_kernels.device.launch import Gpu, blocks

LEAST_STEPS = 4  # in one split of the sum: with fewer, joining the splits costs more than it saves


class Tile(NamedTuple):
    rows: int
    columns: int
    inner: int
    splits: int
    warps: int
    stages: int


def widest(limit: int, *counts: int) -> int:
    """The largest power of two, from 16 to the limit, that divides all the counts."""
    return max(size for size in (16, 32, 64, 128) if size <= limit and not any(count % size for count in counts))


def convolution_tile(gpu: Gpu, groups: int, group_rows: int, outputs: int, channels: list[int], taps: int) -> Tile:
    tensor_cores = gpu.arch >= 80
    inner = widest(64 if tensor_cores else 16, *channels)
    # The largest tile that still gives every processor one, since larger tiles reread less.
    for most_rows, most_columns in ((128, 128), (128, 64), (64, 64)) if tensor_cores else ((64, 64),):
        rows = min(most_rows, max(16, 1 << (group_rows - 1).bit_length()))
        columns = widest(most_columns, outputs)
        programs = groups * blocks(group_rows, rows) * (outputs // columns)
        if programs >= 0.9 * gpu.processors:
            break
    steps = taps * sum(channels) // inner
    splits = max(
        n for n in (1, 2, 4, 8) if n == 1 or (n * programs <= 1.25 * gpu.processors and n * LEAST_STEPS <= steps)
    )
    # Half of the shared memory, so that two blocks fit on a processor and one hides the other's waits.
    stages = max(2, min(4, gpu.shared_bytes // 2 // (2 * inner * (rows + columns)))) if tensor_cores else 1
    return Tile(rows, columns, inner, splits, 8 if rows * columns > 128 * 64 else 4, stages)
