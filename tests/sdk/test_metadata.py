"""What is written is read back with Pillow and tifffile, and searched as bytes."""

import base64
import io
import struct
import textwrap
import tracemalloc

import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageCms, PngImagePlugin
from PIL.ExifTags import IFD, Base
from PIL.TiffImagePlugin import IFDRational

from partpaint.files.metadata.values import is_harmless
from partpaint.files.reading import read_picture
from partpaint.files.writing import write_picture
from support.commands import succeed

pillow_heif.register_heif_opener()
IMAGE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (32, 48, 3), np.uint8))
PROSE = "Zoë's boats lie in the harbour at 6 o'clock, and 12 gulls sit on the quay. " * 20
KEYWORD = b"\x1c\x02\x19\x00\x05boats"


def encoded(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


PREVIEW = encoded(IMAGE, "JPEG")
BASE64 = base64.b64encode(PREVIEW).decode()
LINES = textwrap.wrap(BASE64, 64)
ENCODINGS = {
    "base64": BASE64,
    "indented": "\n    ".join(LINES),
    "in JSON": '{"thumb": "data:image/jpeg;base64,' + "\\n".join(LINES) + '"}',
    "URL-safe": base64.urlsafe_b64encode(PREVIEW).decode(),
    "base85": base64.a85encode(PREVIEW, wrapcol=72).decode(),
    "hexadecimal": PREVIEW.hex(" "),
    "decimal": ", ".join(map(str, PREVIEW)),
    "binary": PREVIEW.decode("latin-1"),
}


@pytest.fixture
def rewritten(tmp_path):
    def rewrite(data, suffix):
        (tmp_path / "in").write_bytes(data)
        picture = read_picture(tmp_path / "in")
        write_picture(tmp_path / f"out{suffix}", picture.pixels, picture)
        return (tmp_path / f"out{suffix}").read_bytes()

    return rewrite


def opened(data):
    return Image.open(io.BytesIO(data))


def xmp(body="", attributes=""):
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        '<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:v="urn:vendor" v:Altitude="+12.5" '
        f"{attributes}><dc:rights>{PROSE}</dc:rights>{body}</rdf:Description></rdf:RDF></x:xmpmeta>"
    ).encode()


def photoshop(iptc):
    resource = struct.pack(">4sHHI", b"8BIM", 0x0404, 0, len(iptc)) + iptc
    parts = [b"Photoshop 3.0\0" + resource[start : start + 60000] for start in range(0, len(resource), 60000)]
    return b"".join(struct.pack(">HH", 0xFFED, len(part) + 2) + part for part in parts)


def dataset(number, value):
    return struct.pack(">BBBH", 0x1C, 2, number, len(value)) + value


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_preview_in_free_text_is_dropped_and_the_words_beside_it_are_kept(rewritten, encoding):
    preview, exif, text = ENCODINGS[encoding].encode("latin-1"), Image.Exif(), PngImagePlugin.PngInfo()
    exif.update({Base.ImageDescription: preview, Base.Artist: "Me", IFD.Exif: {Base.UserComment: preview}})
    words = struct.pack(">HH", 0xFFFE, len(PROSE.encode()) + 2) + PROSE.encode()
    extra = photoshop(dataset(120, preview) + KEYWORD) + words
    written = rewritten(encoded(IMAGE.reduce(8), "JPEG", comment=preview, exif=exif, extra=extra), ".jpg")
    assert preview[-300:] not in written and all(kept in written for kept in (b"Me\0", KEYWORD, words))
    text.add_text("Comment", ENCODINGS[encoding])
    text.add_text("Title", PROSE)
    assert opened(rewritten(encoded(IMAGE, "PNG", pnginfo=text), ".png")).text == {"Title": PROSE}


