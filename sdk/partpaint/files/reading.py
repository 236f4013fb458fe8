"""Reads a picture file upright and at its full depth, with what is needed to write it back in kind."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import cv2
import numpy as np
import pillow_heif
from PIL import Image, JpegImagePlugin, UnidentifiedImageError
from PIL.ExifTags import Base

from partpaint.errors import PartPaintError, one_line
from partpaint.files.headers import avif_bits, avif_is_srgb, is_lossless_webp, png_chunks, rare_jpeg_kind
from partpaint.files.metadata import Metadata
from partpaint.pictures.limit import MAX_MEGAPIXELS, check_size
from partpaint.pictures.pillow import plain_mode, to_array

READABLE = ("JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF", "BMP", "GIF")
COLOUR_CHUNKS = (b"gAMA", b"cHRM", b"sRGB", b"cICP")
TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}  # by EXIF orientation. Pillow's `exif_transpose` also rewrites the EXIF data, and fails if that is damaged
KINDS_BY_START = {
    b"\x89P": "a damaged PNG",
    b"\xff\xd8": "a damaged JPEG",
    **dict.fromkeys((b"II", b"MM"), "a TIFF that is damaged or of a rare kind (float colour, camera raw)"),
    b"": "empty",
}


class Unsupported(Exception):
    """A sound file of a kind that cannot be painted faithfully."""


@dataclass
class PictureFile:
    pixels: Any  # an array, or a Pillow image if it is CMYK
    format: str
    metadata: Metadata
    lossless: bool = True
    encoding: dict[str, Any] = field(default_factory=dict)  # what only its own format can use


def read_picture(
    path: Path, max_megapixels: float = MAX_MEGAPIXELS, on_header: Callable[[int, int], None] | None = None
) -> PictureFile:
    """`on_header` is given the stored height and width before any pixel is decoded."""
    try:
        with path.open("rb") as opened:
            file = opened if opened.seekable() else io.BytesIO(opened.read())
            _, size = read_header(file, str(path))
            check_size(str(path), *size, max_megapixels)
            if on_header:
                on_header(*size)
            return decode_picture(file, str(path))
    except OSError as error:
        raise PartPaintError(f"cannot read {path}: {one_line(error)}") from error


def read_header(file: BinaryIO, name: str) -> tuple[str, tuple[int, int]]:
    """The format, and the height and width before any rotation tag. Errors call the file `name`."""
    with _opened(file, name) as (image, _):
        return _kind(image), (image.height, image.width)


def decode_picture(file: BinaryIO, name: str) -> PictureFile:
    """Decodes a picture of any size, so check it with `read_header` first."""
    with _opened(file, name) as (image, head):
        image.verify()  # decoding a PNG skips its checksums, and would show damage as pixels
        with Image.open(file, formats=READABLE) as verified:
            return _decode(verified, file, head)


@contextmanager
def _opened(file: BinaryIO, name: str) -> Iterator[tuple[Image.Image, bytes]]:
    """The undecoded picture and the file's first bytes. Whatever fails inside the block is put down to the file."""
    Image.MAX_IMAGE_PIXELS = None  # Pillow's own limit is lower than ours
    pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
    try:
        file.seek(0)
        head = file.read(1 << 16)
        if rare := rare_jpeg_kind(head):
            raise Unsupported(f"it is a JPEG of a rare kind ({rare}): save it as a PNG or an ordinary JPEG")
        with Image.open(file, formats=READABLE) as image:
            yield image, head
    except UnidentifiedImageError as error:
        kind = KINDS_BY_START.get(head[:2], "damaged, or not a JPEG, PNG, WebP, TIFF, AVIF, HEIC, BMP or GIF")
        raise PartPaintError(f"cannot read {name}: it is {kind}") from error
    except MemoryError:
        raise
    except Exception as error:  # on damaged files, decoders raise errors of every class
        explains_itself = isinstance(error, Unsupported) or getattr(error, "errno", None)
        reason = one_line(error) if explains_itself else f"it is damaged ({one_line(error)})"
        raise PartPaintError(f"cannot read {name}: {reason}") from error


def _kind(image: Any) -> str:
    return "JPEG" if image.format == "MPO" else str(image.format)  # a phone's JPEG, with previews or depth after it


