"""`partpaint masks`."""

from pathlib import Path

import click

from partpaint.cli import options
from partpaint.errors import PartPaintError
from partpaint_export.masks import KINDS

hidden_option = click.option(
    "--hidden", type=options.Span(), help="How much of the picture masks hide, in per cent up to 97, such as 50:90."
)


@click.command()
@click.argument("kind", type=click.Choice(KINDS), metavar="KIND")
@click.option("-o", "--output", type=options.PATH, required=True, help="A new or empty folder.")
@click.option("--count", type=click.IntRange(1, 10**6), default=100, show_default=True)
@click.option("--size", type=options.Numbers("WxH", "x"), default="256x256", show_default=True)
@hidden_option
@click.option("--seed", type=options.COUNT, default=0, metavar="N")
def masks(
    kind: str, output: Path, count: int, size: tuple[int, int], hidden: tuple[int, int] | None, seed: int
) -> None:
    """Write a set of random masks, as PNG files in which white is hidden.

    KIND is mixed, free-form, four-side, two-side, one-side, extension, irregular or gap.
    """
    import numpy as np
    from PIL import Image
    from tqdm import trange

    from partpaint.files.atomic import replacing
    from partpaint.pictures.limit import MAX_MEGAPIXELS, check_size
    from partpaint_export.masks import MaskSet

    width, height = size
    if min(size) < 8:
        raise PartPaintError(f"a mask must be at least 8x8, not {width}x{height}")
    check_size("the mask", height, width, MAX_MEGAPIXELS)
    if output.is_dir() and any(output.glob("[!.]*")):
        raise PartPaintError(f"{output} is not empty: choose a new folder, so that two sets do not mix")
    mask_set = MaskSet(kind, hidden)
    for index in trange(count, unit="mask", leave=False, disable=None):
        hole = mask_set.draw(np.random.default_rng([seed, index]), height, width)
        with replacing(output / f"{index:06}.png") as file:
            Image.fromarray(hole.view(np.uint8) * np.uint8(255)).save(file, "PNG")
    click.echo(f"wrote {count} {kind} masks to {output}")
