"""Tells a label map, whose values name regions, from a soft, noisy or compressed mask, whose values measure."""

import numpy as np

LEAST_RUN = 3  # pixels: a thinner stripe is the step of a soft edge
RESIDUE, BLOCK = 3, 4  # levels, and pixels
MOST_RUNS = 20_000  # a sample of so many says as much as all of them
RAMP_LEVELS, RAMP_STEP = 32, 1 / 8  # a gradient has more levels than this, in smaller steps as a share of its peak


def labels_in(values: np.ndarray) -> list[int]:
    """The values that fill solid regions of [H, W], in rising order. None of them, unless it is a label map."""
    flat, width = values.ravel(), values.shape[1]
    changes = flat[1:] != flat[:-1]
    if np.count_nonzero(changes) > flat.size / LEAST_RUN:
        return []
    edges = np.concatenate([[0], np.flatnonzero(changes) + 1, [flat.size]])
    runs = np.arange(len(edges) - 1)
    if len(runs) > MOST_RUNS:
        runs = np.random.default_rng(0).choice(runs, MOST_RUNS)
    starts, stops = edges[runs], edges[runs + 1]
    own, middles = flat[starts], (starts + stops) // 2
    levels, which = np.unique(own, return_inverse=True)
    step = np.abs(own.astype(float) - flat[starts - 1]).mean()
    if (levels % 1).any() or (len(levels) > RAMP_LEVELS and step < RAMP_STEP * levels[-1]):
        return []
    above, below = (flat.take(middles + offset, mode="clip") for offset in (-width, width))
    solid = (stops - starts >= LEAST_RUN) & (above == own) & (below == own)
    # Beside white, a lossy codec may leave whole blocks a level or two above black.
    on_grid = np.bincount(which, starts % width % BLOCK) == 0
    residue = on_grid & (levels > 0) & (levels <= RESIDUE) & (levels[-1] > 127)
    regions = levels[(np.bincount(which, solid) >= np.bincount(which) / 2) & ~residue]
    return [int(level) for level in regions] if len(regions) > len(levels) / 2 else []
