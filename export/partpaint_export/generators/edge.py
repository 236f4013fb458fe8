"""The compact generator: the paper's three stages in a body that takes any multiple of 64."""

from itertools import pairwise

from torch import Tensor, nn

from partpaint.model.file import ModelInfo
from partpaint_export.generators import layers, stages
from partpaint_export.generators.base import Generator, Painted

WIDTHS = (64, 128, 192, 256, 320)  # channels at strides 2, 4, 8, 16, 32
DEPTHS = (1, 2, 2, 1, 0)  # repainting blocks at strides 32, 16, 8, 4, 2
NOISE_CHANNELS = 64


def conv(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, stride, size // 2)


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.last = conv(width, width), conv(width, width)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.last(layers.activate(self.first(x)))


class RepaintingBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.last = conv(width, width), conv(width, width)
        self.affine = conv(width, 2 * width, 1)

    def forward(self, x: Tensor, known: Tensor) -> Tensor:
        y = self.first(x)
        part_mean, part_std, mean, std = stages.moments(
            y, known, correction=0.0, variance_floor=1e-2, deviation_floor=0.0
        )
        y = stages.repaint(y, known, self.affine(y), part_mean, part_std, mean, std, bounded=True)
        return x + self.last(layers.activate(y))


class Scale(nn.Module):
    """One decoder scale: the coarser features plus the encoder's, repainted."""

    def __init__(self, coarse: int, width: int, depth: int, doubles: bool) -> None:
        super().__init__()
        self.lift, self.skip, self.doubles = conv(coarse, width, 1), conv(width, width, 1), doubles
        self.blocks = nn.ModuleList(RepaintingBlock(width) for _ in range(depth))

    def forward(self, coarse: Tensor, feature: Tensor, known: Tensor | None) -> Tensor:
        x = self.lift(coarse)
        x = (layers.double(x) if self.doubles else x) + self.skip(feature)
        for block in self.blocks:
            x = block(x, known)
        return x


class EdgeGenerator(Generator):
    info = ModelInfo(
        generator="edge",
        trained_size=256,
        size_multiple=64,
        fixed_size=False,
        noise_channels=NOISE_CHANNELS,
        noise_stride=32,
        cell_size=4,
        tolerance=0.3,
        licence="unspecified",
    )

    def __init__(self) -> None:
        super().__init__()
        self.stem = conv(32, WIDTHS[0])
        self.encoder = nn.ModuleList(nn.Sequential(conv(a, b, stride=2), Residual(b)) for a, b in pairwise(WIDTHS))
        self.distribution = conv(WIDTHS[-1], 2 * NOISE_CHANNELS, 1)
        self.decoder = nn.ModuleList(
            Scale(coarse, width, DEPTHS[level], doubles=level > 0)
            for level, (coarse, width) in enumerate(pairwise((NOISE_CHANNELS, *WIDTHS[::-1])))
        )
        self.detail = Residual(WIDTHS[0])
        self.fusion = conv(2 * WIDTHS[0], WIDTHS[0])
        self.head = conv(WIDTHS[0], 12)

    def forward(self, image: Tensor, mask: Tensor, noise: Tensor) -> Painted:
        x, wash, known4, known8, known16, known32 = layers.underpaint(image, mask)
        features = [layers.activate(self.stem(x))]
        for level in self.encoder:
            features.append(level(features[-1]))

        x, mean, log_variance = stages.restart(self.distribution(layers.average(features[-1])), noise, limit=4.0)
        for scale, known in zip(self.decoder, (known32, known16, known8, known4, None), strict=True):
            x = scale(x, features.pop(), known)
        x = self.detail(x)

        moved, source = stages.transmit(x, known4, patch=2)
        x = self.head(layers.activate(self.fusion(layers.join(x, moved))))
        return Painted(wash + layers.shuffle(x, blocksize=2), source, mean, log_variance)
