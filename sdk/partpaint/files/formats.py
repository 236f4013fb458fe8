"""The formats that can be written, by file name, and the largest picture that each holds."""

from pathlib import Path

from partpaint.errors import PartPaintError

FORMATS = {
    **dict.fromkeys((".jpg", ".jpeg", ".jpe", ".jfif"), "JPEG"),
    **dict.fromkeys((".tif", ".tiff"), "TIFF"),
    **dict.fromkeys((".heic", ".heif", ".hif"), "HEIF"),
    **{".png": "PNG", ".webp": "WEBP", ".avif": "AVIF", ".bmp": "BMP"},
}
ALL_FORMATS = FORMATS | {".gif": "GIF"}  # with the one that cannot hold a photo's colours
LONGEST_SIDES = {"JPEG": 65500, "WEBP": 16383, "GIF": 65535, "HEIF": 65528, "AVIF": 32768}  # that decoders take


class Unsupported(Exception):
    """A sound file of a kind that cannot be painted faithfully."""


def format_for(path: Path) -> str:
    if path.suffix.lower() not in ALL_FORMATS:
        raise PartPaintError(
            f"cannot write {path}: end its name in .jpg, .png, .webp, .tif, .avif, .heic, .bmp or .gif"
        )
    return ALL_FORMATS[path.suffix.lower()]


def check_sides(name: str, kind: str, *sides: int) -> None:
    if kind in LONGEST_SIDES and max(sides) > LONGEST_SIDES[kind]:
        raise PartPaintError(
            f"cannot write {name}: a side would have {max(sides)} pixels, "
            f"and {kind} holds at most {LONGEST_SIDES[kind]}; write a .png or .tif"
        )
