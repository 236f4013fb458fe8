"""Chooses a convolution's tiling by rule, and lists the ones that `tuning` tries in its place."""

from typing import NamedTuple

from partpaint_kernels.device.launch import Gpu, blocks

LEAST_STEPS = 4  # in one split of the sum: with fewer, joining the splits costs more than it saves


class Product(NamedTuple):
    """A convolution as a matrix product. No tile crosses from one group of rows to the next."""

    groups: int
    group_rows: int
    outputs: int
    channels: tuple[int, ...]  # of each source
    taps: int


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


def tile_by_rule(gpu: Gpu, product: Product) -> Tile:
    groups, group_rows, outputs, channels, taps = product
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


def neighbours(gpu: Gpu, product: Product, tile: Tile) -> list[Tile]:
    """The tiles one step from this one that the product and the GPU allow."""
    changed = [tile._replace(stages=tile.stages + step) for step in (-1, 1)]
    for name, value in list(tile._asdict().items())[:-1]:
        changed += [tile._replace(**{name: new}) for new in (value // 2, value * 2)]

    def fits(rows: int, columns: int, inner: int, splits: int, warps: int, stages: int) -> bool:
        return (
            16 <= min(rows, columns, inner) <= max(rows, columns, 2 * inner) <= 256
            and rows < 2 * max(16, product.group_rows)
            and not (product.outputs % columns or any(count % inner for count in product.channels))
            and 1 <= splits <= min(16, product.taps * sum(product.channels) // inner)
            and warps in (4, 8)
            and rows * columns <= 128 * 32 * warps  # accumulators, in each thread's registers
            and 1 <= stages <= 6
            and max(2 * (stages + 1) * inner * (rows + columns), 4 * rows * columns) <= gpu.shared_bytes
        )

    return [each for each in changed if fits(*each)]
