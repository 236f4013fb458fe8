"""The formats that can be written, by file name."""

from pathlib import Path

from partpaint.errors import PartPaintError

FORMATS = {
    **dict.fromkeys((".jpg", ".jpeg", ".jpe", ".jfif"), "JPEG"),
    **dict.fromkeys((".tif", ".tiff"), "TIFF"),
    **dict.fromkeys((".heic", ".heif", ".hif"), "HEIF"),
    **{".png": "PNG", ".webp": "WEBP", ".avif": "AVIF", ".bmp": "BMP"},
}


def format_for(path: Path) -> str:
    if path.suffix.lower() not in FORMATS:
        raise PartPaintError(f"cannot write {path}: end its name in .jpg, .png, .webp, .tif, .avif, .heic or .bmp")
    return FORMATS[path.suffix.lower()]
