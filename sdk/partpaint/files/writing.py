"""Writes a painted picture in the format that its name asks for, keeping all that the format can hold."""

import io
import logging
import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import cv2
import numpy as np
from PIL import Image, ImageCms, PngImagePlugin

from partpaint.errors import PartPaintError, one_line
from partpaint.files import jpeg, palette
from partpaint.files.atomic import replacing
from partpaint.files.formats import check_sides, format_for
from partpaint.files.metadata import Metadata
from partpaint.files.metadata.exif import resized
from partpaint.files.metadata.iptc import as_resource
from partpaint.files.metadata.png import raw_profile
from partpaint.files.metadata.xmp import shortened
from partpaint.files.pillow_limits import ENCODER_BUFFER
from partpaint.files.reading import PictureFile
from partpaint.files.tiff import write_tiff
from partpaint.files.units import is_in_own_units
from partpaint.framing.host import white_of
from partpaint.pictures.pillow import size_of

log = logging.getLogger("partpaint")

QUALITY = {"JPEG": 95, "WEBP": 92, "AVIF": 85, "HEIF": 75}  # where the input's own cannot be known
PNG_HEADER_END = 33  # the signature and IHDR
JPEG_XMP = jpeg.LONGEST_SEGMENT - len(b"http://ns.adobe.com/xap/1.0/\0")

Options = dict[str, Any]


def write_picture(path: Path, pixels: Any, source: PictureFile) -> None:
    kind = format_for(path)
    with replacing(path) as file:
        encode_picture(file, str(path), kind, pixels, source)


def check_pixels(name: str, kind: str, pixels: Any, hole: np.ndarray | None = None) -> None:
    """Refuses what the format cannot hold. Before painting, only what is outside the hole is sure to stay."""
    if not isinstance(pixels, np.ndarray):
        return
    kept = np.s_[:] if hole is None else hole == 0
    if kind != "TIFF" and pixels.dtype.kind == "f" and (is_in_own_units(pixels[kept]) or np.isnan(pixels[kept]).any()):
        raise PartPaintError(f"cannot write {name}: a {kind} holds no values outside 0 to 1; write a .tif")
    if kind in ("JPEG", "BMP") and pixels.shape[2:] in ((2,), (4,)):
        white = white_of(pixels.dtype)
        if (pixels[..., -1][kept] < white - white / 510).any():  # what rounds to 255 is opaque
            raise PartPaintError(f"cannot write {name}: a {kind} holds no transparency; write a .png or .webp")


def encode_picture(file: BinaryIO, name: str, kind: str, pixels: Any, source: PictureFile) -> None:
    """`kind` is one of the values of `ALL_FORMATS`. Errors call the file `name`."""
    check_sides(name, kind, *size_of(pixels))
    check_pixels(name, kind, pixels)
    encoding, profile = source.encoding if kind == source.format else {}, source.metadata.profile
    if isinstance(pixels, Image.Image) and kind not in ("JPEG", "TIFF"):
        pixels, profile = _cmyk_to_srgb(pixels, profile), None
    if isinstance(pixels, np.ndarray):
        pixels = _fit_to_format(pixels, kind)
        if profile and profile[16:20] == b"GRAY" and (kind == "WEBP" or (kind == "PNG" and _is_deep_colour(pixels))):
            profile = None  # these hold grey as RGB, which a grey profile would make invalid
    metadata = replace(source.metadata, profile=profile, exif=resized(source.metadata.exif, *size_of(pixels)))
    if kind == "JPEG":
        _fit_to_segments(metadata, name)
    options = {
        "icc_profile": profile,
        "exif": metadata.exif.to_exif() if metadata.exif else None,
        "xmp": metadata.xmp,
        "dpi": metadata.dpi,
    }
    options = {key: value for key, value in options.items() if value}
    try:
        if kind == "TIFF":
            write_tiff(file, pixels, metadata, encoding)
        else:
            WRITERS[kind](file, pixels, source, encoding, options)
    except (OSError, ValueError, RuntimeError, cv2.error) as error:
        raise PartPaintError(f"cannot write {name}: {one_line(error)}") from error


