"""Table 6: what stands in place of patch refining."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from partpaint_export.generators import layers, stages

QUERIES_AT_ONCE = 1024


def own_cells(known: Tensor) -> Tensor:
    """The source map in which nothing has moved."""
    cells = torch.arange(known[0].numel(), device=known.device).view(known.shape[2:])
    return cells.repeat(len(known), 1, 1)


def transmit_nearest(x: Tensor, known: Tensor, norm: int) -> tuple[Tensor, Tensor]:
    """`stages.transmit`, by L1 or L2 distance in place of cosine similarity."""
    source = own_cells(known).flatten(1)
    for cells, is_known, chosen in zip(x.detach().flatten(2).mT, known.flatten(1) > 0.999, source, strict=True):
        if is_known.any() and not is_known.all():
            keys, queries = cells[is_known], cells[~is_known].split(QUERIES_AT_ONCE)
            chosen[~is_known] = chosen[is_known][torch.cat([torch.cdist(q, keys, norm).argmin(1) for q in queries])]
    moved = x.flatten(2).gather(2, source[:, None].expand(-1, x.shape[1], -1))
    return moved.view(x.shape), source.view(known[:, 0].shape)


class Refined(nn.Module):
    """A decoder block, and then patch refining at its scale, where a position is already a large patch."""

    def __init__(self, block: nn.Module, width: int) -> None:
        super().__init__()
        self.block, self.from_moved, self.from_own = block, nn.Conv2d(width, width, 1), nn.Conv2d(width, width, 1)

    def forward(self, x: Tensor, feature: Tensor, known: Tensor) -> Tensor:
        x = self.block(x, feature, known)
        return layers.activate(self.from_moved(stages.transmit(x, known, patch=1)[0]) + self.from_own(x))


class SelfAttention(nn.Module):
    """As in SAGAN (Zhang et al., 2019), at the half scale where the transmit works."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.key = nn.Conv2d(width, -(-width // 8), 1), nn.Conv2d(width, -(-width // 8), 1)
        self.value, self.gain = nn.Conv2d(width, width, 1), nn.Parameter(torch.zeros(()))

    def forward(self, x: Tensor) -> Tensor:
        cells = layers.halve(x)
        # At equal widths the fused kernels run, which never hold the scores of all pairs.
        projected = [layer(cells).flatten(2).mT[:, None] for layer in (self.query, self.key, self.value)]
        query, key, value = (F.pad(part, (0, x.shape[1] - part.shape[3])).contiguous() for part in projected)
        attended = F.scaled_dot_product_attention(query, key, value, scale=1)
        return x + self.gain * layers.double(attended[:, 0].mT.reshape(cells.shape))
