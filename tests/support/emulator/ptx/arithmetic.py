"""The instructions that work on registers alone. Each pattern names every modifier that its decoder honours."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from support.emulator.ptx.parser import Operand
from support.emulator.ptx.registers import LANES, TYPES, Mask, Registers, Step, arguments, unknown

Operands = Sequence[Operand]
Decoder = Callable[..., Step]  # takes the registers, the operands, and its pattern's groups
DECODERS: list[tuple[re.Pattern[str], Decoder]] = []
INTEGER, FLOAT = r"([bus](?:16|32|64))", r"(f16|f32|f64)"
ANY = r"([busf](?:8|16|32|64)|pred)"
LANE = np.arange(LANES) % 32


def decodes(pattern: str) -> Callable[[Decoder], Decoder]:
    def register(decoder: Decoder) -> Decoder:
        DECODERS.append((re.compile(pattern), decoder))
        return decoder

    return register


def _apply(function: Callable[..., np.ndarray], registers: Registers, operands: Operands, *kinds: str) -> Step:
    """The first operand takes the function of the others. `kinds` are the operands' types."""
    if len(operands) != len(kinds):
        raise unknown(f"this form, with {len(operands)} operands,")
    write, sources = registers.writer(operands[0], kinds[0]), list(map(registers.source, operands[1:], kinds[1:]))
    return lambda mask: write(function(*sources), mask)


def _doubled(kind: str) -> str:
    return f"{kind[0]}{2 * int(kind[1:])}"