@pytest.mark.parametrize(
    "text",
    [
        PROSE,
        "港の船と鴎。" * 60,
        ";".join(["harbour", "boats", "2024"] * 30),
        '{"prompt":"a harbour","seed":1234567890123,"model":"checkpoints/landscapes_v2.safetensors"},' * 30,
        f"{PROSE} https://creativecommons.org/licenses/by-sa/4.0/ {PROSE}",
    ],
    ids=["prose", "Japanese", "keywords", "JSON", "a link"],
)
def test_long_text_is_harmless(text):
    assert is_harmless(text) and is_harmless(text.encode())


@pytest.mark.parametrize("prefix", ["v", "dc"])
@pytest.mark.parametrize(
    "place", ["<P:a><![CDATA[{}]]></P:a>", "<P:a>{}</P:a>", '<P:a P:b="{}"/>', "<!--{}-->", "<?P {}?>", "<P:a/>{}"]
)
def test_a_preview_anywhere_in_xmp_is_dropped(rewritten, prefix, place):
    body = place.replace("P", prefix).format(ENCODINGS["indented"])
    packet = xmp(body, f'{prefix}:c="{ENCODINGS["indented"]}"')
    kept = opened(rewritten(encoded(IMAGE, "JPEG", xmp=packet), ".jpg")).info["xmp"].decode()
    assert LINES[-2] not in kept and PROSE in kept and 'v:Altitude="+12.5"' in kept


def test_a_vendors_long_property_is_dropped_however_it_is_encoded(rewritten):
    items = "".join(f"<rdf:li>{line}</rdf:li>" for line in LINES)
    written = rewritten(encoded(IMAGE, "JPEG", xmp=xmp(f"<v:a><rdf:Seq>{items}</rdf:Seq></v:a>")), ".jpg")
    assert LINES[-2].encode() not in written and PROSE.encode() in written


@pytest.mark.parametrize("suffix", [".jpg", ".tif", ".png"])
def test_iptc_goes_through_each_format_without_its_preview(rewritten, suffix):
    iptc = KEYWORD + dataset(120, PROSE.encode()) * 50  # more than a JPEG's segment holds
    source = encoded(IMAGE, "JPEG", extra=photoshop(iptc + dataset(202, PREVIEW[:150]) + KEYWORD))
    back = opened(rewritten(rewritten(source, suffix), ".jpg"))
    assert b"".join(body[14:] for name, body in back.applist if name == "APP13")[12:].rstrip(b"\0") == iptc + KEYWORD


@pytest.mark.parametrize("order", ["<", ">"])
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif", ".avif", ".heic"])
def test_exif_keeps_its_values_in_each_format(rewritten, suffix, order):
    exif, comment = Image.Exif(), b"UNICODE\0" + ("港の船" * 50).encode("utf-16le" if order == "<" else "utf-16be")
    exif.endian = order
    main = {
        Base.Rating: 4,
        Base.XPTitle: PROSE.encode("utf-16le"),
        Base.WhitePoint: (IFDRational(313, 1000), IFDRational(329, 1000)),
    }
    texts = {Base.Artist: "Zoë Müller".encode(), Base.Copyright: "© 2024".encode("latin-1")}
    exif.update(main | texts | {IFD.Exif: {Base.UserComment: comment, Base.ExposureBiasValue: IFDRational(-1, 3)}})
    written = rewritten(rewritten(encoded(IMAGE, "JPEG", exif=exif), suffix), suffix)
    after = opened(written).getexif()
    assert {tag: after[tag] for tag in main} == main and after.get_ifd(IFD.Exif) == exif[IFD.Exif]
    assert {tag: after[tag].encode("latin-1") for tag in texts} == texts


def test_a_tiffs_iptc_is_kept_from_a_bigtiff_too(rewritten):
    file, iptc = io.BytesIO(), KEYWORD + bytes(2)
    tags = [(33723, "I", 3, struct.unpack(">3I", iptc)), (315, "s", 0, "Me")]
    tifffile.imwrite(file, np.asarray(IMAGE), bigtiff=True, byteorder=">", extratags=tags, resolution=(300, 300))
    written = rewritten(file.getvalue(), ".tif")
    assert iptc in written and (opened(written).tag_v2[315], opened(written).info["dpi"]) == ("Me", (300, 300))


