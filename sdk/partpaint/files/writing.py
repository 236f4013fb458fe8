"""Writes a painted picture in the format that its name asks for, keeping all that the format can hold."""

import io
import struct
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import cv2
import numpy as np
import pillow_heif
from PIL import Image, ImageCms, PngImagePlugin

from partpaint.errors import PartPaintError, one_line
from partpaint.files.atomic import replacing
from partpaint.files.formats import format_for
from partpaint.files.reading import PictureFile
from partpaint.files.tiff import write_tiff
from partpaint.pictures.pillow import size_of

QUALITY = {"JPEG": 95, "WEBP": 92, "AVIF": 85, "HEIF": 75}  # where the input's own cannot be known
PNG_HEADER_END = 33  # the signature and IHDR

Options = dict[str, Any]


def write_picture(path: Path, pixels: Any, source: PictureFile) -> None:
    kind = format_for(path)
    with replacing(path) as file:
        encode_picture(file, str(path), kind, pixels, source)


def encode_picture(file: BinaryIO, name: str, kind: str, pixels: Any, source: PictureFile) -> None:
    """`kind` is one of the values of `FORMATS`. Errors call the file `name`."""
    metadata = source.metadata
    encoding, profile = source.encoding if kind == source.format else {}, metadata.profile
    if isinstance(pixels, Image.Image) and kind not in ("JPEG", "TIFF"):
        pixels, profile = _cmyk_to_srgb(pixels, profile), None
    if isinstance(pixels, np.ndarray):
        pixels = _fit_to_format(pixels, kind, name)
        if profile and profile[16:20] == b"GRAY" and (kind == "WEBP" or (kind == "PNG" and _is_deep_colour(pixels))):
            profile = None  # these hold grey as RGB, which a grey profile would make invalid
    exif = metadata.exif_for(*size_of(pixels))
    options = {
        "icc_profile": profile,
        "exif": exif.tobytes() if exif else None,
        "xmp": metadata.xmp,
        "dpi": metadata.dpi,
    }
    options = {key: value for key, value in options.items() if value}
    try:
        if kind == "TIFF":
            write_tiff(file, pixels, metadata, exif, encoding.get("compressed", True))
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


def _fit_to_format(pixels: np.ndarray, kind: str, name: str) -> np.ndarray:
    if pixels.dtype.kind == "f" and kind != "TIFF":
        pixels = np.rint(pixels.clip(0, 1) * 65535).astype(np.uint16)
    if pixels.dtype == np.uint16 and kind in ("JPEG", "WEBP", "BMP"):
        pixels = cv2.convertScaleAbs(pixels, alpha=1 / 257)
    if pixels.shape[2:] in ((2,), (4,)) and kind in ("JPEG", "BMP"):
        if pixels[..., -1].min() < 255:
            raise PartPaintError(f"cannot write {name}: a {kind} holds no transparency; write a .png or .webp")
        pixels = pixels[..., 0] if pixels.shape[2] == 2 else pixels[..., :3]
    return pixels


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
    if iptc := source.metadata.iptc:
        body = (
            b"Photoshop 3.0\0" + struct.pack(">4sHHI", b"8BIM", 0x0404, 0, len(iptc)) + iptc + b"\0" * (len(iptc) % 2)
        )
        options["extra"] = struct.pack(">HH", 0xFFED, len(body) + 2) + body
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    quality = kept or {"quality": QUALITY["JPEG"], "subsampling": 0}
    image.save(file, "JPEG", comment=source.metadata.comment, **quality, **options)


def _png(file: BinaryIO, pixels: np.ndarray, source: PictureFile, encoding: Options, options: Options) -> None:
    chunks = PngImagePlugin.PngInfo()
    for name, body in encoding.get("chunks", ()):
        chunks.add(name, body)
    for key, value in source.metadata.text.items():
        chunks.add_text(key, value)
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
    heif = pillow_heif.from_bytes(mode, pixels.shape[1::-1], pixels.tobytes())
    heif.info.update(options | {name: value for name, value in encoding.items() if value and name != "bits"})
    pillow_heif.options.SAVE_HDR_TO_12_BIT = encoding.get("bits") == 12
    heif.save(file, quality=QUALITY["HEIF"], enc_params={"preset": "fast"})


def _bmp(file: BinaryIO, pixels: np.ndarray, source: PictureFile, encoding: Options, options: Options) -> None:
    Image.fromarray(pixels).save(file, "BMP", **options)


WRITERS: dict[str, Callable[[BinaryIO, Any, PictureFile, Options, Options], None]] = {
    "JPEG": _jpeg,
    "PNG": _png,
    "WEBP": _webp,
    "AVIF": _avif,
    "HEIF": _heif,
    "BMP": _bmp,
}
