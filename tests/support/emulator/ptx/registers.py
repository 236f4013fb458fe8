"""The register file: one array for each register, with an element for each thread that is being run."""

import re
from collections.abc import Callable
from functools import cache

import numpy as np

from support.emulator import Fault
from support.emulator.ptx.parser import Kernel, Operand

LANES = 4096  # enough to hide Python's overhead, and few enough for the cache
KINDS = {"b": "uint", "u": "uint", "s": "int", "f": "float"}
TYPES = {f"{kind}{bits}": np.dtype(f"{name}{bits}") for kind, name in KINDS.items() for bits in (16, 32, 64)}
TYPES |= {"b8": np.dtype("uint8"), "u8": np.dtype("uint8"), "s8": np.dtype("int8"), "pred": np.dtype(bool)}

SPECIAL_NAMES = ("%tid.x", "%laneid", *(f"%{name}.{axis}" for name in ("ctaid", "nctaid") for axis in "xyz"))
special = {name: np.zeros(LANES, np.uint32) for name in SPECIAL_NAMES}
arguments: dict[str, bytes] = {}  # of the kernel that is running


class Mask:
    """The lanes that an instruction acts on."""

    def __init__(self) -> None:
        self.lanes = np.zeros(LANES, bool)
        self.address = self.lanes.ctypes.data
        self.is_all = False  # every lane that has not exited, so a register may be overwritten whole


Step = Callable[[Mask], object]  # a decoded instruction


def unknown(what: str) -> Fault:
    return Fault(f"{what} is not emulated", "ILLEGAL_INSTRUCTION")


@cache
def _storage(size: int, index: int) -> np.ndarray:
    """Kernels share it, since only one runs at a time."""
    return np.zeros(LANES, f"u{size}")


@cache
def _constant(size: int, bits: int) -> np.ndarray:
    return np.full(LANES, bits % (1 << 8 * size), f"u{size}")


class Registers:
    def __init__(self, kernel: Kernel) -> None:
        self._types, self._named, self._counts = kernel.register_types, dict(special), dict.fromkeys((1, 2, 4, 8), 0)

    def raw(self, name: Operand, size: int = 4) -> np.ndarray:
        """A register's bits, or those of a number of this size."""
        if not isinstance(name, str):
            raise unknown("a vector in this place")
        if name == "global_smem":
            return _constant(size, 0)
        if number := re.fullmatch(r"0[fFdD]([0-9A-Fa-f]+)|(-?\d\w*?)U?", name):
            return _constant(size, int(number[1], 16) if number[1] else int(number[2], 0))
        if name not in self._named:
            declared = self._types.get(name) or self._types.get(name.rstrip("0123456789"))
            if declared is None:
                raise unknown(f"the operand {name}")
            size = TYPES[declared].itemsize
            self._named[name], self._counts[size] = _storage(size, self._counts[size]), self._counts[size] + 1
        return self._named[name]

    def source(self, name: Operand, kind: str) -> np.ndarray:
        """A view of an operand as this type. Of a wider register, that is the low bits."""
        if kind == "pred" and name == "-1":
            name = "1"
        raw = self.raw(name, TYPES[kind].itemsize)
        return raw.view(TYPES[kind])[:: raw.itemsize // TYPES[kind].itemsize]

    def writer(self, name: Operand, kind: str) -> Callable[[np.ndarray, Mask], None]:
        """What stores values of this type. A wider register extends them."""
        raw, dtype = self.raw(name), TYPES[kind]
        target = raw.view(dtype if dtype.itemsize == raw.itemsize else f"{dtype.kind}{raw.itemsize}")

        def write(values: np.ndarray, mask: Mask) -> None:
            if mask.is_all:
                target[...] = values
            else:
                np.copyto(target, values, "unsafe", mask.lanes)

        return write
