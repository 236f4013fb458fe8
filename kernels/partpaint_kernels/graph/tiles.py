"""Chooses the tiling of a matrix product from a few, and lists those that `tuning` tries in its place."""

from typing import NamedTuple

from partpaint_kernels.device.gpus import Gpu
from partpaint_kernels.device.launch import blocks

CONVOLUTION_SHAPES = ((128, 128), (128, 64), (64, 64), (64, 32))  # rows and columns
REPAINTING_SHAPES = ((64, 64), (64, 32), (16, 32))
RESIDENT = 2  # blocks on an SM, so that one hides the other's waits
MOST_SPLITS, LARGEST_SPLIT = 8, 64 * 64  # only small tiles split their sum
JOINING_BYTES = 96 << 10  # what an SM could have loaded while the splits wait for each other


class Gemm(NamedTuple):
    """A layer as a matrix product. No tile crosses from one group of rows to the next."""

    groups: int
    group_rows: int
    outputs: int
    channels: tuple[int, ...]  # of each source
    taps: int
    shapes: tuple[tuple[int, int], ...]  # of the tiles to choose from
    may_split: bool
    products: int = 1  # of the same inputs, each with its own weights


class Tile(NamedTuple):
    rows: int
    columns: int
    inner: int
    splits: int
    warps: int
    stages: int

    def buffer_bytes(self, gemm: Gemm) -> int:
        return 2 * self.inner * (self.rows + gemm.products * self.columns)


def widest(limit: int, *counts: int) -> int:
    """The largest power of two, from 16 to the limit, that divides all the counts."""
    return max(size for size in (16, 32, 64, 128) if size <= limit and not any(count % size for count in counts))


def candidates(gpu: Gpu, gemm: Gemm) -> list[Tile]:
    """They depend on neither the window, the batch nor the count of SMs, so they can all be compiled beforehand."""
    tiles, budget = [], gpu.shared_bytes_each(RESIDENT)
    for rows, columns in gemm.shapes if gpu.has_tensor_cores else [s for s in gemm.shapes if s[0] <= 64]:
        columns = widest(columns, gemm.outputs)
        tile = Tile(rows, columns, widest(64, *gemm.channels), 1, 8 if rows * columns > 128 * 64 else 4, 1)
        if not gpu.has_tensor_cores:
            tiles.append(tile._replace(inner=16))
            continue
        if 3 * tile.buffer_bytes(gemm) > budget:  # a deep pipeline matters more than long steps
            tile = tile._replace(inner=32)
        tiles.append(tile._replace(stages=gpu.stages_for(min(4, budget // tile.buffer_bytes(gemm)))))
    return list(dict.fromkeys(tiles))


def can_split(gemm: Gemm, tile: Tile) -> bool:
    return gemm.may_split and (tile.splits > 1 or tile.rows * tile.columns <= LARGEST_SPLIT)


def best_tile(gpu: Gpu, gemm: Gemm) -> Tile:
    """The one with which the busiest SM moves the fewest bytes, which is what bounds these layers."""

    def cost(tile: Tile) -> int:
        programs = gemm.groups * blocks(gemm.group_rows, tile.rows) * (gemm.outputs // tile.columns) * tile.splits
        steps = sum(blocks(gemm.taps * channels // tile.inner, tile.splits) for channels in gemm.channels)
        results, joining = 2 * tile.rows * tile.columns, tile.splits > 1
        each = steps * tile.buffer_bytes(gemm) + results * (1 + joining)
        return blocks(programs, gpu.sms) * each + joining * (JOINING_BYTES + 2 * results * tile.splits)

    return min(
        (
            tile._replace(splits=splits)
            for tile in candidates(gpu, gemm)
            for splits in range(1, 1 + (MOST_SPLITS if can_split(gemm, tile) else 1))
        ),
        key=cost,
    )


def neighbours(gpu: Gpu, gemm: Gemm, tile: Tile) -> list[Tile]:
    """The tiles one step from this one that the product and the GPU allow."""
    changed = [tile._replace(stages=tile.stages + step) for step in (-1, 1)]
    for name, value in list(tile._asdict().items())[:-1]:
        changed += [tile._replace(**{name: new}) for new in (value // 2, value * 2)]

    def fits(each: Tile) -> bool:
        rows, columns, inner, splits, warps, stages = each
        return (
            16 <= min(rows, columns, inner) <= max(rows, columns, 2 * inner) <= 256
            and (rows <= tile.rows or rows < 2 * gemm.group_rows)
            and not (gemm.outputs % columns or any(count % inner for count in gemm.channels))
            and 1 <= splits <= (min(MOST_SPLITS, gemm.taps * sum(gemm.channels) // inner) if gemm.may_split else 1)
            and warps in (4, 8)
            and gemm.products * rows * columns <= 128 * 32 * warps  # accumulators, in each thread's registers
            and 1 <= stages <= 6
            and max((stages + 1) * each.buffer_bytes(gemm), 4 * rows * columns) <= gpu.shared_bytes
        )

    return list(filter(fits, changed))


def resident(gpu: Gpu, gemm: Gemm, tile: Tile) -> int:
    """A tuned tile may take a whole SM."""
    return RESIDENT if tile._replace(splits=1) in candidates(gpu, gemm) else 1
