"""`partpaint export`."""

from dataclasses import replace
from pathlib import Path

import click

from partpaint.cli.options import PATH
from partpaint.errors import needs_extra


@click.command()
@click.argument("checkpoint", type=PATH)
@click.option("-o", "--output", type=PATH, required=True, help="The .onnx to write.")
@click.option("--licence", metavar="TEXT", help="The terms of the weights, recorded in the file.")
def export(checkpoint: Path, output: Path, licence: str | None) -> None:
    """Export a generator's weights to ONNX, and check the result.

    CHECKPOINT is a .safetensors, the authors' g.pth, or an earlier export.
    """
    from partpaint.files.atomic import refuse_to_overwrite, replacing

    with needs_extra("train"):
        from partpaint_export.checkpoints import load_generator
        from partpaint_export.onnx.convert import to_onnx
        from partpaint_export.onnx.verify import verify

    refuse_to_overwrite([output], [checkpoint])
    generator = load_generator(checkpoint)
    generator.info = replace(generator.info, licence=licence or generator.info.licence)
    model = to_onnx(generator)
    error = verify(model, generator)
    with replacing(output) as file:
        size = file.write(model.SerializeToString())
    click.echo(f"wrote {output}: {generator.info.generator}, {size / 1e6:.0f} MB, within {error:.3f}/255 of PyTorch")
