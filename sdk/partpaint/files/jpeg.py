"""A JPEG's segments: those that Pillow cannot write, and an end marker for a file that has none."""

import io
import re
import struct
from collections.abc import Iterator

from PIL import Image

PHOTOSHOP = b"Photoshop 3.0\0"
LONGEST_SEGMENT = 65533
PROGRESSIVE, START_OF_SCAN, APP13, COMMENT = 0xC2, 0xDA, 0xED, 0xFE
FRAMES = {0xC0, 0xC1, PROGRESSIVE, 0xC3, 0xC9, 0xCA}
MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")  # a scan's data holds stuffed zeros and restart markers
END = b"\xff\xd9"
# Something to decode, wherever a scan stops: within a restart interval, or before any of the eight markers.
NOISE = b"".join(bytes(range(1, 255)) + bytes([0xFF, 0xD0 + number % 8]) for number in range(9))


def segments(marker: int, data: bytes, prefix: bytes = b"") -> bytes:
    """As many as the data needs."""
    room = LONGEST_SEGMENT - len(prefix)
    bodies = (prefix + data[start : start + room] for start in range(0, len(data), room))
    return b"".join(struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body for body in bodies)


def with_end_marker(data: bytes) -> bytes | None:
    """The file up to its last scan's end, and then the marker. None if any of its pixels are missing."""
    scans = data[: next(_ends_of_last_scan(data), 0)]
    scans = scans[: len(scans.rstrip(b"\0")) + 8]  # an unfinished download is padded with zeros, which would decode
    try:
        # A decoder makes up what is missing. Nothing is if other bytes after the scan change no pixel.
        first, second = (Image.open(io.BytesIO(scans + end), formats=["JPEG"]).tobytes() for end in (END, NOISE + END))
    except OSError:
        return None
    return scans + END if first == second else None


def _ends_of_last_scan(data: bytes) -> Iterator[int]:
    """The last is the one after which every coefficient of every component has all its bits."""
    at, frame, missing = 2, 0, set()
    while found := MARKER.search(data, at):
        marker, start = found[0][1], found.end() + 2
        at = found.end() + int.from_bytes(data[found.end() : start], "big")
        body = data[start:at]
        if marker in FRAMES:
            frame, missing = marker, {(component, index) for component in body[6::3] for index in range(64)}
        elif marker == START_OF_SCAN and len(body) > 3:
            first, last, bits = body[-3:] if frame == PROGRESSIVE else (0, 63, 0)
            if not bits & 0x0F:
                missing -= {(component, index) for component in body[1:-3:2] for index in range(first, last + 1)}
            if not missing:
                yield after.start() if (after := MARKER.search(data, at)) else len(data)
