import io

import numpy as np
import pytest
from PIL import Image, ImageOps

from partpaint import VideoStream


def tagged(pixels, orientation, kind="PNG", mode=None):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(pixels).convert(mode).save(file := io.BytesIO(), kind, exif=exif)
    return Image.open(file)


@pytest.mark.parametrize(
    ("orientation", "kind", "mode"),
    [*((n, "JPEG", "RGB") for n in range(1, 9)), (6, "JPEG", "CMYK"), (6, "TIFF", "RGB"), (8, "WEBP", "RGB")],
)
def test_a_pillow_image_is_painted_and_saved_as_it_is_displayed(painter, photo, hole, orientation, kind, mode):
    shown = ImageOps.exif_transpose(tagged(photo, orientation, kind, mode))
    mask = np.asarray(ImageOps.exif_transpose(tagged(hole, orientation)))
    image, expected = tagged(photo, orientation, kind, mode), painter.inpaint(shown, mask)
    for each in (mask, tagged(hole, orientation), *[hole] * (orientation > 4 and kind != "TIFF")):
        painter.inpaint(image, each).save(file := io.BytesIO(), "TIFF")
        np.testing.assert_array_equal(Image.open(file), expected)


def test_every_method_takes_a_pillow_image_as_it_is_displayed(painter, photo):
    image, shown = tagged(np.rot90(photo), 6), Image.fromarray(photo)
    for call in (
        lambda each: painter.outpaint(each, left=8),
        lambda each: painter.blend(each, each, gap=8),
        lambda each: VideoStream(painter).outpaint(each, top=8),
    ):
        np.testing.assert_array_equal(call(image), call(shown))
    assert (image.size, image.getexif()[274]) == ((100, 150), 6)


@pytest.mark.parametrize("exif", [b"Exif\0\0not a TIFF header", b"Exif\0\0II*\0"])
def test_damaged_exif_data_is_passed_over(painter, photo, hole, exif):
    image = Image.fromarray(photo)
    image.info["exif"] = exif
    np.testing.assert_array_equal(painter.inpaint(image, hole), painter.inpaint(photo, hole))
