"""The start of MobileNetV3-Small with a thin decoder: its training, and its ONNX file."""

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn
from tqdm import trange

from partpaint_export.losses.pretrained import timm_network
from partpaint_export.subjects.samples import CROP, sample
from partpaint_export.subjects.teacher import normalised

ENCODER = "timm/mobilenetv3_small_100.lamb_in1k"
CHANNELS, WIDTH = (24, 48, 96), 48  # of the encoder at strides 8, 16 and 32, and of the decoder
BATCH, LEARNING_RATE = 32, 2e-3


class Finder(nn.Module):
    """From uint8 [N, H, W, 3], in multiples of 32, to a logit for each 8 pixels square."""

    def __init__(self) -> None:
        super().__init__()
        network = timm_network(ENCODER).requires_grad_(True)
        blocks = network.blocks
        self.stages = nn.ModuleList([nn.Sequential(network.conv_stem, network.bn1, blocks[:2]), blocks[2:4]])
        self.stages.append(blocks[4][:2])
        self.taps = nn.ModuleList(nn.Conv2d(channels, WIDTH, 1) for channels in CHANNELS)
        self.mixers = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(WIDTH, WIDTH, 5, padding=2, groups=WIDTH, bias=False),
                nn.Conv2d(WIDTH, WIDTH, 1, bias=False),
                nn.BatchNorm2d(WIDTH),
                nn.ReLU(),
            )
            for _ in CHANNELS
        )
        self.head = nn.Conv2d(WIDTH, 1, 1)

    def forward(self, pictures: Tensor) -> Tensor:
        x, tapped = normalised(pictures), []
        for stage, tap in zip(self.stages, self.taps, strict=True):
            x = stage(x)
            tapped.append(tap(x))
        x = self.mixers[0](tapped.pop())
        for mixer in self.mixers[1:]:
            x = mixer(tapped.pop() + nn.functional.interpolate(x, scale_factor=2, mode="bilinear"))
        return self.head(x)[:, 0]


def train(photos: np.ndarray, labels: np.ndarray, steps: int) -> Finder:
    torch.manual_seed(0)
    finder, rng = Finder().train().to(memory_format=torch.channels_last), np.random.default_rng(0)
    optimiser = torch.optim.AdamW(finder.parameters(), weight_decay=0.02)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, steps, pct_start=0.05)
    for _ in (progress := trange(steps, desc="training")):
        batch = [sample(photos, labels, rng) for _ in range(BATCH)]
        pictures, answers = (torch.from_numpy(np.stack(each)) for each in zip(*batch, strict=True))
        loss = nn.functional.binary_cross_entropy_with_logits(finder(pictures), answers)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        progress.set_postfix(loss=loss.item(), refresh=False)
    return finder.eval()


def to_onnx(finder: Finder) -> onnx.ModelProto:
    """Its larger weights are stored as float16."""
    sides = {1: 32 * torch.export.Dim("rows"), 2: 32 * torch.export.Dim("columns")}
    example = torch.zeros((1, CROP, CROP + 64, 3), dtype=torch.uint8)
    program = torch.onnx.export(finder, (example,), dynamic_shapes=(sides,), opset_version=18, verbose=False)
    assert program
    proto = program.model_proto
    for part in (proto.graph, *proto.graph.node, *proto.graph.value_info, *proto.graph.initializer):
        part.ClearField("metadata_props")  # stack traces, with this computer's paths
    for tensor in proto.graph.initializer:
        if len(tensor.dims) == 4:
            name = tensor.name
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float16), f"{name}.half"))
            proto.graph.node.insert(0, helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))
    return proto
