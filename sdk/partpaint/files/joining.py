"""Reads the files that are to become one picture."""

import struct
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from partpaint.errors import PartPaintError
from partpaint.files.reading import PictureFile, read_picture
from partpaint.pictures.limit import check_size
from partpaint.pictures.profiles import in_one_space

SRGB_GAMMA, SRGB_CHROMATICITIES = (45455,), (31270, 32900, 64000, 33000, 30000, 60000, 15000, 6000)
# As H.273 numbers them. 2 is "unspecified".
SRGB_PRIMARIES, SRGB_TRANSFERS = (1, 2), (1, 2, 6, 13)


def read_together(paths: list[Path], max_megapixels: float) -> tuple[list[Any], PictureFile]:
    area = 0

    def on_header(height: int, width: int) -> None:
        nonlocal area
        area += height * width
        check_size("the joined canvas", height, area // height, max_megapixels)

    return reconcile([read_picture(path, max_megapixels, on_header) for path in paths], list(map(str, paths)))


def reconcile(files: list[PictureFile], names: list[str]) -> tuple[list[Any], PictureFile]:
    """Their pixels in one colour space, and the file whose metadata and encoding the result takes."""
    tags = [_colour_tags(file) for file in files]
    if len(set(tags)) > 1:
        odd = next(name for name, its_tags in zip(names, tags, strict=True) if its_tags)
        raise PartPaintError(
            f"{odd} is HDR or has its own gamma or primaries, with no ICC profile to convert it by: "
            "export the pictures in one colour space first"
        )
    pixels, chosen = in_one_space([(file.pixels, file.metadata.profile) for file in files])
    model = files[chosen or 0]
    encoding = dict(model.encoding)
    if any(file.encoding != encoding for file in files):
        for name in ("qtables", "colours"):  # a coarser picture's would spoil a finer one
            encoding.pop(name, None)
        encoding["bits"] = 12 if any(file.encoding["bits"] == 12 for file in files) else 10
    metadata = replace(model.metadata, profile=None) if chosen is None else model.metadata
    lossless = any(file.lossless for file in files)
    return pixels, replace(model, pixels=None, metadata=metadata, lossless=lossless, encoding=encoding)


def _colour_tags(file: PictureFile) -> tuple[object, ...]:
    """What a file without a profile says of its colours, unless that is sRGB."""
    if file.metadata.profile:
        return ()
    chunks, nclx = dict(file.encoding.get("chunks", ())), file.encoding.get("nclx_profile")
    if nclx or b"cICP" in chunks:
        primaries, transfer = (
            (nclx["color_primaries"], nclx["transfer_characteristics"]) if nclx else chunks[b"cICP"][:2]
        )
        return () if primaries in SRGB_PRIMARIES and transfer in SRGB_TRANSFERS else (primaries, transfer)
    return tuple(
        chunks[name]
        for name, usual in ((b"gAMA", SRGB_GAMMA), (b"cHRM", SRGB_CHROMATICITIES))
        if name in chunks and b"sRGB" not in chunks and not _is_near(chunks[name], usual)
    )


def _is_near(body: bytes, usual: tuple[int, ...]) -> bool:
    return len(body) == 4 * len(usual) and np.allclose(struct.unpack(f">{len(usual)}I", body), usual, 0, 500)
