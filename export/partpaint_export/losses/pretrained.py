"""Frozen networks from the Hugging Face hub, for losses and metrics. RGB goes in, from 0 to 1."""

from collections.abc import Sequence
from typing import Any

import timm
import torch
import torchvision
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from torch import Tensor, nn

from partpaint.errors import PartPaintError, one_line

VGG = "timm/vgg16.tv_in1k"
DINO = "timm/vit_small_patch14_dinov2.lvd142m"
INCEPTION = "timm/inception_v3.tv_in1k"
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def weights_file(name: str) -> str:
    try:
        return str(hf_hub_download(name, "model.safetensors"))
    except Exception as error:  # the hub's errors and its HTTP client's share no base class
        raise PartPaintError(f"cannot download {name}, which is needed once: {one_line(error)}") from error


def timm_network(name: str, **options: Any) -> Any:
    overlay = {"file": weights_file(name)}
    network = timm.create_model(name.removeprefix("timm/"), pretrained=True, pretrained_cfg_overlay=overlay, **options)
    return network.eval().requires_grad_(False)


def vgg_layers() -> nn.Sequential:
    """VGG-16's convolutions. Its classifier, nine tenths of the file, is never read."""
    with torch.device("meta"):
        layers: nn.Sequential = torchvision.models.vgg16().features
    with safe_open(weights_file(VGG), "pt") as file:
        layers.load_state_dict({name: file.get_tensor(f"features.{name}") for name in layers.state_dict()}, assign=True)
    return layers.requires_grad_(False)


class Vgg(nn.Module):
    """Gives the activations at `taps`, which are named like "relu3_1"."""

    def __init__(self, taps: Sequence[str]) -> None:
        super().__init__()
        layers = vgg_layers()
        names = [f"relu{level}_{n + 1}" for level, depth in enumerate((2, 2, 3, 3, 3), 1) for n in range(depth)]
        places = dict(zip(names, (i for i, layer in enumerate(layers) if isinstance(layer, nn.ReLU)), strict=True))
        self.taps = [places[tap] for tap in taps]
        self.layers = layers[: max(self.taps) + 1]

    def forward(self, x: Tensor) -> list[Tensor]:
        found = []
        for index, layer in enumerate(self.layers):
            x = layer(x)
            if index in self.taps:
                found.append(x)
        return found


class Dino(nn.Module):
    """Gives the patch tokens of DINOv2-S after the blocks in `taps`, as [N, C, H, W]."""

    PATCH = 14

    def __init__(self, size: int, taps: Sequence[int]) -> None:
        super().__init__()
        self.cells, self.taps = size // self.PATCH, taps
        network = timm_network(DINO, img_size=self.cells * self.PATCH)
        self.project, self.blocks = network.patch_embed.proj, network.blocks[: max(taps) + 1]
        self.position = nn.Buffer(network.pos_embed[:, 1:].clone())
        self.token = nn.Buffer(network.cls_token + network.pos_embed[:, :1])

    def forward(self, x: Tensor, shift: Tensor) -> list[Tensor]:
        """The grid of patches starts `shift` (down, across) of the way into the spare pixels, so it leaves no mark."""
        side = self.cells * self.PATCH
        rows, columns = torch.arange(side, device=x.device) + (shift[:, None] * (x.shape[2] - side + 1)).long()
        patches = x[:, :, rows][:, :, :, columns].unflatten(3, (self.cells, -1)).unflatten(2, (self.cells, -1))
        patches = patches.permute(0, 2, 4, 1, 3, 5).flatten(3).flatten(1, 2)
        x = nn.functional.linear(patches, self.project.weight.flatten(1), self.project.bias) + self.position
        x, found = torch.cat([self.token.expand(len(x), -1, -1), x], 1), []
        for index, block in enumerate(self.blocks):
            x = block(x)
            if index in self.taps:
                found.append(x[:, 1:].transpose(1, 2).unflatten(2, (self.cells, self.cells)))
        return found
