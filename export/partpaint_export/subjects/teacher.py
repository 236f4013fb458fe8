"""Labels photos by model. DETR's boxes teach a linear probe of DINOv2's patches, which follow outlines."""

import numpy as np
import torch
import transformers
from torch import Tensor, nn
from tqdm import tqdm

from partpaint_export.losses.pretrained import IMAGENET_MEAN, IMAGENET_STD, Dino

DETECTOR = "facebook/detr-resnet-50"
SIDE, DETECTOR_SIDE = 256, 352
MOST_BOXED = 1000  # photos, since the detector is slow
SURE, POSSIBLE = 0.9, 0.5
SETTINGS = {"bed", "couch", "dining table", "potted plant"}  # what DETR finds, but subjects stand on or among


def normalised(photos: Tensor) -> Tensor:
    """From uint8 [N, H, W, 3]."""
    return ((photos / 255 - torch.tensor(IMAGENET_MEAN)) / torch.tensor(IMAGENET_STD)).permute(0, 3, 1, 2)


def label(photos: np.ndarray) -> np.ndarray:
    """For photos [N, SIDE, SIDE, 3] in random order, the chance that each patch is of a person, animal or thing."""
    dino, features = Dino(SIDE, [11]), []
    with torch.no_grad():
        for batch in tqdm(torch.from_numpy(photos).split(8), "features"):
            patches = dino(normalised(batch), torch.full((2,), 0.5))[0].permute(0, 2, 3, 1)
            features.append(nn.functional.layer_norm(patches, patches.shape[-1:]).half())
        boxed = torch.stack(_boxed(photos[:MOST_BOXED], dino.cells))
    known = boxed.isfinite()
    inputs, answers = torch.cat(features)[: len(boxed)][known].float(), boxed[known]

    probe = nn.Linear(inputs.shape[1], 1)
    optimiser = torch.optim.LBFGS(probe.parameters(), max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        error = nn.functional.binary_cross_entropy_with_logits(probe(inputs)[:, 0], answers)
        (error := error + 1e-3 * probe.weight.square().sum()).backward()
        return error

    optimiser.step(loss)
    with torch.no_grad():
        return torch.cat([probe(each.float())[..., 0].sigmoid() for each in features]).numpy()


def _boxed(photos: np.ndarray, cells: int) -> list[Tensor]:
    """For each patch, 1 in the middle of a box, 0 outside all of them, and otherwise NaN."""
    detector, found = transformers.AutoModelForObjectDetection.from_pretrained(DETECTOR).eval(), []
    places = (torch.stack(torch.meshgrid(*[torch.arange(cells)] * 2, indexing="xy"), 2) + 0.5) / cells
    for photo in tqdm(torch.from_numpy(photos), "boxes"):
        output = detector(nn.functional.interpolate(normalised(photo[None]), DETECTOR_SIDE, mode="bilinear"))
        scores, kinds = output.logits[0].softmax(1)[:, :-1].max(1)
        scores *= torch.tensor([detector.config.id2label[kind] not in SETTINGS for kind in kinds.tolist()])
        centres, sizes = output.pred_boxes[0, :, None, None].chunk(2, 3)
        out = (places - centres).abs() / (sizes / 2)  # 1 on a box's edge
        is_inside = (out[scores > SURE].norm(dim=3) < 0.85).any(0)
        is_near = (out[scores > POSSIBLE].amax(3) < 1.05).any(0)
        found.append(torch.where(is_inside, 1.0, torch.where(is_near, torch.nan, 0.0)))
    return found
