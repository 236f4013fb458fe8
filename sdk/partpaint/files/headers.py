"""The few facts in files' headers that Pillow does not report."""

import io
import re
import struct
from collections.abc import Iterator
from typing import BinaryIO

from partpaint.files import jpeg

RARE_JPEG_FRAMES = {0xCB: "lossless arithmetic", 0xF7: "JPEG-LS"}


def rare_jpeg_kind(head: bytes) -> str | None:
    """Why Pillow cannot decode this JPEG, if that is for its kind and not for damage."""
    at = 2
    while head.startswith(b"\xff\xd8") and at + 10 <= len(head) and head[at] == 0xFF:
        marker, length, bits, height, _, channels = struct.unpack_from(">BHBHHB", head, at + 1)
        if marker in RARE_JPEG_FRAMES:
            return RARE_JPEG_FRAMES[marker]
        if marker in jpeg.FRAMES:
            oddities = {f"{bits}-bit": bits != 8, "height given late": not height, "two channels": channels == 2}
            oddities["lossless YCbCr"] = marker == 0xC3 and channels == 3 and head[6:10] == b"JFIF"
            return next((name for name, present in oddities.items() if present), None)
        at += 2 + length
    return None


def png_chunks(head: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Names and bodies, up to the pixels."""
    at = 8
    while at + 8 <= len(head) and head[at + 4 : at + 8] != b"IDAT":
        length = int.from_bytes(head[at : at + 4], "big")
        yield head[at + 4 : at + 8], head[at + 8 : at + 8 + length]
        at += length + 12


def is_lossless_webp(file: BinaryIO) -> bool:
    file.seek(12)
    while (header := file.read(8)) and not header.startswith((b"VP8 ", b"VP8L")):
        file.seek((int.from_bytes(header[4:], "little") + 1) & ~1, io.SEEK_CUR)
    return header.startswith(b"VP8L")


def is_cut_short(file: BinaryIO) -> bool:
    """Whether a HEIF or an AVIF ends inside its pixels. libheif shows the tiles that it lacks in green."""
    end, at = file.seek(0, io.SEEK_END), 0
    while at + 16 <= end:
        file.seek(at)
        length, name, long_length = struct.unpack(">I4sQ", file.read(16))
        length = long_length if length == 1 else length
        if name == b"mdat" and at + length > end:
            return True
        at += length if length >= 8 else end  # 0 stands for the rest of the file
    return False


def avif_bits(head: bytes) -> int:
    depth = re.search(rb"pixi\x00{4}[\x01-\x04](.)", head, re.DOTALL)
    return depth[1][0] if depth else 8


def avif_subsampling(head: bytes) -> str | None:
    """Of the first picture in it that is not grey, as alpha is."""
    flags = (found[1][0] >> 2 & 7 for found in re.finditer(rb"av1C\x81.(.)", head, re.DOTALL))
    return next(filter(None, map({0: "4:4:4", 2: "4:2:2", 3: "4:2:0"}.get, flags)), None)


def avif_is_srgb(head: bytes) -> bool:
    """Whether its primaries and transfer curve (ITU-T H.273 codes) are sRGB's, like them, or not given."""
    tags = re.search(rb"colrnclx(.{4})", head, re.DOTALL)
    primaries, transfer = struct.unpack(">HH", tags[1]) if tags else (2, 2)
    return primaries in (1, 2) and transfer in (1, 2, 6, 13)
