"""`partpaint build`."""

from pathlib import Path

import click

from partpaint.cli import options
from partpaint.errors import PartPaintError


@click.command()
@click.argument("model", type=options.PATH, required=False)
@click.option("-o", "--output", type=options.PATH, required=True, help="The .engine to write.")
@click.option("--sizes", type=options.Span(), help="Window sides, in multiples of 64.  [default: 128:512]")
@click.option("--batches", type=options.Span(), default="1:4", show_default=True)
@click.option("--precision", type=click.Choice(["float16", "float32"]), default="float16", show_default=True)
@click.option(
    "--plugin/--no-plugin", default=None,
    help="Without the plugin, trtexec and C++ can load the engine.  [default: with it, except on TensorRT-RTX]",
)  # fmt: skip
@options.verbose
def build(
    model: Path | None, output: Path, sizes: tuple[int, int] | None, batches: tuple[int, int], precision: str,
    plugin: bool | None,
) -> None:  # fmt: skip
    """Build a TensorRT engine from MODEL, or from the bundled model."""
    from partpaint.backends import ENGINE_SUFFIXES
    from partpaint.backends.engine_options import EngineOptions
    from partpaint.files.atomic import refuse_to_overwrite, replacing
    from partpaint.model.file import Model

    refuse_to_overwrite([output], [model])
    if output.suffix.lower() not in ENGINE_SUFFIXES:
        raise PartPaintError(f"cannot write {output}: end its name in {' or '.join(ENGINE_SUFFIXES)}")
    loaded, chosen = Model.load(model), EngineOptions(sizes, batches, precision == "float16", plugin)
    with replacing(output) as file:  # opened first, so that a bad path does not waste a build
        size = file.write(chosen.build(loaded))
    click.echo(
        f"wrote {output}: {size / 1e6:.0f} MB, {precision}, {'with' if chosen.uses_plugin() else 'without'} the plugin"
    )
    if model and model.resolve().parent != output.resolve().parent:
        click.echo(f"Keep {model.name} in the same folder: Painter checks the engine against it.")
