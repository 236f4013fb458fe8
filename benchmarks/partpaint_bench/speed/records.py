"""A run's rows with their conditions, as JSON."""

import json
import os
import platform
import re
from dataclasses import asdict, replace
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import cpuinfo
import torch

from partpaint.cli.doctor import REPORTED_PACKAGES
from partpaint.errors import PartPaintError, one_line
from partpaint.files.atomic import replacing
from partpaint.model.file import Model
from partpaint_bench.speed.cases import Choices, Row

FORMAT_VERSION = 1
NOTABLE_FLAGS = re.compile(r"avx2|avx512f|.*vnni|amx_int8|asimddp|i8mm")


class Record:
    def __init__(self, path: Path | None, choices: Choices, resume: bool) -> None:
        model, cpu = Model.load(choices.model), cpuinfo.get_cpu_info()
        packages = {each.name.lower(): each.version for each in distributions() if each.name}
        self.path = path
        self.conditions: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "model": {"generator": model.info.generator, "sha256": model.digest},
            "photo": choices.photo and choices.photo.name,
            "hardware": {
                "cpu": cpu.get("brand_raw"),
                "flags": list(filter(NOTABLE_FLAGS.fullmatch, cpu.get("flags", ()))),
                "cores": os.cpu_count(),
                "gpu": torch.cuda.get_device_name() if torch.cuda.is_available() else None,
            },
            "versions": {"python": platform.python_version()}
            | {
                name: packages[name]
                for name in sorted(packages)
                if name == "torch" or REPORTED_PACKAGES.fullmatch(name)
            },
        }
        self.rows = self._timed_rows(path) if path and resume and path.exists() else []
        self.save()  # so that a path that cannot be written fails now

    def save(self) -> None:
        if self.path:
            with replacing(self.path) as file:
                rows = [asdict(row) for row in self.rows]
                file.write(json.dumps(self.conditions | {"rows": rows}, indent=1).encode() + b"\n")

    def _timed_rows(self, path: Path) -> list[Row]:
        try:
            saved = json.loads(path.read_bytes())
            if other := [name for name, value in self.conditions.items() if saved.get(name) != value]:
                raise PartPaintError(f"cannot resume {path}: it differs in its {', '.join(other)}. Give another --json")
            return [replace(Row(**row), resumed=True) for row in saved["rows"] if row["status"] == "timed"]
        except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
            raise PartPaintError(f"cannot resume {path}: {one_line(error)}") from error
