"""An optimiser that keeps a network without normalisation layers stable, and safe for float16.

Each filter is a direction on the unit sphere times a gain. Directions take orthogonalised momentum
steps (Muon) of a set angle, and the gains' logarithms take Adam steps.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

LEAST_LOG_GAIN = -7


@torch.no_grad()
def scatter_on_sphere(layer: nn.Conv2d, gain: float) -> None:
    layer.weight.copy_(gain * F.normalize(torch.randn(layer.weight.shape), dim=(1, 2, 3)))  # type: ignore[arg-type]
    layer.get_parameter("bias").zero_()


def orthogonalise(matrices: Tensor) -> Tensor:
    """Brings the singular values of [N, rows, columns] near each other, and the rows near unit length."""
    rows, columns = matrices.shape[1:]
    x = F.normalize(matrices.mT if rows > columns else matrices, dim=(1, 2))  # type: ignore[arg-type]
    x = x.bfloat16() if x.is_cuda else x
    for _ in range(5):  # Newton-Schulz
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return (x.mT * math.sqrt(rows / columns) if rows > columns else x).float()


class Sphere(torch.optim.Optimizer):
    """Filters of one shape step as one stack. `angle` and `rate` are scalars on their device."""

    def __init__(self, filters: Sequence[Tensor], angle: Tensor, rate: Tensor, max_gain: float) -> None:
        by_shape = defaultdict(list)
        for weight in filters:
            by_shape[weight.shape].append(weight)
        super().__init__([{"params": weights} for weights in by_shape.values()], {})
        self.angle, self.rate, self.most_log_gain = angle, rate, math.log(max_gain)
        self.stacks, self.streams = [], []
        for shape, weights in by_shape.items():
            sizes = {
                "momentum": (shape[0], shape[1:].numel()),
                "gain_mean": (shape[0], 1),
                "gain_square": (shape[0], 1),
                "step": (1, 1),
            }
            stack = {name: angle.new_zeros(len(weights), *size) for name, size in sizes.items()}
            for index, weight in enumerate(weights):
                self.state[weight] = {name: values[index] for name, values in stack.items()}
            self.stacks.append(stack)
            # A stack's kernels are too small to fill a GPU, so the stacks run side by side.
            self.streams.append(torch.cuda.Stream() if angle.is_cuda else None)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for stream in filter(None, self.streams):
            stream.wait_stream(torch.cuda.current_stream())
        for group, stack, own_stream in zip(self.param_groups, self.stacks, self.streams, strict=True):
            with torch.cuda.stream(own_stream):
                self._turn(group["params"], **stack)
        for stream in filter(None, self.streams):
            torch.cuda.current_stream().wait_stream(stream)

    def _turn(self, filters: list[Any], momentum: Tensor, gain_mean: Tensor, gain_square: Tensor, step: Tensor) -> None:
        views = [weight.permute(0, 2, 3, 1) for weight in filters]
        weights = torch.stack(views).flatten(2)
        gradient = torch.stack([weight.grad.permute(0, 2, 3, 1) for weight in filters]).flatten(2)
        gain = weights.norm(dim=2, keepdim=True).clamp_min(1e-12)
        direction = weights / gain
        along = (gradient * direction).sum(2, keepdim=True)

        across = F.normalize(gradient - along * direction, dim=(1, 2), eps=1e-20)  # type: ignore[arg-type]
        momentum.lerp_(across, 0.1)
        direction = F.normalize(direction - self.angle * orthogonalise(across.lerp(momentum, 0.9)), dim=2)

        step += 1
        mean = gain_mean.lerp_(along * gain, 0.1) / (1 - 0.9**step)
        square = gain_square.lerp_((along * gain).square(), 0.01) / (1 - 0.99**step)
        log_gain = (gain.log() - self.rate * mean / (square.sqrt() + 1e-12)).clamp(LEAST_LOG_GAIN, self.most_log_gain)
        for view, turned in zip(views, direction * log_gain.exp(), strict=True):
            view.copy_(turned.view(view.shape))
