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
            y = self.first(layers.activate(self.merge(layers.join(x, feature))))
            part_mean, part_std, mean, std = stages.moments(
                y, known, correction=1.0, variance_floor=0.0, deviation_floor=1e-6
            )
            affine = self.affine(layers.rectify(self.hidden(stages.standardise(y, known, mean, std))))
            y = stages.repaint(y, known, affine, part_mean, part_std, mean, std, bounded=False)
        return shortcut + layers.activate(self.last(layers.activate(y)))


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
            Block(inputs * width, outputs * width, skip * width, doubles)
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

        x, mean, log_variance = stages.restart(self.distribution(x), noise, limit=0.0)
        x = layers.shuffle(self.seed(x), blocksize=self.seed_side)
        for block, depth in zip(self.decoder, (4, 3, 3, 2, 1, 0, None), strict=True):
            x = block(x) if depth is None else block(x, *skips[depth])

        moved, source = stages.transmit(layers.halve(x), skips[0][1], patch=1)
        x = layers.activate(layers.double(self.from_moved(moved)) + self.from_own(x))
        return Painted(layers.unit_tanh(self.head(x)), source, mean, log_variance)
