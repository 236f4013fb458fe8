"""Discriminators that give a logit for each patch."""

import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm


class PatchCritic(nn.Module):
    """Each layer is its inputs, outputs, kernel size, stride and padding."""

    def __init__(self, *layers: tuple[int, int, int, int, int]) -> None:
        super().__init__()
        self.convolutions = [nn.Conv2d(*layer) for layer in layers]
        self.layers = nn.ModuleList(self.convolutions)

    def forward(self, x: Tensor, *, frozen: bool = False) -> Tensor:
        """A `frozen` critic teaches the generator and learns nothing, so one backward pass serves both."""
        for index, layer in enumerate(self.convolutions):
            weight, bias = (
                value.detach() if frozen else value for value in (layer.weight, layer.get_parameter("bias"))
            )
            x = F.leaky_relu(x, 0.2) if index else x
            x = F.conv2d(x, weight.to(x.dtype), bias.to(x.dtype), layer.stride, layer.padding)
        return x.float()


class TwoScaleCritic(nn.Module):
    """The authors' kind, with spectral normalisation: one patch critic at full size and one at half."""

    def __init__(self, width: int) -> None:
        super().__init__()
        widths = (3, width, 2 * width, 4 * width, 8 * width, 1)
        layers = [(widths[index], widths[index + 1], 4, stride, 2) for index, stride in enumerate((2, 2, 2, 1, 1))]
        self.full, self.halved = PatchCritic(*layers), PatchCritic(*layers)
        for layer in self.full.convolutions[1:-1] + self.halved.convolutions[1:-1]:
            spectral_norm(layer)

    def forward(self, x: Tensor, *, frozen: bool = False) -> tuple[Tensor, Tensor]:
        halved = F.avg_pool2d(x, 3, 2, 1, count_include_pad=False)
        return self.full(x, frozen=frozen), self.halved(halved, frozen=frozen)
