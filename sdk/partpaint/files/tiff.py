"""Reads a TIFF's header and deep pixels, and writes one with its metadata. Pillow has no 16-bit colour."""

import io
import itertools
import math
import operator
import struct
from contextlib import suppress
from typing import Any, BinaryIO

import numpy as np
from PIL import Image
from PIL.ExifTags import Base

from partpaint.files.formats import Unsupported
from partpaint.files.metadata import Metadata
from partpaint.files.metadata.exif import BYTE, LONG, UNDEFINED, Directory, Field, read_tags
from partpaint.framing.host import white_of

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
LAYOUT_TAGS = range(Base.NewSubfileType, Base.SampleFormat + 1)
RESOLUTION_TAGS = (Base.XResolution, Base.YResolution, Base.ResolutionUnit)
WHITE_IS_ZERO, BLACK_IS_ZERO, RGB, ASSOCIATED_ALPHA, NO_DATA = 0, 1, 2, 1, 42113
# None, LZW, Deflate twice, PackBits, LZMA and Zstandard. The others hold pictures, with sizes of their own.
PLAIN_COMPRESSIONS = (1, 5, 8, 32946, 32773, 34925, 50000)
LARGE_TILE = 2048 * 2048
MOST_PAGES = 1000  # that are counted


class Tiff:
    """Making one reads only the header."""

    def __init__(self, file: BinaryIO) -> None:
        import tifffile

        file.seek(0)
        self._pages: Any = tifffile.TiffFile(file).pages
        page: tifffile.TiffPage = self._pages.first
        self._page = page
        self.size = operator.index(page.imagelength), operator.index(page.imagewidth)  # damage can give any type
        self.bits = int(np.max(page.bitspersample))
        self.orientation = page.tags.valueof(Base.Orientation, 1)
        if page.is_tiled:  # each tile is decoded whole, however little of it the picture covers
            tile, allowed = page.tiledepth * page.tilelength * page.tilewidth, max(4 * math.prod(self.size), LARGE_TILE)
            count = math.ceil(page.imagelength / page.tilelength) * math.ceil(page.imagewidth / page.tilewidth)
            if tile > allowed or count * tile > allowed + 16 * LARGE_TILE:
                raise Unsupported(f"its tiles of {page.tilewidth}x{page.tilelength} are far larger than the picture")

    def count_pages(self) -> int:
        if self._page.is_reduced:
            raise Unsupported("it starts with a preview, as camera raw files do: develop it first")
        return sum(not page.is_reduced for page in itertools.islice(self._pages, MOST_PAGES))

    def dpi(self) -> tuple[float, float] | None:
        across, down = self._page.resolution
        scale = {2: 1, 3: 2.54}.get(self._page.resolutionunit)  # inches, or centimetres
        return (across * scale, down * scale) if scale else None

    def encoding(self) -> dict[str, Any]:
        page = self._page
        encoding: dict[str, Any] = {"compressed": page.compression != 1, "size": self.size}
        if self.bits > 8:
            encoding["associated"] = page.extrasamples[:1] == (ASSOCIATED_ALPHA,)
            # Floats have no white to subtract them from, so they keep the tag.
            encoding["negative"] = page.photometric == WHITE_IS_ZERO and np.dtype(page.dtype).kind == "f"
        with suppress(ValueError):
            encoding["no_data"] = float(page.tags.valueof(NO_DATA, ""))
        return encoding

    def deep_pixels(self) -> np.ndarray:
        """As they are stored, in uint16 or float, with black as zero and alpha apart from colour."""
        page = self._page
        colours = 3 if page.photometric == RGB else 1
        if page.photometric not in (WHITE_IS_ZERO, BLACK_IS_ZERO, RGB):
            kind = {5: "CMYK", 8: "Lab"}.get(page.photometric, "neither grey nor RGB")
            raise Unsupported(f"its {self.bits}-bit pixels are {kind}: save it as RGB or grey")
        if page.dtype is None or (page.dtype != np.uint16 and page.dtype.kind != "f"):
            raise Unsupported("its pixels are signed or 32-bit: save it as 16-bit unsigned or as float")
        if page.imagedepth > 1 or page.samplesperpixel - colours not in (0, 1):
            raise Unsupported(f"it has {page.samplesperpixel * page.imagedepth} channels: save it as RGB or grey")
        if page.compression not in PLAIN_COMPRESSIONS:
            raise Unsupported("its compression is rare at this depth: save it with Deflate or LZW")
        if not all(page.databytecounts) or len(page.databytecounts) < math.prod(page.chunked):
            raise Unsupported("some of its strips or tiles are missing")  # tifffile would make them black

        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
        pixels = np.moveaxis(planes, 0, 2).reshape(*self.size, -1)
        if pixels.dtype == np.uint16 and self.bits < 16:
            pixels = _scaled(pixels, 65535 / (2**self.bits - 1), pixels.dtype)
        if pixels.dtype == np.uint16 and page.photometric == WHITE_IS_ZERO:
            pixels[..., 0] = ~pixels[..., 0]
        if page.extrasamples[:1] == (ASSOCIATED_ALPHA,):
            pixels[..., :-1] = _scaled(pixels[..., :-1], 1 / _coverage(pixels), pixels.dtype)
        return pixels[..., 0] if pixels.shape[2] == 1 else pixels


