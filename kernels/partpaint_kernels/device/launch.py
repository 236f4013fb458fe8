"""One kernel launch as plain data, so that it can be planned, compiled and run apart."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

_TRITON_KINDS = {"b": "u", "u": "u", "i": "i", "f": "fp"}  # by NumPy's kind


def blocks(count: int, size: int) -> int:
    return -(-count // size)


class Gpu(NamedTuple):
    """What planning and compiling need to know of a GPU."""

    arch: int  # 87 for sm_87
    processors: int
    shared_bytes: int  # the most that one block may have

    @property
    def overlaps_launches(self) -> bool:
        """Programmatic dependent launch: a kernel is set up while the one before it still runs."""
        return self.arch >= 90


class Variant(NamedTuple):
    """All that a kernel's machine code depends on, but for the GPU."""

    kernel: str
    types: tuple[tuple[str, Any], ...]
    constants: tuple[tuple[str, Any], ...]
    aligned: tuple[str, ...]
    warps: int
    stages: int


@dataclass(frozen=True)
class Launch:
    kernel: str  # module.function, in `programs`
    grid: tuple[int, ...]
    arguments: dict[str, Any]  # arrays, ints, floats and tuples of ints. None leaves a feature out
    constants: dict[str, Any] = field(default_factory=dict)
    warps: int = 4
    stages: int = 1
    aligned: tuple[str, ...] = ()  # the arrays that start on 16 bytes, which wide loads need
    node: str = ""  # the first of the graph's nodes that it computes

    @cached_property
    def variant(self) -> Variant:
        given = {name: value for name, value in self.arguments.items() if value is not None}
        constants = dict.fromkeys(self.arguments.keys() - given.keys()) | self.constants
        return Variant(
            self.kernel,
            tuple((name, _type_of(value)) for name, value in given.items()),
            tuple(sorted(constants.items())),
            tuple(name for name in self.aligned if name in given),
            self.warps,
            self.stages,
        )

    @property
    def arrays(self) -> list[Any]:
        return [value for value in self.arguments.values() if hasattr(value, "memory")]


def _type_of(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_type_of, value))
    if isinstance(value, int | float):
        return "i32" if isinstance(value, int) else "fp32"
    return f"*{_TRITON_KINDS[value.dtype.kind]}{8 * value.dtype.itemsize}"
