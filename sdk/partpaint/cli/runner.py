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
import numpy as np

from partpaint.cli.guidance import Guidance
from partpaint.errors import PartPaintError
from partpaint.files.atomic import refuse_to_overwrite, replacing
from partpaint.files.folders import Task, by_seed, list_tasks, mark_as_output, originals_in
from partpaint.files.formats import check_sides, format_for
from partpaint.files.joining import read_together
from partpaint.files.reading import PictureFile, read_mask, read_picture
from partpaint.files.units import paint_floats
from partpaint.files.writing import check_pixels, write_picture
from partpaint.painter import Painter
from partpaint.pictures.limit import check_size
from partpaint.pictures.pillow import size_of
from partpaint.pictures.sides import Sides

log = logging.getLogger("partpaint")

FindHole = Callable[[Any, Any], np.ndarray]  # from the pixels of a picture and of its mask
Join = Callable[..., Any]  # takes the painter, pictures, seed and guidance
MOST_AT_ONCE = 4  # each holds a whole picture in memory


def paint_files(
    source: Path, *, output: Path, seed: int, variations: int, skip_existing: bool, strip_metadata: bool,
    model: Path | None, backend: str, max_megapixels: float, guidance: Guidance,
    mask: Path | None = None, label: int | None = None, find_hole: FindHole | None = None,
    sides: Callable[[int, int], Sides] = lambda height, width: Sides(),
) -> None:  # fmt: skip
    """Paints each picture's hole, or else its `sides`."""
    _quieten_decoders()
    tasks, others = list_tasks(source, mask, output, range(seed, seed + variations))
    folders = [path for path in (source, mask) if source.is_dir() and path and path.is_dir()]
    originals = originals_in(output, folders)
    inputs = [model, mask, *(path for task in tasks for path in (task.picture, *(task.masks or ())))]
    inputs += [] if skip_existing else originals
    refuse_to_overwrite((path for task in tasks for path in task.outputs.values()), inputs)
    if others:
        log.warning("passing over %d files that are not pictures or their masks, such as %s", len(others), others[0])
    if originals:
        log.warning("passing over %d pictures in the output folder, such as %s", len(originals), originals[0])
    if skip_existing:  # outputs appear only when they are whole, so one that is there is finished
        tasks = [replace(t, outputs={n: path for n, path in t.outputs.items() if not path.exists()}) for t in tasks]
        if not (tasks := [task for task in tasks if task.outputs]):
            return

    @lru_cache(1)
    def mask_pixels(path: Path | None) -> Any:
        return None if path is None else read_mask(path, max_megapixels, label)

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
            picture = read_picture(task.picture, max_megapixels, on_header)
            picture.metadata = picture.metadata.stripped() if strip_metadata else picture.metadata
            hole = find_hole(picture.pixels, mask_pixels(task.mask)) if find_hole else None
            size = size_of(picture.pixels)
            extension, first = sides(*size), next(iter(task.outputs.values()))
            check_sides(str(first), format_for(first), *extension.outer(*size))
            check_pixels(str(first), format_for(first), picture.pixels, hole)
            painter, guided = load_painter().result(), guidance.arguments(task.picture)
            guidance.load()
            if hole is not None and not hole.any():
                what = f"the mask {task.mask} is empty" if task.mask else "the area to paint is empty"
                log.warning("%s: %s, so nothing is painted", task.picture, what)
            for its_seed, path in task.outputs.items():
                if any(extension) or (hole is not None and hole.any()):
                    last_use = its_seed == max(task.outputs)
                    write_picture(path, _paint(painter, picture, hole, extension, its_seed, last_use, guided), picture)
                elif format_for(path) == picture.format and task.picture.is_file() and not strip_metadata:
                    with replacing(path) as file:  # encoding it again would only lose quality
                        file.write(task.picture.read_bytes())
                else:
                    write_picture(path, picture.pixels, picture)

        if not source.is_dir():
            return run(tasks[0])
        # What would fail for every picture is one error, not one each.
        load_painter().result()
        guidance.load()
        mask_pixels(mask if mask and not mask.is_dir() else None)
        if not originals:
            mark_as_output(output, folders)
        _run_all(tasks, run)


def _paint(
    painter: Painter, picture: PictureFile, hole: np.ndarray | None, sides: Sides, seed: int, last_use: bool,
    guided: dict[str, Any],
) -> Any:  # fmt: skip
    def paint(pixels: Any, hole: np.ndarray | None) -> Any:
        if hole is None:
            return painter.outpaint(pixels, *sides, seed, **guided)
        out = pixels if last_use and isinstance(pixels, np.ndarray) else None
        return painter.inpaint(pixels, hole, seed, out=out, **guided)

    if isinstance(picture.pixels, np.ndarray) and picture.pixels.dtype.kind == "f":
        return paint_floats(picture.pixels, hole, sides, picture.encoding.get("no_data"), paint)
    return paint(picture.pixels, hole)


def join_files(
    sources: list[Path], join: Join, length: Callable[[list[tuple[int, int]]], int], *, output: Path, seed: int,
    variations: int, skip_existing: bool, strip_metadata: bool, model: Path | None, backend: str,
    max_megapixels: float, guidance: Guidance,
) -> None:  # fmt: skip
    """`length` gives the result's, from the pictures' sizes."""
    _quieten_decoders()
    kind = format_for(output)
    outputs = by_seed(output, range(seed, seed + variations))
    refuse_to_overwrite(outputs.values(), [model, *sources])
    if not (outputs := {n: path for n, path in outputs.items() if not (skip_existing and path.exists())}):
        return
    with ThreadPoolExecutor(1) as loader:
        painter = loader.submit(Painter, model, backend, max_megapixels=max_megapixels)  # while the files decode
        pictures, like = read_together(sources, max_megapixels)
    like.metadata = like.metadata.stripped() if strip_metadata else like.metadata
    sizes = [size_of(pixels) for pixels in pictures]
    check_sides(str(output), kind, length(sizes), *map(max, sizes))
    for pixels in pictures:
        check_pixels(str(output), kind, pixels)
    guidance.load()
    for its_seed, path in outputs.items():
        write_picture(path, join(painter.result(), pictures, its_seed, **guidance.arguments(path)), like)


def _quieten_decoders() -> None:
    """They remark on damage that they then raise, or that does no harm."""
    warnings.filterwarnings("ignore", module="PIL")
    logging.getLogger("tifffile").setLevel(logging.CRITICAL)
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
