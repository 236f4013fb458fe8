"""Lists a folder's photos, and reads each as plain RGB."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from partpaint.errors import PartPaintError
from partpaint.files.atomic import real_path
from partpaint.files.folders import files_below
from partpaint.files.formats import FORMATS
from partpaint.files.lists import Names, read_text
from partpaint.files.reading import read_picture
from partpaint.framing.host import FLOAT_RANGE, white_of
from partpaint.pictures import cmyk


def list_pictures(folder: Path, *, skip: Iterable[Path | None] = (), only: Path | None = None) -> list[str]:
    """The pictures at any depth, relative to the folder, but for those in `skip`. `only` is a list of some to keep."""
    if not folder.is_dir():
        raise PartPaintError(f"{folder} is not a folder" if folder.exists() else f"there is no folder {folder}")
    if not (files := [file for file in files_below(folder) if file.suffix.lower() in FORMATS]):
        raise PartPaintError(f"there are no pictures in {folder}")
    root, others = real_path(folder), [real_path(other) for other in skip if other]
    skipped = tuple(f"{other.relative_to(root).as_posix()}/" for other in others if root in other.parents)
    names = [name for file in files if not (name := file.relative_to(folder).as_posix()).startswith(skipped)]
    if not names:
        raise PartPaintError(f"there are no pictures in {folder} but those in {', '.join(skipped)}")
    return _listed(names, only, folder) if only else names


def _listed(names: list[str], listing: Path, folder: Path) -> list[str]:
    photos, kept = Names(names), set()
    for line in filter(None, map(str.strip, read_text(listing).splitlines())):
        found = photos.like(line)
        if len(found) != 1:
            raise PartPaintError(f"{listing} names {line}, and {folder} has {len(found) or 'no'} such photos")
        kept.add(found[0])
    if not kept:
        raise PartPaintError(f"{listing} names no photos")
    return sorted(kept)


def name_hash(name: str) -> int:
    """Orders photos at random, the same way on every machine and whatever else is in the folder."""
    return int.from_bytes(hashlib.blake2b(os.fsencode(name), digest_size=6).digest(), "big")


def read_rgb(path: Path) -> np.ndarray:
    """Upright [H, W, 3], in uint8 or uint16. What is transparent is shown on white."""
    pixels = read_picture(path).pixels
    pixels = np.atleast_3d(cmyk.to_rgb(np.asarray(pixels)) if isinstance(pixels, Image.Image) else pixels)
    if pixels.dtype.kind == "f":
        if not FLOAT_RANGE[0] <= pixels.min() <= pixels.max() <= FLOAT_RANGE[1]:
            raise PartPaintError(f"cannot read {path}: a float picture must be finite and in 0 to 1")
        pixels = np.rint(pixels.clip(0, 1) * 65535).astype(np.uint16)
    if pixels.shape[2] in (2, 4):
        white = np.float32(white_of(pixels.dtype))
        pixels = np.rint(white - (white - pixels[..., :-1]) * (pixels[..., -1:] / white)).astype(pixels.dtype)
    return pixels if pixels.shape[2] == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)


def resize(pixels: np.ndarray, height: int, width: int) -> np.ndarray:
    grows = height > pixels.shape[0] and width > pixels.shape[1]
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_CUBIC if grows else cv2.INTER_AREA)
