"""`partpaint inpaint` and `partpaint outpaint`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from partpaint.cli import options
from partpaint.cli.guidance import guidance_options
from partpaint.errors import PartPaintError
from partpaint.pictures.limit import MAX_MEGAPIXELS
from partpaint.pictures.sides import Sides, parse_aspect

if TYPE_CHECKING:
    from partpaint import Painter


def painting_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(
        (
            click.option("-o", "--output", type=options.PATH, required=True, help="A file, or a folder."),
            options.seed,
            click.option(
                "--variations", type=click.IntRange(1, 1000), default=1, metavar="N",
                help="Write N fills, from seeds in turn, as NAME.seedK.EXT.",
            ),
            click.option("--skip-existing", is_flag=True, help="Leave outputs that are already there."),
            options.model,
            options.backend,
            click.option(
                "--max-megapixels", type=click.FloatRange(0, min_open=True), default=MAX_MEGAPIXELS, metavar="N",
                help=f"Refuse larger pictures.  [default: {MAX_MEGAPIXELS:g}]",
            ),
            options.verbose,
            guidance_options,
        )
    ):  # fmt: skip
        command = option(command)
    return command


@click.command()
@click.argument("image", type=options.PATH)
@click.argument("mask", type=options.PATH, required=False)
@options.boxes
@click.option(
    "--grow", type=options.COUNT, default=0, metavar="PX", help="Widen the hole, to take an object's rim too."
)
@click.option("--invert", is_flag=True, help="Paint where the mask is black.")
@painting_options
def inpaint(
    image: Path, mask: Path | None, boxes: tuple[tuple[int, int, int, int], ...], grow: int, invert: bool, **rest: Any
) -> None:
    """Remove what MASK marks in white from IMAGE.

    IMAGE may be a folder, and MASK one file for all or a folder of masks with the pictures' names.
    With no MASK and no --box, the picture's transparent area is painted.
    """
    import numpy as np

    from partpaint.cli.runner import paint_files
    from partpaint.pictures.masks import boxes_mask, hole_of
    from partpaint.pictures.pillow import size_of

    if mask and boxes:
        raise PartPaintError("give either a mask or --box, not both")

    def paint(painter: "Painter", pixels: Any, mask_pixels: Any, seed: int, last_use: bool, **guidance: Any) -> Any:
        if boxes:
            mask_pixels = boxes_mask(boxes, size_of(pixels))
        hole = None if mask_pixels is None else hole_of(mask_pixels, size_of(pixels), invert=invert)
        if hole is not None and not hole.any():
            return None
        out = pixels if last_use and isinstance(pixels, np.ndarray) else None
        return painter.inpaint(pixels, hole, seed, grow, invert=invert and hole is None, out=out, **guidance)

    paint_files(image, mask, paint, **rest)


@click.command()
@click.argument("image", type=options.PATH)
@click.option("--left", type=options.COUNT, default=0, metavar="PX")
@click.option("--right", type=options.COUNT, default=0, metavar="PX")
@click.option("--top", type=options.COUNT, default=0, metavar="PX")
@click.option("--bottom", type=options.COUNT, default=0, metavar="PX")
@click.option("--aspect", metavar="W:H", help="Extend evenly to these proportions, such as 16:9.")
@painting_options
def outpaint(image: Path, left: int, right: int, top: int, bottom: int, aspect: str | None, **rest: Any) -> None:
    """Extend IMAGE, or every picture in a folder, past its edges."""
    from partpaint.cli.runner import paint_files
    from partpaint.pictures.pillow import size_of

    if (aspect is not None) == any((left, right, top, bottom)):
        raise PartPaintError(
            "say how far to extend: give either --aspect, or any of --left, --right, --top and --bottom"
        )
    ratio = None if aspect is None else parse_aspect(aspect)

    def paint(painter: "Painter", pixels: Any, mask_pixels: Any, seed: int, last_use: bool, **guidance: Any) -> Any:
        extension = sides(*size_of(pixels))
        return painter.outpaint(pixels, *extension, seed, **guidance) if any(extension) else None

    def sides(height: int, width: int) -> Sides:
        return Sides(left, right, top, bottom) if ratio is None else Sides.for_aspect(height, width, ratio)

    paint_files(image, None, paint, sides=sides, **rest)
