"""The instructions that touch memory or multiply matrices. NumPy is too slow at both, so `lanes.c` does the work."""

import ctypes
from collections.abc import Sequence

import numpy as np

from support.emulator import Fault, native
from support.emulator.driver.memory import BASE, CAPACITY, POISON, heap
from support.emulator.ptx.arithmetic import ANY, Operands, decodes
from support.emulator.ptx.parser import Operand
from support.emulator.ptx.registers import LANES, TYPES, Mask, Registers, Step, unknown

PROBLEMS = {  # by lanes.c's `enum problem`
    1: ("global memory that is not allocated", "ILLEGAL_ADDRESS"),
    2: ("shared memory past the block's own", "ILLEGAL_ADDRESS"),
    3: ("a misaligned address", "MISALIGNED_ADDRESS"),
    4: ("a form that is not emulated", "ILLEGAL_INSTRUCTION"),
}
ATOMICS = ("add.u32", "add.s32", "add.u64", "add.f32", "add.f64", "max.s32", "max.u32", "max.s64")  # `enum atomic`
SHARED_STRIDE = 256 << 10  # room for one block's shared memory
_discarded = np.zeros(LANES, np.uint64)
_shared = np.zeros((LANES // 32, SHARED_STRIDE), np.uint8)


class Machine(ctypes.Structure):
    _fields_ = tuple(
        (name, ctypes.c_uint64)
        for name in (
            "heap", "owners", "base", "capacity", "owner", "shared", "shared_stride", "shared_bytes", "threads",
            "fault_address",
        )
    )  # fmt: skip


class Address(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_int64) for name in ("lanes", "width", "offset", "is_shared"))


class Operation(ctypes.Structure):
    _fields_ = (
        ("address", Address), ("other", Address), ("size", ctypes.c_int64), ("count", ctypes.c_int64),
        ("mode", ctypes.c_int64), ("widths", ctypes.c_int64 * 4), ("registers", ctypes.c_uint64 * 132),
    )  # fmt: skip


machine = Machine.in_dll(native.loaded(), "machine")
machine.heap, machine.owners, machine.shared = (each.ctypes.data for each in (heap.bytes, heap.owners, _shared))
machine.base, machine.capacity, machine.shared_stride = BASE, CAPACITY, SHARED_STRIDE


def start_blocks(threads: int, shared_bytes: int, ordinal: int) -> None:
    machine.threads, machine.shared_bytes, machine.owner = threads, shared_bytes, ordinal + 1
    _shared[: LANES // threads, :shared_bytes] = POISON
    native.loaded().forget_copies()


def _address(registers: Registers, operand: Operand, space: str) -> Address:
    name, _, offset = str(operand)[1:-1].partition("+")
    lanes = registers.raw(name)
    return Address(lanes.ctypes.data, lanes.itemsize, int(offset or "0", 0), space == "shared")


def _vector(operand: Operand) -> tuple[str, ...]:
    return operand if isinstance(operand, tuple) else (operand,)


def _call(name: str, arrays: Sequence[np.ndarray] = (), **fields: object) -> Step:
    operation = Operation(**fields)
    operation.registers[: len(arrays)] = [array.ctypes.data for array in arrays]
    operation.widths[: len(arrays[:4])] = [array.itemsize for array in arrays[:4]]
    function, pointer = getattr(native.loaded(), name), ctypes.byref(operation)
    function.argtypes = ctypes.c_void_p, ctypes.c_void_p

    def step(mask: Mask) -> None:
        if problem := function(pointer, mask.address):
            what, status = PROBLEMS[problem]
            raise Fault(f"uses {what}, at {machine.fault_address:#x}", status)

    return step


@decodes(rf"(ld|st)\.(global|shared)(?:\.ca|\.cg|\.nc)?(?:\.v[24])?\.{ANY}")
def _load_or_store(registers: Registers, operands: Operands, name: str, space: str, kind: str) -> Step:
    values, place = operands if name == "ld" else operands[::-1]
    size = TYPES[kind].itemsize
    arrays = [registers.raw(each, size) for each in _vector(values)]
    address, function = _address(registers, place, space), "load" if name == "ld" else "store"
    return _call(function, arrays, address=address, size=size, count=len(arrays), mode=kind[0] == "s")


@decodes(rf"(?:atom|red)\.global\.gpu\.(?:relaxed|acq_rel)\.({'|'.join(ATOMICS)})")
def _atomic(registers: Registers, operands: Operands, name: str) -> Step:
    *old, place, operand = operands
    size, address = int(name[-2:]) // 8, _address(registers, place, "global")
    arrays = [registers.raw(old[0]) if old else _discarded, registers.raw(operand, size)]
    return _call("atomic", arrays, address=address, size=size, mode=ATOMICS.index(name))


@decodes(r"cp\.async\.c[ag]\.shared\.global")
def _copy(registers: Registers, operands: Operands) -> Step:
    target, source = _address(registers, operands[0], "shared"), _address(registers, operands[1], "global")
    size = int(str(operands[2]), 0)
    return _call("start_copy", [registers.raw(operands[-1])], address=target, other=source, size=size)


@decodes(r"cp\.async\.(commit|wait)_group")
def _copy_group(registers: Registers, operands: Operands, name: str) -> Step:
    return _call(f"{name}_copies", count=int(str(operands[0])) if operands else 0)


@decodes(r"(ld|st)matrix\.sync\.aligned\.m8n8\.x[124](\.trans)?\.shared\.b16")
def _move_matrices(registers: Registers, operands: Operands, name: str, transposed: str | None) -> Step:
    values, place = operands if name == "ld" else operands[::-1]
    arrays, address = list(map(registers.raw, _vector(values))), _address(registers, place, "shared")
    function = "load_matrices" if name == "ld" else "store_matrices"
    return _call(function, arrays, address=address, count=len(arrays), mode=bool(transposed))


@decodes(r"mma\.sync\.aligned\.m16n8k16\.row\.col\.f32\.f16\.f16\.f32")
def _warp_product(registers: Registers, operands: Operands) -> Step:
    return _call("mma", [registers.raw(name) for operand in operands for name in _vector(operand)])


@decodes(r"wgmma\.mma_async\.sync\.aligned\.m64n(\d+)k16\.f32\.f16\.f16")
def _warp_group_product(registers: Registers, operands: Operands, columns: str) -> Step:
    if tuple(operands[4:]) != ("1", "1", "0", "0"):
        raise unknown("a product of registers, or of negated or transposed matrices,")
    arrays = [registers.raw(operands[1], 8), registers.raw(operands[2], 8), registers.source(operands[3], "pred")]
    return _call("wgmma", [*arrays, *map(registers.raw, operands[0])], count=int(columns))
