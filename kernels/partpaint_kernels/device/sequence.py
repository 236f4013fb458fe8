"""Launches that may be wanted once, or again and again."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from partpaint_kernels.device.launch import Launch

if TYPE_CHECKING:
    from partpaint_kernels.device.driver import Device


class Sequence:
    """Launched one by one at first. A graph costs more than that to make, so one is made on the second run."""

    def __init__(self, device: "Device", launches: list[Launch]) -> None:
        self.device, self.launches, self._has_run = device, launches, False
        self._replay: Callable[[], None] | None = None

    def run(self) -> None:
        device, launches = self.device, self.launches
        if not self._has_run:
            device.load(launches)
            device.enqueue(launches, device.stream)
            self._has_run = True
            return
        self._replay = self._replay or device.capture(lambda stream: device.enqueue(launches, stream))
        self._replay()