def _cmyk_to_srgb(image: Image.Image, profile: bytes | None) -> np.ndarray:
    if profile is None:
        return np.asarray(image.convert("RGB"))
    try:
        srgb = ImageCms.createProfile("sRGB")
        return np.asarray(ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB"))
    except ImageCms.PyCMSError as error:
        raise PartPaintError(f"cannot convert from CMYK ({one_line(error)}): write a .jpg or .tif") from error


def _fit_to_format(pixels: np.ndarray, kind: str) -> np.ndarray:
    if pixels.dtype.kind == "f" and kind != "TIFF":
        pixels = np.rint(pixels.clip(0, 1) * 65535).astype(np.uint16)
    if pixels.dtype == np.uint16 and kind in ("JPEG", "WEBP", "BMP"):
        pixels = cv2.convertScaleAbs(pixels, alpha=1 / 257)
    if pixels.shape[2:] in ((2,), (4,)) and kind in ("JPEG", "BMP"):
        pixels = pixels[..., 0] if pixels.shape[2] == 2 else pixels[..., :3]
    return pixels


def _fit_to_segments(metadata: Metadata, name: str) -> None:
    """A JPEG's EXIF and XMP have one segment each, so their longest values give way."""
    fields = sorted(metadata.exif.fields(), key=lambda found: len(found[2].data))
    while len(metadata.exif.to_exif()) > jpeg.LONGEST_SEGMENT:
        directory, tag, _ = fields.pop()
        del directory[tag]
        log.warning("%s: a JPEG holds only 64 kB of EXIF, so tag %#x is left out", name, tag)
    if len(metadata.xmp) > JPEG_XMP:
        metadata.xmp, names = shortened(metadata.xmp, JPEG_XMP)
        log.warning("%s: a JPEG holds only 64 kB of XMP, so this is left out: %.300s", name, ", ".join(names))


def _is_deep_colour(pixels: np.ndarray) -> bool:
    return pixels.dtype == np.uint16 and pixels.ndim == 3


def _for_opencv(pixels: np.ndarray) -> np.ndarray:
    return (
        pixels if pixels.ndim == 2 else pixels[..., {2: [0, 0, 0, 1], 3: [2, 1, 0], 4: [2, 1, 0, 3]}[pixels.shape[2]]]
    )


def _jpeg(file: BinaryIO, pixels: Any, source: PictureFile, encoding: Options, options: Options) -> None:
    kept = (
        {name: encoding[name] for name in ("qtables", "subsampling", "progressive")} if encoding.get("qtables") else {}
    )
    iptc = source.metadata.iptc
    extra = [jpeg.segments(jpeg.APP13, as_resource(iptc), jpeg.PHOTOSHOP)] if iptc else []
    extra += [jpeg.segments(jpeg.COMMENT, comment) for comment in source.metadata.comments]
    options |= (kept or {"quality": QUALITY["JPEG"], "subsampling": 0}) | {"extra": b"".join(extra), "comment": None}
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    # A progressive file must fit the buffer whole, and Pillow's guess is too small for noise at a high quality.
    size = 2 * math.prod(image.size) * len(image.getbands()) + (1 << 17) + len(options["extra"])
    with ENCODER_BUFFER.at_least(size + len(options.get("icc_profile", b"")) if kept.get("progressive") else 0):
        image.save(file, "JPEG", **options)


def _png(file: BinaryIO, pixels: np.ndarray, source: PictureFile, encoding: Options, options: Options) -> None:
    chunks = PngImagePlugin.PngInfo()
    for name, body in encoding.get("chunks", ()):
        chunks.add(name, body)
    for key, value in source.metadata.text.items():
        chunks.add_text(key, value)
    if source.metadata.iptc:
        chunks.add_text(*raw_profile("iptc", as_resource(source.metadata.iptc)))
    if "xmp" in options:
        chunks.add_itxt("XML:com.adobe.xmp", options.pop("xmp").decode())
    if not _is_deep_colour(pixels):
        Image.fromarray(pixels).save(file, "PNG", pnginfo=chunks, compress_level=3, **options)
        return
    # Only OpenCV writes 16-bit colour, and only Pillow all the metadata, so Pillow's chunks are spliced in.
    carrier = io.BytesIO()
    Image.new("RGB", (1, 1)).save(carrier, "PNG", pnginfo=chunks, **options)
    described, encoded = carrier.getvalue(), cv2.imencode(".png", _for_opencv(pixels))[1].ravel().data
    file.write(encoded[:PNG_HEADER_END])
    file.write(described[PNG_HEADER_END : described.rindex(b"IDAT") - 4])
    file.write(encoded[PNG_HEADER_END:])


def _webp(file: BinaryIO, pixels: np.ndarray, source: PictureFile, encoding: Options, options: Options) -> None:
    # For lossless, "quality" is effort.
    quality = {"lossless": True, "exact": True, "quality": 25} if source.lossless else {"quality": QUALITY["WEBP"]}
    Image.fromarray(pixels).save(file, "WEBP", **quality, **options)


def _avif(file: BinaryIO, pixels: np.ndarray, source: PictureFile, encoding: Options, options: Options) -> None:
    if pixels.dtype == np.uint8:
        if subsampling := encoding.get("subsampling"):
            options["subsampling"] = subsampling
        Image.fromarray(pixels).save(file, "AVIF", quality=QUALITY["AVIF"], speed=8, **options)
        return
    bits = encoding.get("bits", 10)
    kinds = {"exif": cv2.IMAGE_METADATA_EXIF, "xmp": cv2.IMAGE_METADATA_XMP, "icc_profile": cv2.IMAGE_METADATA_ICCP}
    blobs = {
        kinds[name]: np.frombuffer(options[name].removeprefix(b"Exif\0\0"), np.uint8) for name in kinds & options.keys()
    }
    narrowed = np.rint(_for_opencv(pixels) * np.float32((2**bits - 1) / 65535)).astype(np.uint16)
    settings = [cv2.IMWRITE_AVIF_DEPTH, bits, cv2.IMWRITE_AVIF_QUALITY, QUALITY["AVIF"]]
    written, encoded = cv2.imencodeWithMetadata(".avif", narrowed, list(blobs), list(blobs.values()), settings)
    if not written:
        raise ValueError("the AVIF encoder failed")
    file.write(encoded.tobytes())


def _heif(file: BinaryIO, pixels: np.ndarray, source: PictureFile, encoding: Options, options: Options) -> None:
    mode = ("L", "LA", "RGB", "RGBA")[np.atleast_3d(pixels).shape[2] - 1] + (";16" if pixels.dtype == np.uint16 else "")
    import pillow_heif

    heif = pillow_heif.from_bytes(mode, pixels.shape[1::-1], pixels.tobytes())
    nclx = encoding.get("nclx_profile") or {}
    options |= {name: value for name, value in encoding.items() if name != "bits"} | nclx
    bits = 12 if encoding.get("bits") == 12 else 10
    heif.save(file, quality=QUALITY["HEIF"], enc_params={"preset": "fast"}, bit_depth=bits, **options)


def _gif(file: BinaryIO, pixels: np.ndarray, source: PictureFile, encoding: Options, options: Options) -> None:
    indices, colours = palette.indexed(pixels, encoding.get("colours", ()))
    image = Image.fromarray(indices)
    image.putpalette(colours[:, :3].tobytes())
    clear: Options = {} if colours[0, 3] else {"transparency": 0}
    image.save(file, "GIF", comment=b"\n".join(source.metadata.comments), **clear)


def _bmp(file: BinaryIO, pixels: np.ndarray, source: PictureFile, encoding: Options, options: Options) -> None:
    Image.fromarray(pixels).save(file, "BMP", **options)


WRITERS: dict[str, Callable[[BinaryIO, Any, PictureFile, Options, Options], None]] = {
    "JPEG": _jpeg,
    "PNG": _png,
    "WEBP": _webp,
    "AVIF": _avif,
    "HEIF": _heif,
    "BMP": _bmp,
    "GIF": _gif,
}
