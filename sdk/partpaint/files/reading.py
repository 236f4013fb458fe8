"""Reads a picture file upright and at its full depth, with what is needed to write it back in kind."""

import io
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import cv2
import numpy as np
from PIL import Image, JpegImagePlugin, UnidentifiedImageError
from PIL.ExifTags import Base

from partpaint.errors import PartPaintError, one_line
from partpaint.files import headers, tiff
from partpaint.files.formats import Unsupported
from partpaint.files.jpeg import with_end_marker
from partpaint.files.metadata import Metadata
from partpaint.files.palette import packed
from partpaint.files.pillow_limits import SIZE_GUARD
from partpaint.pictures.limit import MAX_MEGAPIXELS, check_size
from partpaint.pictures.orientation import TURNS
from partpaint.pictures.pillow import plain_mode, to_array

READABLE = ("JPEG", "PNG", "WEBP", "AVIF", "BMP", "GIF")  # and HEIF, and TIFF, whose header tifffile reads
HEIF_COLOUR = ("nclx_profile", "content_light_level", "mastering_display_colour_volume", "ambient_viewing_environment")
ANY_SIZE = 2**31  # pixels. Our own limit is checked once the header is read, and may be above Pillow's
COLOUR_CHUNKS = (b"gAMA", b"cHRM", b"sRGB", b"cICP")
KINDS_BY_START = {
    b"\x89P": "a damaged PNG",
    b"\xff\xd8": "a damaged JPEG",
    **dict.fromkeys((b"II", b"MM"), "a TIFF that is damaged or of a rare kind, such as camera raw"),
    b"": "empty",
}


@dataclass
class PictureFile:
    pixels: Any  # an array, or a Pillow image if it is CMYK
    format: str
    metadata: Metadata
    lossless: bool = True
    encoding: dict[str, Any] = field(default_factory=dict)  # what only its own format can use
    indices: np.ndarray | None = None  # into its palette, if it has one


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


def read_mask(path: Path, max_megapixels: float, label: int | None) -> Any:
    """A `label` is an index if the file has a palette, as a segmenter's label maps do."""
    mask = read_picture(path, max_megapixels)
    return mask.pixels if label is None or mask.indices is None else mask.indices


def read_header(file: BinaryIO, name: str) -> tuple[str, tuple[int, int]]:
    """The format, and the height and width before any rotation tag. Errors call the file `name`."""
    with _blaming(file, name) as head:
        return _header(file, head)


def decode_picture(file: BinaryIO, name: str) -> PictureFile:
    """Decodes a picture of any size, so check it with `read_header` first."""
    with _blaming(file, name) as head:
        kind, size = _header(file, head)
        with SIZE_GUARD.at_least(min(2 * math.prod(size), ANY_SIZE)):  # Pillow allows an AVIF half of it
            if kind == "TIFF":
                return _decode_tiff(file)
            if kind in ("HEIF", "AVIF") and headers.is_cut_short(file):
                raise Unsupported("it is cut short")
            try:
                return _decode(file, head)
            except OSError:
                file.seek(0)
                if kind == "JPEG" and (mended := with_end_marker(file.read())):
                    return _decode(io.BytesIO(mended), head)
                raise


@contextmanager
def _blaming(file: BinaryIO, name: str) -> Iterator[bytes]:
    """Yields the file's first bytes. Whatever fails inside the block is put down to the file."""
    try:
        file.seek(0)
        head = file.read(1 << 16)
        yield head
    except UnidentifiedImageError as error:
        kind = KINDS_BY_START.get(head[:2], "damaged, or not a JPEG, PNG, WebP, TIFF, AVIF, HEIC, BMP or GIF")
        raise PartPaintError(f"cannot read {name}: it is {kind}") from error
    except MemoryError:
        raise
    except Exception as error:  # on damaged files, decoders raise errors of every class
        explains_itself = isinstance(error, Unsupported | Image.DecompressionBombError) or getattr(error, "errno", None)
        reason = one_line(error) if explains_itself else f"it is damaged ({one_line(error)})"
        raise PartPaintError(f"cannot read {name}: {reason}") from error


def _header(file: BinaryIO, head: bytes) -> tuple[str, tuple[int, int]]:
    if rare := headers.rare_jpeg_kind(head):
        raise Unsupported(f"it is a JPEG of a rare kind ({rare}): save it as a PNG or an ordinary JPEG")
    if head.startswith(tiff.SIGNATURES):
        return "TIFF", tiff.Tiff(file).size
    with SIZE_GUARD.at_least(ANY_SIZE), Image.open(file, formats=_formats(head)) as image:
        return _kind(image), (image.height, image.width)


def _formats(head: bytes) -> tuple[str, ...]:
    """HEIF's library is loaded only for a file that could be one."""
    if head[4:8] != b"ftyp":
        return READABLE
    import pillow_heif

    pillow_heif.register_heif_opener()
    return (*READABLE, "HEIF")


def _kind(image: Any) -> str:
    return "JPEG" if image.format == "MPO" else str(image.format)  # a phone's JPEG, with previews or depth after it


