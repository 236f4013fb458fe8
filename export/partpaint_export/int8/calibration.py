"""Chooses each convolution's scales, and estimates what rounding to them does to the painting."""

import copy
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from partpaint.backends.selfcheck import Inputs
from partpaint.model.int8 import Scales
from partpaint_export.generators.base import Generator

WEIGHT_STEPS = 63  # not 127: without VNNI, x86 adds pairs of products in 16 bits, which would overflow
KEPT_VALUES = 1 << 14  # of each layer's input, from each picture
LEAST_WORK = 20e6  # multiplications: a smaller layer gains nothing


def choose_scales(generator: Generator, samples: Inputs) -> dict[str, Scales]:
    """For each layer that is worth quantising, the scales that round its input with the least squared error."""
    seen: dict[str, list[Tensor]] = defaultdict(list)
    random = torch.Generator().manual_seed(0)

    def keep(name: str, conv: nn.Conv2d, x: Tensor, y: Tensor) -> None:
        if _work(conv, y) >= LEAST_WORK and conv.in_channels >= 16 and y[0, 0].numel() > 1:
            seen[name].append(x.flatten()[torch.randint(x.numel(), (KEPT_VALUES,), generator=random)].abs())

    with torch.inference_mode(), _watching(generator, keep):
        for inputs in _one_by_one(samples, "calibrating"):
            generator(*inputs)
    scales = {}
    for name, parts in seen.items():
        values = torch.cat(parts)
        candidates = values.max().clamp_min(1e-6) / 127 * torch.logspace(-1, 0, 20)
        best = candidates[torch.stack([(_rounded(values, each) - values).norm() for each in candidates]).argmin()]
        weights = generator.get_parameter(name).detach().half().float().flatten(1).abs().amax(1).clamp_min(1e-6)
        scales[name] = Scales(best.numpy(), (weights / WEIGHT_STEPS).numpy())
    return scales


def harm_per_work(generator: Generator, samples: Inputs, scales: dict[str, Scales]) -> dict[str, float]:
    """Each layer's squared error in the hole, to first order, over its multiplications.

    A random direction in the hole is carried back to every layer at once, and met with that layer's rounding error.
    """
    harm = dict.fromkeys(scales, 0.0)
    random = torch.Generator().manual_seed(0)

    def meet(name: str, conv: nn.Conv2d, x: Tensor, y: Tensor) -> None:
        if name in scales:
            with torch.no_grad():
                step, steps = map(torch.tensor, scales[name])
                rounded = copy.deepcopy(conv)
                rounded.weight.copy_(_rounded(conv.weight, steps[:, None, None, None]))
                error = (rounded.forward(_rounded(x, step)) - y) / _work(conv, y) ** 0.5
            y.register_hook(lambda gradient: harm.update({name: harm[name] + float((gradient * error).sum()) ** 2}))

    with _watching(generator, meet):
        for image, mask, noise in _one_by_one(samples, "weighing layers"):
            direction = torch.randn(image.shape, generator=random) * mask / mask.sum().sqrt()
            torch.autograd.grad(generator(image.requires_grad_(), mask, noise).painting, image, direction)
    return harm


def _work(conv: nn.Conv2d, y: Tensor) -> int:
    return y.numel() * conv.weight[0].numel()


def _rounded(values: Tensor, scale: Tensor) -> Tensor:
    return (values / scale).round().clamp(-128, 127) * scale


def _one_by_one(samples: Inputs, label: str) -> Iterator[list[Tensor]]:
    for index in tqdm(range(len(samples[0])), label, leave=False, disable=None):
        yield [torch.from_numpy(np.array(values[index, None])) for values in samples]


@contextmanager
def _watching(generator: Generator, watch: Callable[[str, nn.Conv2d, Tensor, Tensor], None]) -> Iterator[None]:
    with ExitStack() as hooks:
        for name, module in generator.named_modules():
            if isinstance(module, nn.Conv2d):
                hooks.enter_context(
                    module.register_forward_hook(lambda conv, x, y, name=name: watch(f"{name}.weight", conv, x[0], y))
                )
        yield
