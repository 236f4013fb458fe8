"""What every generator takes and gives."""

from typing import NamedTuple

from torch import Tensor, nn

from partpaint.model.file import ModelInfo


class Painted(NamedTuple):
    painting: Tensor  # [N, 3, H, W], neither clamped nor composited
    source: Tensor  # [N, H / cell, W / cell], the flat index of the cell that each cell came from
    mean: Tensor  # of the part-noise
    log_variance: Tensor


class Generator(nn.Module):
    """`forward(image, mask, noise) -> Painted`, with RGB in 0 to 1 and a mask that is 1 where it paints."""

    info: ModelInfo
