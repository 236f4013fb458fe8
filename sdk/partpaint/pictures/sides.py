"""How far a canvas is extended."""

import math
import operator
import re
from typing import Any, NamedTuple

from partpaint.errors import PartPaintError


def whole_number(name: str, value: Any) -> int:
    try:
        if operator.index(value) >= 0:
            return operator.index(value)
    except TypeError:
        pass
    raise PartPaintError(f"{name} must be a whole number of 0 or more, not {value!r}")


class Sides(NamedTuple):
    left: int = 0
    right: int = 0
    top: int = 0
    bottom: int = 0

    @classmethod
    def for_aspect(cls, height: int, width: int, ratio: float) -> "Sides":
        """The least extension that gives this width over height, with the picture in the middle."""
        wider, taller = round(height * ratio) - width, round(width / ratio) - height
        if min(abs(wider), abs(taller)) == 0:
            return cls()
        return cls(wider // 2, wider - wider // 2) if wider > 0 else cls(0, 0, taller // 2, taller - taller // 2)

    def inner(self, height: int, width: int) -> tuple[slice, slice]:
        """Where the original lies on the extended canvas."""
        return slice(self.top, self.top + height), slice(self.left, self.left + width)

    def outer(self, height: int, width: int) -> tuple[int, int]:
        return height + self.top + self.bottom, width + self.left + self.right


def parse_aspect(aspect: str | float) -> float:
    try:
        width, height = (*map(float, re.split("[:/x]", str(aspect), maxsplit=1)), 1.0)[:2]
        if height > 0 and 1e-6 < width / height < 1e6 and math.isfinite(width):
            return width / height
    except ValueError:
        pass
    raise PartPaintError(f"aspect must be width:height, such as 16:9, not {aspect!r}")
