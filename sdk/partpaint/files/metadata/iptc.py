"""IPTC's datasets, and the Photoshop resource in which JPEG and PNG hold them."""

import struct

from partpaint.files.metadata.values import is_harmless

RESOURCE = 0x0404
# By record. Left out: the caption as a bitmap (2:125), the preview (2:200 to 2:202), and the records of pixels.
KEPT = {1: set(range(256)), 2: set(range(256)) - {125, 200, 201, 202}}


def clean_iptc(data: bytes) -> bytes:
    """Takes bare datasets, or Photoshop's resources."""
    data, kept, at = _resource(data) if data.startswith(b"8BIM") else data, bytearray(), 0
    while at + 5 <= len(data) and data[at] == 0x1C:
        record, dataset, length = struct.unpack_from(">BBH", data, at + 1)
        start = at + 5
        if length & 0x8000:  # then it counts the bytes of the real length
            start += length & 0x7FFF
            length = int.from_bytes(data[at + 5 : start], "big")
        end = start + length
        if end <= len(data) and dataset in KEPT.get(record, ()) and is_harmless(data[start:end]):
            kept += data[at:end]
        at = end
    return bytes(kept)


def as_resource(iptc: bytes) -> bytes:
    return struct.pack(">4sHHI", b"8BIM", RESOURCE, 0, len(iptc)) + iptc + b"\0" * (len(iptc) % 2)


def _resource(resources: bytes) -> bytes:
    at = 0
    while at + 12 <= len(resources):
        code, name_length = struct.unpack_from(">HB", resources, at + 4)
        start = at + 10 + (name_length + 2 & ~1)
        length = int.from_bytes(resources[start - 4 : start], "big")
        if code == RESOURCE:
            return resources[start : start + length]
        at = start + length + length % 2
    return b""
