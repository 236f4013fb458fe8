"""Cuts a frame out for the network and pastes its painting back, on the CPU."""

import cv2
import numpy as np

from partpaint.errors import PartPaintError
from partpaint.framing import detail
from partpaint.framing.frame import Frame, box_sum
from partpaint.framing.sources import describe, smooth_sources
from partpaint.framing.trend import fitted_pixels, hold_to_trend

FLOAT_RANGE = (-0.25, 1.25)  # resampling overshoots a little; more means another convention
OUT_OF_RANGE = "a float picture must be finite and in 0 to 1: divide by 255, or pass it as uint8"
NOT_FINITE = "the model painted values that are not finite: its weights have diverged"


def white_of(dtype: np.dtype) -> float:
    return 1.0 if dtype.kind == "f" else float(np.iinfo(dtype).max)


def per_channel(mask: np.ndarray, channels: int) -> np.ndarray:
    """NumPy is several times slower when it broadcasts a mask over the last axis."""
    return np.atleast_3d(cv2.merge([mask.view(np.uint8)] * channels)).view(bool)


def cut(frame: Frame) -> tuple[np.ndarray, np.ndarray]:
    """The network's image [3, H, W] and mask [1, H, W]."""
    stencil = frame.stencil
    scale, white = stencil.scale, white_of(frame.pixels.dtype)
    band = scale * max(1, detail.BAND_PIXELS // (scale * stencil.unknown.shape[1]))
    channels, reduced = frame.pixels.shape[2], []
    for top in range(0, len(stencil.unknown), band):
        known, part = stencil.unknown[top : top + band] == 0, frame.pixels[top : top + band]
        # Blanked before it is reduced, or what was under the mask would leak into the fill.
        if not known.all():
            part = np.where(per_channel(known, channels), part, part.dtype.type(0))
        reduced.append(box_sum(part, scale) / (box_sum(known[..., None], scale).clip(1) * white))
    colours = np.atleast_3d(stencil.mirrored(np.concatenate(reduced)))
    if not FLOAT_RANGE[0] <= colours.min() <= colours.max() <= FLOAT_RANGE[1]:
        raise PartPaintError(OUT_OF_RANGE)
    image, mask = (np.empty((channels, *stencil.network_size), np.float32) for channels in (3, 1))
    stencil.upright(image)[...] = colours.transpose(2, 0, 1)
    stencil.upright(mask)[...] = stencil.mask
    return image, mask


def paste(frame: Frame, image: np.ndarray, painting: np.ndarray, source: np.ndarray) -> None:
    stencil = frame.stencil
    image, painting = stencil.upright(image), stencil.upright(painting)
    if not np.isfinite(painting).all():
        raise PartPaintError(NOT_FINITE)
    composite = np.where(stencil.mask, hold_to_trend(painting, image, fitted_pixels(stencil)).clip(0, 1), image)
    sources = None
    if stencil.donors is not None:
        descriptions = describe(composite, stencil.mask, stencil.info.cell_size)
        sources = smooth_sources(stencil.donors_by_source[stencil.upright(source)], stencil.donors, descriptions)

    target, white = frame.pixels[stencil.target], white_of(frame.pixels.dtype)
    colours = (composite if target.shape[2] == 3 else composite.mean(0, keepdims=True)).transpose(1, 2, 0) * white
    bands = [(slice(None), colours[stencil.target])] if stencil.scale == 1 else detail.enlarge(frame, colours, sources)
    for rows, band in bands:
        band = band.clip(0, white)
        if target.dtype.kind != "f":
            np.rint(band, out=band)
        np.copyto(target[rows], band.astype(target.dtype), where=per_channel(stencil.paints[rows], target.shape[2]))
