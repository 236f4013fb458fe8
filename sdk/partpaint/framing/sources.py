"""Chooses the known cell that gives each painted cell its fine detail, starting from the transmit's source map."""

import numpy as np

from partpaint.framing.frame import box_sum

STEPS = (4, 2, 1, 1)  # how far away, in cells, each round of smoothing looks for a better source
TEXTURE_WEIGHT = 2.5  # of a cell's contrast against its colour
DISTANCE_WEIGHT = 0.001  # of each pixel of distance against colour
PAINTED_GAIN = 1.45  # paintings are softer than photos, and would otherwise choose soft sources
DISAGREEMENT = 2.0  # what each neighbour that copies from elsewhere adds to a source's cost, as a factor
NEIGHBOURS = ((0, 1), (1, 0), (0, -1), (-1, 0))


def describe(composite: np.ndarray, mask: np.ndarray, cell: int) -> np.ndarray:
    """Each cell's mean colour, its contrast down and across, and its place: [7, rows, columns]."""
    # Each is taken over all that a cell gives: half a cell past each edge.
    half = cell // 2
    padded = np.pad(composite, ((0, 0), (half, half + 1), (half, half + 1)), "edge")
    grey = padded.mean(0)
    planes = (*padded[:, :-1, :-1], np.abs(np.diff(grey, axis=0))[:, :-1], np.abs(np.diff(grey, axis=1))[:-1])
    quarters = np.stack([box_sum(plane[..., None], cell)[..., 0] for plane in planes]) / cell**2
    means = (quarters[:, 1:, 1:] + quarters[:, 1:, :-1] + quarters[:, :-1, 1:] + quarters[:, :-1, :-1]) / 4
    gain = np.where(mask[half::cell, half::cell], PAINTED_GAIN, 1)
    # The root tells a clear sky from faint ripples as surely as grass from gravel.
    contrasts = TEXTURE_WEIGHT * np.sqrt(gain * means[3:])
    return np.concatenate([means[:3], contrasts, DISTANCE_WEIGHT * cell * np.indices(gain.shape)], dtype=np.float32)


def smooth_sources(source: np.ndarray, donors: np.ndarray, descriptions: np.ndarray) -> np.ndarray:
    """Turns the map into coherent runs: a cell adopts a neighbour's offset if it looks as good.

    The network matches features, not looks, so its raw map scatters specks of unrelated edges.
    """
    height, width = source.shape
    flat, source, donors = descriptions.reshape(len(descriptions), -1).T.copy(), source.flatten(), donors.ravel()
    gives = donors == np.arange(height * width)
    cells = np.flatnonzero(~gives)
    rows, columns = np.divmod(cells, width)
    own, fallback = flat[cells], donors[cells]

    def proposal(down: int, across: int) -> np.ndarray:
        """The source that continues the run of the cell that far away."""
        other = (rows + down).clip(0, height - 1) * width + (columns + across).clip(0, width - 1)
        proposed = (source[other] + cells - other).clip(0, len(source) - 1)
        return np.where(gives[proposed], proposed, fallback)

    for step in STEPS:
        beside = np.stack([proposal(*way) for way in NEIGHBOURS])
        farther = beside if step == 1 else [proposal(down * step, across * step) for down, across in NEIGHBOURS]
        candidates = np.stack([source[cells], fallback, *farther])
        difference = flat[candidates] - own
        cost = np.einsum("kcd,kcd->kc", difference, difference)
        cost *= 1 + DISAGREEMENT * (candidates != beside[:, None]).sum(0)
        source[cells] = np.take_along_axis(candidates, cost.argmin(0)[None], 0)[0]
    return source.reshape(height, width)