def _quotient(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Towards zero."""
    return np.trunc(a / b).astype(np.int64) if a.itemsize < 8 else (a - np.fmod(a, b)) // b


def _fused(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> np.ndarray:
    return np.asarray(np.multiply(a, b, dtype=np.float64) + c)


UNARY: dict[str, Callable[..., np.ndarray]] = {
    "neg": np.negative, "abs": np.abs, "not": np.invert, "ex2": np.exp2, "sqrt": np.sqrt,
    "rsqrt": lambda a: 1 / np.sqrt(a), "rcp": lambda a: 1 / a,
}  # fmt: skip
BINARY: dict[str, Callable[..., np.ndarray]] = {
    "add": np.add, "sub": np.subtract, "mul": np.multiply, "min": np.fmin, "max": np.fmax, "div": np.divide,
    "rem": np.fmod, "and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor,
}  # fmt: skip
COMPARISONS: dict[str, Callable[..., np.ndarray]] = {
    "eq": np.equal, "ne": lambda a, b: (a < b) | (a > b), "lt": np.less, "le": np.less_equal, "gt": np.greater,
    "ge": np.greater_equal, "nan": lambda a, b: (a != a) | (b != b), "num": lambda a, b: (a == a) & (b == b),
}  # fmt: skip
ROUNDINGS: dict[str, Callable[..., np.ndarray]] = {"rzi": np.trunc, "rmi": np.floor, "rpi": np.ceil, "rni": np.rint}


# The approximate forms are computed exactly, and subnormal numbers are kept.
@decodes(rf"({'|'.join(UNARY)})(?:\.approx|\.rn)?(?:\.ftz)?\.{ANY}")
def _unary(registers: Registers, operands: Operands, name: str, kind: str) -> Step:
    return _apply(UNARY[name], registers, operands, kind, kind)


@decodes(rf"({'|'.join(BINARY)})(?:\.lo|\.rn|\.full|\.approx)?\.{ANY}")
def _binary(registers: Registers, operands: Operands, name: str, kind: str) -> Step:
    function = _quotient if name == "div" and kind[0] != "f" else BINARY[name]
    if name in ("min", "max") and len(operands) == 4:
        return _apply(lambda a, b, c: function(function(a, b), c), registers, operands, *[kind] * 4)
    return _apply(function, registers, operands, kind, kind, kind)


@decodes(r"(add|sub|mul|min|max|fma)(?:\.rn)?\.([su]16|f16|f32)x2")
def _on_pairs(registers: Registers, operands: Operands, name: str, kind: str) -> Step:
    function, half, pair = _fused if name == "fma" else BINARY[name], TYPES[kind], f"b{2 * int(kind[1:])}"

    def on_pairs(*sources: np.ndarray) -> np.ndarray:
        return function(*(each.view(half) for each in sources)).astype(half).view(TYPES[pair])

    return _apply(on_pairs, registers, operands, *[pair] * (4 if name == "fma" else 3))


@decodes(r"(add|sub|fma)(?:\.rn)?\.f32\.f16")
def _mixed_precision(registers: Registers, operands: Operands, name: str) -> Step:
    function, halves = (_fused, 2) if name == "fma" else (BINARY[name], 1)
    return _apply(function, registers, operands, "f32", *["f16"] * halves, "f32")


@decodes(rf"mad\.lo\.{INTEGER}")
def _multiply_add(registers: Registers, operands: Operands, kind: str) -> Step:
    return _apply(lambda a, b, c: a * b + c, registers, operands, *[kind] * 4)


@decodes(rf"fma\.rn\.{FLOAT}")
def _fused_multiply_add(registers: Registers, operands: Operands, kind: str) -> Step:
    return _apply(_fused, registers, operands, *[kind] * 4)


@decodes(r"(mul|mad)\.wide\.([us](?:16|32))")
def _multiply_wide(registers: Registers, operands: Operands, name: str, kind: str) -> Step:
    wide = _doubled(kind)
    product = partial(np.multiply, dtype=TYPES[wide])
    if name == "mul":
        return _apply(product, registers, operands, wide, kind, kind)
    return _apply(lambda a, b, c: product(a, b) + c, registers, operands, wide, kind, kind, wide)


@decodes(r"mul\.hi\.([us](?:16|32))")
def _multiply_high(registers: Registers, operands: Operands, kind: str) -> Step:
    wide, bits = TYPES[_doubled(kind)], int(kind[1:])
    return _apply(lambda a, b: np.multiply(a, b, dtype=wide) >> bits, registers, operands, kind, kind, kind)


@decodes(rf"sh([lr])\.{INTEGER}")
def _shift(registers: Registers, operands: Operands, way: str, kind: str) -> Step:
    shift = np.left_shift if way == "l" else np.right_shift
    if str(operands[2]).isdigit():
        count = int(str(operands[2]))
        return _apply(lambda a: shift(a, count), registers, operands[:2], kind, kind)
    return _apply(lambda a, n: shift(a, np.minimum(n, 64).astype(a.dtype)), registers, operands, kind, kind, "u32")


@decodes(rf"bfe\.{INTEGER}")
def _extract_bits(registers: Registers, operands: Operands, kind: str) -> Step:
    bits, start, length = int(kind[1:]), int(str(operands[2])), int(str(operands[3]))
    return _apply(lambda a: a << (bits - start - length) >> (bits - length), registers, operands[:2], kind, kind)


@decodes(r"bfi\.(b32|b64)")
def _insert_bits(registers: Registers, operands: Operands, kind: str) -> Step:
    start, length = int(str(operands[3])), int(str(operands[4]))
    field = TYPES[kind].type(((1 << length) - 1) << start)
    return _apply(lambda a, b: b & ~field | a << start & field, registers, operands[:3], kind, kind, kind)


@decodes(r"popc\.(b32|b64)")
def _count_bits(registers: Registers, operands: Operands, kind: str) -> Step:
    return _apply(np.bitwise_count, registers, operands, "u32", kind)


@decodes(r"prmt\.b32")
def _permute(registers: Registers, operands: Operands) -> Step:
    def permute(a: np.ndarray, b: np.ndarray, selectors: np.ndarray) -> np.ndarray:
        pair, result = b.astype(np.uint64) << 32 | a, np.zeros(LANES, np.uint64)
        for place in range(4):
            selector = selectors >> 4 * place
            byte = pair >> 8 * (selector & 7) & 255
            result |= np.where(selector & 8, (byte >> 7) * 255, byte) << 8 * place
        return result

    return _apply(permute, registers, operands, *["b32"] * 4)


@decodes(rf"setp\.({'|'.join(COMPARISONS)})(u?)\.{ANY}")
def _compare(registers: Registers, operands: Operands, name: str, unordered: str, kind: str) -> Step:
    compare, is_nan = COMPARISONS[name], COMPARISONS["nan"]
    function = (lambda a, b: compare(a, b) | is_nan(a, b)) if unordered else compare
    return _apply(function, registers, operands, "pred", kind, kind)


@decodes(rf"selp\.{ANY}")
def _select(registers: Registers, operands: Operands, kind: str) -> Step:
    bits = f"b{kind[1:]}"  # as arithmetic, which is several times as fast as np.where
    return _apply(lambda a, b, first: b ^ (a ^ b) * first, registers, operands, bits, bits, bits, "pred")


@decodes(rf"mov\.{ANY}")
def _move(registers: Registers, operands: Operands, kind: str) -> Step:
    target, source = operands
    if isinstance(source, tuple):
        part = f"b{int(kind[1:]) // len(source)}"
        return _apply(_packed, registers, (target, *source), kind, *[part] * len(source))
    if isinstance(target, tuple):
        part = f"b{int(kind[1:]) // len(target)}"
        parts = registers.source(source, kind).view(TYPES[part]).reshape(LANES, -1).T
        writes = [(registers.writer(name, part), each) for name, each in zip(target, parts, strict=True) if name != "_"]
        return lambda mask: [write(values, mask) for write, values in writes]
    return _apply(lambda a: a, registers, operands, kind, kind)


def _packed(*parts: np.ndarray) -> np.ndarray:
    whole = np.empty((LANES, len(parts)), parts[0].dtype)
    for index, part in enumerate(parts):
        whole[:, index] = part
    return whole.view(f"u{whole[0].nbytes}")[:, 0]


@decodes(r"cvt\.rn\.f16x2\.f32")
def _convert_pair(registers: Registers, operands: Operands) -> Step:
    return _apply(lambda a, b: _packed(b.astype("f2"), a.astype("f2")), registers, operands, "b32", "f32", "f32")


@decodes(rf"cvt(?:\.rn|\.({'|'.join(ROUNDINGS)}))?(?:\.ftz)?\.{ANY}\.{ANY}")
def _convert(registers: Registers, operands: Operands, rounding: str | None, kind: str, source_kind: str) -> Step:
    dtype = TYPES[kind]

    def convert(values: np.ndarray) -> np.ndarray:
        values = ROUNDINGS[rounding](values) if rounding else values
        if values.dtype.kind == "f" != dtype.kind:  # it saturates, and NaN becomes 0
            values = np.where(values == values, values, 0).astype(np.float64)
            values = values.clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
        return values.astype(dtype)

    return _apply(convert, registers, operands, kind, source_kind)


@decodes(rf"ld\.param\.{ANY}")
def _load_parameter(registers: Registers, operands: Operands, kind: str) -> Step:
    name = str(operands[1])[1:-1]
    return _apply(lambda: np.frombuffer(arguments[name], TYPES[kind], 1), registers, operands[:1], kind)


@decodes(r"shfl\.sync\.(bfly|idx|up)\.b32")
def _shuffle(registers: Registers, operands: Operands, mode: str) -> Step:
    if tuple(operands[3:]) != ("0" if mode == "up" else "31", "-1"):
        raise unknown("a shuffle within part of a warp")
    first_lanes = np.arange(LANES) - LANE

    def shuffle(values: np.ndarray, by: np.ndarray) -> np.ndarray:
        by = by & 31
        lanes = LANE ^ by if mode == "bfly" else by if mode == "idx" else np.where(by <= LANE, LANE - by, LANE)
        return values.take(first_lanes + lanes)

    return _apply(shuffle, registers, operands[:3], "b32", "b32", "s32")


@decodes(r"redux\.sync\.(add|min|max|and|or|xor)\.([bus]32)")
def _reduce(registers: Registers, operands: Operands, name: str, kind: str) -> Step:
    function: Any = BINARY[name]
    reduce = _apply(lambda a: function.reduce(a.reshape(-1, 32), 1).repeat(32), registers, operands[:2], kind, kind)
    members = registers.source(operands[2], "s32")

    def step(mask: Mask) -> None:
        if (members[mask.lanes] != -1).any():
            raise unknown("a reduction within part of a warp")
        reduce(mask)

    return step


@decodes(r"wgmma\.(?:fence|commit_group|wait_group)\.sync\.aligned|fence\.proxy\.async\.shared|bar\.warp\.sync")
@decodes(r"griddepcontrol\.(?:wait|launch_dependents)")
def _already_ordered(registers: Registers, operands: Operands) -> Step:
    """Threads run in lockstep, and kernels one after another."""

    def nothing(mask: Mask) -> None:
        pass

    return nothing
