"""Reads a kernel out of a cubin. Triton has ptxas keep the PTX there, for line numbers."""

import ctypes
import re
import struct
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from support.emulator import Fault

Operand = str | tuple[str, ...]  # a register, a number or [an address], or a vector of them


class Parameter(NamedTuple):
    name: str
    size: int
    is_pointer: bool


class Instruction(NamedTuple):
    guard: str | None  # a predicate, with ! if it is negated
    opcode: str
    operands: tuple[Operand, ...]


@dataclass(eq=False)
class Kernel:
    name: str
    arch: int
    threads: int
    parameters: list[Parameter]
    register_types: dict[str, str]  # by name or, for numbered ones, by prefix
    instructions: list[Instruction]
    labels: dict[str, int]  # the instruction that each stands before


def kernel_in(image: int) -> Kernel | None:
    """From the address of a cubin. None if there is none there."""
    if ctypes.string_at(image, 4) != b"\x7fELF":
        return None
    table, count, names_index = struct.unpack("<40xQ12xHH", ctypes.string_at(image, 64))
    sections = list(struct.iter_unpack("<I20xQQ24x", ctypes.string_at(image + table, 64 * count)))
    for name, start, size in sections:
        if ctypes.string_at(image + sections[names_index][1] + name) == b".nv_debug_ptx_txt":
            return parse(ctypes.string_at(image + start, size).replace(b"\0", b"\n").decode())
    raise Fault("the cubin holds no PTX: compile it with line information", "NOT_SUPPORTED")


@cache
def parse(text: str) -> Kernel:
    text = re.sub(r"//.*|^\s*\.(loc|file|pragma)\b.*", "", text, flags=re.MULTILINE).partition(".section")[0]
    header = re.search(r"\.target sm_(\d+).*\.entry (\w+)\((.*?)\)[^{]*\.reqntid (\d+)[^{]*\{", text, re.DOTALL)
    if header is None or ".func" in text:
        raise Fault("only a module of one kernel, with a fixed block size, is emulated", "NOT_SUPPORTED")
    parameters = [
        Parameter(name, int(bits) // 8, ".ptr" in qualifiers)
        for bits, qualifiers, name in re.findall(r"\.param \.[a-z](\d+)([^,]*?)(\w+)\s*(?:,|$)", header[3])
    ]
    kernel = Kernel(header[2], int(header[1]), int(header[4]), parameters, {}, [], {})
    for statement in text[header.end() :].split(";"):
        # Braces here only open and close the scopes of inline assembly.
        prefix = re.match(r"(?:[\s{}]|[$\w]+:(?!:))*", statement)
        assert prefix is not None
        kernel.labels |= dict.fromkeys(re.findall(r"([$\w]+):", prefix[0]), len(kernel.instructions))
        words = statement[prefix.end() :].split()
        if words[:1] == [".reg"]:
            kernel.register_types |= {name.partition("<")[0]: words[1][1:] for name in "".join(words[2:]).split(",")}
        elif words:
            guard = words.pop(0)[1:] if words[0].startswith("@") else None
            kernel.instructions.append(Instruction(guard, words[0].replace("::cta", ""), _operands("".join(words[1:]))))
    return kernel


def _operands(text: str) -> tuple[Operand, ...]:
    found = re.findall(r"\{[^}]*\}|[^,]+", text)
    return tuple(tuple(each[1:-1].split(",")) if each.startswith("{") else each for each in found)
