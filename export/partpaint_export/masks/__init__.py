"""Random masks for training and evaluation. Nothing here needs torch.

>>> hole = MaskSet("irregular").draw(np.random.default_rng(0), 256, 256)  # bool, True where hidden
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from partpaint_export.masks.sets import MaskSet

__all__ = ["KINDS", "MaskSet"]

KINDS = ("mixed", "free-form", "four-side", "two-side", "one-side", "extension", "irregular", "gap")


def __getattr__(name: str) -> Any:
    """`partpaint --help` imports this package, and must not wait for OpenCV."""
    if name != "MaskSet":
        raise AttributeError(name)
    from partpaint_export.masks.sets import MaskSet

    return MaskSet
