"""A caller's picture as [H, W, C] pixels, and the way back to the kind that they gave."""

from typing import Any

import numpy as np
from PIL import Image

from partpaint.errors import PartPaintError
from partpaint.framing.frame import Pixels
from partpaint.pictures import cmyk
from partpaint.pictures.limit import check_size
from partpaint.pictures.masks import hole_of, transparent_area
from partpaint.pictures.orientation import turn_of, upright
from partpaint.pictures.pillow import plain_mode, to_array
from partpaint.pictures.residence import on_host, view_of
from partpaint.pictures.sides import Sides

DTYPES = frozenset(map(np.dtype, ("uint8", "uint16", "float16", "float32", "float64")))
KEPT_INFO = ("icc_profile", "dpi")


class Picture:
    def __init__(self, image: Any, max_megapixels: float) -> None:
        self.pillow: Image.Image | None = None
        self.turn: Image.Transpose | None = None
        self.inks: np.ndarray | None = None
        if isinstance(image, Image.Image):
            check_size("the picture", image.height, image.width, max_megapixels)
            self.turn = turn_of(image)
            self.pillow = image = upright(image)
            self.inks = to_array(image) if image.mode == "CMYK" else None
            array = to_array(plain_mode(image)) if self.inks is None else cmyk.to_rgb(self.inks)
        else:
            array = view_of(image)
        _check_layout(array, image)
        check_size("the picture", array.shape[0], array.shape[1], max_megapixels)
        self.flat = array.ndim == 2
        self.pixels: Pixels = array[..., None] if self.flat else array
        self.size: tuple[int, int] = array.shape[:2]
        self.kept_inks = None if self.inks is None else np.ones(self.size, bool)

    def hole(self, mask: Any, grow: int, invert: bool, label: int | None) -> np.ndarray:
        if mask is None:
            if label is not None:
                raise PartPaintError(f"there is no mask to take the label {label} from")
            if self.pixels.shape[2] not in (2, 4):
                raise PartPaintError("there is no mask, and the picture has no transparent area to paint")
            mask = transparent_area(on_host(self.pixels[..., -1]))
        hole = hole_of(mask, self.size, grow=grow, invert=invert, label=label, turn=self.turn)
        if self.inks is not None:
            self.kept_inks = hole == 0
        return hole

    def as_given(self, painted: Pixels, sides: Sides) -> Any:
        if self.pillow is None:
            return painted[..., 0] if self.flat else painted
        if self.inks is None or self.kept_inks is None:
            result = Image.fromarray(painted[..., 0] if self.flat else painted)
        else:
            result = cmyk.to_image(painted, [(sides.inner(*self.size), self.inks, self.kept_inks)])
        result.info.update(self.kept_info())
        return result

    def kept_info(self) -> dict[Any, Any]:
        info = {} if self.pillow is None else self.pillow.info
        return {key: info[key] for key in KEPT_INFO if key in info}


def _check_layout(array: Pixels, given: Any) -> None:
    if array.ndim == 0:
        raise PartPaintError(f"a picture must be an array or a Pillow image, not a {type(given).__name__}")
    if array.dtype not in DTYPES:
        raise PartPaintError(f"a picture must be uint8, uint16 or float in 0 to 1, not {array.dtype}")
    if 0 in array.shape or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= 4)):
        raise PartPaintError(
            f"a picture must have shape (H, W) or (H, W, 1 to 4), with channels last, and a batch (N, H, W, C), "
            f"not {tuple(array.shape)}"
        )