def test_imagemagicks_raw_profiles_are_kept(rewritten):
    text = PngImagePlugin.PngInfo()
    for kind, data in (("xmp", xmp()), ("iptc", KEYWORD + dataset(202, PREVIEW)), ("app12", PREVIEW)):
        text.add_text(f"Raw profile type {kind}", f"\n{kind}\n{len(data):8}\n" + data.hex("\n", -36), zip=True)
    after = opened(rewritten(encoded(IMAGE, "PNG", pnginfo=text), ".png"))
    assert after.text.keys() == {"XML:com.adobe.xmp", "Raw profile type iptc"} and PROSE.encode() in after.info["xmp"]
    assert bytes.fromhex(after.text["Raw profile type iptc"].split("\n", 3)[3]).endswith(KEYWORD)


def test_what_a_jpegs_segments_cannot_hold_gives_way_with_a_warning(rewritten, caplog):
    packet, exif = (
        xmp("<dc:source><rdf:Bag>" + "<rdf:li>a long history</rdf:li>" * 3000 + "</rdf:Bag></dc:source>"),
        Image.Exif(),
    )
    exif.update({Base.ImageDescription: PROSE * 30, Base.Copyright: PROSE * 20})
    after = opened(rewritten(encoded(IMAGE, "WEBP", xmp=packet, exif=exif), ".jpg"))
    assert PROSE.encode() in after.info["xmp"] and list(after.getexif()) == [Base.Copyright]
    assert "dc:source" in caplog.text and "tag 0x10e" in caplog.text


def test_xmp_in_utf16_is_kept(rewritten):
    assert PROSE.encode() in rewritten(encoded(IMAGE, "JPEG", xmp=xmp().decode().encode("utf-16be")), ".jpg")


@pytest.mark.parametrize(
    "packet",
    [
        xmp('<b a=""/>' * 200_000),
        xmp("<dc:a>" * 5000 + "</dc:a>" * 5000),
        b'<!DOCTYPE r [<!ENTITY a "aaaaaaaaaa"><!ENTITY b "&a;&a;&a;&a;&a;">]>' + xmp("<dc:a>&b;</dc:a>"),
    ],
    ids=["wide", "deep", "entities"],
)
def test_xmp_that_would_be_costly_is_left_out(rewritten, caplog, packet):
    data = encoded(IMAGE, "WEBP", xmp=packet)
    tracemalloc.start()
    try:
        written, peak = rewritten(data, ".webp"), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert "xmp" not in opened(written).info and "XMP data" in caplog.text and peak < 20e6


@pytest.mark.parametrize(
    "command", ["inpaint in.jpg --box 9,9,5,5", "outpaint in.jpg --aspect 2:3", "blend in.jpg in.jpg --gap 8"]
)
def test_stripping_keeps_only_colour_and_orientation(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    exif, profile = Image.Exif(), ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    exif.update({Base.Orientation: 6, Base.Artist: "Me", IFD.GPSInfo: {1: "N"}})
    exif[IFD.Exif] = {Base.ColorSpace: 1, Base.BodySerialNumber: "123"}
    IMAGE.save("in.jpg", exif=exif, icc_profile=profile, xmp=xmp(), comment="Hello", extra=photoshop(KEYWORD))
    succeed(*command.split(), "-o", "out.jpg", "--strip-metadata", "--backend", "cpu")
    with Image.open("out.jpg") as after:
        assert after.height == 48 and after.info["icc_profile"] == profile
        assert list(after.getexif()) == [IFD.Exif] and after.getexif().get_ifd(IFD.Exif) == {Base.ColorSpace: 1}
        assert not after.info.keys() & {"xmp", "comment", "photoshop"}
