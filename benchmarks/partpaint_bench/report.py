"""Benchmark rows as a table, and as JSON with their conditions."""

import json
import os
import platform
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

import click
import cpuinfo
import onnxruntime
import torch
from rich.console import Console
from rich.table import Column, Table

from partpaint.files.atomic import replacing
from partpaint.model.file import Model
from partpaint_bench.latency import Row, Workload

FORMAT_VERSION = 1


def print_table(workload: Workload, rows: list[Row]) -> None:
    headings = ("median\nms", "95%\nms", "per\nsecond", "error\n/255", "set-up\ns", "x best\nbaseline")
    title = f"{workload.model.info.generator}, {workload.size} square, batch {workload.batch}, {workload.mask}"
    table = Table(
        Column("", no_wrap=True), *(Column(heading, justify="right") for heading in headings), title=title, box=None
    )
    for row in rows:
        if row.median_ms:
            times = f"{row.median_ms:.4g}", f"{row.p95_ms:.4g}", f"{1000 * row.batch / row.median_ms:.1f}"
            table.add_row(
                row.name, *times, f"{row.error:.3f}", f"{row.setup_s:.1f}", f"{row.speedup:.2f}" if row.speedup else ""
            )
    Console().print(table)
    for row in rows:
        if not row.median_ms:
            click.echo(f" {row.name}: not timed: {row.status}" + (f" by {row.error:.2f}/255" if row.error else ""))


def write_json(path: Path, model: Model, rows: list[Row]) -> None:
    report = {
        "format_version": FORMAT_VERSION,
        "model": {"generator": model.info.generator, "sha256": model.digest},
        "hardware": {
            "cpu": cpuinfo.get_cpu_info().get("brand_raw"),
            "cores": os.cpu_count(),
            "gpu": torch.cuda.get_device_name() if torch.cuda.is_available() else None,
        },
        "versions": {
            "python": platform.python_version(),
            "partpaint": version("partpaint"),
            "onnxruntime": onnxruntime.__version__,
            "torch": str(torch.__version__),
        },
        "rows": [asdict(row) for row in rows],
    }
    with replacing(path) as file:
        file.write(json.dumps(report, indent=1).encode() + b"\n")
