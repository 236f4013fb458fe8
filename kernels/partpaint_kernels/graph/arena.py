"""Lays out every intermediate of a plan in one allocation, reusing what is no longer needed."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from partpaint_kernels.device.array import DeviceArray
from partpaint_kernels.device.launch import Launch
from partpaint_kernels.errors import GpuError

ALIGNMENT = 256


@dataclass(eq=False)
class Block:
    arena: "Arena"
    size: int
    start: int = 0

    @property
    def address(self) -> int:
        return self.arena.base.address + self.start

    @property
    def device(self) -> Any:
        return self.arena.base.device


class Arena:
    base: DeviceArray  # set once `lay_out` has given the size

    def __init__(self) -> None:
        self.counters: list[Block] = []

    def allocate(self, shape: tuple[int, ...], dtype: Any = np.float16) -> DeviceArray:
        if math.prod(shape) >= 2**31:
            raise GpuError(f"features of shape {shape} are too many for the cuda backend: use a smaller batch or size")
        size = -(-math.prod(shape) * np.dtype(dtype).itemsize // ALIGNMENT) * ALIGNMENT
        return DeviceArray.dense(Block(self, size), shape, dtype)

    def zeroed(self, shape: tuple[int, ...], dtype: Any) -> DeviceArray:
        """These lie together at the start, so that one launch clears them all before each run."""
        array = self.allocate(shape, dtype)
        array.memory.start = self.zeroed_bytes
        self.counters.append(array.memory)
        return array

    @property
    def zeroed_bytes(self) -> int:
        return sum(block.size for block in self.counters)

    def lay_out(self, launches: list[Launch], reuse: bool) -> int:
        """Places each block at the lowest address that is free for its lifetime, largest first. Returns the size."""
        lives: dict[Block, tuple[int, int]] = {}
        for time, launch in enumerate(launches):
            for block in (array.memory for array in launch.arrays):
                if isinstance(block, Block) and block.size and block not in self.counters:
                    lives[block] = (lives.get(block, (time,))[0], time)
        placed: list[Block] = []
        for block in sorted(lives, key=lambda block: -block.size):
            block.start, (first, last) = self.zeroed_bytes, lives[block]
            for other in sorted(placed, key=lambda other: other.start):
                coexist = lives[other][0] <= last and first <= lives[other][1]
                if (coexist or not reuse) and other.start < block.start + block.size:
                    block.start = max(block.start, other.start + other.size)
            placed.append(block)
        return max(block.start + block.size for block in placed)
