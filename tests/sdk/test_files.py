import base64
import io
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageCms, ImageFile, ImageOps, JpegImagePlugin, PngImagePlugin
from PIL.ExifTags import IFD, Base

from partpaint import PartPaintError
from partpaint.files.reading import read_picture
from partpaint.files.writing import write_picture
from support.commands import refusal, succeed

pillow_heif.register_heif_opener()
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
BOX, INSIDE = ("--box", "20,10,8,8"), np.s_[10:18, 20:28]
SECRET = bytes(range(256)) * 2  # stands for a preview of the unpainted picture
XMP = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<rdf:Description xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmlns:g="urn:g" xmp:Label="Harbour é">'
    f"<xmp:Thumbnails><g:image>{base64.b64encode(SECRET).decode()}</g:image></xmp:Thumbnails>"
    "</rdf:Description></rdf:RDF></x:xmpmeta>"
).encode()


def inpaint(source, suffix=None):
    output = source.with_name("out" + (suffix or source.suffix))
    succeed("inpaint", source, *BOX, "-o", output, "--backend", "cpu")
    return output


def outside(pixels):
    pixels = np.array(pixels)
    pixels[INSIDE] = 0
    return pixels


def camera_exif(orientation=1):
    exif = Image.Exif()
    exif.update({Base.Make: "Maker", Base.Copyright: "Nobody", Base.Orientation: orientation})
    exif[IFD.Exif] = {Base.DateTimeOriginal: "2020:01:02 03:04:05", Base.MakerNote: SECRET}
    exif[IFD.GPSInfo] = {1: "N"}
    return exif


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif", ".avif", ".heic"])
def test_the_format_profile_and_metadata_are_kept_but_no_preview(tmp_path, photo, suffix):
    source, exif, text = tmp_path / f"in{suffix}", camera_exif(), PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", XMP.decode())
    if suffix == ".tif":
        exif[700] = XMP
    Image.fromarray(photo).save(source, icc_profile=PROFILE, exif=exif.tobytes(), xmp=XMP, pnginfo=text)
    assert SECRET in source.read_bytes()
    output = inpaint(source)
    with Image.open(source) as before, Image.open(output) as after:
        exif = after.getexif()
        assert (after.format, after.info["icc_profile"]) == (before.format, PROFILE)
        assert (exif[Base.Make], exif[Base.Copyright], exif.get_ifd(IFD.GPSInfo)[1]) == ("Maker", "Nobody", "N")
        assert exif.get_ifd(IFD.Exif)[Base.DateTimeOriginal] == "2020:01:02 03:04:05"
        assert "Harbour é".encode() in after.info["xmp"] and b"Thumbnails" not in after.info["xmp"]
        assert np.abs(outside(after).astype(int) - outside(before)).mean() <= (0 if suffix in (".png", ".tif") else 2.5)
    assert SECRET not in output.read_bytes()


def test_a_jpegs_thumbnails_and_second_picture_are_dropped(tmp_path, photo):
    thumbnail = io.BytesIO()
    Image.fromarray(photo).reduce(4).save(thumbnail, "JPEG")
    thumbnail = thumbnail.getvalue()
    first = struct.pack("<HHHI4sI", 1, Base.Make, 2, 4, b"Cam", 26)
    second = struct.pack("<H" + "HHII" * 2 + "I", 2, 0x201, 4, 1, 56, 0x202, 4, 1, len(thumbnail), 0)
    resources = b"".join(
        struct.pack(">4sHHI", b"8BIM", code, 0, len(body)) + body
        for code, body in ((0x0404, b"\x1c\x02\x78\x00\x05title"), (0x040C, thumbnail + b"\0" * (len(thumbnail) % 2)))
    )
    photoshop = struct.pack(">HH", 0xFFED, len(resources) + 16) + b"Photoshop 3.0\0" + resources
    image, exif = Image.fromarray(photo), b"Exif\0\0II*\0\x08\0\0\0" + first + second + thumbnail
    image.save(tmp_path / "a.jpg", exif=exif, extra=photoshop)
    image.save(tmp_path / "b.jpg", "MPO", save_all=True, append_images=[image.reduce(2)])
    for name, kept in (("a.jpg", b"\x05title"), ("b.jpg", b"")):
        assert (tmp_path / name).read_bytes().count(b"\xff\xd8\xff") > 1
        written = inpaint(tmp_path / name).read_bytes()
        assert written.count(b"\xff\xd8\xff") == 1 and kept in written