def _decode(image: Any, file: Any, head: bytes) -> PictureFile:
    kind = _kind(image)
    if _frames(image) > 1:
        raise Unsupported(f"it holds {_frames(image)} frames or pages: save the one to paint on its own")
    if image.mode in ("LAB", "I"):
        raise Unsupported(
            f"its pixels are {'Lab' if image.mode == 'LAB' else 'signed or 32-bit'}: save it as RGB or grey"
        )
    bits, encoding = _bits(image, head), _encoding(image, kind, head)
    if kind == "PNG" and bits in (2, 4) and image.mode == "L" and "transparency" in image.info:
        image.info["transparency"] *= 255 // (2**bits - 1)  # Pillow widens the pixels, but not the key
    image.load()
    orientation, metadata = image.getexif().get(Base.Orientation, 1), Metadata.of(image)
    if orientation in (5, 6, 7, 8) and kind == "JPEG":
        encoding = _transposed(encoding)

    upright = image.transpose(TURNS[orientation]) if orientation in TURNS else image
    if bits > 8 and not image.mode.startswith(("I;16", "F")):
        file.seek(0)
        pixels: Any = _deep(file.read(), kind, bits, orientation, upright)
    elif image.mode == "CMYK":
        pixels = upright.copy()
    else:
        pixels = to_array(plain_mode(upright))
        if image.mode.startswith("I;16") and "transparency" in image.info:
            pixels = np.dstack([pixels, (pixels != image.info["transparency"]) * np.uint16(65535)])
    lossless = kind in ("PNG", "TIFF", "BMP", "GIF") or (kind == "WEBP" and is_lossless_webp(file))
    return PictureFile(pixels, kind, metadata, lossless, encoding | {"bits": bits})


def _frames(image: Any) -> int:
    if image.format != "TIFF":
        return 1 if image.format in ("MPO", "HEIF") else int(getattr(image, "n_frames", 1))
    pages = 0
    for page in range(image.n_frames):
        image.seek(page)
        pages += not image.tag_v2.get(Base.NewSubfileType, 0) & 1  # that bit marks a preview
    image.seek(0)
    if image.tag_v2.get(Base.NewSubfileType, 0) & 1:
        raise Unsupported("it starts with a preview, as camera raw files do: develop it first")
    return pages


def _bits(image: Any, head: bytes) -> int:
    if image.format == "PNG":
        return head[24]
    if image.format == "TIFF":
        return int(max(image.tag_v2.get(Base.BitsPerSample, (1,))))
    if image.format == "AVIF":
        return avif_bits(head)
    return int(image.info.get("bit_depth", 8))


def _encoding(image: Any, kind: str, head: bytes) -> dict[str, Any]:
    if kind == "JPEG":
        subsampling = max(JpegImagePlugin.get_sampling(image), 0)
        tables = [list(image.quantization[layer[3]]) for layer in image.layer if layer[3] in image.quantization]
        return {"qtables": tables, "subsampling": subsampling, "progressive": "progressive" in image.info}
    if kind == "PNG":
        return {"chunks": [(name, body) for name, body in png_chunks(head) if name in COLOUR_CHUNKS]}
    if kind == "TIFF":
        return {"compressed": image.info.get("compression") != "raw"}
    if kind == "HEIF":
        return {"chroma": image.info.get("chroma"), "nclx_profile": image.info.get("nclx_profile")}
    if kind == "AVIF" and not image.info.get("icc_profile") and not avif_is_srgb(head):
        raise Unsupported("it is an HDR or wide-gamut AVIF with no ICC profile, and its colour tags cannot be kept")
    return {}


def _transposed(jpeg: dict[str, Any]) -> dict[str, Any]:
    """The same quantisation for a picture on its side. Chroma that was halved one way only is kept whole."""
    tables = [np.reshape(table, (8, 8)).T.ravel().tolist() for table in jpeg["qtables"]]
    return jpeg | {"qtables": tables, "subsampling": jpeg["subsampling"] & 2}


def _deep(data: bytes, kind: str, bits: int, orientation: int, shallow: Image.Image) -> np.ndarray:
    """Pillow cuts colour to 8 bits, so another decoder reads it, and Pillow's picture vouches for the result."""
    if kind == "HEIF":
        pixels = np.array(pillow_heif.open_heif(io.BytesIO(data), convert_hdr_to_8bit=False))
    else:
        decoded = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
        if decoded is None or decoded.dtype != np.uint16 or shallow.mode == "CMYK":
            raise Unsupported(
                f"it is a {bits}-bit {shallow.mode} {kind} that is damaged or cannot be read at full depth"
            )
        pixels = decoded if bits == 16 else np.rint(decoded * np.float32(65535 / (2**bits - 1))).astype(np.uint16)
        if pixels.ndim == 3:
            pixels = pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]
        pixels = pixels.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else pixels
        pixels = pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]
    expected = np.atleast_3d(np.asarray(shallow))[::3, ::3, :3]
    found = np.atleast_3d(pixels)[::3, ::3, : expected.shape[2]] / np.float32(257)
    if found.shape[:2] != expected.shape[:2] or np.abs(found - expected).mean() > 3:
        raise Unsupported(f"it is a {bits}-bit {kind} in a layout that cannot be read at full depth: save it as a PNG")
    return np.ascontiguousarray(pixels)
