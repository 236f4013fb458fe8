"""Reduces a picture to a GIF's 256 colours."""

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from partpaint.pictures.kinds import as_kind

SIZE, CLEAR = 256, 0


def packed(pixels: np.ndarray) -> np.ndarray:
    """Each pixel as one number. A GIF's pixel is opaque or `CLEAR`."""
    rgba = np.array(as_kind(np.atleast_3d(pixels), np.dtype(np.uint8), 4), order="C")
    is_opaque = rgba[..., 3] > 127
    rgba[..., 3] = 255
    return rgba.view("<u4")[..., 0] * is_opaque


def indexed(pixels: np.ndarray, kept: ArrayLike = ()) -> tuple[np.ndarray, np.ndarray]:
    """Indices [H, W], and a palette [N, 4] of RGBA that starts with the clear entry, if there is one.

    Pixels that have one of the `packed` colours in `kept` stay exact if those fit. The rest share what room is left.
    """
    values = packed(pixels)
    colours, places = np.unique(values, return_inverse=True)
    palette = colours
    if len(colours) > SIZE:
        fixed = np.intersect1d(colours, np.append(kept, CLEAR).astype(np.uint32))
        palette = fixed if len(fixed) <= SIZE else fixed[fixed == CLEAR]
        if room := SIZE - len(palette):
            rest = Image.fromarray(_rgba(values[~np.isin(values, palette)])[None, :, :3])
            palette = np.union1d(palette, packed(np.asarray(rest.quantize(room).convert("RGB"))))
    return _nearest(colours, palette)[places.reshape(values.shape)], _rgba(palette)


def _rgba(colours: np.ndarray) -> np.ndarray:
    return colours.astype("<u4").view(np.uint8).reshape(-1, 4)


def _nearest(colours: np.ndarray, palette: np.ndarray) -> np.ndarray:
    """Pillow's own search rounds colours first, and so misses exact matches."""
    weights = np.array([1, 1, 1, 2], np.float32)  # puts the clear entry further away than any opaque one
    entries, parts = _rgba(palette) * weights, np.array_split(_rgba(colours), len(colours) // 16384 + 1)
    lengths = (entries**2).sum(1)
    return np.concatenate([(lengths - 2 * (part * weights) @ entries.T).argmin(1) for part in parts]).astype(np.uint8)
