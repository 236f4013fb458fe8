"""Paint the rest of a picture from a part of it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from partpaint.errors import PartPaintError

if TYPE_CHECKING:
    from partpaint.guide import Guide
    from partpaint.painter import Painter
    from partpaint.video.stream import VideoStream

__all__ = ["Guide", "Painter", "PartPaintError", "VideoStream"]

# Imported on first use, so that `partpaint --help` loads neither NumPy nor OpenCV.
_HOMES = {"Guide": "partpaint.guide", "Painter": "partpaint.painter", "VideoStream": "partpaint.video.stream"}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'partpaint' has no attribute {name!r}")
