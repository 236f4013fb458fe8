"""Shows how a run goes: on the terminal, and in TensorBoard."""

from collections.abc import Sequence
from pathlib import Path

import click
import numpy as np
import torch
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from partpaint_export.generators.base import Generator
from partpaint_export.photos.sheet import sheet
from partpaint_export.training.batches import Batch

SHOWN = 8


def say(message: str, *, err: bool = False) -> None:
    with tqdm.external_write_mode():
        click.echo(message, err=err)


class Skipped:
    """Names each unreadable file once."""

    def __init__(self) -> None:
        self.reasons: set[str] = set()

    def __call__(self, reason: str) -> None:
        if reason not in self.reasons:
            self.reasons.add(reason)
            say(f"skipped: {reason}", err=True)


class Monitor:
    def __init__(self, log: Path, step: int, held_out: Sequence[Batch]) -> None:
        self.held_out = held_out
        # What a killed run logged after its last checkpoint is hidden.
        self.writer = SummaryWriter(str(log), purge_step=step + 1, flush_secs=10)
        self.bar = tqdm(total=1.0, bar_format="{percentage:3.0f}%|{bar}| {desc}", leave=False, disable=None)

    def close(self) -> None:
        self.bar.close()
        self.writer.close()

    def show_losses(self, step: int, progress: float, losses: dict[str, float], speed: float, left: float) -> None:
        for name, value in losses.items():
            self.writer.add_scalar(f"loss/{name}", value, step)
        self.writer.add_scalar("pictures_per_second", speed, step)
        self.bar.n = progress
        self.bar.set_description_str(f"step {step}, {speed:.3g} pictures/s, {tqdm.format_interval(left)} left")

    @torch.no_grad()
    def show_held_out(self, step: int, generator: Generator) -> None:
        scores, shown = [], []
        for batch in self.held_out:
            image, hole = batch.as_floats()
            painting = torch.lerp(image, generator(image, hole, batch.noise).painting.clamp(0, 1), hole)
            error = (painting - image)[0][:, batch.hole[0]]
            scores.append((error.abs().mean().item(), -10 * error.square().mean().clamp_min(1e-10).log10().item()))
            original, painted = ((255 * x[0].permute(1, 2, 0)).round().byte().cpu().numpy() for x in (image, painting))
            shown.append((original, batch.hole[0].cpu().numpy(), painted))
        l1, psnr = np.mean(scores, 0)
        self.writer.add_scalar("held_out/l1", l1, step)
        self.writer.add_scalar("held_out/psnr", psnr, step)
        self.writer.add_image("held_out", sheet(*zip(*shown[:SHOWN], strict=True)), step, dataformats="HWC")
        say(f"step {step}: held-out holes have L1 {l1:.4f}, PSNR {psnr:.2f}")
