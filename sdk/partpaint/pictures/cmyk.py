"""The network paints RGB, so a CMYK picture goes there and its fill comes back."""

import numpy as np
from PIL import Image


def to_rgb(inks: np.ndarray) -> np.ndarray:
    light = 255 - inks
    return ((light[..., :3].astype(np.uint16) * light[..., 3:] + 127) // 255).astype(np.uint8)


def to_image(painted: np.ndarray, originals: list[tuple[tuple[slice, slice], np.ndarray, np.ndarray]]) -> Image.Image:
    """Each original is its place on the canvas, its inks, and which of its pixels keep them."""
    inks, new = np.empty((*painted.shape[:2], 4), np.uint8), np.ones(painted.shape[:2], bool)
    for place, its_inks, kept in originals:
        inks[place], new[place] = its_inks, ~kept
    inks[new] = to_inks(painted[new], inks[~new])
    return Image.frombuffer("CMYK", (inks.shape[1], inks.shape[0]), inks, "raw", "CMYK", 0, 1)


def to_inks(rgb: np.ndarray, known_inks: np.ndarray) -> np.ndarray:
    """Separates colours [N, 3] with as much black as the picture uses for each brightness.

    A fixed rule would print the same colour with other inks, which shows as a patch.
    """
    brightness = to_rgb(known_inks).max(1)
    counts = np.bincount(brightness, minlength=256)
    levels = np.flatnonzero(counts)
    black_at = np.bincount(brightness, known_inks[:, 3], 256)[levels] / counts[levels]
    table = np.minimum(np.interp(np.arange(256), levels, black_at).round(), 255 - np.arange(256)).astype(np.float32)
    black = table[rgb.max(1)][:, None]
    colours = 255 - rgb * (255 / (255 - black).clip(1))
    return np.hstack([colours.round().clip(0, 255), black]).astype(np.uint8)
