"""Times whole pictures through Python and the command line: `python -m partpaint_bench.pictures PHOTO`."""

import statistics
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
import cv2
import numpy as np
from PIL import Image

from partpaint import Painter
from partpaint_bench.detail import disc

SIZES = ((256, 256), (750, 1333), (1080, 1920), (4000, 6000))


def milliseconds(work: Callable[[], object]) -> str:
    return f"{1000 * statistics.median(timeit.repeat(work, number=1, repeat=5)):14.0f}"


@click.command()
@click.argument("photo", type=click.Path(exists=True, dir_okay=False))
@click.option("--backend", default="auto")
def main(photo: str, backend: str) -> None:
    """Scale PHOTO to each size, paint a disc of a tenth of it, and extend it by a tenth on two sides."""
    painter, original = Painter(backend=backend), np.asarray(Image.open(photo).convert("RGB"))
    click.echo(f"{painter.backend + ', ms':12}{'inpaint':>14}{'outpaint':>14}{'JPEG to JPEG':>14}")
    for height, width in SIZES:
        picture, hole = cv2.resize(original, (width, height), interpolation=cv2.INTER_AREA), disc(height, width)
        painted = painter.inpaint(picture, hole)
        if not np.array_equal(painted[~hole], picture[~hole]) or np.array_equal(painted, picture):
            raise click.ClickException(f"at {width}x{height}, the wrong pixels were painted")
        with tempfile.TemporaryDirectory() as folder:
            source, mask, output = (Path(folder, name) for name in ("in.jpg", "mask.png", "out.jpg"))
            Image.fromarray(picture).save(source, quality=90)
            Image.fromarray(hole).save(mask)
            command = [sys.executable, "-m", "partpaint", "inpaint", source, mask, "-o", output, "--backend", backend]
            works = (
                partial(painter.inpaint, picture, hole),
                partial(painter.outpaint, picture, width // 10, width // 10),
                partial(subprocess.run, list(map(str, command)), check=True),
            )
            click.echo(f"{f'{width}x{height}':12}{''.join(map(milliseconds, works))}")


if __name__ == "__main__":
    main()
