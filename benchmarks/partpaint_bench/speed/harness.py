"""Checks every contender's answer, then times those that are right, side by side."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field

import numpy as np
import torch
from tqdm import tqdm

from partpaint.errors import PartPaintError
from partpaint_bench.speed.cases import Case, Entry, Row
from partpaint_bench.speed.worker import Worker

ROUNDS = 5  # contenders take turns, so that a change in the machine's speed falls on all of them


@dataclass
class _Running:
    row: Row
    worker: Worker
    on_device: list[float] = field(default_factory=list)
    end_to_end: list[float] = field(default_factory=list)

    def take_turn(self, seconds: float) -> None:
        on_device, end_to_end = self.worker.time(seconds)
        self.on_device += on_device
        self.end_to_end += end_to_end
        row, (median, p95, p99) = self.row, np.percentile(self.on_device, (50, 95, 99)).tolist()
        row.runs, row.median_ms, row.p95_ms, row.p99_ms = len(self.on_device), median, p95, p99
        row.end_to_end_ms, row.per_second = float(np.median(self.end_to_end)), 1000 * row.batch / median


def measure(case: Case, rows: list[Row], seconds: float, breakdown: bool, save: Callable[[], None]) -> list[Row]:
    """Adds to `rows` those of the case that it lacks, and calls `save` as each changes. Returns the case's."""

    def its_rows() -> list[Row]:
        return [row for row in rows if row.case == case.title]

    def changed() -> None:
        _compare(its_rows())
        save()

    done, running = {(row.name, row.precision) for row in its_rows()}, []
    with ExitStack() as workers:
        for entry in tqdm(case.entries, "setting up", leave=False, disable=None):
            if (entry.name, entry.precision) in done:
                continue
            row = Row(case.title, entry.name, entry.role, entry.precision, case.size, case.batch, case.mask)
            worker = workers.enter_context(Worker())
            try:
                _set_up(case, entry, worker, row)
                if row.status == "timed":
                    (ready := _Running(row, worker)).take_turn(seconds / ROUNDS)  # now, so that it can be saved
                    running.append(ready)
            except PartPaintError as error:
                row.status = str(error)
            if row.status != "timed":
                worker.close()
            rows.append(row)
            changed()
        for each in tqdm(running * (ROUNDS - 1), "timing", leave=False, disable=None):
            each.take_turn(seconds / ROUNDS)
        for each in running if breakdown else ():
            each.row.steps = [step._asdict() for step in each.worker.breakdown()]
    changed()
    return its_rows()


def _set_up(case: Case, entry: Entry, worker: Worker, row: Row) -> None:
    free = _free_on_gpu()
    row.setup_s, row.on_gpu = worker.set_up(entry)
    row.first_ms, first = worker.first_run()
    warm, peak = worker.warm_up()  # which may take another path than the first run
    row.host_mb, row.gpu_mb = peak / 1e6, (free - _free_on_gpu()) / 1e6 if row.on_gpu and free else None
    error = float(np.max([case.error(entry, result) for result in (first, warm)]))
    row.error, row.status = error if np.isfinite(error) else None, "timed" if error <= entry.tolerance else "wrong"


def _free_on_gpu() -> int:
    return torch.cuda.mem_get_info()[0] if torch.cuda.is_available() else 0


def _compare(rows: list[Row]) -> None:
    for row in rows:
        rivals = [r.median_ms for r in rows if r.median_ms and r.role == "baseline" and r.on_gpu == row.on_gpu]
        if row.role == "ours" and row.median_ms and rivals:
            row.speedup = min(rivals) / row.median_ms
