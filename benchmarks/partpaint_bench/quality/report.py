"""An evaluation as a table, as JSON, and as a sheet of pictures."""

import json
from importlib.metadata import version
from pathlib import Path
from statistics import fmean

import click
from PIL import Image
from rich.console import Console
from rich.table import Column, Table

from partpaint.files.atomic import replacing
from partpaint.files.formats import format_for
from partpaint_bench.quality.evaluation import Evaluation
from partpaint_export.photos.sheet import sheet

FORMAT_VERSION = 1
HEADINGS = {"lpips": "LPIPS (VGG)"}
DECIMALS = {"psnr": 2, "fid": 2, "l2": 5, "kid": 5}
LIBRARIES = ("partpaint", "scikit-image", "torchmetrics", "lpips", "timm", "torch")


def print_table(evaluation: Evaluation, totals: dict[str, float | None]) -> None:
    task, skipped = evaluation.task, f" ({len(evaluation.skipped)} skipped)" if evaluation.skipped else ""
    click.echo(
        f"{evaluation.source.description}: {task.name}, {len(evaluation.scored)} photos{skipped} "
        f"at {task.width}x{task.height}, {fmean(evaluation.hidden):.0%} hidden"
    )
    table = Table(*(Column(HEADINGS.get(name, name.upper()), justify="right") for name in totals), box=None)
    table.add_row(*("-" if value is None else f"{value:.{DECIMALS.get(name, 4)}f}" for name, value in totals.items()))
    Console().print(table)


def write_json(path: Path, evaluation: Evaluation, totals: dict[str, float | None]) -> None:
    task, each = evaluation.task, {"hidden": evaluation.hidden, **evaluation.scores.each}
    report = {
        "format_version": FORMAT_VERSION,
        "source": evaluation.source.description,
        "task": {"name": task.name, "width": task.width, "height": task.height, "seed": task.seed},
        "count": len(evaluation.scored),
        "metrics": totals,
        "backbones": {"lpips": "vgg16", "fid": "torchvision inception_v3", "kid": "torchvision inception_v3"},
        "versions": {library: version(library) for library in LIBRARIES},
        "skipped": evaluation.skipped,
        "photos": {name: {key: each[key][index] for key in each} for index, name in enumerate(evaluation.scored)},
    }
    with replacing(path) as file:
        file.write(json.dumps(report, indent=1).encode() + b"\n")


def write_sheet(path: Path, evaluation: Evaluation) -> None:
    with replacing(path) as file:
        Image.fromarray(sheet(*zip(*evaluation.shown, strict=True))).save(file, format_for(path), quality=90)
