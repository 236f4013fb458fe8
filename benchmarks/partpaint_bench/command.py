"""`partpaint bench`."""

from pathlib import Path

import click

from partpaint.cli import options
from partpaint.errors import needs_extra

POSITIVE = click.IntRange(min=1)


@click.command()
@options.model
@click.option(
    "--size", "sizes", type=POSITIVE, multiple=True, metavar="PX", help="Repeatable.  [default: the trained size]"
)
@click.option(
    "--batch", "batches", type=POSITIVE, multiple=True, default=[1], metavar="N", help="Repeatable.  [default: 1]"
)
@click.option("--mask", type=click.Choice(["four-side", "hole"]), default="four-side", show_default=True)
@click.option("--only", multiple=True, metavar="NAME", help="Time only this backend or baseline. Repeatable.")
@click.option("--seconds", type=click.FloatRange(0), default=3.0, show_default=True, help="Spent timing each row.")
@click.option("--json", "json_path", type=options.PATH, help="Also write the rows, with the hardware and versions.")
@options.verbose
def bench(
    model: Path | None, sizes: tuple[int, ...], batches: tuple[int, ...], mask: str, only: tuple[str, ...],
    seconds: float, json_path: Path | None,
) -> None:  # fmt: skip
    """Check, then time, each backend beside PyTorch."""
    with needs_extra("bench"):
        from partpaint.files.atomic import refuse_to_overwrite
        from partpaint.model.file import Model
        from partpaint_bench import latency, report

    refuse_to_overwrite(filter(None, [json_path]), [model])
    loaded = Model.load(model)
    workloads = [
        latency.Workload(loaded, size, batch, mask) for size in sizes or [loaded.info.trained_size] for batch in batches
    ]
    rows: list[latency.Row] = []
    for workload in workloads:
        measured = latency.measure(workload, only, seconds)
        report.print_table(workload, measured)
        rows += measured
        if json_path:
            report.write_json(json_path, loaded, rows)
    latency.raise_if_wrong(rows)
