"""Device memory and pinned host memory. No address is used twice, so a stale pointer always faults."""

import mmap

import numpy as np

from support.emulator import Fault

BASE = 0x6000_0000_0000  # not mapped on the host, so that a device pointer cannot be read there by mistake
CAPACITY = 1 << 37  # of addresses
MOST_BYTES = 8 << 30  # in one allocation
RED_ZONE = 1 << 20  # between allocations
POISON = 0xFF  # NaN in every float type, so that reading what was never written spoils the result
MAP_NORESERVE = 0x4000


class Heap:
    def __init__(self) -> None:
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | MAP_NORESERVE
        self._maps = [mmap.mmap(-1, CAPACITY, flags) for _ in range(2)]
        # Each byte's owner is its GPU's ordinal plus one, or 0 if it is not allocated.
        self.bytes, self.owners = (np.frombuffer(each, np.uint8) for each in self._maps)
        self.sizes: dict[int, int] = {}  # of the live allocations, by address
        self._top = RED_ZONE

    def allocate(self, size: int, ordinal: int) -> int:
        if not size:
            raise Fault("an allocation of no bytes")
        if size > MOST_BYTES or self._top + size + RED_ZONE > CAPACITY:
            raise MemoryError
        start, self._top = self._top, self._top + -(-size // mmap.PAGESIZE) * mmap.PAGESIZE + RED_ZONE
        self.bytes[start : start + size], self.owners[start : start + size] = POISON, ordinal + 1
        self.sizes[BASE + start] = size
        return BASE + start

    def free(self, address: int) -> None:
        if address not in self.sizes:
            raise Fault(f"{address:#x} is freed twice, or was never allocated")
        for each in self._maps:
            each.madvise(mmap.MADV_DONTNEED, address - BASE, self.sizes[address])
        del self.sizes[address]

    def ordinal_of(self, address: int) -> int | None:
        owner = int(self.owners[address - BASE]) if 0 <= address - BASE < CAPACITY else 0
        return owner - 1 if owner else None

    def view(self, address: int, size: int) -> np.ndarray:
        span = slice(address - BASE, address - BASE + size)
        if size and (self.ordinal_of(address) is None or not self.owners[span].all()):
            raise Fault(f"the {size} bytes at {address:#x} are not all allocated", "ILLEGAL_ADDRESS")
        return self.bytes[span]


class PinnedMemory:
    def __init__(self) -> None:
        self._blocks: dict[int, np.ndarray] = {}

    def allocate(self, size: int, fill: int = POISON) -> int:
        block = np.frombuffer(mmap.mmap(-1, size, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS), np.uint8)
        block[:], self._blocks[block.ctypes.data] = fill, block
        return int(block.ctypes.data)

    def free(self, address: int) -> None:
        if self._blocks.pop(address, None) is None:
            raise Fault(f"{address:#x} is not pinned memory")

    def view(self, address: int, size: int) -> np.ndarray | None:
        """None for pageable memory."""
        for start, block in self._blocks.items():
            if start <= address < start + block.size:
                if address + size > start + block.size:
                    raise Fault(f"a copy of {size} bytes runs past the end of its pinned memory")
                return block[address - start : address - start + size]
        return None


heap, pinned = Heap(), PinnedMemory()