@pytest.mark.parametrize(("quality", "subsampling"), [(60, 2), (97, 0)])
def test_a_jpeg_keeps_its_quality(tmp_path, photo, quality, subsampling):
    Image.fromarray(photo).save(tmp_path / "in.jpg", quality=quality, subsampling=subsampling)
    with Image.open(tmp_path / "in.jpg") as before, Image.open(inpaint(tmp_path / "in.jpg")) as after:
        assert list(after.quantization.values())[:2] == list(before.quantization.values())
        assert JpegImagePlugin.get_sampling(after) == subsampling


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".avif", ".heic"])
def test_the_picture_is_read_as_it_is_displayed(tmp_path, photo, orientation, suffix):
    Image.fromarray(photo[:48, :64]).save(tmp_path / f"in{suffix}", exif=camera_exif(orientation).tobytes())
    stored = Image.fromarray(photo[:48, :64])
    stored.getexif()[Base.Orientation] = orientation
    assert (
        np.abs(read_picture(tmp_path / f"in{suffix}").pixels.astype(int) - ImageOps.exif_transpose(stored)).mean() < 6
    )


def test_the_displayed_spot_is_painted_and_the_output_is_upright(tmp_path):
    displayed, mask = np.full((64, 48, 3), 60, np.uint8), np.zeros((64, 48), np.uint8)
    displayed[8:16, 32:40], mask[4:20, 28:44] = 255, 255
    Image.fromarray(np.rot90(displayed)).save(tmp_path / "in.jpg", exif=camera_exif(6), quality=95)
    Image.fromarray(mask).save(tmp_path / "mask.png")
    succeed("inpaint", tmp_path / "in.jpg", tmp_path / "mask.png", "-o", tmp_path / "out.jpg")
    with Image.open(tmp_path / "out.jpg") as image:
        assert image.size == (48, 64) and Base.Orientation not in image.getexif() and np.max(image) < 70


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_sixteen_bits_stay_exact(tmp_path, suffix, channels):
    picture = np.full((40, 60, channels), (50001, 50001, 300, 65535)[:channels], np.uint16).squeeze()
    picture[0, 59] -= 7
    cv2.imwrite(str(tmp_path / f"in{suffix}"), picture)
    painted = cv2.imread(str(inpaint(tmp_path / f"in{suffix}")), cv2.IMREAD_UNCHANGED)
    np.testing.assert_array_equal(outside(painted), outside(picture), strict=True)
    assert np.abs(painted.astype(int) - picture).max() <= 20


@pytest.mark.parametrize("orientation", [1, 3, 6, 7])
def test_a_deep_tiff_keeps_its_profile_in_either_format_and_is_turned_upright(tmp_path, photo, orientation):
    deep = photo * np.uint16(256) + 77
    tifffile.imwrite(tmp_path / "in.tif", deep, iccprofile=PROFILE, extratags=[(274, "H", 1, orientation, True)])
    expected = {1: deep, 3: deep[::-1, ::-1], 6: np.rot90(deep, -1), 7: np.rot90(deep, -1)[::-1]}[orientation]
    for suffix in (".tif", ".png"):
        output = inpaint(tmp_path / "in.tif", suffix)
        np.testing.assert_array_equal(
            outside(cv2.imread(str(output), cv2.IMREAD_UNCHANGED)[..., ::-1]), outside(expected)
        )
        with Image.open(output) as image:
            assert image.info["icc_profile"] == PROFILE


