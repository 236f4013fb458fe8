"""The paper's generator with any of its three stages changed."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from partpaint.errors import PartPaintError
from partpaint_export.ablations import ABLATIONS, BY_STAGE
from partpaint_export.ablations.refining import Refined, SelfAttention, own_cells, transmit_nearest
from partpaint_export.ablations.repainting import AblatedBlock
from partpaint_export.generators import layers
from partpaint_export.generators.paper import Block, PaperGenerator

EARLIER = {"refine-first": 0, "refine-middle": 3}  # the decoder block that refining follows
NORMS = {"l1-distance": 1, "l2-distance": 2}


class AblatedGenerator(PaperGenerator):
    def __init__(self, size: int, width: int, ablations: Sequence[str]) -> None:
        self.ablations = tuple(sorted(ablations, key=ABLATIONS.index))
        self.restarting, self.repainting, self.refining = (_one_of(stage, ablations) for stage in BY_STAGE)
        super().__init__(size, width)
        if self.restarting:
            del self.distribution
        if self.restarting == "no-noise":
            self.seed = nn.Conv2d(8 * width, 16 * width, 1)
        if self.restarting == "plain-noise":
            self.encoder[-1].requires_grad_(False)  # only the distribution read it
        if self.refining and self.refining not in NORMS:
            del self.from_moved, self.from_own
        if self.refining in EARLIER:
            block = self.decoder[EARLIER[self.refining]]
            self.decoder[EARLIER[self.refining]] = Refined(block, len(block.get_parameter("last.bias")))
        if self.refining == "attention":
            self.attention = SelfAttention(width)

    def block(self, inputs: int, outputs: int, skip: int, doubles: bool) -> Block:
        if self.repainting and skip:
            return AblatedBlock(self.repainting, inputs, outputs, skip, doubles)
        return super().block(inputs, outputs, skip, doubles)

    def restart(self, encoded: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        if not self.restarting:
            return super().restart(encoded, noise)
        standard = torch.zeros_like(noise)  # as mean and log-variance, which costs no KL
        if self.restarting == "no-noise":
            return layers.double(self.seed(encoded)), standard, standard
        return layers.shuffle(self.seed(noise), blocksize=self.seed_side), standard, standard

    def refine(self, x: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
        if not self.refining or self.refining in NORMS:
            return super().refine(x, known)
        return layers.activate(self.attention(x) if self.refining == "attention" else x), own_cells(known)

    def transmit(self, cells: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
        return transmit_nearest(cells, known, NORMS[self.refining]) if self.refining else super().transmit(cells, known)


def _one_of(stage: str, ablations: Sequence[str]) -> str:
    chosen = [name for name in BY_STAGE[stage] if name in ablations]
    if len(chosen) > 1:
        raise PartPaintError(f"{' and '.join(chosen)} both change {stage}: choose one ablation for each stage")
    return chosen[0] if chosen else ""
