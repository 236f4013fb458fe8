"""Pinned memory with a mirror on the GPU, so that a batch goes up in one copy and comes down in one."""

from collections import deque
from collections.abc import Iterator

from partpaint_kernels.device.driver import Device, Event
from partpaint_kernels.device.memory import pinned

LEAST_BYTES, KEPT_BYTES = 1 << 20, 128 << 20
MOST_IN_FLIGHT = 16  # a caller who gets further ahead of the GPU waits


class Staging:
    def __init__(self, device: Device, size: int) -> None:
        size = size if size > KEPT_BYTES else max(LEAST_BYTES, 1 << (size - 1).bit_length())
        self.device, self.host, self.mirror = device, pinned(device, size), device.empty((size,), "uint8")
        self.host_address, self.address, self.done = self.host.ctypes.data, self.mirror.address, Event(device)
        self.downloaded = slice(0)

    def upload(self, stop: int) -> None:
        self.device.upload(self.address, self.host_address, stop)

    def download(self, start: int, stop: int) -> None:
        self.device.download(self.host_address + start, self.address + start, stop - start)
        self.downloaded = slice(start, stop)


class StagingBuffers:
    """One is enough for a caller who waits. One who does not needs another for each batch that is in flight."""

    def __init__(self, device: Device) -> None:
        self.device, self._free, self._in_flight = device, list[Staging](), deque[Staging]()

    def acquire(self, size: int) -> Staging:
        if self._free and (staging := self._free.pop()).host.size >= size:
            return staging
        return Staging(self.device, size)

    def release(self, staging: Staging) -> None:
        """Once the GPU has finished with it."""
        if staging.host.size <= KEPT_BYTES:
            self._free.append(staging)

    def release_async(self, staging: Staging) -> None:
        staging.done.record()
        self._in_flight.append(staging)

    def completed(self, wait: bool = False) -> Iterator[Staging]:
        """Takes back those in flight that the GPU has finished with. Each may be read until the next `acquire`."""
        while self._in_flight:
            if wait or len(self._in_flight) >= MOST_IN_FLIGHT:
                self._in_flight[0].done.wait()
            elif not self._in_flight[0].done.has_passed():
                return
            self.release(staging := self._in_flight.popleft())
            yield staging
