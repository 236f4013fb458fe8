"""Finds what must not be copied, with a small network: people, animals, vehicles, other things and lettering."""

from functools import cache
from typing import Any

import cv2
import numpy as np
import onnx

from partpaint.framing.scenery.distinctive.textures import without_textures
from partpaint.framing.scenery.looks import SQUARE
from partpaint.model.file import BUNDLED
from partpaint.pictures.kinds import as_rgb8

FINDER = BUNDLED.with_name("subjects.onnx")
SEEN_UNITS = (256, 160)  # in its pixels: for lettering and far figures, and for what fills the frame
MULTIPLE, MOST_SEEN = 32, 2_000_000
LIKELY, POSSIBLE, REACH = 0.45, 0.2, 0.06  # what is possible counts within so many units of what is likely
BACKGROUND, CERTAIN = 0.25, 0.72  # the least likely share of each row is left to paint from, unless it is this likely
BLANK, HARMLESS = 0.01, 0.35  # an area with so little slope shows no repeat, and loses this share of its chance


def subjects(pixels: np.ndarray, thumbnail: np.ndarray, unit: int) -> np.ndarray:
    """1 on them in the thumbnail, whose unit is given. The picture is [H, W, 1 or 3]."""
    zoom = len(thumbnail) / len(pixels) / unit
    chances = np.max([_chances(pixels, seen * zoom, thumbnail.shape) for seen in SEEN_UNITS], 0)
    slope = cv2.blur(cv2.morphologyEx(thumbnail.mean(2), cv2.MORPH_GRADIENT, SQUARE), (5, 5)) / 2
    chances *= 1 - HARMLESS * np.exp(-((slope / BLANK) ** 2))
    # It is least sure of what is only a cell or two high, such as lettering.
    chances += cv2.morphologyEx(chances, cv2.MORPH_TOPHAT, np.ones((unit // 8 | 1, 1), np.uint8))
    background = cv2.blur(np.quantile(chances, BACKGROUND, 1, keepdims=True), (1, unit // 4))
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (round(2 * REACH * unit) | 1,) * 2)
    marked = (cv2.dilate(chances, disc) > LIKELY) & (chances > background.clip(POSSIBLE, CERTAIN))
    return without_textures(marked.view(np.uint8), thumbnail, unit)


def _chances(pixels: np.ndarray, zoom: float, shape: tuple[int, ...]) -> np.ndarray:
    zoom = min(zoom, np.sqrt(MOST_SEEN / (pixels.shape[0] * pixels.shape[1])))
    size = [MULTIPLE * max(round(side * zoom / MULTIPLE), 1) for side in pixels.shape[1::-1]]
    seen = as_rgb8(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))
    logits = _finder().run(None, {"pictures": seen[None]})[0][0]
    return cv2.resize((1 + np.tanh(logits / 2)) / 2, shape[1::-1])


@cache
def _finder() -> Any:
    from partpaint.model.runtime import start_session  # GPU backends start without ONNX Runtime

    return start_session(onnx.load(FINDER))
