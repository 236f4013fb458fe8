"""The transmit alone, at both generators' shapes."""

import itertools
from collections.abc import Iterator

import numpy as np

from partpaint.errors import PartPaintError
from partpaint_bench.speed.cases import Case, Choices, Entry
from partpaint_bench.speed.contenders.transmits import unit_cells
from partpaint_bench.speed.suites.network import MOST_PIXELS, draw_mask

PATCHES = {"paper": 1, "edge": 2}  # the side of a cell, in positions of 64 channels at half the picture's size
TOLERANCE = 1e-3  # of a cosine, in float16
CHECKED = 256  # cells of each sample


def cases(choices: Choices) -> Iterator[Case]:
    for settings in itertools.product(PATCHES, choices.sizes or (256, 512, 1024), choices.batches, choices.masks):
        yield _case(*settings)


def _case(generator: str, size: int, batch: int, mask: str) -> Case:
    if size % 16 or batch * size**2 > MOST_PIXELS:
        raise PartPaintError("the transmit takes multiples of 16, up to a batch of 16 at 1024 pixels")
    patch = PATCHES[generator]
    is_known = ~draw_mask(mask, size // 2 // patch)

    def arguments() -> tuple[np.ndarray, np.ndarray]:
        x = np.random.default_rng(0).standard_normal((batch, size // 2, size // 2, 64), np.float32)
        return x.astype(np.float16), np.stack([is_known] * batch).astype(np.float32)

    def error(entry: Entry, source: np.ndarray) -> float:
        """How far a chosen cell's score falls short of the best. Near-ties may fall either way."""
        worst, keys = 0.0, is_known.ravel()
        checked = np.random.default_rng(0).permutation(np.flatnonzero(~keys))[:CHECKED]
        for cells, chosen in zip(unit_cells(*arguments()), source.reshape(batch, -1), strict=True):
            scores = np.where(keys, cells[checked] @ cells.T, -1)
            worst = max(worst, float((scores.max(1) - scores[np.arange(len(checked)), chosen[checked]]).max()))
        return worst

    entries = [
        Entry("cuda", "ours", "float16", "transmits.cuda", arguments, TOLERANCE),
        Entry("torch-compile-listed", "baseline", "float16", "transmits.compiled", arguments, TOLERANCE),
    ]
    title = f"transmit of {generator} ({64 * patch**2} channels), {size} square, batch {batch}, {mask}"
    return Case(title, entries, error, size, batch, mask)
