"""`partpaint tune`."""

import itertools
import logging
from pathlib import Path

import click

from partpaint.cli import options
from partpaint.errors import PartPaintError


@click.command()
@options.model
@click.option(
    "--size", "sizes", type=options.POSITIVE, multiple=True, metavar="PX",
    help="A window side. Repeatable; every pair of them is tuned.  [default: all that painting uses]",
)  # fmt: skip
@click.option("--batch", "batches", type=options.POSITIVE, multiple=True, default=[1], metavar="N", help="Repeatable.")
@click.option(
    "--rounds", type=options.COUNT, default=2, show_default=True, help="Each tries the tiles next to the best."
)
@options.verbose
def tune(model: Path | None, sizes: tuple[int, ...], batches: tuple[int, ...], rounds: int) -> None:
    """Find the cuda backend's fastest tiles on this GPU, and cache them."""
    from partpaint.backends.cuda import CudaBackend
    from partpaint.model.file import Model

    backend = CudaBackend(Model.load(model))
    for name, given, used in (("--size", sizes, backend.layout.sides), ("--batch", batches, backend.batches)):
        if not set(given) <= set(used):
            raise PartPaintError(f"{name} takes the values that painting uses: {', '.join(map(str, used))}")
    sides = sizes or backend.layout.sides
    for batch, height, width in itertools.product(batches, sides, sides):
        before, after = backend.tune((batch, height, width), rounds)
        click.echo(f"{width}x{height}, batch {batch}: {before:.3f} ms before, {after:.3f} ms now")
        for node, tile in backend.tiles((batch, height, width)).items():
            logging.getLogger("partpaint").info("  %s: %s", node, tile)
