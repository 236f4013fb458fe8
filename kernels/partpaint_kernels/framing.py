"""The launches that cut a batch of windows out of their pictures, and paste their paintings back with detail."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from partpaint_kernels.device.gpus import Gpu
from partpaint_kernels.device.launch import Launch, blocks
from partpaint_kernels.engine import Allocate, Buffers, Engine
from partpaint_kernels.programs.descriptor import LAYOUT, LENGTH

BLOCK = 256  # divides every network size, and its count of cells
PASTING_BLOCKS = 16  # on each SM


class Settings(NamedTuple):
    """The SDK's constants, which `partpaint.framing` explains."""

    float_range: tuple[float, float]
    block: int
    smooth: float
    ridge: tuple[float, ...]
    band: int
    trend_step: int
    painted_gain: float
    texture_weight: float
    distance_weight: float
    disagreement: float
    steps: tuple[int, ...]


class Framing:
    """The launches around one engine's buffers. They read the windows from a table, so they serve any pictures."""

    def __init__(self, buffers: Buffers, settings: Settings, gpu: Gpu, allocate: Allocate) -> None:
        (batch, height, width), cells = buffers.shape, buffers.source.size // buffers.shape[0]
        area, cell, step = height * width, height // buffers.source.shape[1], settings.trend_step
        self.windows, self.ridge = allocate((batch, LENGTH), np.int64), allocate((len(settings.ridge),), np.float64)

        def scratch(size: int, dtype: Any) -> Any:
            return allocate((batch, size), dtype)

        def launch(kernel: str, programs: int, channels: int = 1, **given: Any) -> Launch:
            constants = {"BLOCK": BLOCK} | {name: given.pop(name) for name in list(given) if name.isupper()}
            arguments = given | {"windows": self.windows, "area": area}
            return Launch(kernel, (programs, batch, channels), arguments, constants)

        image, counts, hole = buffers.image, scratch(area, np.int32), scratch(area, np.uint8)
        row_dilated, fitted = scratch(area // step, np.uint8), scratch(area // step**2, np.uint8)
        weights, composite = scratch(3 * 16, np.float32), scratch(4 * area, np.float32)
        (lowest, highest), samples = settings.float_range, area // step**2 // BLOCK
        near = {"hole": hole, "row_dilated": row_dilated, "BAND": settings.band, "STEP": step}
        self.cutting = [
            launch("cutting.cut", area // 64, image=image, counts=counts, lowest=lowest, highest=highest, BLOCK=64),
            launch(
                "cutting.make_mask", area // BLOCK, counts=counts, mask=buffers.mask, **near,
                noise=buffers.noise, noise_size=buffers.noise.size // batch,
            ),
        ]  # fmt: skip
        self.composing = [
            launch("trend.gather_equations", samples, image=image, fitted=fitted, **near),
            launch(
                "trend.fit_trend", samples, image=image, fitted=fitted, ridge=self.ridge, weights=weights, STEP=step
            ),
            launch(
                "trend.compose", area // BLOCK, image=image, painting=buffers.painting, hole=hole, weights=weights,
                composite=composite, smooth=settings.smooth,
            ),
        ]  # fmt: skip

        descriptions = scratch(8 * cells, np.float32)
        sources, smoothed = scratch(cells, np.int32), scratch(cells, np.int32)
        self.choosing_sources = [
            launch(
                "sources.describe", cells // 32, composite=composite, hole=hole, source=buffers.source,
                descriptions=descriptions, sources=sources, painted_gain=settings.painted_gain,
                texture_weight=settings.texture_weight, distance_weight=settings.distance_weight, CELL=cell, BLOCK=32,
            )
        ]  # fmt: skip
        for distance in settings.steps:
            self.choosing_sources.append(
                launch(
                    "sources.smooth_sources", cells // 32, sources=sources, descriptions=descriptions,
                    smoothed=smoothed, step=distance, disagreement=settings.disagreement, CELL=cell, BLOCK=32,
                )
            )  # fmt: skip
            sources, smoothed = smoothed, sources
        workers = blocks(PASTING_BLOCKS * gpu.sms, 3 * batch)
        read: dict[str, Any] = {"composite": composite, "sources": sources}
        self.pasting = [launch("pasting.paste", workers, 3, **read, CELL=cell, OWNED=settings.block, BLOCK=128)]

    def after(self, with_detail: bool) -> list[Launch]:
        return self.composing + self.choosing_sources * with_detail + self.pasting


class Pipeline:
    """Cutting, the network and pasting, as one CUDA graph."""

    def __init__(self, engine: Engine, settings: Settings) -> None:
        self.engine, self.device = engine, engine.buffers.image.device
        self.framing = Framing(engine.buffers, settings, self.device.gpu, self.device.empty)
        self.framing.ridge[...] = np.array(settings.ridge, np.float64)
        self._table, self._table_bytes = self.framing.windows.address, engine.buffers.shape[0] * LAYOUT.size
        self._graphs: dict[bool, Callable[[], None]] = {}

    def run(self, descriptors: int, with_detail: bool) -> None:
        """Paints the windows whose descriptors are at this address on the GPU."""
        if with_detail not in self._graphs:
            self._graphs[with_detail] = self.engine.between(self.framing.cutting, self.framing.after(with_detail))
        self.device.copy(self._table, descriptors, self._table_bytes)
        self._graphs[with_detail]()
