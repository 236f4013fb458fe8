"""Paints frames on a GPU: describes them to the framing kernels, with one upload and one download for them all."""

import numpy as np

from partpaint.errors import PartPaintError
from partpaint.framing import bitmask, host, sources, trend
from partpaint.framing.frame import Frame
from partpaint_kernels.device.driver import Device
from partpaint_kernels.device.staging import Staging, StagingBuffers
from partpaint_kernels.framing import Pipeline, Settings
from partpaint_kernels.programs.descriptor import LAYOUT, Descriptor, dtype_code

SETTINGS = Settings(
    float_range=host.FLOAT_RANGE,
    block=bitmask.BLOCK,
    smooth=trend.SMOOTH,
    ridge=trend.RIDGE,
    band=trend.BAND,
    trend_step=trend.STEP,
    painted_gain=sources.PAINTED_GAIN,
    texture_weight=sources.TEXTURE_WEIGHT,
    distance_weight=sources.DISTANCE_WEIGHT,
    disagreement=sources.DISAGREEMENT,
    steps=sources.STEPS,
)
FAULTS, FAULT_BYTES = (host.OUT_OF_RANGE, host.NOT_FINITE), 64
ALIGNMENT = 64

Run = tuple[Pipeline, list[Frame]]


class _BumpAllocator:
    """Gives arrays their offsets in a staging buffer, before there is one. An array that comes again keeps its own."""

    def __init__(self, start: int) -> None:
        self.stop = start
        self.arrays: dict[int, tuple[np.ndarray, int]] = {}

    def add(self, array: np.ndarray) -> None:
        if id(array) not in self.arrays:
            self.arrays[id(array)] = array, self.stop
            self.stop += -(-array.nbytes // ALIGNMENT) * ALIGNMENT


class FramingOnDevice:
    """A staging buffer holds the descriptors, then the inputs, then the faults, then the results.

    Of a picture on the host only the window is uploaded, and only the target downloaded. One on the GPU stays there.
    """

    def __init__(self, device: Device) -> None:
        self.device, self._buffers = device, StagingBuffers(device)

    def paint(self, runs: list[Run]) -> None:
        self.raise_earlier_faults()
        frames = [frame for _, batch in runs for frame in batch]
        inputs = _BumpAllocator(len(frames) * LAYOUT.size)
        targets = [self._gather(frame, inputs) for frame in frames]
        results = _BumpAllocator(inputs.stop + FAULT_BYTES)
        for target in targets:
            if target is not None:
                results.add(target)

        staging = self._buffers.acquire(results.stop)
        for array, start in inputs.arrays.values():
            np.ndarray(array.shape, array.dtype, staging.host, start)[...] = array
        staging.host[inputs.stop : inputs.stop + FAULT_BYTES] = 0
        for index, (frame, target) in enumerate(zip(frames, targets, strict=True)):
            result = 0 if target is None else staging.address + results.arrays[id(target)][1]
            LAYOUT.pack_into(staging.host.data, index * LAYOUT.size, *_describe(frame, inputs, staging.address, result))

        try:
            staging.upload(inputs.stop + FAULT_BYTES)
            descriptors = staging.address
            for pipeline, batch in runs:
                pipeline.run(descriptors, any(frame.stencil.donors is not None for frame in batch))
                descriptors += len(batch) * LAYOUT.size
            staging.download(inputs.stop, results.stop)
        except BaseException:
            self.device.synchronize()  # it may still be reading the buffer
            raise
        if self.device.caller and not results.arrays:
            return self._buffers.release_async(staging)
        self.device.synchronize()
        self._buffers.release(staging)
        _raise_faults(staging)
        for target, start in results.arrays.values():
            target[...] = np.ndarray(target.shape, target.dtype, staging.host, start)

    def raise_earlier_faults(self, wait: bool = False) -> None:
        """Those of calls that returned without waiting."""
        for staging in self._buffers.completed(wait):
            _raise_faults(staging, "in an earlier call with stream=, ")

    def _gather(self, frame: Frame, inputs: _BumpAllocator) -> np.ndarray | None:
        """Adds what the frame needs to the inputs. Returns its target, if that is on the host."""
        stencil, pixels = frame.stencil, frame.pixels
        inputs.add(stencil.unknown_bits)
        inputs.add(stencil.hole_bits)
        inputs.add(stencil.window.blocks)
        inputs.add(stencil.noise)
        if stencil.donors is not None:
            inputs.add(stencil.donors)
        if isinstance(pixels, np.ndarray):
            inputs.add(pixels)
            return pixels[stencil.target]
        if pixels.device is not self.device:
            raise PartPaintError(
                f"the array is on GPU {pixels.device.ordinal}, but this Painter runs on GPU {self.device.ordinal}"
                + (" in another context" * (pixels.device.ordinal == self.device.ordinal))
                + f": make it with device={pixels.device.ordinal} where the array is made"
            )
        return None


def _describe(frame: Frame, inputs: _BumpAllocator, base: int, result: int) -> Descriptor:
    stencil, pixels, places = frame.stencil, frame.pixels, inputs.arrays
    (rows, columns, channels), (down, across), blocks = pixels.shape, stencil.target, stencil.window.blocks
    if result:
        address, steps = base + places[id(pixels)][1], (columns * channels, channels, 1)
    else:
        address, steps = pixels.address, pixels.steps
    return Descriptor(
        address, steps[0], steps[1], steps[2], rows, columns, channels, dtype_code(pixels.dtype), result,
        base + places[id(stencil.unknown_bits)][1], base + places[id(stencil.hole_bits)][1],
        base + places[id(blocks)][1], base + places[id(stencil.noise)][1],
        0 if stencil.donors is None else base + places[id(stencil.donors)][1], base + inputs.stop,
        down.start, across.start, down.stop - down.start, across.stop - across.start,
        stencil.scale, stencil.seed & 7, stencil.size[0], stencil.size[1],
    )  # fmt: skip


def _raise_faults(staging: Staging, when: str = "") -> None:
    for fault, message in zip(staging.host.data[staging.downloaded][:8:4], FAULTS, strict=True):
        if fault:
            raise PartPaintError(when + message)
