"""What the `cuda` and `tensorrt` backends share: fixed buffers, and the work that fills them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from partpaint_kernels.device.array import DeviceArray
from partpaint_kernels.device.launch import Launch

Allocate = Callable[..., DeviceArray]  # takes a shape and a dtype


class Buffers(NamedTuple):
    """The ONNX file's inputs and outputs, under their names and in their layouts."""

    image: DeviceArray
    mask: DeviceArray
    noise: DeviceArray
    painting: DeviceArray
    source: DeviceArray

    @property
    def shape(self) -> tuple[int, int, int]:
        """Batch, height and width."""
        return self.image.shape[0], self.image.shape[2], self.image.shape[3]

    @classmethod
    def allocate(cls, allocate: Allocate, image: tuple[int, int, int], noise: tuple[int, ...], cell: int) -> "Buffers":
        batch, height, width = image
        return cls(
            allocate((batch, 3, height, width), np.float32),
            allocate((batch, 1, height, width), np.float32),
            allocate((batch, *noise), np.float32),
            allocate((batch, 3, height, width), np.float32),
            allocate((batch, height // cell, width // cell), np.int32),
        )


@dataclass(eq=False)
class Engine:
    """The network at one shape."""

    buffers: Buffers
    enqueue: Callable[[int], None]  # on a stream
    launches: list[Launch] = field(default_factory=list)  # if the kernels are ours
    capturable: bool = True

    @classmethod
    def of_launches(cls, buffers: Buffers, launches: list[Launch]) -> "Engine":
        buffers.image.device.load(launches)
        return cls(buffers, partial(buffers.image.device.enqueue, launches), launches)

    @cached_property
    def replay(self) -> Callable[[], None]:
        return self.between([], [])

    def between(self, before: list[Launch], after: list[Launch]) -> Callable[[], None]:
        """What runs it between these launches, all as one CUDA graph if it can be."""
        device, ours, theirs = self.buffers.image.device, self.launches, self.enqueue
        device.load(before + after)

        def enqueue(stream: int, _owner: object = self.buffers) -> None:
            if ours:  # in one list, so that they overlap
                device.enqueue(before + ours + after, stream)
            else:
                device.enqueue(before, stream)
                theirs(stream)
                device.enqueue(after, stream)

        return device.capture(enqueue) if self.capturable else partial(enqueue, device.stream)

    def run(self, image: np.ndarray, mask: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        buffers = self.buffers
        with buffers.image.device.active():
            buffers.image[...], buffers.mask[...], buffers.noise[...] = image, mask, noise
            self.replay()
            return buffers.painting.to_host(), buffers.source.to_host()
