"""Quantises as many layers as the pictures allow."""

import bisect
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from partpaint.backends.onnx_runtime import CpuBackend
from partpaint.backends.selfcheck import Inputs, hole_error
from partpaint.errors import PartPaintError
from partpaint.model.file import Model
from partpaint.model.int8 import with_int8
from partpaint_export.checkpoints import generator_of
from partpaint_export.int8.calibration import choose_scales, harm_per_work
from partpaint_export.int8.samples import photo_samples, sky_samples

PHOTOS, SKIES = 16, 4  # to calibrate on, and as many again to judge by
MOST_DECIBELS = 0.1  # half of what is promised, since few photos judge it
MOST_IN_A_SKY = 0.5  # levels of 255: less than rounding to 8 bits can do


class Quantised(NamedTuple):
    model: Model
    int8_layers: int
    decibels: float  # of PSNR lost
    in_a_sky: float  # the mean change from the float model, in levels of 255

    @property
    def is_good(self) -> bool:
        return self.decibels <= MOST_DECIBELS and self.in_a_sky <= MOST_IN_A_SKY


def quantise(model: Model, photos: Path) -> Quantised:
    generator = generator_of(model)
    (fitting, photos_judged), (fitting_skies, skies_judged) = (
        _halves(photo_samples(photos, model.info, 2 * PHOTOS)),
        _halves(sky_samples(model.info, 2 * SKIES)),
    )
    image, mask, noise = map(np.concatenate, zip(fitting, fitting_skies, strict=True))
    scales = choose_scales(generator, (image, mask, noise))
    harm = harm_per_work(generator, (image, mask, noise), scales)
    harmless_first = sorted(harm, key=harm.__getitem__)

    def paint(candidate: Model) -> tuple[float, np.ndarray]:
        backend, (truth, holes, _) = CpuBackend(candidate), photos_judged
        errors = np.square((backend.run(*photos_judged)[0].clip(0, 1) - truth) * holes).mean((1, 2, 3))
        floor = holes.mean((1, 2, 3)) / 255**2  # or a flat photo, which is painted exactly, would decide alone
        return float(-10 * np.log10(errors + floor).mean()), backend.run(*skies_judged)[0]

    psnr, skies = paint(model)

    @cache
    def with_layers(count: int) -> Quantised:
        candidate = with_int8(model, {name: scales[name] for name in harmless_first[:count]})
        its_psnr, its_skies = paint(candidate)
        return Quantised(candidate, count, psnr - its_psnr, hole_error(its_skies, skies, skies_judged[1]))

    if count := bisect.bisect(range(1, len(scales) + 1), False, key=lambda count: not with_layers(count).is_good):
        return with_layers(count)
    raise PartPaintError("no layer of this model can be quantised without a visible loss: export it without --int8")


def _halves(samples: Inputs) -> tuple[Inputs, Inputs]:
    (image, mask, noise), half = samples, len(samples[0]) // 2
    return (image[:half], mask[:half], noise[:half]), (image[half:], mask[half:], noise[half:])
