"""Checks every contender's answer, then times those that are right, side by side."""

import time
from dataclasses import dataclass

import numpy as np
import torch
from tqdm import tqdm

from partpaint.backends import BACKENDS
from partpaint.backends.selfcheck import Inputs, hole_error, sample_inputs
from partpaint.errors import PartPaintError, gpu_errors
from partpaint.model.file import Model
from partpaint_bench.contenders import CONTENDERS, Contender
from partpaint_export.checkpoints import generator_of

ROUNDS = 5  # contenders take turns, so that a change in the machine's speed falls on all of them
MOST_PIXELS = 16 * 1024 * 1024


@dataclass(frozen=True)
class Workload:
    model: Model
    size: int
    batch: int
    mask: str

    def __post_init__(self) -> None:
        info = self.model.info
        if self.size % info.size_multiple or (info.fixed_size and self.size != info.trained_size):
            sizes = f"only {info.trained_size}" if info.fixed_size else f"multiples of {info.size_multiple}"
            raise PartPaintError(f"the {info.generator} generator takes {sizes}, not --size {self.size}")
        if self.size > 1024 or self.batch * self.size**2 > MOST_PIXELS:
            raise PartPaintError("the all-pairs reference is too large: the limit is a batch of 16 at 1024 pixels")

    def inputs(self) -> Inputs:
        image, masks, noise = sample_inputs(self.model.info, max(self.batch, 2), self.size, self.size)
        mask = masks[[int(self.mask == "hole")] * self.batch]
        return image[: self.batch], mask, noise[: self.batch]


@dataclass
class Row:
    name: str
    size: int
    batch: int
    mask: str
    status: str = "timed"  # or "wrong", or why it could not run
    on_gpu: bool = False
    error: float | None = None  # in the hole against PyTorch in float32, in levels of 255
    setup_s: float | None = None
    runs: int = 0
    median_ms: float | None = None
    p95_ms: float | None = None
    p99_ms: float | None = None
    speedup: float | None = None  # of one of our backends, over the fastest baseline on the same processor


def measure(workload: Workload, only: tuple[str, ...], seconds: float) -> list[Row]:
    if unknown := set(only) - CONTENDERS.keys():
        raise PartPaintError(f"there is no {', '.join(sorted(unknown))} to time: choose from {', '.join(CONTENDERS)}")
    model, inputs = workload.model, workload.inputs()
    with torch.inference_mode():  # the samples alternate, so two stand for them all
        reference = generator_of(model)(*(torch.from_numpy(values[:2]) for values in inputs)).painting.numpy()
    reference = reference[np.arange(workload.batch) % 2]

    rows = [Row(name, workload.size, workload.batch, workload.mask) for name in dict.fromkeys(only or CONTENDERS)]
    ready: list[tuple[Row, Contender, list[float]]] = []
    for row in tqdm(rows, "setting up", leave=False, disable=None):
        started = time.perf_counter()
        try:
            with gpu_errors():
                contender = CONTENDERS[row.name](model, inputs)
        except (PartPaintError, torch.OutOfMemoryError) as error:
            if only:
                raise PartPaintError(f"{row.name} cannot run: {error}") from error
            row.status = str(error)
            continue
        row.setup_s, row.on_gpu = time.perf_counter() - started, contender.on_gpu
        row.error = hole_error(contender.painting, reference, inputs[1])
        if row.error <= model.info.tolerance:
            ready.append((row, contender, []))
        else:
            row.status = "wrong"

    for _, contender, times in tqdm(ready * ROUNDS, "timing", leave=False, disable=None):
        contender.time_once()  # warms the caches that the one before has cooled
        stop = time.perf_counter() + seconds / ROUNDS
        times.append(contender.time_once())
        while time.perf_counter() < stop:
            times.append(contender.time_once())
    for row, _, times in ready:
        row.runs, (row.median_ms, row.p95_ms, row.p99_ms) = len(times), np.percentile(times, (50, 95, 99)).tolist()
    for row in rows:
        rivals = [r.median_ms for r in rows if r.median_ms and r.name not in BACKENDS and r.on_gpu == row.on_gpu]
        if row.name in BACKENDS and row.median_ms and rivals:
            row.speedup = min(rivals) / row.median_ms
    return rows


def raise_if_wrong(rows: list[Row]) -> None:
    if wrong := {row.name for row in rows if row.status == "wrong"}:
        raise PartPaintError(f"not timed, because the picture does not match the reference: {', '.join(sorted(wrong))}")
