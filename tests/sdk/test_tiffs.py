import struct
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from partpaint import PartPaintError
from partpaint.files.reading import read_picture
from support.commands import succeed

BOX, INSIDE = ("--box", "50,40,20,20"), np.s_[40:60, 50:70]
HEIGHTS = np.fromfunction(lambda y, x: 1000 + 3 * y + x, (100, 128)).astype(np.float32)


@pytest.fixture(autouse=True)
def _in_own_folder_with_one_painter(tmp_path, monkeypatch, painter):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("partpaint.cli.runner.Painter", lambda *given, **named: painter)


def painted(pixels, **options):
    tifffile.imwrite("in.tif", pixels, **options)
    succeed("inpaint", "in.tif", *BOX, "-o", "out.tif")
    return tifffile.imread("out.tif")


def assert_same_outside(after, before):
    after = after.copy()
    after[INSIDE] = before[INSIDE]
    np.testing.assert_array_equal(after, before, strict=True)


@pytest.mark.parametrize(
    "options", [{}, {"compression": "lzw", "predictor": True}, {"tile": (32, 32), "byteorder": ">"}]
)
def test_planes_are_read_at_full_depth(photo, options):
    deep = photo * np.uint16(256) + 77
    assert_same_outside(painted(np.moveaxis(deep, 2, 0), photometric="rgb", planarconfig="separate", **options), deep)


def test_white_is_zero_is_not_a_negative(photo):
    grey = photo[..., 0] * np.uint16(257)
    painted(65535 - grey, photometric="miniswhite")
    with tifffile.TiffFile("out.tif") as file:
        assert file.pages.first.photometric == tifffile.PHOTOMETRIC.MINISBLACK
    assert_same_outside(cv2.imread("out.tif", cv2.IMREAD_UNCHANGED), grey)


@pytest.mark.parametrize(("colour", "photometric"), [((50000, 30000, 900), "rgb"), ((50000,), "minisblack")])
def test_associated_alpha_is_painted_in_true_colours_and_stays_exact(colour, photometric):
    alpha = np.random.default_rng(0).integers(5000, 65536, (100, 128, 1))
    stored = np.dstack([np.rint(colour * alpha / 65535), alpha]).astype(np.uint16)
    after = painted(stored, photometric=photometric, planarconfig="contig", extrasamples=["assocalpha"])
    assert_same_outside(after, stored)
    assert np.abs(read_picture(Path("out.tif")).pixels[..., :-1].astype(int) - colour).max() < 300


@pytest.mark.parametrize("hidden", [np.nan, -9999, 3e38])
def test_heights_are_painted_in_their_own_units(hidden):
    heights = HEIGHTS.copy()
    heights[INSIDE] = hidden
    after = painted(heights)
    assert_same_outside(after, heights)
    assert np.abs(after - HEIGHTS).max() < 5


def test_missing_heights_stay_missing_and_a_map_keeps_its_place_unless_it_is_extended():
    heights, scale = HEIGHTS.copy(), (30.0, 30.0, 0.0)
    heights[35:45, 44:50], heights[60:63, 60:70] = -32768, np.nan
    after = painted(heights, extratags=[(42113, "s", 0, "-32768"), (33550, "d", 3, scale)])
    assert_same_outside(after, heights)
    assert np.abs(after - HEIGHTS)[INSIDE].max() < 5 and Image.open("out.tif").tag_v2[33550] == scale
    succeed("outpaint", "in.tif", "--left", 8, "-o", "wide.tif")
    wide = tifffile.imread("wide.tif")
    np.testing.assert_array_equal(wide[:, 8:], heights)
    assert np.abs(wide[:, :8] - HEIGHTS[:, :1]).max() < 50 and 33550 not in Image.open("wide.tif").tag_v2


def test_float_colour_above_white_is_painted(photo):
    bright = photo / np.float32(16)
    after = painted(bright, photometric="rgb")
    assert_same_outside(after, bright)
    assert after[INSIDE].mean() == pytest.approx(bright[INSIDE].mean(), rel=0.3)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_tile_far_larger_than_its_picture_is_refused(tmp_path, dtype):
    path = tmp_path / "in.tif"
    tifffile.imwrite(path, np.ones((16, 16), dtype), tile=(512, 512), compression="zlib")
    assert read_picture(path).pixels.sum() == 256
    data = bytearray(path.read_bytes())
    with tifffile.TiffFile(path) as file:
        for name in ("TileWidth", "TileLength"):
            struct.pack_into("<I", data, file.pages.first.tags[name].valueoffset, 8192)
    path.write_bytes(data)
    with pytest.raises(PartPaintError, match="tiles of 8192x8192"):
        read_picture(path)


@pytest.mark.parametrize(
    ("pixels", "options", "message"),
    [
        (np.ones((2, 9, 9), np.uint16), {"photometric": "minisblack"}, "2 pages"),
        (np.ones((9, 9), np.int16), {}, "signed"),
        (np.ones((9, 9, 4), np.uint16), {"photometric": "separated"}, "CMYK"),
        (np.ones((9, 9, 6), np.uint16), {"photometric": "rgb"}, "6 channels"),
    ],
)
def test_other_kinds_are_named(tmp_path, pixels, options, message):
    tifffile.imwrite(tmp_path / "in.tif", pixels, **options)
    with pytest.raises(PartPaintError, match=message):
        read_picture(tmp_path / "in.tif")
