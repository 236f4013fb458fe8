"""Whole processes."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from partpaint.model.file import Model
from partpaint_bench.detail import disc
from partpaint_bench.speed.cases import Case, Choices, Entry
from partpaint_bench.speed.suites.pictures import SIZES, photo_at

IMPORTS = "import numpy, cv2, PIL.Image, onnxruntime"
TOLERANCE = 2.0  # levels of 255 outside the hole, from saving a JPEG again


def cases(choices: Choices) -> Iterator[Case]:
    for size in [(size, size) for size in choices.sizes] or SIZES[1::2]:
        yield _case(Model.load(choices.model).path, choices.photo, *size)


def _case(model: Path, photo: Path | None, height: int, width: int) -> Case:
    folder = tempfile.TemporaryDirectory()  # `error` keeps it, so it goes when the case does
    source, mask, hole = Path(folder.name, "in.jpg"), Path(folder.name, "mask.png"), disc(height, width)
    picture = photo_at(photo, height, width)
    picture[hole] = (255, 0, 255)
    Image.fromarray(picture).save(source, quality=90)
    Image.fromarray(hole).save(mask)

    def error(entry: Entry, printed: str) -> float:
        if entry.name in ("imports", "help"):
            return 0 if ("inpaint" in printed) == (entry.name == "help") else np.inf
        painted = np.asarray(Image.open(Path(folder.name, f"{entry.name}.jpg")), int)
        change = np.abs(painted - np.asarray(Image.open(source))).mean(2)
        return float(change[~hole].mean()) if change[hole].mean() > 20 else np.inf

    entries = [
        Entry("imports", "for scale", "", "calls.process", lambda: (["-c", IMPORTS],), 0),
        Entry("help", "for scale", "", "calls.process", lambda: (["-m", "partpaint", "--help"],), 0),
    ]
    for backend in ("cuda", "tensorrt", "cpu"):
        output = Path(folder.name, f"{backend}.jpg")
        command = ["-m", "partpaint", "inpaint", source, mask, "-o", output, "--model", model, "--backend", backend]
        entries.append(
            Entry(backend, "ours", "", "calls.process", partial(tuple, (command, backend != "cpu")), TOLERANCE)
        )
    return Case(f"partpaint inpaint, {width}x{height} JPEG, whole process", entries, error)
