"""The cosine-argmax patch transmit. No score matrix is stored, and no count leaves the GPU.

Each sample's cells are listed with the known ones (keys) first and the unknown ones (queries) last.
"""

import triton
import triton.language as tl

from partpaint_kernels.programs.common import begin, load_mask


@triton.jit
def _is_known(known, strides, cell, cells, width):
    cover = load_mask(known, strides, tl.program_id(1), cell // width, cell % width, cell < cells)
    return (cover.to(tl.float32) > 0.999).to(tl.int32)


@triton.jit
def list_cells(known, known_strides, order, key_counts, cells, width, BLOCK: tl.constexpr, OVERLAP: tl.constexpr):
    """Grid: blocks of cells, samples. Each block recounts those before it, so that none waits for another."""
    begin(OVERLAP)
    sample, first = tl.program_id(1), tl.program_id(0) * BLOCK
    earlier = tl.zeros((BLOCK,), tl.int32)
    for start in range(0, first, BLOCK):
        earlier += _is_known(known, known_strides, start + tl.arange(0, BLOCK), cells, width)
    cell = first + tl.arange(0, BLOCK)
    is_key, keys_before = _is_known(known, known_strides, cell, cells, width), tl.sum(earlier, 0)
    rank = keys_before + tl.cumsum(is_key, 0) - is_key
    tl.store(order + sample * cells + tl.where(is_key == 1, rank, cells - 1 - (cell - rank)), cell, cell < cells)
    if first + BLOCK >= cells:
        tl.store(key_counts + sample, keys_before + tl.sum(is_key, 0))


@triton.jit
def _cell_offsets(cell, strides, width, CHANNELS: tl.constexpr, PATCH: tl.constexpr, CHANNELS_LAST: tl.constexpr):
    """Where each cell's features are: [cells, PATCH * PATCH * CHANNELS]."""
    feature = tl.arange(0, PATCH * PATCH * CHANNELS)
    corner = tl.program_id(1) * strides[0] + (cell // width * strides[1] + cell % width * strides[2]) * PATCH
    within = feature // (CHANNELS * PATCH) * strides[1] + feature // CHANNELS % PATCH * strides[2]
    if CHANNELS_LAST:  # both are multiples of 16 already; this shows it to the compiler
        offsets = (corner // 16 * 16)[:, None] + (within // 16 * 16 + feature % CHANNELS)[None, :]
    else:
        offsets = corner[:, None] + (within + feature % CHANNELS * strides[3])[None, :]
    return offsets


@triton.jit
def pack(
    x, x_strides, order, packed, best, cells, width,
    CHANNELS: tl.constexpr, PATCH: tl.constexpr, CHANNELS_LAST: tl.constexpr, BLOCK: tl.constexpr,
    OVERLAP: tl.constexpr,
):  # fmt: skip
    """Copies the cells in listed order, at unit length, which also bounds every score. Grid: cells, samples."""
    begin(OVERLAP)
    DEPTH: tl.constexpr = PATCH * PATCH * CHANNELS
    position = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    rows, valid = tl.program_id(1) * cells + position, position < cells
    offsets = _cell_offsets(tl.load(order + rows, valid, 0), x_strides, width, CHANNELS, PATCH, CHANNELS_LAST)
    features = tl.load(x + offsets).to(tl.float32)
    unit = features * tl.rsqrt(tl.sum(features * features, 1) + 1e-6 * DEPTH)[:, None]
    tl.store(packed + rows[:, None] * DEPTH + tl.arange(0, DEPTH)[None, :], unit.to(tl.float16), valid[:, None])
    tl.store(best + rows, 0, valid)


@triton.jit
def search(
    packed, key_counts, best, cells,
    DEPTH: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, OVERLAP: tl.constexpr,
):  # fmt: skip
    """Grid: workers, samples. The workers share all pairs of query and key tiles evenly, whatever the mask."""
    begin(OVERLAP)
    sample = tl.program_id(1)
    packed += sample * cells * DEPTH
    keys = tl.load(key_counts + sample)
    pairs, key_tiles = tl.cdiv(keys, BLOCK_N) * tl.cdiv(cells - keys, BLOCK_M), tl.maximum(tl.cdiv(keys, BLOCK_N), 1)
    share = tl.cdiv(pairs, tl.num_programs(0))
    start = tl.minimum(tl.program_id(0) * share, pairs)
    stop = tl.minimum(start + share, pairs)
    feature, lane = tl.arange(0, DEPTH), tl.arange(0, BLOCK_N)

    for query_tile in range(start // key_tiles, tl.cdiv(stop, key_tiles)):
        rows = keys + query_tile * BLOCK_M + tl.arange(0, BLOCK_M)
        queries = tl.load(packed + rows[:, None] * DEPTH + feature[None, :], (rows < cells)[:, None], 0.0)
        top, top_tile = tl.zeros((BLOCK_M,), tl.int32), tl.zeros((BLOCK_M,), tl.int32)
        done = query_tile * key_tiles
        for key_tile in range(tl.maximum(start - done, 0), tl.minimum(stop - done, key_tiles)):
            key = key_tile * BLOCK_N + lane
            block = tl.load(packed + key[None, :] * DEPTH + feature[:, None], (key < keys)[None, :], 0.0)
            # Positive floats sort as their bits do, so one integer maximum finds the score and, in the
            # lowest bits, its lane. The addition must stay: Triton 3.6 loses a product that is cast directly.
            scores = tl.dot(queries, block) + tl.where(key < keys, 3.0, 0.0)[None, :]
            tile_top = tl.max((scores.to(tl.int32, bitcast=True) & -BLOCK_N) | (BLOCK_N - 1 - lane)[None, :], 1)
            better = tile_top > (top | (BLOCK_N - 1))  # so that the first of equals wins
            top, top_tile = tl.where(better, tile_top, top), tl.where(better, key_tile, top_tile)
        winner = top_tile * BLOCK_N + BLOCK_N - 1 - (top & (BLOCK_N - 1))
        ranked = ((top & -BLOCK_N).to(tl.int64) << 32) | (0x7FFFFFFF - winner).to(tl.int64)
        tl.atomic_max(best + sample * cells + rows, ranked, rows < cells, sem="relaxed")


@triton.jit
def gather(
    x, x_strides, order, key_counts, best, moved, moved_strides, source, cells, width,
    CHANNELS: tl.constexpr, PATCH: tl.constexpr, CHANNELS_LAST: tl.constexpr, BLOCK: tl.constexpr,
    OVERLAP: tl.constexpr,
):  # fmt: skip
    """Grid: cells, samples."""
    begin(OVERLAP)
    first, position = tl.program_id(1) * cells, tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    valid, keys = position < cells, tl.load(key_counts + tl.program_id(1))
    # Clamped, so that features that are not finite cannot point outside the list.
    winner = tl.minimum(0x7FFFFFFF - tl.load(best + first + position, valid, 0).to(tl.int32), keys - 1)
    cell = tl.load(order + first + position, valid, 0)
    chosen = tl.load(order + first + tl.where((position < keys) | (keys == 0), position, winner), valid, 0)
    features = tl.load(x + _cell_offsets(chosen, x_strides, width, CHANNELS, PATCH, CHANNELS_LAST))
    tl.store(
        moved + _cell_offsets(cell, moved_strides, width, CHANNELS, PATCH, CHANNELS_LAST), features, valid[:, None]
    )
    tl.store(source + first + cell, chosen, valid)
