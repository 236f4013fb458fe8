"""`partpaint blend` and `partpaint panorama`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from partpaint.cli import options
from partpaint.cli.paint import painting_options

if TYPE_CHECKING:
    from partpaint import Painter


@click.command()
@click.argument("first", type=options.PATH)
@click.argument("second", type=options.PATH)
@click.option("--gap", type=options.COUNT, default=256, metavar="PX", help="How much to paint.  [default: 256]")
@click.option("--vertical", is_flag=True, help="Put SECOND below FIRST, not to its right.")
@painting_options
def blend(first: Path, second: Path, gap: int, vertical: bool, **rest: Any) -> None:
    """Join two pictures with a painted gap.

    The shorter picture is centred, and extended to the other's height.
    """
    from partpaint.cli.runner import join_files

    def join(painter: "Painter", pictures: list[Any], seed: int, **guidance: Any) -> Any:
        return painter.blend(pictures[0], pictures[1], gap, seed, vertical=vertical, **guidance)

    def length(sizes: list[tuple[int, int]]) -> int:
        return gap + sum(size[0 if vertical else 1] for size in sizes)

    join_files([first, second], join, length, **rest)


@click.command()
@click.argument("photos", type=options.PATH, nargs=-1, required=True)
@click.option("--width", type=click.IntRange(min=1), required=True, metavar="PX", help="Of the whole strip.")
@click.option("--loop", is_flag=True, help="Make the right end continue into the left.")
@painting_options
def panorama(photos: tuple[Path, ...], width: int, loop: bool, **rest: Any) -> None:
    """Spread PHOTOS over a wide strip, and paint the rest.

    One photo lies in the middle. Several lie from left to right, with equal gaps.
    """
    from partpaint.cli.runner import join_files

    def join(painter: "Painter", pictures: list[Any], seed: int, **guidance: Any) -> Any:
        return painter.panorama(pictures, width, seed, loop=loop, **guidance)

    join_files(list(photos), join, lambda sizes: width, **rest)
