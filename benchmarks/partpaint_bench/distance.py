"""Contrast, detail and repetition against distance from a photo: `python -m partpaint_bench.distance PHOTOS...`."""

import itertools
from pathlib import Path

import click
import cv2
import numpy as np

from partpaint import Painter
from partpaint.files.reading import read_picture
from partpaint.pictures.kinds import as_rgb8
from partpaint_bench.detail import fine_detail

WIDTHS = 4
SMALL = 128  # the height at which contrast and repeats are judged, so that noise counts for little
STRETCHES = (0.7, 0.84, 1, 1.19, 1.41)  # tried when a repeat is looked for, since scenery is stretched too
SHARES = (1, 0.25)  # of the height, for its tiles
FLAT = 1.0  # levels: a tile with less contrast cannot be seen to repeat


def _small(picture: np.ndarray) -> np.ndarray:
    grey = np.atleast_3d(picture).mean(2, dtype=np.float32)
    return cv2.resize(grey, (round(grey.shape[1] * SMALL / len(grey)), SMALL), interpolation=cv2.INTER_AREA)


def _along_rows(small: np.ndarray) -> np.ndarray:
    return small - cv2.blur(small, (SMALL // 4 + 1, 1))


def contrast(picture: np.ndarray) -> float:
    """Along the rows only, since a wash of sky over ground has plenty from top to bottom."""
    return float(np.abs(_along_rows(_small(picture))).mean())


def detail(picture: np.ndarray) -> float:
    return fine_detail(picture, np.ones(picture.shape[:2], bool))


def structure(picture: np.ndarray) -> float:
    """How far the finest gradients near each pixel run one way, as they do along an edge. In noise they do not."""
    grey = np.atleast_3d(picture).mean(2, dtype=np.float32)
    down, across = np.gradient(grey - cv2.GaussianBlur(grey, (0, 0), 1.5))
    dd, aa, da = (cv2.GaussianBlur(each, (0, 0), 2) for each in (down * down, across * across, down * across))
    return float(np.hypot(dd - aa, 2 * da).sum() / ((dd + aa).sum() + 1e-9))


def repetition(strip: np.ndarray, share: float) -> float:
    """The median tile's best likeness to another place, however mirrored or stretched. Tiles are `share` high."""
    small, side, likeness = _along_rows(_small(strip)), round(share * SMALL), []
    sizes = {(round(side * wide), min(round(side * tall), SMALL)) for wide in STRETCHES for tall in STRETCHES[1:-1]}
    for top in range(0, SMALL - side + 1, side):
        band = small[max(top - SMALL // 8, 0) : top + side + SMALL // 8]
        for left in range(0, small.shape[1] - side + 1, side):
            if (tile := small[top : top + side, left : left + side]).std() <= FLAT:
                continue
            best = 0
            for size, facing in itertools.product(sizes, (1, -1)):
                scores = cv2.matchTemplate(band, cv2.resize(tile[:, ::facing], size), cv2.TM_CCOEFF_NORMED)
                own = left + (side - size[0]) // 2
                scores[:, max(own - side // 2, 0) : own + side // 2] = 0
                best = max(best, scores.max())
            likeness.append(best)
    return float(np.median(likeness or [0]))


def against_distance(strip: np.ndarray, width: int) -> dict[str, list[float]]:
    """For each picture-width to the right of the photo: ratios to the photo's own, and the drift in levels."""
    photo, *bands = np.split(strip, strip.shape[1] // width, 1)
    ratios = {each.__name__: [each(band) / each(photo) for band in bands] for each in (contrast, detail, structure)}
    return ratios | {"drift": [float(np.abs(band.mean((0, 1)) - photo.mean((0, 1))).max()) for band in bands]}


@click.command()
@click.argument("photos", type=click.Path(path_type=Path), nargs=-1, required=True)
@click.option("--height", default=512, help="Each photo is scaled to this height.")
def main(photos: tuple[Path, ...], height: int) -> None:
    """Extend each photo to the right by four of its widths, and print the median and range over the photos."""
    results, repeats, originals = [], [], []
    with Painter() as painter:
        for path in photos:
            photo = as_rgb8(read_picture(path).pixels)
            width = round(photo.shape[1] * height / len(photo))
            strip = painter.outpaint(
                cv2.resize(photo, (width, height), interpolation=cv2.INTER_AREA), right=WIDTHS * width
            )
            results.append(against_distance(strip, width))
            repeats.append([repetition(strip, share) for share in SHARES])
            originals.append(strip[:, :width].copy())
            print(
                path.name,
                *(f"{name} {np.round(values, 2)}" for name, values in results[-1].items()),
                np.round(repeats[-1], 2),
            )

    def summary(values: np.ndarray) -> str:
        return " | ".join(f"{np.median(each):.2f} ({each.min():.2f} to {each.max():.2f})" for each in values.T)

    for name in results[0]:
        print(f"{name} | {summary(np.array([result[name] for result in results]))}")
    held = sum(all(0.7 <= result[name][2] <= 1.3 for name in ("contrast", "detail")) for result in results)
    print(f"{held} of {len(results)} keep both contrast and detail within 30% in the third width")
    print(f"repetition of whole heights and of quarters | {summary(np.array(repeats))}")
    if unrelated := list(zip(*[iter(originals)] * (WIDTHS + 1), strict=False)):
        floors = [[repetition(np.hstack(row), share) for share in SHARES] for row in unrelated]
        print(f"the same for unrelated photos side by side | {summary(np.array(floors))}")


if __name__ == "__main__":
    main()
