"""What the trainer asks of a recipe."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from partpaint_export.generators.base import Generator
from partpaint_export.training.batches import Batch


class Recipe(nn.Module):
    """`forward(batch)` gives one loss for the generator and its critics together, and the `terms` to log.

    Submodules under `frozen` are pretrained. All else is saved in checkpoints.
    """

    terms: tuple[str, ...]
    generator: Generator
    optimisers: list[torch.optim.Optimizer]

    def prepare(self, step: int, progress: float, batch: Batch) -> None:
        """Called before each step, outside any compiled or captured code."""


def adam(
    parameters: Iterable[Tensor], rate: float | Tensor, betas: tuple[float, float], epsilon: float = 1e-8
) -> torch.optim.Adam:
    """Adam with its state already made, so that a checkpoint can be copied into it."""
    trained = [parameter for parameter in parameters if parameter.requires_grad]
    optimiser = torch.optim.Adam(trained, rate, betas, epsilon, fused=True, capturable=trained[0].is_cuda)
    for parameter in trained:
        parameter.grad = torch.zeros_like(parameter)
    optimiser.step()
    optimiser.zero_grad()
    for state in optimiser.state.values():
        state["step"].zero_()
    return optimiser
