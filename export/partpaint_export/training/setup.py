"""Builds a trainer from the settings, or from the checkpoint that a run left."""

from dataclasses import replace
from pathlib import Path

import torch

from partpaint.errors import PartPaintError
from partpaint.model.file import BUNDLED as BUNDLED_MODEL
from partpaint_export.checkpoints import averaged_generator, load_generator, new_generator
from partpaint_export.generators.base import Generator
from partpaint_export.generators.paper import PaperGenerator
from partpaint_export.training import team
from partpaint_export.training.checkpoint import Checkpoint
from partpaint_export.training.recipes.fast import FastRecipe
from partpaint_export.training.recipes.paper import PaperRecipe
from partpaint_export.training.settings import BUNDLED, Settings
from partpaint_export.training.trainer import Trainer

GENERATORS = {"fast": "edge", "paper": "paper"}
SIZES = {"cuda": 256, "cpu": 128}  # of the fast recipe's crops
BATCHES = {"fast": {"cuda": 32, "cpu": 4}, "paper": {"cuda": 8, "cpu": 2}}  # for each process


def read_own(path: Path) -> Checkpoint:
    if not (checkpoint := Checkpoint.read(path)):
        raise PartPaintError(f"{path} was not written by `partpaint train`: choose another -o")
    return checkpoint


def first_generator(settings: Settings, resumed: Checkpoint | None, run: Path) -> Generator:
    name = GENERATORS[settings.recipe]
    if (settings.width or settings.ablations) and not (name == "paper" and settings.from_scratch):
        raise PartPaintError("--width and --ablate shape a new paper generator: use --recipe paper, from scratch")
    if resumed and not (settings.from_scratch and settings.recipe == resumed.settings["recipe"]):
        settings.check_against(resumed.settings, run, only=("recipe", "start"))
        return averaged_generator(resumed, run)
    if settings.from_scratch:
        torch.manual_seed(settings.seed)
        return new_generator(name, settings.size or 256, settings.width or 64, settings.ablations)
    generator = load_generator(BUNDLED_MODEL if settings.start == BUNDLED else Path(settings.start), deployable=False)
    if (found := generator.info.generator) != name:
        recipe = next(recipe for recipe in GENERATORS if GENERATORS[recipe] == found)
        raise PartPaintError(f"--from {settings.start} is the {found} generator, which --recipe {recipe} trains")
    return generator


def with_defaults(settings: Settings, generator: Generator, device: torch.device) -> Settings:
    batch = settings.batch or BATCHES[settings.recipe][device.type] * team.size()
    if batch % team.size():
        raise PartPaintError(f"--batch {batch} does not divide evenly among {team.size()} processes")
    if not isinstance(generator, PaperGenerator):
        return replace(settings, batch=batch, size=settings.size or SIZES[device.type])
    if settings.size not in (0, size := generator.info.trained_size):
        raise PartPaintError(f"this paper generator takes only --size {size}")
    return replace(settings, batch=batch, size=size, width=generator.head.in_channels if settings.from_scratch else 0)


def make_trainer(settings: Settings, generator: Generator, device: torch.device) -> Trainer:
    torch.manual_seed(settings.seed)
    if isinstance(generator, PaperGenerator):
        return Trainer(PaperRecipe(generator.train(), settings, device))
    mixed = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return Trainer(FastRecipe(generator.train(), settings, device, torch.bfloat16 if mixed else torch.float32))
