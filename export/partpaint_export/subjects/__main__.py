from pathlib import Path

import click
import numpy as np

from partpaint.cli.options import PATH
from partpaint.files.atomic import refuse_to_overwrite, replacing
from partpaint.pictures.kinds import as_rgb8
from partpaint_export.photos.files import list_pictures, name_hash, read_rgb, resize
from partpaint_export.subjects.student import to_onnx, train
from partpaint_export.subjects.teacher import SIDE, label


@click.command()
@click.argument("folder", metavar="PHOTOS", type=PATH)
@click.option("-o", "--output", type=PATH, required=True, help="The .onnx to write.")
@click.option("--steps", type=click.IntRange(40), default=4000, show_default=True)
def main(folder: Path, output: Path, steps: int) -> None:
    """Train the subject finder. PHOTOS needs no labels: give it landscapes, and as many photos of people and things."""
    paths = [folder / name for name in sorted(list_pictures(folder), key=name_hash)]
    refuse_to_overwrite([output], paths)
    with replacing(output) as file:
        photos = np.stack([as_rgb8(resize(read_rgb(path), SIDE, SIDE)) for path in paths])
        file.write(to_onnx(train(photos, label(photos), steps)).SerializeToString())


if __name__ == "__main__":
    main()
