"""What a file says about its picture. Only what is known to be harmless is kept, so that no preview is."""

import io
import logging
import struct
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from PIL.ExifTags import Base

from partpaint.files.jpeg import PHOTOSHOP
from partpaint.files.metadata.exif import COLOUR, Directory, read_exif, read_tags
from partpaint.files.metadata.iptc import clean_iptc
from partpaint.files.metadata.png import RAW_PROFILE, raw_profiles
from partpaint.files.metadata.values import is_harmless
from partpaint.files.metadata.xmp import clean_xmp

log = logging.getLogger("partpaint")

LONGEST = 1 << 22  # bytes of one kind. Compressed text would let a tiny file cost seconds
# GeoTIFF's, and GDAL's for units and missing values.
GEO_TAGS = dict.fromkeys((33550, 33922, 34264, 34735, 34736, 34737, 42112, 42113))
TIFF_BLOCKS = {
    Base.XMLPacket: "xmp",
    Base.IPTCNAA: "iptc",
    Base.ImageResources: "8bim",
    Base.InterColorProfile: "icc",
}


@dataclass
class Metadata:
    profile: bytes | None = None
    exif: Directory = field(default_factory=Directory)
    xmp: bytes = b""
    iptc: bytes = b""
    comments: list[bytes] = field(default_factory=list)
    text: dict[str, str] = field(default_factory=dict)
    dpi: tuple[float, float] | None = None
    geo: Directory = field(default_factory=Directory)

    @classmethod
    def of(cls, image: Any) -> "Metadata":
        """Of a Pillow image in any format but TIFF."""
        info, text, segments = image.info, getattr(image, "text", {}), getattr(image, "applist", [])
        blocks = raw_profiles(text)
        resources = [body.removeprefix(PHOTOSHOP) for _, body in segments if body.startswith(PHOTOSHOP)]
        found = {"icc": info.get("icc_profile"), "exif": info.get("exif"), "xmp": info.get("xmp")}
        blocks |= {kind: block for kind, block in (found | {"8bim": b"".join(resources)}).items() if block}
        exif = bytes(blocks.get("exif", b""))
        while exif.startswith(b"Exif\0\0"):
            exif = exif[6:]
        metadata = cls._of_blocks(blocks, io.BytesIO(exif) if exif else None, info.get("dpi"))

        comments = [body for name, body in segments if name == "COM"] or [info.get("comment")]
        metadata.comments = [comment for comment in comments if isinstance(comment, bytes) and is_harmless(comment)]
        text = {key: value for key, value in text.items() if not key.startswith((RAW_PROFILE, "XML:"))}
        if not _is_too_long("text", sum(map(len, text.values()))):
            metadata.text = {key: value for key, value in text.items() if is_harmless(value)}
        return metadata

    @classmethod
    def of_tiff(cls, file: BinaryIO, dpi: tuple[float, float] | None) -> "Metadata":
        fields = read_tags(file, dict.fromkeys(TIFF_BLOCKS), 8 * LONGEST).fields()
        metadata = cls._of_blocks({TIFF_BLOCKS[Base(tag)]: value.data for _, tag, value in fields}, file, dpi)
        metadata.geo = read_tags(file, GEO_TAGS, LONGEST)
        return metadata

    @classmethod
    def _of_blocks(cls, blocks: dict[str, bytes], exif: BinaryIO | None, dpi: tuple[float, float] | None) -> "Metadata":
        metadata = cls(profile=blocks.get("icc") or blocks.get("icm"))
        if dpi and all(1 < side < 65536 for side in dpi):
            metadata.dpi = float(dpi[0]), float(dpi[1])
        if (iptc := blocks.get("iptc") or blocks.get("8bim")) and not _is_too_long("IPTC data", len(iptc)):
            metadata.iptc = clean_iptc(iptc)
        try:
            metadata.exif = read_exif(exif) if exif else Directory()
        except (struct.error, LookupError):
            log.warning("the picture's EXIF data is damaged, and is left out")
        try:
            if (xmp := blocks.get("xmp")) and not _is_too_long("XMP data", len(xmp)):
                metadata.xmp = clean_xmp(xmp)
        except ValueError as error:
            log.warning("the picture's XMP data is %s, and is left out", error)
        return metadata

    def stripped(self) -> "Metadata":
        """Only what the colours depend on. The pixels are upright, so they need no orientation."""
        return Metadata(self.profile, self.exif.only(COLOUR))


def _is_too_long(what: str, length: int) -> bool:
    if length > LONGEST:
        log.warning("the picture's %s is too long, and is left out", what)
    return length > LONGEST
