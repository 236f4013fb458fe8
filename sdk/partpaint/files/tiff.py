"""Writes a TIFF of any depth with its metadata. Pillow has no 16-bit colour, and tifffile no EXIF directories."""

import io
import struct
from typing import Any, BinaryIO

import numpy as np
from PIL import Image, TiffImagePlugin
from PIL.ExifTags import IFD, Base

from partpaint.files.metadata import Metadata

DIRECTORIES = (IFD.Exif, IFD.GPSInfo)
NAMED_TAGS = {Base.ImageDescription: "description", Base.Software: "software"}


def write_tiff(file: BinaryIO, pixels: Any, metadata: Metadata, exif: Image.Exif, compressed: bool) -> None:
    import tifffile

    array, is_cmyk = np.asarray(pixels), isinstance(pixels, Image.Image)
    channels = np.atleast_3d(array).shape[2]
    # Pillow reads these as Latin-1, so this gives their own bytes back.
    texts = {tag: value.encode("latin-1", "replace") for tag, value in exif.items() if isinstance(value, str)}
    tags: list[Any] = [(tag, "s", 0, value, True) for tag, value in texts.items() if tag not in NAMED_TAGS]
    tags += [(tag, "B", len(blob), blob, True) for tag, blob in ((700, metadata.xmp), (33723, metadata.iptc)) if blob]
    # tifffile refuses these pointers, so each is written under the number before its own, and mended below.
    tags += [(name - 1, "I", 1, 0, True) for name in DIRECTORIES if name in exif]
    options: dict[str, Any] = {"software": False} | {
        name: texts[tag] for tag, name in NAMED_TAGS.items() if tag in texts
    }
    if metadata.dpi:
        options |= {"resolution": metadata.dpi, "resolutionunit": "inch"}
    if compressed:
        options |= {"compression": "zlib", "compressionargs": {"level": 3}, "predictor": array.dtype.kind != "f"}
    tifffile.imwrite(
        file, array, byteorder="<", bigtiff=False, metadata=None, iccprofile=metadata.profile, extratags=tags,
        photometric="separated" if is_cmyk else "rgb" if channels > 2 else "minisblack",
        planarconfig="contig" if channels > 1 else None,
        extrasamples=["unassalpha"] if channels in (2, 4) and not is_cmyk else None, **options,
    )  # fmt: skip

    file.seek(0)
    with tifffile.TiffFile(file) as written:
        places = {tag.code + 1: tag.offset for tag in written.pages.first.tags}
    for name in (name for name in DIRECTORIES if name in exif):
        directory = TiffImagePlugin.ImageFileDirectory_v2(prefix=b"II", group=name)
        directory.update(exif[name])
        start = file.seek(file.seek(0, io.SEEK_END) % 2, io.SEEK_END)
        file.write(directory.tobytes(start))
        file.seek(places[name])
        file.write(struct.pack("<HHII", name, 4, 1, start))
