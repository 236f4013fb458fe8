"""`partpaint export`."""

from dataclasses import replace
from pathlib import Path

import click

from partpaint.cli.options import PATH
from partpaint.errors import PartPaintError, needs_extra


@click.command()
@click.argument("checkpoint", type=PATH)
@click.option("-o", "--output", type=PATH, required=True, help="The .onnx to write.")
@click.option("--licence", metavar="TEXT", help="The terms of the weights, recorded in the file.")
@click.option("--int8", is_flag=True, help="Quantise the layers that lose nothing visible by it. Needs --calibrate.")
@click.option("--calibrate", type=PATH, metavar="PHOTOS", help="A folder of photos like those that it will paint.")
def export(checkpoint: Path, output: Path, licence: str | None, int8: bool, calibrate: Path | None) -> None:
    """Export a generator's weights to ONNX, and check the result.

    CHECKPOINT is a run of `partpaint train`, a .safetensors, the authors' g.pth, or an earlier export.
    """
    from partpaint.files.atomic import refuse_to_overwrite, replacing
    from partpaint.model.file import Model

    if int8 != bool(calibrate):
        raise PartPaintError("give --int8 and --calibrate PHOTOS together")
    with needs_extra("train"):
        from partpaint_export.checkpoints import load_generator
        from partpaint_export.int8.quantise import quantise
        from partpaint_export.onnx.convert import to_onnx
        from partpaint_export.onnx.verify import verify
        from partpaint_export.photos.files import list_pictures

    within = (path for folder in (checkpoint, calibrate) if folder for path in folder.rglob("*"))
    refuse_to_overwrite([output], [checkpoint, *(path for path in within if path.suffix != ".onnx")])
    if calibrate:
        list_pictures(calibrate)  # so that a wrong folder is refused at once
    generator = load_generator(checkpoint)
    generator.info = replace(generator.info, licence=licence or generator.info.licence)
    model = Model(output, to_onnx(generator), generator.info)
    outcome = f"within {verify(model, generator):.3f}/255 of PyTorch"
    if calibrate:
        model, layers, decibels, in_a_sky = quantise(model, calibrate)
        verify(model, generator)
        outcome = f"{layers} layers in INT8, which change PSNR by {-decibels:+.2f} dB and a sky by {in_a_sky:.2f}/255"
    with replacing(output) as file:
        size = file.write(model.proto.SerializeToString())
    click.echo(f"wrote {output}: {generator.info.generator}, {size / 1e6:.0f} MB, {outcome}")
