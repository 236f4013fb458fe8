"""Scores for pairs of pictures, and for two sets of them. Pictures are uint8 [N, H, W, 3]."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence

import lpips
import numpy as np
import torch
import torch.nn.functional as F
from skimage.color import rgb2gray
from skimage.metrics import peak_signal_noise_ratio, structural_similarity
from torch import Tensor, nn
from torchmetrics.image.fid import FrechetInceptionDistance
from torchmetrics.image.kid import poly_mmd

from partpaint_export.losses import pretrained

PERFECT_PSNR = 100.0  # dB, in place of infinity, which one flat picture would make the mean
SSIM_WINDOW = 51
KID_BLOCK = 5000  # pictures compared at once, which bounds the memory


def psnr(original: np.ndarray, painting: np.ndarray) -> float:
    with np.errstate(divide="ignore"):
        return min(peak_signal_noise_ratio(rgb2gray(original), rgb2gray(painting), data_range=1), PERFECT_PSNR)


def ssim(original: np.ndarray, painting: np.ndarray) -> float:
    return structural_similarity(rgb2gray(original), rgb2gray(painting), data_range=1, win_size=SSIM_WINDOW)


def l1(original: np.ndarray, painting: np.ndarray) -> float:
    return np.abs(original / 255 - painting / 255).mean()


def l2(original: np.ndarray, painting: np.ndarray) -> float:
    return np.square(original / 255 - painting / 255).mean()


def fid(real: Tensor, painted: Tensor) -> float:
    """From features [N, D]."""
    features = torch.cat([real, painted]).double()
    if len(features) < features.shape[1]:  # the same distances in fewer dimensions, whose matrix root is far cheaper
        features = torch.linalg.qr(features.T, "r").R.T
    given = nn.Identity()
    given.num_features = features.shape[1]  # type: ignore[assignment]
    metric = FrechetInceptionDistance(given)
    metric.update(features[: len(real)], real=True)
    metric.update(features[len(real) :], real=False)
    return max(float(metric.compute()), 0.0)


def kid(real: Tensor, painted: Tensor) -> float:
    """The unbiased estimate over all the pictures, where the usual one averages random subsets."""
    blocks = -(-len(real) // KID_BLOCK)
    pairs = zip(real.double().tensor_split(blocks), painted.double().tensor_split(blocks), strict=True)
    return sum(float(poly_mmd(*pair)) for pair in pairs) / blocks


OF_PAIRS: dict[str, Callable[[np.ndarray, np.ndarray], float]] = {"psnr": psnr, "ssim": ssim, "l1": l1, "l2": l2}
OF_SETS = {"fid": fid, "kid": kid}


class InceptionFeatures(nn.Module):
    """torchvision's Inception v3, fed as the paper's scripts feed it."""

    def __init__(self) -> None:
        super().__init__()
        self.network = pretrained.timm_network(pretrained.INCEPTION, num_classes=0)
        self.gain = nn.Buffer(torch.tensor(pretrained.IMAGENET_STD).view(3, 1, 1) / 0.5)
        self.offset = nn.Buffer((torch.tensor(pretrained.IMAGENET_MEAN).view(3, 1, 1) - 0.5) / 0.5)

    def forward(self, images: Tensor) -> Tensor:
        return self.network(F.interpolate(images, (299, 299), mode="bilinear") * self.gain + self.offset)


def lpips_network() -> nn.Module:
    """Version 0.1 on VGG-16, with the backbone that training has already downloaded."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="torchvision")  # lpips passes it a deprecated argument
        network: nn.Module = lpips.LPIPS(net="vgg", pnet_rand=True, verbose=False)
    backbone, weights = network.get_submodule("net"), pretrained.vgg_layers().state_dict()
    backbone.load_state_dict({name: weights[name.partition(".")[2]] for name in backbone.state_dict()})
    return network


class Scores:
    def __init__(self, names: Sequence[str]) -> None:
        self.names, self.device = names, "cuda" if torch.cuda.is_available() else "cpu"
        self.each: dict[str, list[float]] = defaultdict(list)
        self.features: tuple[list[Tensor], list[Tensor]] = [], []
        self.inception = InceptionFeatures().to(self.device) if OF_SETS.keys() & names else None
        self.lpips = lpips_network().to(self.device) if "lpips" in names else None

    @torch.inference_mode()
    def add(self, originals: np.ndarray, paintings: np.ndarray) -> None:
        for name in self.names:
            if name in OF_PAIRS:
                self.each[name] += map(float, map(OF_PAIRS[name], originals, paintings))
        pair = [torch.from_numpy(batch).to(self.device).permute(0, 3, 1, 2) / 255 for batch in (originals, paintings)]
        if self.lpips:
            self.each["lpips"] += self.lpips(*pair, normalize=True).flatten().tolist()
        if self.inception:
            for features, batch in zip(self.features, pair, strict=True):
                features.append(self.inception(batch).cpu())

    def totals(self) -> dict[str, float | None]:
        """A metric of sets is None with a single picture."""
        totals: dict[str, float | None] = {name: float(np.mean(values)) for name, values in self.each.items()}
        if self.inception and sum(map(len, self.features[0])) > 1:
            totals |= {name: OF_SETS[name](*map(torch.cat, self.features)) for name in OF_SETS.keys() & self.names}
        return {name: totals.get(name) for name in self.names}