def write_tiff(file: BinaryIO, pixels: Any, metadata: Metadata, encoding: dict[str, Any]) -> None:
    import tifffile

    array, is_cmyk, exif = np.asarray(pixels), isinstance(pixels, Image.Image), metadata.exif
    channels = np.atleast_3d(array).shape[2]
    has_alpha, associated = channels in (2, 4) and not is_cmyk, encoding.get("associated")
    if has_alpha and associated:
        array = np.dstack([_scaled(array[..., :-1], _coverage(array), array.dtype), array[..., -1]])

    entries = {tag: value for tag, value in exif.items() if tag not in RESOLUTION_TAGS or not metadata.dpi}
    if array.shape[:2] == encoding.get("size"):  # an extended picture would be put in the wrong place
        entries |= metadata.geo
    if metadata.profile:
        entries[Base.InterColorProfile] = Field(UNDEFINED, metadata.profile)
    if metadata.xmp:
        entries[Base.XMLPacket] = Field(BYTE, metadata.xmp)
    if metadata.iptc:
        entries[Base.IPTCNAA] = Field(LONG, metadata.iptc + bytes(-len(metadata.iptc) % 4))
    options: dict[str, Any] = {"software": False, "byteorder": exif.order}
    if metadata.dpi:
        options |= {"resolution": metadata.dpi, "resolutionunit": "inch"}
    if encoding.get("compressed", True):
        options |= {"compression": "zlib", "compressionargs": {"level": 3}, "predictor": array.dtype.kind != "f"}
    grey = "miniswhite" if encoding.get("negative") else "minisblack"
    tifffile.imwrite(
        file, array, bigtiff=False, metadata=None,
        photometric="separated" if is_cmyk else "rgb" if channels > 2 else grey,
        planarconfig="contig" if channels > 1 else None,
        extrasamples=["assocalpha" if associated else "unassalpha"] if has_alpha else None, **options,
    )  # fmt: skip
    if entries:
        _add_tags(file, Directory(exif.order, entries))


def _add_tags(file: BinaryIO, added: Directory) -> None:
    """tifffile takes no EXIF directories, so its own directory is written again at the end, with these in it."""
    own = read_tags(file, dict.fromkeys(LAYOUT_TAGS), 1 << 32)
    start = file.seek(file.seek(0, io.SEEK_END) % 2, io.SEEK_END)
    file.write(Directory(added.order, own | added).pack(start))
    file.seek(4)
    file.write(struct.pack(f"{added.order}I", start))


def _coverage(pixels: np.ndarray) -> np.ndarray:
    """Alpha from 0 to 1, but 1 where it is 0, so that the colour there is left as it is."""
    alpha = pixels[..., -1:] / white_of(pixels.dtype)
    return np.where(alpha > 0, alpha, 1).astype(np.float64)


def _scaled(values: np.ndarray, factor: np.ndarray | float, dtype: np.dtype) -> np.ndarray:
    product = values * factor
    return (product if dtype.kind == "f" else product.round().clip(0, white_of(dtype))).astype(dtype)
