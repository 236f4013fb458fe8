"""Rows as tables."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from partpaint_bench.speed.cases import Row

COLUMNS = (  # heading, field, format
    ("median\nms", "median_ms", ".4g"),
    ("95%\nms", "p95_ms", ".4g"),
    ("99%\nms", "p99_ms", ".4g"),
    ("end to\nend, ms", "end_to_end_ms", ".4g"),
    ("per\nsecond", "per_second", ".1f"),
    ("x best\nbaseline", "speedup", ".2f"),
    ("error", "error", ".3f"),
    ("set-up\ns", "setup_s", ".1f"),
    ("first\nms", "first_ms", ".0f"),
    ("host\nMB", "host_mb", ".0f"),
    ("GPU\nMB", "gpu_mb", ".0f"),
)
WIDTH = 160  # so that no figure is cut short in a log


def print_case(title: str, rows: list[Row]) -> None:
    console, timed = Console(width=WIDTH, markup=False, highlight=False), [row for row in rows if row.median_ms]
    idle = set() if any(row.on_gpu for row in timed) else {"end_to_end_ms"}
    columns = [c for c in COLUMNS if c[1] not in idle and any(getattr(row, c[1]) is not None for row in timed)]
    table = _table(("", ""), (heading for heading, _, _ in columns))
    for row in timed:
        figures = ("" if (value := getattr(row, name)) is None else format(value, spec) for _, name, spec in columns)
        table.add_row(row.name + " (resumed)" * row.resumed, row.precision, *figures)
    console.print(Text(f"\n{title}", "bold"), *[table] * bool(timed))
    for row in rows:
        if not row.median_ms:
            console.print(f" {row.name}: not timed: {row.status}" + (f", by {row.error:.2f}" if row.error else ""))
        for labels in (("node", "kernel"), ("stage",)) if row.steps else ():
            console.print(f"\n{row.name} in {row.precision}, by {labels[-1]}", _steps_table(row.steps, labels))


def _steps_table(steps: list[dict[str, Any]], labels: tuple[str, ...]) -> Table:
    table, groups = _table(labels, ("ms", "share", "TFLOP/s", "GB/s")), defaultdict(list)
    for step in steps:
        groups[tuple(step[label] for label in labels)].append(step)
    whole = sum(step["ms"] for step in steps)
    for names, group in groups.items():
        ms, flop, moved = (sum(step[name] for step in group) for name in ("ms", "flop", "bytes"))
        rates = (f"{flop / ms / 1e9:.3g}" if flop else "", f"{moved / ms / 1e6:.0f}") if ms > 0 else ("", "")
        table.add_row(*names, f"{ms:.3f}", f"{ms / whole:.1%}", *rates)
    return table


def _table(labels: Iterable[str], figures: Iterable[str]) -> Table:
    return Table(*labels, *(Column(heading, justify="right") for heading in figures), box=None)
