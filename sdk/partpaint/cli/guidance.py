"""The options of caption-guided painting."""

import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from partpaint.errors import PartPaintError, needs_extra
from partpaint.guide import Guide

SETTINGS = {
    "pipeline": (str, "NAME", "A diffusers inpainting pipeline, by name or folder."),
    "captioner": (str, "NAME", "An image-to-text model, by name or folder."),
    "guidance": (float, "G", "How closely the pipeline follows the text."),
    "steps": (int, "N", "The pipeline's steps at strength 1."),
    "strength": (float, "S", "How much of partpaint's own fill the pipeline paints over."),
}


class Guidance:
    def __init__(self, guided: bool, prompt: str | None, settings: dict[str, Any]) -> None:
        self.prompt, self.guide = prompt, Guide(**settings) if guided or prompt is not None else None
        if settings and not self.guide:
            raise PartPaintError(f"--{next(iter(settings))} needs --guided or --prompt")

    def load(self) -> None:
        if self.guide:
            with needs_extra("captions"):
                from partpaint_captions.loading import quieten

            quieten()
            self.guide.load(captions=self.prompt is None)

    def arguments(self, name: Path) -> dict[str, Any]:
        """For a call of a Painter. Its captions are shown under this name."""

        def show(caption: str) -> None:
            from tqdm import tqdm

            tqdm.write(f"{name}: {caption}", sys.stderr)

        return {"guided": self.guide or False, "prompt": self.prompt, "on_caption": show}


def guidance_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command is given them as one `guidance`."""

    @wraps(command)
    def gathering(guided: bool, prompt: str | None, **rest: Any) -> None:
        settings = {name: value for name in SETTINGS if (value := rest.pop(name)) is not None}
        command(guidance=Guidance(guided, prompt, settings), **rest)

    decorated: Callable[..., None] = gathering
    for name, (kind, metavar, text) in reversed(SETTINGS.items()):
        text = f"{text}  [default: {getattr(Guide, name)}]"
        decorated = click.option(f"--{name}", type=kind, metavar=metavar, help=text)(decorated)
    decorated = click.option("--prompt", metavar="TEXT", help="As --guided, but from this text.")(decorated)
    return click.option(
        "--guided", is_flag=True, help="Have a diffusion model paint from a caption. Needs the `captions` extra."
    )(decorated)
