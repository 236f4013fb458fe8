"""Takes files through reading, painting and writing, several at a time so that the three overlap."""

import logging
import math
import os
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import cv2

from partpaint.cli.guidance import Guidance
from partpaint.errors import PartPaintError
from partpaint.files.atomic import refuse_to_overwrite, replacing
from partpaint.files.folders import Task, by_seed, list_tasks
from partpaint.files.formats import format_for
from partpaint.files.joining import read_together
from partpaint.files.reading import read_picture
from partpaint.files.writing import write_picture
from partpaint.painter import Painter
from partpaint.pictures.limit import check_size
from partpaint.pictures.sides import Sides

log = logging.getLogger("partpaint")

# Takes the painter, picture, mask, seed, whether it may use the picture up, and guidance. None: nothing to paint.
Paint = Callable[..., Any]
Join = Callable[..., Any]  # takes the painter, pictures, seed and guidance
MOST_AT_ONCE = 4  # each holds a whole picture in memory


def paint_files(
    source: Path, mask: Path | None, paint: Paint, *, output: Path, seed: int, variations: int, skip_existing: bool,
    model: Path | None, backend: str, max_megapixels: float, guidance: Guidance,
    sides: Callable[[int, int], Sides] = lambda height, width: Sides(),
) -> None:  # fmt: skip
    _quieten_decoders()
    tasks, others = list_tasks(source, mask, output, range(seed, seed + variations))
    inputs = [model, mask, *(path for task in tasks for path in (task.picture, *(task.masks or ())))]
    refuse_to_overwrite((path for task in tasks for path in task.outputs.values()), inputs)
    if others:
        log.warning("passing over %d files that are not named as pictures, such as %s", len(others), others[0])
    if skip_existing:  # outputs appear only when they are whole, so one that is there is finished
        tasks = [replace(t, outputs={n: path for n, path in t.outputs.items() if not path.exists()}) for t in tasks]
        if not (tasks := [task for task in tasks if task.outputs]):
            return

    @lru_cache(1)
    def read_mask(path: Path | None) -> Any:
        return None if path is None else read_picture(path, max_megapixels).pixels

    with ThreadPoolExecutor(1) as loader:

        @cache
        def load_painter() -> Future[Painter]:
            return loader.submit(Painter, model, backend, max_megapixels=max_megapixels)

        def on_header(height: int, width: int) -> None:
            # Which way up it is shows only later, so the smaller of the two canvases counts here.
            canvases = (sides(*size).outer(*size) for size in ((height, width), (width, height)))
            check_size("the extended canvas", *min(canvases, key=math.prod), max_megapixels)
            load_painter()  # while the first file decodes

        def run(task: Task) -> None:
            picture, mask_pixels = read_picture(task.picture, max_megapixels, on_header), read_mask(task.mask)
            painter, guided = load_painter().result(), guidance.arguments(task.picture)
            guidance.load()
            for its_seed, path in task.outputs.items():
                painted = paint(painter, picture.pixels, mask_pixels, its_seed, its_seed == max(task.outputs), **guided)
                if painted is None and format_for(path) == picture.format and task.picture.is_file():
                    with replacing(path) as file:  # encoding it again would only lose quality
                        file.write(task.picture.read_bytes())
                else:
                    write_picture(path, picture.pixels if painted is None else painted, picture)

        if not source.is_dir():
            return run(tasks[0])
        # What would fail for every picture is one error, not one each.
        load_painter().result()
        guidance.load()
        read_mask(mask if mask and not mask.is_dir() else None)
        _run_all(tasks, run)


def join_files(
    sources: list[Path], join: Join, *, output: Path, seed: int, variations: int, skip_existing: bool,
    model: Path | None, backend: str, max_megapixels: float, guidance: Guidance,
) -> None:  # fmt: skip
    _quieten_decoders()
    format_for(output)
    outputs = by_seed(output, range(seed, seed + variations))
    refuse_to_overwrite(outputs.values(), [model, *sources])
    if not (outputs := {n: path for n, path in outputs.items() if not (skip_existing and path.exists())}):
        return
    with ThreadPoolExecutor(1) as loader:
        painter = loader.submit(Painter, model, backend, max_megapixels=max_megapixels)  # while the files decode
        pictures, like = read_together(sources, max_megapixels)
    guidance.load()
    for its_seed, path in outputs.items():
        write_picture(path, join(painter.result(), pictures, its_seed, **guidance.arguments(path)), like)


def _quieten_decoders() -> None:
    """They remark on damage that they then raise, or that does no harm."""
    warnings.filterwarnings("ignore", module="PIL")
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


def _run_all(tasks: list[Task], run: Callable[[Task], None]) -> None:
    from tqdm import tqdm

    failures, workers = 0, ThreadPoolExecutor(min(MOST_AT_ONCE, (os.cpu_count() or 1) + 1))
    try:
        pending = {workers.submit(run, task): task.picture for task in tasks}
        for future in tqdm(as_completed(pending), total=len(tasks), unit="picture", disable=None):
            picture, error = pending.pop(future), future.exception()
            if error is not None:
                failures += 1
                reason = str(error) if isinstance(error, PartPaintError) else repr(error)
                tqdm.write(reason if str(picture) in reason else f"{picture}: {reason}", sys.stderr)
    finally:
        workers.shutdown(cancel_futures=True)
    if failures:
        raise PartPaintError(f"{failures} of {len(tasks)} pictures failed")
