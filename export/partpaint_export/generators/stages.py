"""The three stages of "Painting from Part", with static shapes and a mask for each sample.

Features are [N, C, H, W]. `known` is [N, 1, H, W]: the share of each position that is given.
Each public function is one node of the exported graph, and its keyword arguments are the node's
attributes.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from partpaint.model.file import QUERY_CHUNKS


def restart(distribution: Tensor, noise: Tensor, *, limit: float) -> tuple[Tensor, Tensor, Tensor]:
    """Part-noise restarting: a draw from the part's distribution, then its mean and log-variance.

    A positive `limit` bounds the log-variance softly.
    """
    mean, log_variance = distribution.chunk(2, 1)
    if limit > 0:
        log_variance = limit * log_variance.tanh()
    return mean + (log_variance / 2).exp() * noise, mean, log_variance


def moments(
    x: Tensor, known: Tensor, *, correction: float, variance_floor: float, deviation_floor: float
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Each channel's mean and deviation over the part, then over the hole, in float32."""
    x, known = x.float(), known.float()

    def over(weight: Tensor) -> tuple[Tensor, Tensor]:
        total = weight.sum((2, 3), keepdim=True).clamp_min(1e-3)
        mean = (x * weight).sum((2, 3), keepdim=True) / total
        variance = ((x - mean).square() * weight).sum((2, 3), keepdim=True) / (total - correction).clamp_min(1e-3)
        return mean, (variance + variance_floor).clamp_min(1e-20).sqrt() + deviation_floor

    return (*over(known), *over(1 - known))


def standardise(x: Tensor, known: Tensor, mean: Tensor, deviation: Tensor) -> Tensor:
    """The hole's features at zero mean and unit deviation. The part, which could overflow, is zero."""
    return ((x - mean) / deviation * (1 - known)).to(x.dtype)


def repaint(
    x: Tensor, known: Tensor, affine: Tensor, part_mean: Tensor, part_std: Tensor, mean: Tensor, std: Tensor,
    *, bounded: bool,
) -> Tensor:  # fmt: skip
    """Part-feature repainting (equations 2 and 3): give the hole the part's statistics, then rebalance."""
    gamma, beta = affine.chunk(2, 1)
    transferred = (x - mean) * (part_std / std) + part_mean
    repainted = (1 + (gamma.tanh() if bounded else gamma)) * transferred + beta
    return (known * x + (1 - known) * repainted).to(x.dtype)


def transmit(x: Tensor, known: Tensor, *, patch: int) -> tuple[Tensor, Tensor]:
    """Part-patch refining (equation 4): each unknown cell takes the known cell of highest cosine similarity.

    A cell is `patch` positions square, and `known` has one value for each. Returns the moved
    features and the flat index that each cell came from. With no known cell, nothing moves.
    """
    cells, is_known = F.pixel_unshuffle(x, patch).flatten(2).transpose(1, 2), known.flatten(1) > 0.999
    with torch.no_grad(), torch.autocast(x.device.type, enabled=False):
        unit = cells.float() * (cells.float().square() + 1e-6).sum(2, keepdim=True).rsqrt()
        unit = unit.half() if x.is_cuda else unit
        scores = (queries @ unit.transpose(1, 2) for queries in unit.chunk(QUERY_CHUNKS, 1))
        best = torch.cat([chunk.masked_fill(~is_known[:, None], -2).argmax(2) for chunk in scores], 1)
        own = torch.arange(cells.shape[1], device=x.device)
        source = torch.where(is_known | ~is_known.any(1, keepdim=True), own, best)
    moved = cells.gather(1, source[..., None].expand_as(cells)).transpose(1, 2).unflatten(2, known.shape[2:])
    return F.pixel_shuffle(moved, patch), source.unflatten(1, known.shape[2:]).int()
