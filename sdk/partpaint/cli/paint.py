"""`partpaint inpaint` and `partpaint outpaint`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from partpaint.cli import options
from partpaint.cli.guidance import guidance_options
from partpaint.errors import PartPaintError
from partpaint.pictures.limit import MAX_MEGAPIXELS
from partpaint.pictures.sides import Sides, parse_aspect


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
            options.strip_metadata,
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
@options.label
@painting_options
def inpaint(
    image: Path, mask: Path | None, boxes: tuple[tuple[int, int, int, int], ...], grow: int, invert: bool,
    label: int | None, **rest: Any,
) -> None:  # fmt: skip
    """Remove what MASK marks in white from IMAGE.

    IMAGE may be a folder, and MASK one file for all or a folder of masks with the pictures' names.
    With no MASK and no --box, the picture's transparent area is painted.
    """
    from partpaint.cli.runner import paint_files
    from partpaint.pictures.masks import boxes_mask, hole_of
    from partpaint.pictures.picture import Picture
    from partpaint.pictures.pillow import size_of

    if mask and boxes:
        raise PartPaintError("give either a mask or --box, not both")
    if label is not None and not mask:
        raise PartPaintError("--label needs a mask")

    def find_hole(pixels: Any, mask_pixels: Any) -> Any:
        if mask_pixels is None and not boxes:
            return Picture(pixels, rest["max_megapixels"]).hole(None, grow, invert, None)
        shape = boxes_mask(boxes, size_of(pixels)) if boxes else mask_pixels
        return hole_of(shape, size_of(pixels), grow=grow, invert=invert, label=label)

    paint_files(image, mask=mask, label=label, find_hole=find_hole, **rest)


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

    if (aspect is not None) == any((left, right, top, bottom)):
        raise PartPaintError(
            "say how far to extend: give either --aspect, or any of --left, --right, --top and --bottom"
        )
    ratio = None if aspect is None else parse_aspect(aspect)

    def sides(height: int, width: int) -> Sides:
        return Sides(left, right, top, bottom) if ratio is None else Sides.for_aspect(height, width, ratio)

    paint_files(image, sides=sides, **rest)