def _decode(file: BinaryIO, head: bytes) -> PictureFile:
    Image.open(
        file, formats=_formats(head)
    ).verify()  # decoding a PNG skips its checksums, and would show damage as pixels
    image: Any = Image.open(file, formats=_formats(head))
    kind = _kind(image)
    if kind not in ("JPEG", "HEIF") and (frames := getattr(image, "n_frames", 1)) > 1:
        advice = "paint it with `partpaint video`" if kind == "GIF" else "save the one to paint on its own"
        raise Unsupported(f"it holds {frames} frames: {advice}")
    bits, encoding = _bits(image, head), _encoding(image, kind, head)
    if kind == "PNG" and bits in (2, 4) and image.mode == "L" and "transparency" in image.info:
        image.info["transparency"] *= 255 // (2**bits - 1)  # Pillow widens the pixels, but not the key
    image.load()
    metadata, orientation = Metadata.of(image), image.getexif().get(Base.Orientation, 1)
    if orientation in (5, 6, 7, 8) and kind == "JPEG":
        encoding = _transposed(encoding)

    upright = image.transpose(TURNS[orientation]) if orientation in TURNS else image
    if bits > 8 and not image.mode.startswith("I;16"):
        file.seek(0)
        pixels = _deep(file.read(), kind, bits, orientation, upright)
    else:
        pixels = _pixels(upright)
    if kind == "GIF":
        encoding["colours"] = np.unique(packed(pixels)).tolist()
    lossless = kind in ("PNG", "BMP", "GIF") or (kind == "WEBP" and headers.is_lossless_webp(file))
    return PictureFile(pixels, kind, metadata, lossless, encoding | {"bits": bits}, _indices(upright))


def _decode_tiff(file: BinaryIO) -> PictureFile:
    header = tiff.Tiff(file)
    if (pages := header.count_pages()) > 1:
        raise Unsupported(f"it holds {pages} pages: save the one to paint on its own")
    if header.bits > 8:
        pixels, indices = _upright(header.deep_pixels(), header.orientation), None
    else:
        image = Image.open(file, formats=["TIFF"])
        if sorted(image.size) != sorted(header.size):
            raise ValueError("it gives two sizes")
        if image.mode == "LAB":
            raise Unsupported("its pixels are Lab: save it as RGB or grey")
        image.load()  # which turns it upright
        pixels, indices = _pixels(image), _indices(image)
    metadata = Metadata.of_tiff(file, header.dpi())
    return PictureFile(pixels, "TIFF", metadata, True, header.encoding() | {"bits": header.bits}, indices)


def _pixels(image: Image.Image) -> Any:
    if image.mode == "CMYK":
        inks = image.copy()
        inks.info.clear()  # or a Painter would apply its orientation a second time
        return inks
    pixels = to_array(plain_mode(image))
    if image.mode.startswith("I;16") and "transparency" in image.info:
        return np.dstack([pixels, (pixels != image.info["transparency"]) * np.uint16(65535)])
    return pixels


def _indices(image: Image.Image) -> np.ndarray | None:
    return np.asarray(image) if image.mode == "P" else None


def _upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    pixels = pixels.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else pixels
    pixels = pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]
    return np.ascontiguousarray(pixels)


def _bits(image: Any, head: bytes) -> int:
    if image.format == "PNG":
        return head[24]
    if image.format == "AVIF":
        return headers.avif_bits(head)
    return int(image.info.get("bit_depth", 8))


def _encoding(image: Any, kind: str, head: bytes) -> dict[str, Any]:
    if kind == "JPEG":
        subsampling = max(JpegImagePlugin.get_sampling(image), 0)
        tables = [list(image.quantization[layer[3]]) for layer in image.layer if layer[3] in image.quantization]
        return {"qtables": tables, "subsampling": subsampling, "progressive": "progressive" in image.info}
    if kind == "PNG":
        return {"chunks": [(name, body) for name, body in headers.png_chunks(head) if name in COLOUR_CHUNKS]}
    if kind == "HEIF":
        return {name: image.info[name] for name in ("chroma", *HEIF_COLOUR) if image.info.get(name)}
    if kind == "AVIF" and not image.info.get("icc_profile") and not headers.avif_is_srgb(head):
        raise Unsupported("it is an HDR or wide-gamut AVIF with no ICC profile, and its colour tags cannot be kept")
    return {"subsampling": headers.avif_subsampling(head)} if kind == "AVIF" else {}


def _transposed(jpeg: dict[str, Any]) -> dict[str, Any]:
    """The same quantisation for a picture on its side. Chroma that was halved one way only is kept whole."""
    tables = [np.reshape(table, (8, 8)).T.ravel().tolist() for table in jpeg["qtables"]]
    return jpeg | {"qtables": tables, "subsampling": jpeg["subsampling"] & 2}


def _deep(data: bytes, kind: str, bits: int, orientation: int, shallow: Image.Image) -> np.ndarray:
    """Pillow cuts colour to 8 bits, so another decoder reads it, and Pillow's picture vouches for the result."""
    if kind == "HEIF":
        import pillow_heif

        pixels = np.array(pillow_heif.open_heif(io.BytesIO(data), convert_hdr_to_8bit=False))
    else:
        decoded = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
        if decoded is None or decoded.dtype != np.uint16:
            raise Unsupported(f"it is a {bits}-bit {kind} that is damaged or cannot be read at full depth")
        pixels = decoded if bits == 16 else np.rint(decoded * np.float32(65535 / (2**bits - 1))).astype(np.uint16)
        if pixels.ndim == 3:
            pixels = pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]
        pixels = _upright(pixels, orientation)
    expected = np.atleast_3d(np.asarray(shallow))[::3, ::3, :3]
    found = np.atleast_3d(pixels)[::3, ::3, : expected.shape[2]] / np.float32(257)
    if found.shape[:2] != expected.shape[:2] or np.abs(found - expected).mean() > 3:
        raise Unsupported(f"it is a {bits}-bit {kind} in a layout that cannot be read at full depth: save it as a PNG")
    return np.ascontiguousarray(pixels)
