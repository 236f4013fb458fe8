"""The recipe that trained the bundled model: feature distances and patch critics, balanced by their gradients."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from partpaint_export.generators.base import Generator, Painted
from partpaint_export.losses import terms
from partpaint_export.losses.critics import PatchCritic
from partpaint_export.losses.pretrained import IMAGENET_MEAN, IMAGENET_STD, Dino, Vgg
from partpaint_export.training import team
from partpaint_export.training.batches import Batch
from partpaint_export.training.recipes.base import Recipe, adam
from partpaint_export.training.settings import Settings
from partpaint_export.training.sphere import Sphere, scatter_on_sphere

# The norm of each term's gradient on the painting, relative to L1's.
PULLS = {"l1": 1, "vgg": 10, "dino": 7, "fool_pixels": 14, "fool_vgg": 21}
CRITICS = {  # each sees the picture in 32 patches a side at 256 pixels
    "pixels": ((12, 48, 3, 1, 1), (48, 96, 4, 2, 1), (96, 192, 4, 2, 1), (192, 192, 3, 1, 1), (192, 1, 1, 1, 0)),
    "vgg3": ((256, 128, 4, 2, 1), (128, 128, 3, 1, 1), (128, 1, 1, 1, 0)),
    "vgg4": ((512, 192, 1, 1, 0), (192, 192, 3, 1, 1), (192, 1, 1, 1, 0)),
}
FIRST_GAINS = {"last": 0.3, "affine": 0.1, "head": 0.06, "distribution": 0.05, "lift": 0.7, "skip": 0.7}
FULL_BATCH = 32  # that the learning rates were found for
FINE_TUNING_PACE = 0.2
# The critics' pull rises from nothing between so many pictures seen. New ones know only that paintings are
# soft: heard at 400 pictures, they raised the contrast and cost 0.5 dB.
CRITICS_HEARD = 500, 10_000


class Features(nn.Module):
    """What the losses and critics see of a picture."""

    def __init__(self, size: int, precision: torch.dtype) -> None:
        super().__init__()
        self.vgg = Vgg(("relu2_2", "relu3_3", "relu4_3")).to(precision)
        self.dino, self.precision = Dino(size, taps=(2, 6, 10)).to(precision), precision
        self.mean, self.std = (nn.Buffer(torch.tensor(v).view(3, 1, 1)) for v in (IMAGENET_MEAN, IMAGENET_STD))

    def forward(self, image: Tensor, shift: Tensor) -> dict[str, Tensor]:
        pixels, normal = (
            x.to(self.precision).contiguous(memory_format=torch.channels_last)
            for x in (F.pixel_unshuffle(4 * image - 2, 2), (image - self.mean) / self.std)
        )
        names, found = ("vgg2", "vgg3", "vgg4", "dino1", "dino2", "dino3"), self.vgg(normal) + self.dino(normal, shift)
        return {"pixels": pixels, **{name: terms.unit(x) for name, x in zip(names, found, strict=True)}}


class FastRecipe(Recipe):
    terms = (*PULLS, "kl", *(f"critic_{name}" for name in CRITICS))

    def __init__(self, generator: Generator, settings: Settings, device: torch.device, precision: torch.dtype) -> None:
        super().__init__()
        self.generator, self.settings, self.precision = generator, settings, precision
        self.critics = nn.ModuleDict({name: PatchCritic(*layers) for name, layers in CRITICS.items()})
        self.frozen = Features(settings.size, precision)
        self.log_norms = nn.Buffer(torch.zeros(len(PULLS)))
        # On the device, so that a captured step sees them change.
        self.weights = nn.Buffer(torch.zeros(len(PULLS)), persistent=False)
        self.rates = [torch.zeros((), device=device) for _ in range(4)]
        for name, layer in generator.named_modules():
            if settings.from_scratch and isinstance(layer, nn.Conv2d):
                scatter_on_sphere(layer, FIRST_GAINS.get(name.split(".")[-1], 1.0))
        for layer in self.critics.modules():
            if isinstance(layer, nn.Conv2d):
                scatter_on_sphere(layer, 1.4)
        self.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

        self.optimisers = []
        for network, (angle, rate), max_gain in ((generator, self.rates[:2], 3), (self.critics, self.rates[2:], 1.6)):
            filters, biases = ([p for p in network.parameters() if p.dim() == rank] for rank in (4, 1))
            self.optimisers += [Sphere(filters, angle, rate, max_gain), adam(biases, rate, (0.9, 0.99), 1e-12)]

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        painting, _, mean, log_variance = self._paint(batch)
        losses, hinges = (torch.stack(values) for values in self._judge(painting, batch))
        kl = terms.kl_divergence(mean, log_variance).mean()
        total = (losses * self.weights).sum() + 1e-3 * kl + hinges.sum()
        return total, torch.cat([losses, kl[None], hinges]).detach()

    def prepare(self, step: int, progress: float, batch: Batch) -> None:
        settings = self.settings
        warmth = min(1, max((step + 20) / 400, progress / 0.05))
        pace = settings.rate * warmth * max(1 - progress, 0.015)
        own_pace = pace * min(1, math.sqrt(settings.batch / FULL_BATCH))
        own_pace *= 1 if settings.from_scratch else FINE_TUNING_PACE
        for rate, value in zip(
            self.rates, (5e-3 * own_pace, 1e-3 * own_pace, 3e-3 * pace + 2e-4, 1e-3 * pace), strict=True
        ):
            rate.fill_(value)

        if step % (25 if step < 300 else 300) == 0:
            measured = team.mean(self._gradient_norms(batch).clamp_min(1e-9).log())
            self.log_norms.lerp_(measured, 0.25 if step else 1)
        heard = (step * settings.batch - CRITICS_HEARD[0]) / (CRITICS_HEARD[1] - CRITICS_HEARD[0])
        heard = max(0, min(1, heard, (progress - 0.04) / 0.08 if settings.from_scratch else 1))
        torch.exp(self.log_norms[0] - self.log_norms, out=self.weights)
        for weight, (name, pull) in zip(self.weights, PULLS.items(), strict=True):
            weight.mul_(pull * (heard if name.startswith("fool") else 1))
        self.weights.clamp_(max=5)

    def _paint(self, batch: Batch) -> Painted:
        mixed = self.precision != torch.float32
        with torch.autocast(batch.image.device.type, self.precision, mixed, cache_enabled=False):
            painted: Painted = self.generator(*batch.as_floats(), batch.noise)
        return painted

    def _judge(self, painting: Tensor, batch: Batch) -> tuple[list[Tensor], list[Tensor]]:
        """The generator's terms in the order of `PULLS`, and each critic's loss."""
        image, hole = batch.as_floats()
        with torch.no_grad():
            real = self.frozen(image, batch.shift)
        painted = self.frozen(torch.lerp(image, painting, hole), batch.shift)
        distance = {name: terms.feature_distance(painted[name], real[name], hole) for name in real if name != "pixels"}
        touched = F.avg_pool2d(F.max_pool2d(F.max_pool2d(hole, 4), 3, 1, 1), 2) * terms.emphasis(hole)
        fooling, hinges = {}, []
        for name, critic in self.critics.items():
            fooling[name] = -(critic(painted[name], frozen=True) * touched).mean()
            hinges.append(terms.hinge(critic(real[name]), critic(painted[name].detach()), touched))
        return [
            terms.seam_l1(painting, image, hole),
            0.7 * distance["vgg2"] + distance["vgg3"] + distance["vgg4"],
            distance["dino1"] + distance["dino2"] + distance["dino3"],
            fooling["pixels"],
            fooling["vgg3"] + fooling["vgg4"],
        ], hinges

    def _gradient_norms(self, batch: Batch) -> Tensor:
        few = Batch(batch.image[:8], batch.hole[:8], batch.noise[:8], batch.shift)
        with torch.no_grad():
            painting = self._paint(few).painting
        losses, _ = self._judge(painting.requires_grad_(), few)
        return torch.stack([torch.autograd.grad(loss, painting, retain_graph=True)[0].norm() for loss in losses])
