"""One kernel launch as plain data, so that it can be planned, compiled and run apart."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

_TRITON_KINDS = {"b": "u", "u": "u", "i": "i", "f": "fp"}  # by NumPy's kind


def blocks(count: int, size: int) -> int:
    return -(-count // size)


def reciprocal(divisor: int) -> int:
    """For the kernels' `divide`, which is exact while the dividend times the divisor is at most 2**31."""
    return blocks(1 << 31, divisor)


class Aligned(int):
    """An argument that is a multiple of 16 at every launch. Knowing that, the compiler can make loads wide."""


class Variant(NamedTuple):
    """All that a kernel's machine code depends on, but for the GPU."""

    kernel: str
    types: tuple[tuple[str, Any], ...]
    constants: tuple[tuple[str, Any], ...]
    aligned: tuple[str, ...]
    warps: int
    stages: int
    resident: int

    @property
    def name(self) -> str:
        return f"{self.kernel}.{hashlib.sha256(repr(self).encode()).hexdigest()[:16]}"


class Binary(NamedTuple):
    name: str
    parameters: list[str]  # in the kernel's own order
    shared_bytes: int
    overlaps: bool  # it waits for the kernel before it, so it may be started while that one still runs
    cubin: bytes

    def to_bytes(self) -> bytes:
        return f"{json.dumps(self[:-1])}\n".encode() + self.cubin

    @classmethod
    def from_bytes(cls, stored: bytes) -> "Binary":
        header, _, cubin = stored.partition(b"\n")
        return cls._make([*json.loads(header), cubin])


@dataclass(frozen=True)
class Launch:
    kernel: str  # module.function, in `programs`
    grid: tuple[int, ...]
    arguments: dict[str, Any]  # arrays, ints, floats and tuples of numbers. None leaves a feature out
    constants: dict[str, Any] = field(default_factory=dict)
    warps: int = 4
    stages: int = 1
    resident: int = 1  # so many blocks must fit on an SM together
    aligned: tuple[str, ...] = ()  # the arrays that start on 16 bytes, which wide loads need
    nodes: tuple[str, ...] = ()  # of the graph, that it computes. It is planned for the first

    @property
    def node(self) -> str:
        return self.nodes[0] if self.nodes else ""

    @cached_property
    def variant(self) -> Variant:
        given = {name: value for name, value in self.arguments.items() if value is not None}
        constants = dict.fromkeys(self.arguments.keys() - given.keys()) | self.constants
        return Variant(
            self.kernel,
            tuple(sorted((name, _type_of(value)) for name, value in given.items())),
            tuple(sorted(constants.items())),
            tuple(sorted(name for name, value in given.items() if name in self.aligned or isinstance(value, Aligned))),
            self.warps,
            self.stages,
            self.resident,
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
