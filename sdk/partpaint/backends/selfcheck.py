"""Compares a GPU backend with `cpu` before it is trusted. A kernel can be very fast and wrong."""

from collections.abc import Callable
from functools import cached_property

import cv2
import numpy as np

from partpaint.backends.onnx_runtime import CpuBackend
from partpaint.errors import PartPaintError
from partpaint.model.file import Model, ModelInfo

Inputs = tuple[np.ndarray, np.ndarray, np.ndarray]
Outputs = tuple[np.ndarray, np.ndarray]
# Of the source map. Near-ties flip a few cells, and more in INT8; a broken search gets almost none right.
LEAST_AGREEMENT, LEAST_INT8_AGREEMENT = 0.8, 0.5


def textured_picture(height: int, width: int, seed: int = 0) -> np.ndarray:
    """Float RGB with structure at every scale, so that no two cells look alike."""
    random = np.random.default_rng(seed)
    octaves = (random.standard_normal((height // size + 2, width // size + 2, 3), np.float32) for size in (2, 8, 32))
    picture = sum(cv2.resize(octave, (width, height), interpolation=cv2.INTER_CUBIC) for octave in octaves)
    return np.clip(0.5 + 0.1 * np.asarray(picture), 0, 1)


def sample_inputs(info: ModelInfo, batch: int, height: int, width: int) -> Inputs:
    """Two different samples in turn: an extension on four sides, and a hole."""
    image = np.stack([textured_picture(height, width, seed).transpose(2, 0, 1) for seed in range(2)])
    mask = np.zeros((2, 1, height, width), np.float32)
    mask[0] = 1
    mask[0, :, height // 4 : -height // 4, width // 4 : -width // 4] = 0
    cv2.circle(mask[1, 0], (width // 3, height // 2), min(height, width) // 4, (1,), -1)
    noise = np.random.default_rng(0).standard_normal((2, *info.noise_shape(height, width)), np.float32)
    turns = np.arange(batch) % 2
    return image[turns], mask[turns], noise[turns]


def hole_error(painting: np.ndarray, reference: np.ndarray, mask: np.ndarray) -> float:
    """The worst sample's mean difference inside its hole, in levels of 255."""
    sums = (np.abs(painting - reference).mean(1, keepdims=True) * mask).sum((1, 2, 3))
    return 255 * float((sums / mask.sum((1, 2, 3)).clip(1)).max())


def compare(name: str, yardstick: str, model: Model, mask: np.ndarray, outputs: Outputs, reference: Outputs) -> float:
    """Returns the error in the hole, or raises if it is more than rounding explains."""
    error = hole_error(outputs[0], reference[0], mask)
    moved = reference[1] != np.arange(reference[1][0].size).reshape(reference[1].shape[1:])
    agreement = float((outputs[1] == reference[1])[moved].mean()) if moved.any() else 1.0
    if not (error <= model.tolerance and agreement >= (LEAST_INT8_AGREEMENT if model.is_int8 else LEAST_AGREEMENT)):
        raise PartPaintError(
            f"{name} does not match {yardstick}: it is off by {error:.2f}/255 (allowed: {model.tolerance}) "
            f"and picks {agreement:.0%} of the same patches"
        )
    return error


class SelfCheck:
    def __init__(self, model: Model, name: str) -> None:
        self.model, self.name = model, name

    @cached_property
    def reference(self) -> CpuBackend:
        return CpuBackend(self.model)

    def network(self, run: Callable[..., Outputs], shape: tuple[int, int, int]) -> float:
        inputs = sample_inputs(self.model.info, *shape)
        painting, source = self.reference.run(*(values[:2] for values in inputs))
        turns = np.arange(shape[0]) % 2
        expected = painting[turns], source[turns]
        return compare(f"the {self.name} backend", "the cpu backend", self.model, inputs[1], run(*inputs), expected)
