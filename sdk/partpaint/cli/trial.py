"""One backend's trial for `partpaint doctor --check`: `python -m partpaint.cli.trial BACKEND MODEL [ENGINE]`."""

import sys
import time
import timeit

import numpy as np

from partpaint import Painter, PartPaintError
from partpaint.backends.selfcheck import textured_picture
from partpaint.model.file import Model

# Wider than the network's own tolerance: where two patches nearly tie, each backend adds another's detail.
TOLERANCE = 2.0


def trial(backend: str, model: str, engine: str | None = None) -> str:
    picture, mask = (textured_picture(768, 1024) * 255).astype(np.uint8), np.zeros((768, 1024), bool)
    mask[200:500, 300:600] = True
    started = time.perf_counter()
    with Painter(engine or model, backend) as painter:
        painted = painter.inpaint(picture, mask)
        first = time.perf_counter() - started
        error = np.abs(painted.astype(int) - Painter(model, "cpu").inpaint(picture, mask))[mask].mean()
        if not (
            error <= max(TOLERANCE, Model.load(model).tolerance) and np.array_equal(painted[~mask], picture[~mask])
        ):
            raise PartPaintError(f"its picture is {error:.2f}/255 from the CPU's, or has changed outside the hole")
        runs, seconds = timeit.Timer(lambda: painter.inpaint(picture, mask)).autorange()
    return f"{error:.2f}/255 from cpu, first picture after {first:.1f} s, then {1000 * seconds / runs:.1f} ms each"


if __name__ == "__main__":
    print(trial(*sys.argv[1:]))