@pytest.mark.parametrize("suffix", [".avif", ".heic"])
def test_ten_bits_stay_ten_bits(tmp_path, photo, suffix):
    source = tmp_path / f"in{suffix}"
    if suffix == ".avif":
        cv2.imwrite(
            str(source), photo[..., ::-1] * np.uint16(4), [cv2.IMWRITE_AVIF_DEPTH, 10, cv2.IMWRITE_AVIF_QUALITY, 99]
        )
    else:
        pillow_heif.from_bytes("RGB;16", (150, 100), (photo * np.uint16(257)).tobytes()).save(source, quality=90)
    result = read_picture(inpaint(source))
    assert result.encoding["bits"] == 10 and result.pixels.dtype == np.uint16
    assert np.abs(outside(result.pixels) / 257 - outside(photo)).mean() < 4


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [("L", ".png"), ("LA", ".png"), ("P", ".png"), ("RGBA", ".png"), ("RGBA", ".webp"), ("RGB", ".bmp")]
    + [(mode, ".tif") for mode in ("CMYK", "RGBA", "LA", "L", "F")],
)
def test_lossless_files_keep_every_other_pixel(tmp_path, photo, mode, suffix):
    image = Image.fromarray(np.dstack([photo, photo[..., 0] // 8 * 8])).convert(mode) if "A" in mode else None
    image = image or (
        Image.fromarray(photo[..., 0] / np.float32(255)) if mode == "F" else Image.fromarray(photo).convert(mode)
    )
    image.save(tmp_path / f"in{suffix}", lossless=True, exact=True)
    with Image.open(inpaint(tmp_path / f"in{suffix}")) as after:
        assert after.mode == ("RGB" if mode == "P" else mode)
        np.testing.assert_array_equal(outside(after), outside(image.convert(after.mode)))


def test_a_cmyk_jpeg_stays_cmyk_or_becomes_rgb(tmp_path, photo):
    Image.fromarray(photo).convert("CMYK").save(tmp_path / "in.jpg", quality=95)
    for suffix, mode in ((".jpg", "CMYK"), (".png", "RGB")):
        with Image.open(inpaint(tmp_path / "in.jpg", suffix)) as after:
            assert after.mode == mode and np.abs(outside(after.convert("RGB")).astype(int) - outside(photo)).mean() < 3


def test_transparency_is_not_dropped_silently(tmp_path, photo):
    Image.fromarray(np.dstack([photo, photo[..., 0]])).save(tmp_path / "in.png")
    assert "no transparency" in refusal("inpaint", tmp_path / "in.png", *BOX, "-o", tmp_path / "out.jpg")


def test_an_animation_is_refused(tmp_path, photo):
    Image.fromarray(photo).save(tmp_path / "in.webp", save_all=True, append_images=[Image.fromarray(~photo)])
    assert "2 frames" in refusal("inpaint", tmp_path / "in.webp", *BOX, "-o", tmp_path / "out.png")


def test_a_rare_jpeg_is_refused_by_its_kind(tmp_path, photo):
    data = bytearray(cv2.imencode(".jpg", photo)[1])
    data[data.index(b"\xff\xc0") + 4] = 12
    (tmp_path / "in.jpg").write_bytes(data)
    assert "(12-bit)" in refusal("inpaint", tmp_path / "in.jpg", *BOX, "-o", tmp_path / "out.png")


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_needs_all_its_pixels_but_no_end_marker(tmp_path, photo, options):
    path = tmp_path / "in.jpg"
    Image.fromarray(photo).save(path, quality=92, **options)
    whole, expected = path.read_bytes(), read_picture(path).pixels
    for trailer in (b"", b"\0\0\0\x18ftypmp42\xff\x19" + bytes(range(256)) + b"SEFT"):
        path.write_bytes(whole[:-2] + trailer)
        np.testing.assert_array_equal(read_picture(path).pixels, expected)
    last_marker = max(whole.rfind(marker) for marker in (b"\xff\xc4", b"\xff\xd4"))  # before a scan, or a restart
    for cut in (whole[:-12], whole[: len(whole) // 2], whole[:last_marker], whole[:-900] + bytes(900)):
        path.write_bytes(cut)
        with pytest.raises(PartPaintError, match="cannot read"):
            read_picture(path)


def test_a_detailed_progressive_jpeg_is_written(tmp_path):
    noise, block = np.random.default_rng(0).integers(0, 256, (400, 400, 3), np.uint8), ImageFile.MAXBLOCK
    settings = {
        cv2.IMWRITE_JPEG_QUALITY: 100,
        cv2.IMWRITE_JPEG_PROGRESSIVE: 1,
        cv2.IMWRITE_JPEG_SAMPLING_FACTOR: 0x111111,
    }
    cv2.imwrite(str(tmp_path / "in.jpg"), noise, [number for pair in settings.items() for number in pair])
    with Image.open(inpaint(tmp_path / "in.jpg")) as after:
        assert after.info["progressive"] and np.abs(outside(after).astype(int) - outside(noise[..., ::-1])).mean() < 1
    assert block == ImageFile.MAXBLOCK


@pytest.mark.parametrize("share", [0.5, 0.9])
def test_a_tiled_heic_that_is_cut_short_is_refused(tmp_path, photo, share):
    Image.fromarray(photo).save(tmp_path / "in.heic", tile_size=64, quality=90)
    whole = (tmp_path / "in.heic").read_bytes()
    (tmp_path / "in.heic").write_bytes(whole[: int(share * len(whole))])
    assert "cut short" in refusal("inpaint", tmp_path / "in.heic", *BOX, "-o", tmp_path / "out.png")


def test_heifs_keep_their_own_chroma_depth_and_colour_tags_side_by_side(tmp_path, photo):
    def round_trip(bits, chroma):
        path, tags = tmp_path / f"{bits}-{chroma}.heic", {"color_primaries": 9, "transfer_characteristics": 18}
        heif = pillow_heif.from_bytes("RGB;16", (64, 64), (photo[:64, :64] * np.uint16(257)).tobytes())
        heif.save(path, bit_depth=bits, chroma=chroma, **tags)
        picture = read_picture(path)
        write_picture(path, picture.pixels, picture)
        info = pillow_heif.open_heif(path).info
        assert (info["bit_depth"], info["chroma"]) == (bits, chroma) and tags.items() <= info["nclx_profile"].items()

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(round_trip, (10, 12, 12), (422, 444, 420)))
    assert not pillow_heif.options.SAVE_HDR_TO_12_BIT and pillow_heif.options.THUMBNAILS


def test_an_avif_keeps_its_full_chroma(tmp_path):
    stripes = np.tile(np.array([[255, 0, 0], [0, 0, 255]], np.uint8), (32, 24, 1))
    Image.fromarray(stripes).save(tmp_path / "in.avif", subsampling="4:4:4", quality=95)
    with Image.open(inpaint(tmp_path / "in.avif")) as after:
        assert np.abs(outside(after).astype(int) - outside(stripes)).mean() < 5


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".avif", ".gif"])
def test_pillows_size_guard_neither_stops_a_picture_nor_changes(tmp_path, photo, monkeypatch, suffix):
    Image.fromarray(photo).save(tmp_path / f"in{suffix}")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert read_picture(tmp_path / f"in{suffix}").pixels.shape == photo.shape and Image.MAX_IMAGE_PIXELS == 100


@pytest.mark.parametrize("colours", [16, 256])
@pytest.mark.parametrize("options", [{}, {"transparency": 3}])
def test_a_gif_keeps_every_other_pixel(tmp_path, photo, colours, options):
    Image.fromarray(photo).quantize(colours).save(tmp_path / "in.gif", **options)
    paths = tmp_path / "in.gif", inpaint(tmp_path / "in.gif", ".png"), inpaint(tmp_path / "in.gif")
    before, exact, after = (np.array(Image.open(path).convert("RGBA"), int) for path in paths)
    np.testing.assert_array_equal(outside(after * after[..., 3:]), outside(before * before[..., 3:]))
    assert np.abs(after - exact)[INSIDE].mean() < 3


def test_a_photo_becomes_a_gif(tmp_path, photo):
    Image.fromarray(photo).save(tmp_path / "in.png")
    with Image.open(inpaint(tmp_path / "in.png", ".gif")) as after:
        assert after.format == "GIF" and np.abs(outside(after.convert("RGB")).astype(int) - outside(photo)).mean() < 3


def test_a_picture_past_the_limit_is_refused_from_its_header(tmp_path, photo):
    data = bytearray(cv2.imencode(".png", photo)[1])
    (tmp_path / "small.png").write_bytes(data)
    data[16:24] = struct.pack(">II", 20000, 20000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "huge.png").write_bytes(data)
    assert "20000x20000, past the limit of 250" in refusal(
        "inpaint", tmp_path / "huge.png", *BOX, "-o", tmp_path / "o.png"
    )
    assert "limit of 0.01" in refusal(
        "inpaint", tmp_path / "small.png", *BOX, "-o", tmp_path / "o.png", "--max-megapixels", 0.01
    )
    assert "extended canvas" in refusal(
        "outpaint", tmp_path / "huge.png", "--top", 9000, "-o", tmp_path / "o.png", "--max-megapixels", 500
    )
