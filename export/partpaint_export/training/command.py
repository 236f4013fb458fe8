"""`partpaint train`."""

import math
from pathlib import Path
from typing import Any

import click

from partpaint.cli import options
from partpaint.errors import PartPaintError, needs_extra
from partpaint_export.ablations import ABLATIONS
from partpaint_export.masks import KINDS
from partpaint_export.masks.command import hidden_option
from partpaint_export.training.settings import BUNDLED, SCRATCH, Session, Settings

POSITIVE = click.IntRange(min=1)
ABOVE_ZERO = click.FloatRange(0, min_open=True)
FAST_MINUTES, PAPER_STEPS = 30, 500_000
INTERRUPTED = 130


@click.command()
@click.argument("photos", type=options.PATH)
@click.option(
    "-o", "--output", "run", type=options.PATH, required=True, help="The run's folder. Give it again to resume."
)
@click.option("--steps", type=POSITIVE, metavar="N", help=f"[default: {PAPER_STEPS} for the paper recipe]")
@click.option("--minutes", type=ABOVE_ZERO, metavar="N", help=f"[default: {FAST_MINUTES} for the fast recipe]")
@click.option("--recipe", type=click.Choice(["fast", "paper"]), default="fast", show_default=True)
@click.option(
    "--from", "start", metavar="START",
    help="bundled, scratch, or a run, checkpoint or export.  [default: bundled; for the paper recipe, scratch]",
)  # fmt: skip
@click.option("--batch", type=POSITIVE, metavar="N", help="Pictures in a step, over all processes.")
@click.option("--size", type=click.IntRange(64, 1024), metavar="PX", help="The pictures' side: a multiple of 64.")
@click.option("--masks", default="mixed", show_default=True, metavar="KIND", help=f"A folder, or {', '.join(KINDS)}.")
@hidden_option
@click.option("--list", "listing", type=options.PATH, help="Use only the photos that this text file names.")
@click.option("--held-out", type=options.PATH, help="A folder to judge on.  [default: up to 16 of PHOTOS]")
@click.option(
    "--photo-side", type=POSITIVE, default=Settings.photo_side, show_default=True, metavar="PX",
    help="Photos are reduced to this shorter side before they are cropped.",
)  # fmt: skip
@click.option("--rate", type=ABOVE_ZERO, default=1.0, metavar="X", help="Multiplies the recipe's learning rates.")
@click.option("--seed", type=click.IntRange(0, 2**32), default=0, metavar="N")
@click.option("--width", type=click.IntRange(1, 128), metavar="N", help="Of a new paper generator.  [default: 64]")
@click.option(
    "--ablate", "ablations", type=click.Choice(ABLATIONS), multiple=True, metavar="NAME",
    help=f"Repeatable: {', '.join(ABLATIONS)}.",
)  # fmt: skip
@click.option("--save-minutes", type=click.FloatRange(0), default=Session.save_minutes, show_default=True, metavar="N")
@click.option("--keep", type=POSITIVE, default=Session.keep, show_default=True, metavar="N", help="Latest checkpoints.")
@click.option("--workers", type=options.COUNT, metavar="N", help="Processes that load photos.")
@click.option("--compile/--no-compile", default=None, help="[default: the fast recipe, on a GPU]")
def train(**given: Any) -> None:
    """Train a model on the folder PHOTOS. By default, it fine-tunes the bundled one."""
    settings, session = _understood({name: value for name, value in given.items() if value is not None})
    with needs_extra("train"):
        import torch

        from partpaint_export.training import team
        from partpaint_export.training.run import Run

    try:
        with team.joined() as device:
            finished = Run(settings, session, device).train()
    except torch.OutOfMemoryError as error:
        raise PartPaintError("the GPU has too little memory: lower --batch or --size") from error
    if not finished:
        raise SystemExit(INTERRUPTED)


def _understood(given: dict[str, Any]) -> tuple[Settings, Session]:
    paper = given["recipe"] == "paper"
    if given.get("size", 128) % 64 or (paper and given.get("size") == 64):
        raise PartPaintError("--size must be a multiple of 64" + (", and at least 128" if paper else ""))
    for name in ("minutes", "rate", "save_minutes"):
        if not math.isfinite(given.get(name, 0)):
            raise PartPaintError(f"--{name.replace('_', '-')} must be a finite number")
    if not {"steps", "minutes"} & given.keys():
        given |= {"steps": PAPER_STEPS} if paper else {"minutes": FAST_MINUTES}
    given.setdefault("start", SCRATCH if paper else BUNDLED)
    for name, words in (("start", (BUNDLED, SCRATCH)), ("masks", KINDS)):
        if given[name] not in words:
            given[name] = str(Path(given[name]).resolve())
    given["ablations"] = tuple(name for name in ABLATIONS if name in given["ablations"])
    fixed = {name: given.pop(name) for name in Settings.__dataclass_fields__ if name in given}
    return Settings(**fixed), Session(**given)
