import struct

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms, PngImagePlugin

from partpaint.files.reading import read_picture
from support.commands import python, refusal, succeed

SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def display_p3():
    """sRGB's profile, with Display P3's primaries in place of its own."""
    profile = bytearray(SRGB)
    primaries = {b"rXYZ": (0.5151, 0.2412, -0.001), b"gXYZ": (0.292, 0.6922, 0.0419), b"bXYZ": (0.1571, 0.0666, 0.7841)}
    for tag, values in primaries.items():
        (offset,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, offset + 8, *(round(value * 65536) for value in values))
    return bytes(profile)


def blended(folder, first, second, output="out.png"):
    succeed("blend", folder / first, folder / second, "--gap", 20, "-o", folder / output)
    return read_picture(folder / output)


def test_blend_and_panorama_write_what_python_paints(tmp_path, painter, photo):
    Image.fromarray(photo).save(tmp_path / "a.png")
    succeed("blend", *[tmp_path / "a.png"] * 2, "--gap", 30, "--vertical", "--variations", 2, "-o", tmp_path / "b.png")
    np.testing.assert_array_equal(
        Image.open(tmp_path / "b.seed1.png"), painter.blend(photo, photo, 30, 1, vertical=True)
    )
    succeed("panorama", tmp_path / "a.png", "--width", 200, "--loop", "-o", tmp_path / "c.png")
    np.testing.assert_array_equal(Image.open(tmp_path / "c.png"), painter.panorama(photo, 200, loop=True))


@pytest.mark.parametrize("deep", [False, True])
def test_the_wider_profile_is_kept_and_the_other_picture_keeps_its_colours(tmp_path, photo, deep):
    red = np.full((100, 30, 3), (255, 0, 0), np.uint8)
    cv2.imwrite(tmp_path / "srgb.png", red[..., ::-1] * (np.uint16(257) if deep else np.uint8(1)))
    Image.fromarray(photo).save(tmp_path / "p3.png", icc_profile=display_p3())
    result = blended(tmp_path, "srgb.png", "p3.png")
    levels = result.pixels / (257 if deep else 1)
    assert result.metadata.profile == display_p3()
    np.testing.assert_array_equal(levels[:, 50:], photo)
    assert np.abs(levels[:, :30] - (234, 51, 35)).max() <= 1  # sRGB's red in Display P3


def test_tagged_and_untagged_srgb_and_a_turned_jpeg_are_untouched(tmp_path, photo):
    Image.fromarray(photo).save(tmp_path / "a.png", icc_profile=SRGB)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(photo[..., 0])).save(tmp_path / "b.jpg", exif=exif)
    pixels = blended(tmp_path, "a.png", "b.jpg").pixels
    np.testing.assert_array_equal(pixels[:, :150], photo)
    np.testing.assert_array_equal(pixels[:, 170:, 1], np.rot90(Image.open(tmp_path / "b.jpg"), -1))


def test_cmyk_stays_cmyk_only_beside_cmyk(tmp_path, photo):
    Image.fromarray(photo).convert("CMYK").save(tmp_path / "inks.tif")
    Image.fromarray(photo).save(tmp_path / "rgb.png")
    assert blended(tmp_path, "inks.tif", "inks.tif", "out.tif").pixels.mode == "CMYK"
    np.testing.assert_array_equal(blended(tmp_path, "inks.tif", "rgb.png", "out.tif").pixels[:, :150], photo)


def test_a_coarse_jpeg_does_not_spoil_a_fine_one(tmp_path, photo):
    for quality in (20, 98):
        Image.fromarray(photo).save(tmp_path / f"{quality}.jpg", quality=quality, subsampling=0)
    fine = np.asarray(Image.open(tmp_path / "98.jpg"), int)
    assert np.abs(blended(tmp_path, "20.jpg", "98.jpg", "out.jpg").pixels[:, 170:] - fine).mean() < 3


def test_refusals_name_their_cause_and_write_nothing(tmp_path, photo):
    plain, output, linear = tmp_path / "a.png", tmp_path / "out.png", PngImagePlugin.PngInfo()
    linear.add(b"gAMA", struct.pack(">I", 100000))
    Image.fromarray(photo).save(plain)
    Image.fromarray(photo).save(tmp_path / "linear.png", pnginfo=linear)
    Image.fromarray(photo).save(tmp_path / "damaged.png", icc_profile=SRGB[:60])
    assert "linear.png is HDR or has its own gamma" in refusal("blend", plain, tmp_path / "linear.png", "-o", output)
    assert "colour profiles" in refusal("blend", plain, tmp_path / "damaged.png", "-o", output)
    assert "overwrite the input" in refusal("blend", tmp_path / "linear.png", plain, "-o", plain)
    assert "none.png" in refusal("panorama", plain, tmp_path / "none.png", "--width", 900, "-o", output)
    assert "take 300 pixels" in refusal("panorama", plain, plain, "--width", 200, "-o", output)
    assert "joined canvas" in refusal("blend", plain, plain, "--max-megapixels", 0.02, "-o", output)
    assert "--captioner needs --guided" in refusal("blend", plain, plain, "--captioner", "x", "-o", output)
    assert not output.exists()
    np.testing.assert_array_equal(Image.open(plain), photo)


def test_guidance_names_its_extra(tmp_path, photo):
    Image.fromarray(photo).save(tmp_path / "a.png")
    hide = (
        "import sys; sys.modules.update(dict.fromkeys(['torch', 'diffusers'])); from partpaint.cli import main; main()"
    )
    done = python("-c", hide, "outpaint", tmp_path / "a.png", "--left", 5, "--guided", "-o", tmp_path / "b.png")
    assert "`captions` extra" in done.stderr and len(done.stderr.splitlines()) == 1
