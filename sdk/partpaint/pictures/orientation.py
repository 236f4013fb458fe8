"""Turns a Pillow image the way up that its EXIF orientation says it is displayed."""

import struct

from PIL import Image
from PIL.ExifTags import Base

# Pillow's `exif_transpose` also rewrites the EXIF data, and fails if that is damaged.
TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def turn_of(image: Image.Image) -> Image.Transpose | None:
    image.load()  # which turns a TIFF, and drops its tag
    try:
        return TURNS.get(image.getexif().get(Base.Orientation, 1))
    except (SyntaxError, ValueError, struct.error):  # viewers pass over damaged EXIF data too
        return None


def upright(image: Image.Image) -> Image.Image:
    """The image itself, or a turned copy without the EXIF and XMP data that would have it turned again."""
    if (turn := turn_of(image)) is None:
        return image
    turned = image.transpose(turn)
    for key in ("exif", "Raw profile type exif", "xmp", "XML:com.adobe.xmp"):
        turned.info.pop(key, None)
    return turned
