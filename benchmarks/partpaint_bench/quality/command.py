"""`partpaint evaluate`."""

from contextlib import ExitStack
from pathlib import Path

import click

from partpaint.cli import options
from partpaint.errors import PartPaintError, needs_extra
from partpaint_export.masks import KINDS
from partpaint_export.masks.command import hidden_option

METRICS = ("psnr", "ssim", "l1", "l2", "fid", "kid", "lpips")


@click.command()
@click.argument("photos", type=options.PATH)
@click.option("--task", type=click.Choice([*KINDS, "blend"]), help="What to hide.  [default: mixed]")
@click.option("--masks", type=options.PATH, help="A folder of masks in place of --task: by name, or else at random.")
@hidden_option
@click.option("--size", type=click.IntRange(64, 2048), default=256, show_default=True, help="The pictures' height.")
@click.option("--list", "listing", type=options.PATH, help="Use only the photos that this text file names.")
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help="Use N of the photos, the same ones each time.")
@click.option("--model", type=options.PATH, help="An export, an engine, a run or a checkpoint.  [default: bundled]")
@click.option("--backend", default="auto", help="auto, cpu, cuda, tensorrt or onnx-cuda.")
@click.option("--network-only", is_flag=True, help="Run the network once on each picture, without the SDK's framing.")
@click.option("--results", type=options.PATH, help="Score this folder of another tool's results in place of a model.")
@click.option(
    "--metric", "metrics", type=click.Choice(METRICS, case_sensitive=False), multiple=True,
    help="Repeatable.  [default: all; for blend, fid and kid]",
)  # fmt: skip
@click.option("--seed", type=options.COUNT, default=0, metavar="N", help="Of the masks and the painting.")
@click.option("--json", "json_path", type=options.PATH, help="Also write the scores, with each photo's.")
@click.option("--sheet", type=options.PATH, help="Also write a sheet of parts, paintings and originals.")
@click.option("--save", type=options.PATH, help="Also write inputs/, masks/ and results/ to this new folder.")
@options.verbose
def evaluate(
    photos: Path, task: str | None, masks: Path | None, hidden: tuple[int, int] | None, size: int, listing: Path | None,
    limit: int | None, model: Path | None, backend: str, network_only: bool, results: Path | None,
    metrics: tuple[str, ...], seed: int, json_path: Path | None, sheet: Path | None, save: Path | None,
) -> None:  # fmt: skip
    """Hide part of each photo in the folder PHOTOS, paint it, and score the result."""
    from partpaint.files.atomic import refuse_to_overwrite
    from partpaint.files.formats import format_for
    from partpaint_bench.quality.cases import Task
    from partpaint_export.photos.files import list_pictures, name_hash

    if task and masks:
        raise PartPaintError("give either --task or --masks, not both")
    if results and (model or network_only or backend != "auto"):
        raise PartPaintError("--results takes the place of a model: leave out --model, --backend and --network-only")
    if save and save.exists() and (not save.is_dir() or any(save.iterdir())):
        raise PartPaintError(f"{save} is not an empty folder: choose a new one for --save")
    if sheet:
        format_for(sheet)
    every = list_pictures(photos, skip=(results, masks), only=listing)
    names = sorted(every, key=name_hash)[:limit]
    read = [folder / name for folder in (photos, masks, results) if folder for name in list_pictures(folder)]
    refuse_to_overwrite(filter(None, [json_path, sheet]), [model, listing, *read])
    chosen = Task(task or ("own masks" if masks else "mixed"), size, masks, hidden, seed)

    with needs_extra("bench"):
        from partpaint_bench.quality import painters, report
        from partpaint_bench.quality.evaluation import Evaluation
        from partpaint_bench.quality.metrics import OF_SETS, Scores

    with ExitStack() as resources:
        if results:
            source = painters.from_folder(chosen, results, names)
        else:
            source = painters.from_model(chosen, model, backend, network_only, resources)
        wanted = metrics or (OF_SETS if task == "blend" else METRICS)
        evaluation = Evaluation(chosen, source, Scores([name for name in METRICS if name in wanted]))
        evaluation.run(photos, names, save)
    totals = evaluation.scores.totals()
    report.print_table(evaluation, totals)
    if json_path:
        report.write_json(json_path, evaluation, totals)
    if sheet:
        report.write_sheet(sheet, evaluation)
