"""Table 5: what stands in place of the repainting layer."""

import torch
from torch import Tensor

from partpaint_export.generators import layers, stages
from partpaint_export.generators.paper import Block, moments


class AblatedBlock(Block):
    def __init__(self, ablation: str, inputs: int, outputs: int, skip: int, doubles: bool) -> None:
        super().__init__(inputs, outputs, skip, doubles)
        self.ablation = ablation
        if ablation != "no-transfer":
            del self.hidden, self.affine

    def repaint(self, y: Tensor, known: Tensor) -> Tensor:
        if self.ablation == "no-repainting":
            return y
        if self.ablation == "joint-norm":
            return layers.instance_norm(y)
        part_mean, part_std, mean, std = moments(y, known)
        hole = stages.standardise(y, known, mean, std)
        if self.ablation == "separate-norm":
            return hole + stages.standardise(y, 1 - known, part_mean, part_std)
        if self.ablation == "no-reconstruction":
            return torch.lerp(hole * part_std + part_mean, y, known)
        return stages.repaint(y, known, self.rebalance(hole), mean, std, mean, std, bounded=False)  # no-transfer
