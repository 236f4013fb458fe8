"""Cuts a frame out for the network and pastes its painting back, on a GPU."""

from functools import cached_property

import numpy as np

from partpaint.errors import PartPaintError
from partpaint.framing import host, sources, trend
from partpaint.framing.frame import Frame
from partpaint_kernels.device.array import DeviceArray
from partpaint_kernels.device.sequence import Sequence
from partpaint_kernels.engine import Buffers
from partpaint_kernels.framing import Settings, WindowOnDevice

SETTINGS = Settings(
    float_range=host.FLOAT_RANGE,
    smooth=trend.SMOOTH,
    ridge=trend.RIDGE,
    trend_step=trend.STEP,
    painted_gain=sources.PAINTED_GAIN,
    texture_weight=sources.TEXTURE_WEIGHT,
    distance_weight=sources.DISTANCE_WEIGHT,
    disagreement=sources.DISAGREEMENT,
    steps=sources.STEPS,
)


class FramingOnDevice:
    """The launches for one stencil, one kind of pixel and one sample of an engine's buffers.

    They work on a copy of the window, so that they serve any picture, and are replayed as graphs.
    """

    def __init__(self, frame: Frame, buffers: Buffers, slot: int, faults: DeviceArray) -> None:
        self.stencil, self.buffers, self.slot, self.device = frame.stencil, buffers, slot, buffers.image.device
        stencil, pixels = self.stencil, self.device.temporary(frame.pixels.shape, frame.pixels.dtype)
        hole, image = self.device.staged(stencil.mask.view(np.uint8)), stencil.upright(buffers.image[slot])
        self.window = WindowOnDevice(pixels, host.white_of(pixels.dtype), stencil.scale, hole, image, faults, SETTINGS)
        self.window.cut(stencil.unknown, stencil.upright(buffers.mask[slot]), stencil.noise, buffers.noise[slot])
        self._cutting, self._target = self.window.take_sequence(), pixels[stencil.target]

    def cut(self, frame: Frame) -> None:
        """Fills the sample's inputs. Of a picture on the host, only this window is uploaded."""
        self.window.pixels[...] = frame.pixels
        self._cutting.run()

    def paste(self, frame: Frame) -> None:
        self._pasting.run()
        if isinstance(frame.pixels, np.ndarray):
            rows, columns = self.stencil.target  # whole rows need no kernel to gather them
            frame.pixels[rows, columns] = self.window.pixels[rows].to_host()[:, columns]
        else:
            frame.pixels[self.stencil.target] = self._target

    @cached_property
    def _pasting(self) -> Sequence:
        """Planned while the network runs."""
        stencil, window, chosen = self.stencil, self.window, None
        composite = window.compose(stencil.upright(self.buffers.painting[self.slot]), trend.fitted_pixels(stencil))
        if stencil.donors is not None:
            source = stencil.upright(self.buffers.source[self.slot])
            chosen = window.choose_sources(composite, source, stencil.donors, stencil.donors_by_source)
        window.paste(composite, chosen, (stencil.target[0].start, stencil.target[1].start), stencil.paints)
        return window.take_sequence()


def raise_faults(faults: DeviceArray) -> None:
    """Clears them too."""
    for fault, message in zip(found := faults.to_host(), (host.OUT_OF_RANGE, host.NOT_FINITE), strict=True):
        if fault:
            faults[...] = np.zeros_like(found)
            raise PartPaintError(message)
