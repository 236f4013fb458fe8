"""A photo as the captioner will meet it: small, and with a part missing."""

from pathlib import Path

import numpy as np
from PIL import Image

from partpaint.files.reading import read_picture
from partpaint.pictures.kinds import as_rgb8
from partpaint_captions.captioner import known_part
from partpaint_export.masks import MaskSet

LONGEST_SIDE = 768


def masked_photo(path: Path, random: np.random.Generator) -> Image.Image:
    photo = Image.fromarray(as_rgb8(read_picture(path).pixels))
    photo.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    return known_part(np.asarray(photo), MaskSet("mixed").draw(random, photo.height, photo.width))
