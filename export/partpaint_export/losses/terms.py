"""Loss terms without weights of their own. Pictures and features are [N, C, H, W]."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor


def kl_divergence(mean: Tensor, log_variance: Tensor) -> Tensor:
    """Of each dimension of the part-noise from a standard normal."""
    mean, log_variance = mean.float(), log_variance.float()
    return (mean.square() + log_variance.exp() - 1 - log_variance) / 2


def hue_colour(painting: Tensor, real: Tensor) -> Tensor:
    """The colour half of the paper's equation 9: the worse of two cosines, seen from black and from white."""
    black, white = -1 / 255, 256 / 255  # a level beyond them, or pure black and white would have no direction
    from_black, from_white = (F.cosine_similarity(painting - end, real - end) for end in (black, white))
    return 1 - torch.minimum(from_black, from_white).mean()


def perceptual(painted: Sequence[Tensor], real: Sequence[Tensor], weights: Sequence[float]) -> Tensor:
    return torch.stack([w * F.l1_loss(a, b) for w, a, b in zip(weights, painted, real, strict=True)]).sum()


def style(painted: Sequence[Tensor], real: Sequence[Tensor]) -> Tensor:
    def gram(features: Tensor) -> Tensor:
        return features.flatten(2) @ features.flatten(2).mT / features[0].numel()

    return torch.stack([F.l1_loss(gram(a), gram(b)) for a, b in zip(painted, real, strict=True)]).sum()


def fooling(painted_logits: Tensor) -> Tensor:
    """The generator's side of equations 6 and 7, in the usual form that does not saturate."""
    return F.softplus(-painted_logits).mean()


def telling_apart(real_logits: Tensor, painted_logits: Tensor) -> Tensor:
    """The critic's side of equations 6 and 7."""
    return (F.softplus(-real_logits).mean() + F.softplus(painted_logits).mean()) / 2


def hinge(real_logits: Tensor, painted_logits: Tensor, weight: Tensor) -> Tensor:
    return (((1 - real_logits).relu() + (1 + painted_logits).relu()) * weight).sum() / weight.sum()


def emphasis(hole: Tensor) -> Tensor:
    """A weight for each picture, by which small holes count for more than their area."""
    return (hole.mean((1, 2, 3), keepdim=True) + 0.05).rsqrt()


def seam_l1(painting: Tensor, real: Tensor, hole: Tensor) -> Tensor:
    """L1 that weighs most just inside the hole, where the answer is known best, plus L1 of its 8-pixel means."""
    near = F.avg_pool2d(F.avg_pool2d(1 - hole, 4), 5, 1, 2)
    near = F.interpolate((4 * near).clamp(max=1), scale_factor=4, mode="bilinear")
    error, weight = painting - real, emphasis(hole)
    fine = error.abs() * (0.15 * (1 - hole) + hole * weight * (0.4 + near))
    return fine.mean() + 0.6 * (F.avg_pool2d(error * hole, 8).abs() * weight).mean()


def unit(features: Tensor) -> Tensor:
    """Scales each position's channels to a root mean square of one."""
    return (features * (features.float().square().mean(1, keepdim=True) + 1e-4).rsqrt()).to(features.dtype)


def feature_distance(painted: Tensor, real: Tensor, hole: Tensor) -> Tensor:
    return ((painted.float() - real.float()).square() * emphasis(hole)).mean()
