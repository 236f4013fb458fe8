"""Paints and scores the photos a batch at a time, so that memory does not grow with their number."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import click
import numpy as np
from PIL import Image
from tqdm import tqdm

from partpaint.errors import PartPaintError
from partpaint.files.atomic import replacing
from partpaint_bench.quality.cases import Case, Task
from partpaint_bench.quality.metrics import Scores
from partpaint_bench.quality.painters import Source
from partpaint_export.photos.files import read_rgb

BATCH_PIXELS = 4 * 256 * 256
SHOWN = 6
SAVED = ("inputs", "masks", "results")


@dataclass
class Evaluation:
    task: Task
    source: Source
    scores: Scores
    scored: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    hidden: list[float] = field(default_factory=list)
    shown: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = field(default_factory=list)

    def run(self, folder: Path, names: Sequence[str], save: Path | None) -> None:
        cases, count = self._cases(folder, names), max(1, BATCH_PIXELS // (self.task.height * self.task.width))
        while batch := list(islice(cases, count)):
            # Whatever the painter did to the known pixels, they are pasted back.
            paintings = [np.where(case.hole[..., None], self.source.paint(case), case.original) for case in batch]
            self.scores.add(np.stack([case.original for case in batch]), np.stack(paintings))
            for case, painting in zip(batch, paintings, strict=True):
                self.scored.append(case.name)
                self.hidden.append(float(case.hole.mean()))
                if len(self.shown) < SHOWN:
                    self.shown.append((case.original, case.hole, painting))
                if save:
                    _save(save, case, painting)
        if not self.scored:
            raise PartPaintError(f"none of the pictures in {folder} can be read")

    def _cases(self, folder: Path, names: Sequence[str]) -> Iterator[Case]:
        for name in tqdm(names, unit="photo", leave=False, disable=None):
            try:
                photo = read_rgb(folder / name)
            except PartPaintError as error:
                self.skipped.append(name)
                with tqdm.external_write_mode():
                    click.echo(f"skipped: {error}", err=True)
            else:
                yield self.task.case(name, photo)


def _save(folder: Path, case: Case, painting: np.ndarray) -> None:
    for kind, pixels in zip(SAVED, (case.part, case.hole.view(np.uint8) * np.uint8(255), painting), strict=True):
        with replacing(folder / kind / f"{case.name}.png") as file:
            Image.fromarray(pixels).save(file, "PNG", compress_level=1)
