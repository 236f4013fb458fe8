"""Paint the rest of a picture from a part of it."""

from typing import TYPE_CHECKING, Any

from partpaint.errors import PartPaintError

if TYPE_CHECKING:
    from partpaint.painter import Painter

__all__ = ["Painter", "PartPaintError"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `partpaint --help` loads neither NumPy nor OpenCV.
    if name == "Painter":
        from partpaint.painter import Painter

        return Painter
    raise AttributeError(f"module 'partpaint' has no attribute {name!r}")
