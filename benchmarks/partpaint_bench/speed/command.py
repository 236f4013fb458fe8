"""`partpaint bench`."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from partpaint.cli import options
from partpaint.errors import PartPaintError, needs_extra

SUITES = ("network", "transmit", "pictures", "startup")


@click.command()
@click.argument("suites", type=click.Choice(SUITES), nargs=-1)
@options.model
@click.option("--size", "sizes", type=options.POSITIVE, multiple=True, metavar="PX", help="[default: the trained size]")
@click.option("--batch", "batches", type=options.POSITIVE, multiple=True, default=[1], metavar="N", help="[default: 1]")
@click.option(
    "--mask", "masks", multiple=True, default=["four-side"], metavar="KIND",
    help="hole, a kind that `partpaint masks` makes, or a folder.  [default: four-side]",
)  # fmt: skip
@click.option(
    "--precision", "precisions", type=click.Choice(["float32", "float16", "int8"]), multiple=True,
    help="[default: each row's fastest]",
)  # fmt: skip
@click.option("--photo", type=options.PATH, help="What the pictures and startup suites paint.")
@click.option("--only", multiple=True, metavar="NAME", help="Time only this backend or baseline.")
@click.option("--seconds", type=click.FloatRange(0), default=3.0, show_default=True, help="Spent timing each row.")
@click.option("--breakdown", is_flag=True, help="Also time our backends by stage and by kernel.")
@click.option("--json", "json_path", type=options.PATH, help="Save each row as it comes, with hardware and versions.")
@click.option("--resume", is_flag=True, help="Keep the rows that the --json file already has.")
@click.option("--chart", type=options.PATH, help="Draw the rows, as a .png or .svg.")
@options.verbose
def bench(
    suites: tuple[str, ...], only: tuple[str, ...], seconds: float, breakdown: bool, json_path: Path | None,
    resume: bool, chart: Path | None, **given: Any,
) -> None:  # fmt: skip
    """Check, then time, each backend beside the alternatives.

    The suites are the network alone (the default), the transmit alone, whole pictures through Python, and
    whole processes. --size, --batch, --mask, --precision and --only may be repeated.
    """
    with needs_extra("bench"):
        from partpaint.files.atomic import refuse_to_overwrite
        from partpaint_bench.speed import charts, harness, records, report
        from partpaint_bench.speed.cases import Choices

    choices = Choices(**given)
    refuse_to_overwrite(filter(None, [json_path, chart]), [choices.model, choices.photo])
    if resume and not json_path:
        raise PartPaintError("--resume needs the --json file of the run to go on with")
    if chart and chart.suffix.lower() not in (".png", ".svg"):
        raise PartPaintError(f"cannot write {chart}: end its name in .png or .svg")
    modules = [import_module(f"{__package__}.suites.{suite}") for suite in dict.fromkeys(suites or SUITES[:1])]
    cases = [case for module in modules for case in module.cases(choices)]
    names = dict.fromkeys(entry.name for case in cases for entry in case.entries)
    if unknown := set(only) - names.keys():
        raise PartPaintError(f"there is no {', '.join(sorted(unknown))} to time: choose from {', '.join(names)}")

    record, rows = records.Record(json_path, choices, resume), []
    for case in cases:
        if entries := [entry for entry in case.entries if not only or entry.name in only]:
            measured = harness.measure(replace(case, entries=entries), record.rows, seconds, breakdown, record.save)
            report.print_case(case.title, measured)
            rows += measured
    if chart:
        charts.draw(chart, record)
    if wrong := sorted({row.name for row in rows if row.status == "wrong"}):
        raise PartPaintError(f"not timed, because the picture does not match the reference: {', '.join(wrong)}")
    if failed := next((row for row in rows if row.name in only and row.status != "timed"), None):
        raise PartPaintError(f"{failed.name} cannot run: {failed.status}")
