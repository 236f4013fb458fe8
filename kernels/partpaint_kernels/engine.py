"""What the `cuda` and `tensorrt` backends share: fixed buffers, and one CUDA graph that fills them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from partpaint_kernels.device.array import DeviceArray
from partpaint_kernels.device.driver import Device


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
    def allocate(cls, device: Device, image: tuple[int, int, int], noise: tuple[int, ...], cell: int) -> "Buffers":
        batch, height, width = image
        return cls(
            device.empty((batch, 3, height, width), np.float32),
            device.empty((batch, 1, height, width), np.float32),
            device.empty((batch, *noise), np.float32),
            device.empty((batch, 3, height, width), np.float32),
            device.empty((batch, height // cell, width // cell), np.int32),
        )


class Engine:
    """The network at one shape."""

    def __init__(self, buffers: Buffers, enqueue: Callable[[int], None], capturable: bool = True) -> None:
        self.buffers, self.enqueue = buffers, enqueue  # which also keeps alive all that the graph points to
        device = buffers.image.device
        with device.active():
            # TensorRT finishes setting up on its first run, which must not be captured.
            for array in buffers[:3]:
                array[...] = np.zeros(array.shape, array.dtype)
            enqueue(device.stream)
            device.synchronize()
            self.replay = device.capture(enqueue) if capturable else lambda: enqueue(device.stream)

    def run(self, image: np.ndarray, mask: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        buffers = self.buffers
        with buffers.image.device.active():
            buffers.image[...], buffers.mask[...], buffers.noise[...] = image, mask, noise
            self.replay()
            return buffers.painting.to_host(), buffers.source.to_host()
