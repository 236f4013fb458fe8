"""The launches that cut one window out of a picture, and paste its painting back with the picture's detail."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from partpaint_kernels.device.array import DeviceArray, clearing, copying
from partpaint_kernels.device.launch import Launch, blocks
from partpaint_kernels.device.sequence import Sequence

BLOCK = 256  # divides every network size, and its count of cells


class Settings(NamedTuple):
    """The SDK's constants, which `partpaint.framing` explains."""

    float_range: tuple[float, float]
    smooth: float
    ridge: tuple[float, ...]
    trend_step: int
    painted_gain: float
    texture_weight: float
    distance_weight: float
    disagreement: float
    steps: tuple[int, ...]


@dataclass
class WindowOnDevice:
    """Its methods plan launches. Network arrays are views, turned the way up that the picture is."""

    pixels: DeviceArray  # [H, W, 1 or 3]
    white: float
    scale: int
    hole: DeviceArray  # the network's mask, as uint8
    image: DeviceArray
    faults: DeviceArray  # set to 1 at 0 for pixels out of range, and at 1 for a painting that is not finite
    settings: Settings
    _planned: list[Launch] = field(default_factory=list)

    def take_sequence(self) -> Sequence:
        launches, self._planned = self._planned, []
        return Sequence(self.pixels.device, launches)

    def cut(self, unknown: np.ndarray, mask: DeviceArray, noise: np.ndarray, noise_input: DeviceArray) -> None:
        self._planned.append(copying(self.pixels.device.staged(noise), noise_input))
        (rows, columns, channels), (lowest, highest) = self.pixels.shape, self.settings.float_range
        self._launch(
            "cut", (self.hole.size // BLOCK, 3), **_strided(pixels=self.pixels, image=self.image, mask=mask),
            unknown=self.pixels.device.staged(unknown), hole=self.hole, faults=self.faults,
            rows=rows, columns=columns, channels=channels, width=self.hole.shape[1], scale=self.scale,
            white=self.white, lowest=lowest, highest=highest,
        )  # fmt: skip

    def compose(self, painting: DeviceArray, fitted_pixels: np.ndarray) -> DeviceArray:
        device, settings = self.pixels.device, self.settings
        equations, departure = device.temporary((6, 16), np.float64), device.temporary((1,), np.int32)
        self._planned += clearing(equations), clearing(departure)
        ridge = device.staged(np.array(settings.ridge, np.float64))
        weights, composite = device.temporary((3, 16), np.float32), device.temporary(self.image.shape, np.float32)
        shared = {**_strided(image=self.image), **self._size}
        fitted: dict[str, Any] = {"equations": equations, "STEP": settings.trend_step}
        fitted["fitted"] = device.staged(fitted_pixels.view(np.uint8))
        grid = (self.hole.size // settings.trend_step**2 // BLOCK,)
        self._launch("gather_equations", grid, **shared, **fitted)
        self._launch("fit_trend", grid, **shared, **fitted, ridge=ridge, weights=weights, departure=departure)
        self._launch(
            "compose", (self.hole.size // BLOCK, 3), **shared, **_strided(painting=painting), hole=self.hole,
            weights=weights, departure=departure, composite=composite, faults=self.faults, smooth=settings.smooth,
        )  # fmt: skip
        return composite

    def choose_sources(
        self, composite: DeviceArray, source: DeviceArray, donors: np.ndarray, donors_by_source: np.ndarray
    ) -> DeviceArray:
        device, settings, (rows, columns) = self.pixels.device, self.settings, source.shape
        descriptions, table = device.temporary((source.size, 8), np.float32), device.staged(donors)
        sources, smoothed = (device.temporary(source.shape, np.int32) for _ in range(2))
        self._launch(
            "describe", (source.size // 32,), composite=composite, hole=self.hole, **_strided(source=source),
            donors_by_source=device.staged(donors_by_source), descriptions=descriptions, sources=sources, **self._size,
            painted_gain=settings.painted_gain, texture_weight=settings.texture_weight,
            distance_weight=settings.distance_weight, CELL=self.hole.shape[0] // rows, BLOCK=32,
        )  # fmt: skip
        for step in settings.steps:
            self._launch(
                "smooth_sources", (source.size // 128,), sources=sources, donors=table, descriptions=descriptions,
                smoothed=smoothed, rows=rows, columns=columns, step=step, disagreement=settings.disagreement, BLOCK=128,
            )  # fmt: skip
            sources, smoothed = smoothed, sources
        return sources

    def paste(
        self, composite: DeviceArray, sources: DeviceArray | None, corner: tuple[int, int], paints: np.ndarray
    ) -> None:
        channels = self.pixels.shape[2]
        self._launch(
            "paste", (blocks(paints.size, 128), channels), **_strided(pixels=self.pixels),
            paints=self.pixels.device.staged(paints), composite=composite, sources=sources,
            target=(*corner, *paints.shape), **self._size, scale=self.scale, white=self.white,
            GREY=channels == 1, CELL=self.hole.shape[0] // sources.shape[0] if sources else 0, BLOCK=128,
        )  # fmt: skip

    @property
    def _size(self) -> dict[str, int]:
        return {"height": self.hole.shape[0], "width": self.hole.shape[1]}

    def _launch(self, kernel: str, grid: tuple[int, ...], **given: Any) -> None:
        constants = {"BLOCK": BLOCK} | {name: given.pop(name) for name in list(given) if name.isupper()}
        self._planned.append(Launch(f"framing.{kernel}", grid, given, constants))


def _strided(**arrays: DeviceArray) -> dict[str, Any]:
    return {**arrays, **{f"{name}_strides": array.steps for name, array in arrays.items()}}
