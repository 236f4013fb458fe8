"""A photo as the captioner will meet it: small, and with a part missing."""

import logging
from pathlib import Path

import numpy as np
from PIL import Image

from partpaint.errors import PartPaintError
from partpaint.files.reading import read_picture
from partpaint.pictures.kinds import as_rgb8
from partpaint_captions.captioner import known_part
from partpaint_export.masks import MaskSet

log = logging.getLogger("partpaint")

LONGEST_SIDE = 768


def masked_photo(path: Path, random: np.random.Generator) -> Image.Image | None:
    """None if it cannot be used: a run that stopped at one bad photo could never be resumed past it."""
    try:
        photo = Image.fromarray(as_rgb8(read_picture(path).pixels))
        photo.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
        return known_part(np.asarray(photo), MaskSet("mixed").draw(random, photo.height, photo.width))
    except PartPaintError as error:
        log.warning("passing over %s: %s", path.name, error)
        return None
