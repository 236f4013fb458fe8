"""Rows as a chart."""

from pathlib import Path

from matplotlib.figure import Figure

from partpaint.errors import PartPaintError
from partpaint.files.atomic import replacing
from partpaint_bench.speed.records import Record

COLOURS = {"ours": "#e8590c", "baseline": "#868e96", "for scale": "#ced4da"}


def draw(path: Path, record: Record) -> None:
    """A panel for each case and processor, since a GPU's bars would vanish beside a CPU's."""
    panels: dict[tuple[str, bool], list] = {}
    for row in record.rows:
        if row.median_ms:
            panels.setdefault((row.case, row.on_gpu), []).append(row)
    if not panels:
        raise PartPaintError(f"nothing was timed, so there is no {path} to draw")
    heights, hardware = [len(rows) + 2.5 for rows in panels.values()], record.conditions["hardware"]
    figure = Figure((8, 0.25 * sum(heights) + 0.3), dpi=110, layout="constrained")
    grid = figure.subplots(len(panels), squeeze=False, height_ratios=heights)
    for axes, ((title, on_gpu), rows) in zip(grid[:, 0], panels.items(), strict=True):
        rows.sort(key=lambda row: -row.median_ms)
        ours = min((row.median_ms for row in rows if row.role == "ours"), default=None)
        names = [f"{'partpaint ' * (row.role == 'ours')}{row.name} {row.precision}" for row in rows]
        bars = axes.barh(names, [row.median_ms for row in rows], color=[COLOURS[row.role] for row in rows])
        labels = [
            f"{row.median_ms:,.{2 if row.median_ms < 10 else 0}f} ms"
            + (f"  ({row.median_ms / ours:.1f}x)" if ours and row.role == "baseline" else "")
            for row in rows
        ]
        axes.bar_label(bars, labels, padding=4)
        processor = hardware["gpu"] if on_gpu else f"{hardware['cores']} cores of {hardware['cpu']}"
        axes.set_title(f"{title}: {processor}", loc="left", fontsize=10, fontweight="bold", parse_math=False)
        axes.set(xticks=[], xlim=(0, 1.3 * rows[0].median_ms))
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    with replacing(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower())
