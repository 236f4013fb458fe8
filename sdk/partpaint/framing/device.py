"""Cuts a frame out for the network and pastes its painting back, on a GPU."""

import numpy as np

from partpaint.errors import PartPaintError
from partpaint.framing import host, sources, trend
from partpaint.framing.frame import Frame
from partpaint_kernels.device.array import DeviceArray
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


def cut(frame: Frame, buffers: Buffers, slot: int, faults: DeviceArray) -> WindowOnDevice:
    """Fills one sample of the network's inputs. Of a picture on the host, only this window is uploaded."""
    device = buffers.image.device
    pixels = device.staged(frame.pixels) if isinstance(frame.pixels, np.ndarray) else frame.pixels
    hole, image = device.staged(frame.mask.view(np.uint8)), frame.upright(buffers.image[slot])
    window = WindowOnDevice(pixels, host.white_of(pixels.dtype), frame.scale, hole, image, faults, SETTINGS)
    window.cut(frame.unknown, frame.upright(buffers.mask[slot]))
    buffers.noise[slot] = frame.noise
    return window


def paste(frame: Frame, window: WindowOnDevice, buffers: Buffers, slot: int) -> None:
    composite, chosen = window.compose(frame.upright(buffers.painting[slot]), trend.fitted_pixels(frame)), None
    if frame.donors is not None:
        source = frame.upright(buffers.source[slot])
        chosen = window.choose_sources(composite, source, frame.donors, frame.donors_by_source)
    window.paste(composite, chosen, (frame.target[0].start, frame.target[1].start), frame.paints)
    if window.pixels is not frame.pixels:
        frame.pixels[frame.target] = window.pixels[frame.target].to_host()


def raise_faults(faults: DeviceArray) -> None:
    for fault, message in zip(faults.to_host(), (host.OUT_OF_RANGE, host.NOT_FINITE), strict=True):
        if fault:
            raise PartPaintError(message)
