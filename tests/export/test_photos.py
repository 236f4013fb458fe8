import numpy as np
import pytest
import tifffile
from PIL import Image

from partpaint import PartPaintError
from partpaint_export.photos.files import list_pictures, read_rgb
from partpaint_export.training import reduced


@pytest.mark.parametrize(
    ("name", "mode", "colour", "expected"),
    [
        ("grey.png", "L", 90, (90, 90, 90)),
        ("clear.png", "RGBA", (9, 200, 9, 0), (255, 255, 255)),
        ("veiled.png", "LA", (0, 51), (204, 204, 204)),
        ("inks.tif", "CMYK", (255, 0, 0, 0), (0, 255, 255)),
        ("deep.png", "I;16", 1001, (1001, 1001, 1001)),
        ("float.tif", "F", 0.2, (13107, 13107, 13107)),
    ],
)
def test_every_kind_of_photo_reads_as_rgb(tmp_path, name, mode, colour, expected):
    Image.new(mode, (5, 4), colour).save(tmp_path / name)
    np.testing.assert_array_equal(read_rgb(tmp_path / name), np.broadcast_to(expected, (4, 5, 3)))


@pytest.mark.parametrize("value", [np.nan, 3000])
def test_a_float_photo_out_of_range_is_not_clipped_silently(tmp_path, value):
    tifffile.imwrite(tmp_path / "heights.tif", np.full((8, 8), value, np.float32))
    with pytest.raises(PartPaintError, match="0 to 1"):
        read_rgb(tmp_path / "heights.tif")


def test_a_list_from_another_machine_picks_photos(tmp_path):
    for name in ("a/1.jpg", "b/1.jpg", "b/2.jpg", "照片 é/3.jpg", "c/4.jpg", "4.jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()

    def listed(text, encoding="utf-8-sig"):
        (tmp_path / "list.txt").write_text(text, encoding)
        return list_pictures(tmp_path, only=tmp_path / "list.txt")

    assert listed("C:\\data\\b\\1.jpg\r\n\r\n./jpg/3.jpg \r\n4.jpg") == ["4.jpg", "b/1.jpg", "照片 é/3.jpg"]
    assert listed("2") == ["b/2.jpg"]
    assert listed('"C:\\My data\\B\\2.JPG"\r\n', "utf-16") == ["b/2.jpg"]
    (tmp_path / "a/3.jpg").touch()
    assert listed("'/Users/me/照片 e\u0301/3.jpg'") == ["照片 é/3.jpg"]
    for text, message in (("1.jpg", "has 2 such"), ("5.jpg", "has no such"), ("\n", "names no photos")):
        with pytest.raises(PartPaintError, match=message):
            listed(text)


def test_a_large_photo_is_decoded_once_until_it_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(reduced, "LEFT_FREE", 0)
    (tmp_path / "cache").mkdir()
    reader, path = reduced.ReducedPhotos(100, tmp_path / "cache"), tmp_path / "large.jpg"
    Image.radial_gradient("L").resize((1500, 1000)).save(path)
    first = reader.read(path)
    assert first.shape == (100, 150, 3)
    with monkeypatch.context() as patch:
        patch.setattr(reduced, "read_rgb", None)
        np.testing.assert_array_equal(reader.read(path), first)
    Image.new("L", (1500, 1000), 255).save(path)
    assert reader.read(path).min() == 255
