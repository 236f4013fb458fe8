"""Layers without weights. Each public function is one node of the exported graph."""

import torch
import torch.nn.functional as F
from torch import Tensor


def activate(x: Tensor) -> Tensor:
    return F.leaky_relu(x, 0.2)


def rectify(x: Tensor) -> Tensor:
    return F.relu(x)


def unit_tanh(x: Tensor) -> Tensor:
    return (x.tanh() + 1) / 2


def join(first: Tensor, second: Tensor) -> Tensor:
    return torch.cat([first, second], 1)


def double(x: Tensor) -> Tensor:
    return F.interpolate(x, scale_factor=2).to(x.dtype)


def halve(x: Tensor) -> Tensor:
    return x[:, :, ::2, ::2]


def shuffle(x: Tensor, *, blocksize: int) -> Tensor:
    return F.pixel_shuffle(x, blocksize)


def average(x: Tensor) -> Tensor:
    return x.mean((2, 3), keepdim=True)


def instance_norm(x: Tensor) -> Tensor:
    return F.instance_norm(x)


def blank(image: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """The part, and where it is known."""
    return image * (1 - mask), 1 - mask


def coverage(seen: Tensor) -> Tensor:
    """A 3x3, stride-2 partial convolution's gain: 9 over the count of seen inputs, or 0 with none."""
    share = F.avg_pool2d((seen > 0).to(seen.dtype), 3, 2, 1)
    return (share > 0) / share.clamp_min(0.1)


def renormalise(x: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
    """Finishes a partial convolution."""
    return x * gain + bias[:, None, None] * (gain > 0)


def underpaint(image: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor]:
    """Lays a smooth colour wash over the whole canvas, so that flat areas continue exactly.

    Returns the network's input at stride 2, the wash, and `known` at strides 4, 8, 16 and 32.
    """
    part, known = image * (1 - mask), 1 - mask
    levels = [F.avg_pool2d(torch.cat([part, known], 1), 4)]
    for _ in range(4):
        levels.append(F.avg_pool2d(levels[-1], 2))
    mean = levels[-1].mean((2, 3), keepdim=True)
    wash = mean[:, :3] / mean[:, 3:].clamp_min(1e-4)
    for level, factor in zip(levels[:0:-1], (2, 2, 2, 8), strict=True):
        colour, cover = level[:, :3], level[:, 3:]
        weight = cover.clamp_min(0.25)  # a cell that is a quarter known keeps its own colour
        wash = F.interpolate(colour / weight + (1 - cover / weight) * wash, scale_factor=factor, mode="bilinear")
    x = F.pixel_unshuffle(torch.cat([4 * (part - wash * known), 4 * wash - 2, known, mask], 1), 2)
    x = x.contiguous(memory_format=torch.channels_last)
    return x, wash, levels[0][:, 3:], levels[1][:, 3:], levels[2][:, 3:], levels[3][:, 3:]
