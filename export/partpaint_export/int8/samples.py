"""The pictures that quantisation is fitted to and judged on."""

import logging
from pathlib import Path

import cv2
import numpy as np

from partpaint.backends.selfcheck import Inputs
from partpaint.errors import PartPaintError
from partpaint.framing.host import white_of
from partpaint.model.file import ModelInfo
from partpaint_export.masks import MaskSet
from partpaint_export.photos.files import list_pictures, name_hash, read_rgb, resize

log = logging.getLogger("partpaint")


def photo_samples(folder: Path, info: ModelInfo, count: int) -> Inputs:
    """Square crops at various scales, from as many different photos as can be read."""
    random, side = np.random.default_rng(0), info.trained_size
    crops: list[np.ndarray] = []
    names = sorted(list_pictures(folder), key=name_hash)
    while names and len(crops) < count:
        name = names.pop(0)
        try:
            photo = read_rgb(folder / name)
        except PartPaintError as error:
            log.warning("%s", error)
            continue
        length = round(np.geomspace(min(*photo.shape[:2], side), min(photo.shape[:2]))[random.integers(50)])
        top, left = (random.integers(limit - length + 1) for limit in photo.shape[:2])
        crops.append(resize(photo[top : top + length, left : left + length], side, side) / white_of(photo.dtype))
        names.append(name)
    if not crops:
        raise PartPaintError(f"none of the photos in {folder} can be read")
    return _masked(np.stack(crops), info, random)


def sky_samples(info: ModelInfo, count: int) -> Inputs:
    """Smooth gradients, in which nothing hides a step."""
    random, side = np.random.default_rng(1), info.trained_size
    zeniths = random.uniform((0.05, 0.15, 0.3), (0.5, 0.65, 0.95), (count, 1, 1, 3))
    corners = zeniths + random.uniform(0, 0.3, (count, 2, 1, 3)) + random.normal(0, 0.02, (count, 2, 2, 1))
    skies = np.stack([cv2.resize(each, (2 * side, 2 * side)) for each in corners.clip(0, 1)])
    return _masked(np.rint(255 * skies[:, side // 2 : -side // 2, side // 2 : -side // 2]) / 255, info, random)


def _masked(pictures: np.ndarray, info: ModelInfo, random: np.random.Generator) -> Inputs:
    side, masks = info.trained_size, MaskSet()
    holes = np.stack([masks.draw(random, side, side)[None] for _ in pictures]).astype(np.float32)
    noise = random.standard_normal((len(pictures), *info.noise_shape(side, side)), np.float32)
    return pictures.transpose(0, 3, 1, 2).astype(np.float32, order="C"), holes, noise
