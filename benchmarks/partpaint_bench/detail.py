"""How much fine detail a fill has beside the original that it hides: `python -m partpaint_bench.detail PHOTO...`."""

from pathlib import Path
from unittest import mock

import click
import cv2
import numpy as np

from partpaint import Painter
from partpaint.files.reading import read_picture
from partpaint.framing.frame import Stencil


def disc(height: int, width: int, share: float = 0.1) -> np.ndarray:
    radius = round(np.sqrt(share * height * width / np.pi))
    return cv2.circle(np.zeros((height, width), np.uint8), (width // 2, height * 11 // 20), radius, (1,), -1) > 0


def fine_detail(picture: np.ndarray, hole: np.ndarray) -> float:
    """The deviation, inside the hole, of the picture minus its Gaussian blur of sigma 1.5."""
    values = picture.astype(np.float32)
    inside = cv2.erode(hole.view(np.uint8), np.ones((9, 9), np.uint8)) > 0  # where the blur sees only the fill
    return float((values - cv2.GaussianBlur(values, (0, 0), 1.5))[inside].std())


def plainly_enlarged(painter: Painter, picture: np.ndarray, hole: np.ndarray) -> np.ndarray:
    with mock.patch.object(Stencil, "donors", property(lambda self: None)):
        return np.asarray(painter.inpaint(picture, hole))


@click.command()
@click.argument("photos", type=click.Path(exists=True, dir_okay=False, path_type=Path), nargs=-1, required=True)
def main(photos: tuple[Path, ...]) -> None:
    """Paint a disc of a tenth of each photo, and print its fine detail as a share of the original's."""
    painter = Painter()
    click.echo(f"{'':24}{'size':>12}{'partpaint':>11}{'enlarged':>10}")
    for photo in photos:
        picture = read_picture(photo).pixels
        hole = disc(*picture.shape[:2])
        fills = painter.inpaint(picture, hole), plainly_enlarged(painter, picture, hole)
        ours, plain = (fine_detail(fill, hole) / fine_detail(picture, hole) for fill in fills)
        click.echo(f"{photo.stem[:23]:24}{f'{picture.shape[1]}x{picture.shape[0]}':>12}{ours:11.2f}{plain:10.2f}")


if __name__ == "__main__":
    main()
