"""Decodes a kernel into basic blocks, and runs its grid through them."""

import itertools
import math
from collections import Counter
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from support.emulator import Fault
from support.emulator.ptx import registers
from support.emulator.ptx.arithmetic import DECODERS, Decoder
from support.emulator.ptx.native_instructions import start_blocks
from support.emulator.ptx.parser import Instruction, Kernel
from support.emulator.ptx.registers import LANES, Mask, Registers, Step, unknown

JUMPS = ("bra", "bra.uni", "ret")
instructions: Counter[str] = Counter()  # that warps have executed, by kernel
_active, _guarded = Mask(), Mask()


@dataclass
class BasicBlock:
    steps: list[tuple[Step, Instruction]]
    following: int  # like `target`, the index of a block's first instruction. Past the last, a thread exits
    target: int
    condition: tuple[np.ndarray, bool] | None  # threads go to the target where the predicate has this value


def run(kernel: Kernel, grid: tuple[int, ...], shared_bytes: int, arguments: dict[str, bytes], ordinal: int) -> None:
    blocks, count, together = _decode(kernel), math.prod(grid), LANES // kernel.threads
    registers.arguments.update(arguments)
    for axis, size in zip("xyz", grid, strict=True):
        registers.special[f"%nctaid.{axis}"][:] = size
    registers.special["%tid.x"][:] = np.arange(LANES) % kernel.threads
    registers.special["%laneid"][:] = np.arange(LANES) % 32
    with np.errstate(all="ignore"):
        # Last block first, since a kernel may not count on any order.
        for last in range(count - 1, -1, -together):
            indices = (last - np.arange(together)).repeat(kernel.threads)
            for axis, place in zip("zyx", np.unravel_index(indices.clip(0), grid[::-1]), strict=True):
                registers.special[f"%ctaid.{axis}"][:] = place
            start_blocks(kernel.threads, shared_bytes, ordinal)
            _run_threads(kernel, blocks, indices >= 0)


def _run_threads(kernel: Kernel, blocks: dict[int, BasicBlock], threads: np.ndarray) -> None:
    """The threads that are furthest behind go first, so those that have parted meet again."""
    waiting = {0: threads}
    while waiting:
        start = min(waiting)
        block, threads = blocks[start], waiting.pop(start)
        _active.lanes[:], _active.is_all = threads, not waiting
        instructions[kernel.name] += len(block.steps) * int(np.count_nonzero(threads.reshape(-1, 32).any(1)))
        try:
            for step, instruction in block.steps:  # noqa: B007
                step(_active)
        except Fault as fault:
            raise Fault(f"{kernel.name}: {instruction.opcode} {fault}", fault.status) from None
        jumping = threads if block.condition is None else threads & (block.condition[0] == block.condition[1])
        for place, lanes in ((block.target, jumping), (block.following, threads ^ jumping)):
            if place in blocks and lanes.any():
                waiting[place] = waiting[place] | lanes if place in waiting else lanes


@cache
def _decode(kernel: Kernel) -> dict[int, BasicBlock]:
    file, end = Registers(kernel), len(kernel.instructions)
    targets = {
        index: kernel.labels[str(each.operands[0])] if each.operands else end
        for index, each in enumerate(kernel.instructions)
        if each.opcode in JUMPS
    }
    blocks = {}
    for start, stop in itertools.pairwise(sorted({0, end, *targets.values(), *(index + 1 for index in targets)})):
        steps = [(_step(kernel, file, each), each) for each in kernel.instructions[start:stop]]
        condition = _condition(file, kernel.instructions[stop - 1]) if stop - 1 in targets else None
        blocks[start] = BasicBlock(steps, stop, targets.get(stop - 1, stop), condition)
    return blocks


def _condition(file: Registers, instruction: Instruction) -> tuple[np.ndarray, bool] | None:
    guard = instruction.guard
    return None if guard is None else (file.source(guard.lstrip("!"), "pred"), not guard.startswith("!"))


@cache
def _decoder(opcode: str) -> tuple[Decoder, tuple[str, ...]]:
    for pattern, decoder in DECODERS:
        if found := pattern.fullmatch(opcode):
            return decoder, found.groups()
    raise unknown("this instruction")


def _step(kernel: Kernel, file: Registers, instruction: Instruction) -> Step:
    if instruction.opcode in JUMPS:
        return lambda mask: None  # its block makes the jump
    try:
        if instruction.opcode == "bar.sync" and instruction.operands == ("0",):
            step: Step = partial(_barrier, kernel.threads)
        else:
            decoder, groups = _decoder(instruction.opcode)
            step = decoder(file, instruction.operands, *groups)
    except Fault as fault:
        raise Fault(f"{kernel.name}: {instruction.opcode}: {fault}", fault.status) from None
    if (condition := _condition(file, instruction)) is None:
        return step
    predicate, select = condition[0], np.logical_and if condition[1] else np.greater

    def guarded(mask: Mask) -> None:
        select(mask.lanes, predicate, out=_guarded.lanes)
        step(_guarded)

    return guarded


def _barrier(threads: int, mask: Mask) -> None:
    arrived = mask.lanes.reshape(-1, threads)
    if not mask.is_all and (arrived.any(1) != arrived.all(1)).any():
        raise Fault("is reached by only some threads of a block", "ILLEGAL_INSTRUCTION")
