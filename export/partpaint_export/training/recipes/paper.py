"""The recipe of "Painting from Part", section 3.4."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from partpaint_export.generators.paper import PaperGenerator
from partpaint_export.losses import terms
from partpaint_export.losses.critics import TwoScaleCritic
from partpaint_export.losses.pretrained import Vgg
from partpaint_export.training.batches import Batch
from partpaint_export.training.recipes.base import Recipe, adam
from partpaint_export.training.settings import Settings

WEIGHTS = {"kl": 0.001, "adversarial": 0.1, "reconstruction": 10, "perceptual": 10, "style": 250}
# The paper leaves these out. They are the values in the authors' code.
L1_SHARE = 0.8  # the lambda of equation 9
VGG_WEIGHTS = {"relu1_1": 1 / 32, "relu2_1": 1 / 16, "relu3_1": 1 / 8, "relu4_1": 1 / 4, "relu5_1": 1}
STYLE_LAYERS = slice(3, 5)
GENERATOR_RATE, CRITIC_RATE, BETAS = 1e-4, 4e-4, (0.0, 0.9)


class PaperRecipe(Recipe):
    terms = (*WEIGHTS, "critics")

    def __init__(self, generator: PaperGenerator, settings: Settings, device: torch.device) -> None:
        super().__init__()
        self.generator, width = generator, generator.head.in_channels
        self.critics = nn.ModuleDict({"whole": TwoScaleCritic(width), "region": TwoScaleCritic(width)})
        self.frozen = Vgg(list(VGG_WEIGHTS))
        self.to(device)
        self.optimisers = [
            adam(generator.parameters(), GENERATOR_RATE * settings.rate, BETAS),
            adam(self.critics.parameters(), CRITIC_RATE * settings.rate, BETAS),
        ]

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        real, hole = batch.as_floats()
        painting, _, mean, log_variance = self.generator(real, hole, batch.noise)
        fooling, telling = list[Tensor](), list[Tensor]()
        for critic, shown in ((self.critics["whole"], 1), (self.critics["region"], hole)):
            fooling += map(terms.fooling, critic(painting * shown, frozen=True))
            telling += map(terms.telling_apart, critic(real * shown), critic(painting.detach() * shown))
        painted_features, real_features = self.frozen(painting), self.frozen(real)
        losses = {
            "kl": terms.kl_divergence(mean, log_variance).sum(1).mean(),
            "adversarial": torch.stack(fooling).mean(),
            "reconstruction": L1_SHARE * F.l1_loss(painting, real) + terms.hue_colour(painting, real),
            "perceptual": terms.perceptual(painted_features, real_features, list(VGG_WEIGHTS.values())),
            "style": terms.style(painted_features[STYLE_LAYERS], real_features[STYLE_LAYERS]),
        }
        critics = torch.stack(telling).mean()
        total = critics + sum(weight * losses[name] for name, weight in WEIGHTS.items())
        return total, torch.stack([*losses.values(), critics]).detach()
