"""Reads and writes EXIF's directories, which are also a TIFF's, with every value's type and bytes unchanged.

Pillow's own writer turns text into ASCII, and guesses each type again.
"""

import io
import struct
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO, NamedTuple

from PIL.ExifTags import GPS, IFD, Base, Interop

from partpaint.files.metadata.values import is_harmless

BYTE, LONG, UNDEFINED = 1, 4, 7
TYPE_SIZES = {1: 1, 2: 1, 3: 2, 4: 4, 5: 8, 6: 1, 7: 1, 8: 2, 9: 4, 10: 8, 11: 4, 12: 8, 13: 4, 16: 8, 18: 8, 129: 1}
LONGEST_VALUE = 1 << 16
BYTE_ORDERS = {b"II": "<", b"MM": ">"}

WINDOWS_TEXT = {Base.XPTitle, Base.XPComment, Base.XPAuthor, Base.XPKeywords, Base.XPSubject}
# The main directory also holds a TIFF's layout, previews and layers.
DESCRIPTIVE_TAGS = {
    *(Base.DocumentName, Base.PageName, Base.ImageDescription, Base.Make, Base.Model, Base.Software, Base.DateTime),
    *(Base.Artist, Base.HostComputer, Base.Copyright, Base.Rating, Base.RatingPercent, Base.ProcessingSoftware),
    *(Base.WhitePoint, Base.PrimaryChromaticities, Base.XResolution, Base.YResolution, Base.ResolutionUnit),
    *(Base.YCbCrPositioning, *WINDOWS_TEXT),
}
# The ranges that the standard uses. Cameras keep previews in the maker note.
CAMERA_TAGS = {*range(0x829A, 0x8836), *range(0x9000, 0x9406), *range(0xA000, 0xA501)} - {IFD.MakerNote}
SETTINGS_TAGS = set(range(0xA401, 0xA501))  # which some cameras put in the main directory

Tags = Mapping[int, Any]  # the tags to keep, each with None, or with the tags to keep of the directory that it leads to
KEPT: Tags = dict.fromkeys(DESCRIPTIVE_TAGS | SETTINGS_TAGS) | {
    IFD.Exif: dict.fromkeys(CAMERA_TAGS) | {IFD.Interop: dict.fromkeys(Interop)},
    IFD.GPSInfo: dict.fromkeys(GPS),
}
# By these, a camera marks Adobe RGB without a profile.
COLOUR: Tags = dict.fromkeys((Base.WhitePoint, Base.PrimaryChromaticities)) | {
    IFD.Exif: dict.fromkeys((Base.ColorSpace, Base.Gamma)) | {IFD.Interop: dict.fromkeys(Interop)}
}


class Field(NamedTuple):
    type: int
    data: bytes

    @property
    def length(self) -> int:
        return len(self.data) // TYPE_SIZES[self.type]


class Directory(dict[int, "Field | Directory"]):
    def __init__(self, order: str = "<", entries: Mapping[int, "Field | Directory"] | None = None) -> None:
        super().__init__(entries or {})
        self.order = order  # of the bytes in its values

    def only(self, tags: Tags) -> "Directory":
        """A copy, with no empty directories in it."""
        kept = {
            tag: value.only(tags[tag]) if isinstance(value, Directory) else value
            for tag, value in self.items()
            if tag in tags
        }
        return Directory(self.order, {tag: value for tag, value in kept.items() if value})

    def fields(self) -> Iterator[tuple["Directory", int, Field]]:
        """At any depth, each with the directory that holds it and its tag."""
        for tag, value in list(self.items()):
            yield from value.fields() if isinstance(value, Directory) else [(self, tag, value)]

    def pack(self, start: int) -> bytes:
        """As it is stored at this offset, followed by its long values and the directories below it."""
        table, values = struct.pack(f"{self.order}H", len(self)), b""
        for tag, value in sorted(self.items()):
            offset = start + 6 + 12 * len(self) + len(values)
            pointer = struct.pack(f"{self.order}I", offset)
            if isinstance(value, Directory):
                values, value = values + value.pack(offset), Field(LONG, pointer)
            elif len(value.data) > 4:
                values += value.data + b"\0" * (len(value.data) % 2)
            held = pointer if len(value.data) > 4 else value.data
            table += struct.pack(f"{self.order}HHI4s", tag, value.type, value.length, held)
        return table + bytes(4) + values

    def to_exif(self) -> bytes:
        return (
            b"Exif\0\0" + (b"II" if self.order == "<" else b"MM") + struct.pack(f"{self.order}HI", 42, 8) + self.pack(8)
        )


def read_exif(file: BinaryIO) -> Directory:
    """The harmless part of a TIFF's tags, or of an EXIF block's."""
    exif = read_tags(file, KEPT, LONGEST_VALUE)
    for directory, tag, field in exif.fields():
        text: str | bytes = field.data
        if tag in WINDOWS_TEXT:
            text = field.data.decode("utf-16le", "replace")
        elif field.data.startswith(b"UNICODE\0"):
            text = field.data[8:].decode("utf-16le" if exif.order == "<" else "utf-16be", "replace")
        if not is_harmless(text):
            del directory[tag]
    return exif.only(KEPT)


def read_tags(file: BinaryIO, tags: Tags, longest: int) -> Directory:
    """Values that are longer than `longest`, or lie outside the file, are passed over."""
    end = file.seek(0, io.SEEK_END)
    file.seek(0)
    head = file.read(16)
    order, is_big = BYTE_ORDERS[head[:2]], b"\x2b" in head[2:4]
    offset = struct.Struct(order + ("Q" if is_big else "I"))
    count = offset if is_big else struct.Struct(f"{order}H")
    entry = struct.Struct(order + ("HHQ8s" if is_big else "HHI4s"))

    def read(start: int, length: int) -> bytes:
        file.seek(min(start, end))
        return file.read(length)

    def directory(start: int, wanted: Tags) -> Directory:
        found, length = Directory(order), min(count.unpack(read(start, count.size))[0], 0xFFFF)
        table = read(start + count.size, length * entry.size)
        entries = {tag: rest for tag, *rest in entry.iter_unpack(table[: len(table) - len(table) % entry.size])}
        for tag in entries.keys() & wanted.keys():
            kind, number, held = entries[tag]
            if not 0 < (size := number * TYPE_SIZES.get(kind, 0)) <= longest:
                continue
            data = held[:size] if size <= len(held) else read(offset.unpack(held)[0], size)
            if wanted[tag] is None and len(data) == size:
                found[tag] = Field(kind, data)
            elif (
                wanted[tag] and (below := int.from_bytes(data, "little" if order == "<" else "big")) < end - count.size
            ):
                found[tag] = directory(below, wanted[tag])
        return found

    return directory(offset.unpack_from(head, offset.size)[0], tags)


def resized(exif: Directory, height: int, width: int) -> Directory:
    copy = exif.only(KEPT)
    sides = {Base.ExifImageWidth.value: width, Base.ExifImageHeight.value: height}
    for directory, tag, _ in copy.fields():
        if tag in sides:
            directory[tag] = Field(LONG, struct.pack(f"{exif.order}I", sides[tag]))
    return copy
