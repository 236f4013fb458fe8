"""The generator of "Painting from Part" (Guo et al., ICCV 2021).

Its linear layers are written as the convolutions that they equal, and a 1x1 convolution runs
before the upsampling that it commutes with. `checkpoints.py` maps the authors' weights onto it.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn

from partpaint.model.file import ModelInfo
from partpaint_export.generators import layers, stages
from partpaint_export.generators.base import Generator, Painted

NOISE_CHANNELS = 256
HIDDEN_CHANNELS = 128


def reflected_conv(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1, padding_mode="reflect")


def moments(x: Tensor, known: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    return stages.moments(x, known, correction=1.0, variance_floor=0.0, deviation_floor=1e-6)


class PartialConv(nn.Module):
    """Halves the size, from the seen inputs alone. Unseen inputs must already be zero."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, 3, 2, 1, bias=False)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, x: Tensor, gain: Tensor) -> Tensor:
        return layers.activate(layers.instance_norm(layers.renormalise(self.conv(x), gain, self.bias)))


class Block(nn.Module):
    """A residual block. Given `skip` channels of encoder features, it merges them and repaints."""

    def __init__(self, inputs: int, outputs: int, skip: int, doubles: bool) -> None:
        super().__init__()
        self.doubles = doubles
        self.shortcut = nn.Conv2d(inputs, outputs, 1, bias=False)
        self.first, self.last = reflected_conv(inputs, outputs), reflected_conv(outputs, outputs)
        if skip:
            self.merge = nn.Conv2d(inputs + skip, inputs, 1, bias=False)
            self.hidden = nn.Conv2d(outputs, HIDDEN_CHANNELS, 1)
            self.affine = nn.Conv2d(HIDDEN_CHANNELS, 2 * outputs, 1)

    def forward(self, x: Tensor, feature: Tensor | None = None, known: Tensor | None = None) -> Tensor:
        shortcut = layers.activate(self.shortcut(x))
        if self.doubles:
            x, shortcut = layers.double(x), layers.double(shortcut)
        if feature is None or known is None:
            y = self.first(x)
        else:
            y = self.repaint(self.first(layers.activate(self.merge(layers.join(x, feature)))), known)
        return shortcut + layers.activate(self.last(layers.activate(y)))

    def repaint(self, y: Tensor, known: Tensor) -> Tensor:
        part_mean, part_std, mean, std = moments(y, known)
        affine = self.rebalance(stages.standardise(y, known, mean, std))
        return stages.repaint(y, known, affine, part_mean, part_std, mean, std, bounded=False)

    def rebalance(self, standardised: Tensor) -> Tensor:
        return self.affine(layers.rectify(self.hidden(standardised)))


class PaperGenerator(Generator):
    """The authors use `size` 256 and `width` 64."""

    def __init__(self, size: int = 256, width: int = 64) -> None:
        super().__init__()
        self.info = ModelInfo(
            generator="paper",
            trained_size=size,
            size_multiple=size,
            fixed_size=True,
            noise_channels=NOISE_CHANNELS,
            noise_stride=size,
            cell_size=2,
            tolerance=1.0,
            licence="unspecified",
        )
        widths = (3, *(width * factor for factor in (1, 2, 4, 8, 8, 8)))
        self.encoder = nn.ModuleList(PartialConv(a, b) for a, b in pairwise(widths))
        self.distribution = nn.Conv2d(8 * width, 2 * NOISE_CHANNELS, size // 64)
        self.seed_side = size // 32
        self.seed = nn.Conv2d(NOISE_CHANNELS, 16 * width * self.seed_side**2, 1)
        self.decoder = nn.ModuleList(
            self.block(inputs * width, outputs * width, skip * width, doubles)
            for inputs, outputs, skip, doubles in (
                (16, 16, 8, False),
                (16, 16, 8, True),
                (16, 16, 8, False),
                (16, 8, 4, True),
                (8, 4, 2, True),
                (4, 2, 1, True),
                (2, 1, 0, True),
            )
        )
        self.from_moved, self.from_own = nn.Conv2d(width, width, 1), nn.Conv2d(width, width, 1)
        self.head = nn.Conv2d(width, 3, 3, padding=1)

    def block(self, inputs: int, outputs: int, skip: int, doubles: bool) -> Block:
        return Block(inputs, outputs, skip, doubles)

    def forward(self, image: Tensor, mask: Tensor, noise: Tensor) -> Painted:
        x, known = layers.blank(image, mask)
        gain, skips = known, []
        for level in self.encoder:
            gain = layers.coverage(gain)
            x = level(x, gain)
            if level is not self.encoder[-1]:
                known = layers.halve(known)
                x = x * known
                skips.append((x, known))

        x, mean, log_variance = self.restart(x, noise)
        for block, depth in zip(self.decoder, (4, 3, 3, 2, 1, 0, None), strict=True):
            x = block(x) if depth is None else block(x, *skips[depth])
        x, source = self.refine(x, skips[0][1])
        return Painted(layers.unit_tanh(self.head(x)), source, mean, log_variance)

    def restart(self, encoded: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x, mean, log_variance = stages.restart(self.distribution(encoded), noise, limit=0.0)
        return layers.shuffle(self.seed(x), blocksize=self.seed_side), mean, log_variance

    def refine(self, x: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
        moved, source = self.transmit(layers.halve(x), known)
        return layers.activate(layers.double(self.from_moved(moved)) + self.from_own(x)), source

    def transmit(self, cells: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
        return stages.transmit(cells, known, patch=1)
