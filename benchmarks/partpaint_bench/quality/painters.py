"""Where results come from. Each is a function from a case to its painting, in uint8."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch

from partpaint import Painter, PartPaintError
from partpaint.backends import ENGINE_SUFFIXES, open_backend
from partpaint.model.file import ModelInfo
from partpaint_bench.quality.cases import ByName, Case, Task
from partpaint_export.checkpoints import load_generator
from partpaint_export.photos.files import list_pictures, read_rgb

EXTENSIONS = ("four-side", "two-side", "one-side", "extension")


class Source(NamedTuple):
    description: str
    paint: Callable[[Case], np.ndarray]


def from_model(task: Task, model: Path | None, backend: str, network_only: bool, resources: ExitStack) -> Source:
    name = str(model or "the bundled model")
    if model and model.suffix.lower() not in (".onnx", *ENGINE_SUFFIXES):
        if backend != "auto":
            raise PartPaintError(f"{model} is a checkpoint, which runs in PyTorch: export it to use --backend")
        return Source(f"{name}, network only, PyTorch", _in_pytorch(task, model))
    if network_only:
        opened = open_backend(backend, model)
        resources.callback(opened.close)
        resources.enter_context(opened.session())
        paint = _network(task, opened.info, lambda *inputs: opened.run(*inputs)[0])
        return Source(f"{name}, network only, {opened.name}", paint)
    painter = resources.enter_context(Painter(model, backend))
    return Source(f"{name}, {painter.backend}", lambda case: _as_users_do(painter, task, case))


def from_folder(task: Task, folder: Path, photos: Sequence[str]) -> Source:
    results = ByName(folder, list_pictures(folder))
    if missing := [photo for photo in photos if not results.find(photo)]:
        raise PartPaintError(f"{folder} has no result for {len(missing)} of the photos, such as {missing[0]}")

    def read(case: Case) -> np.ndarray:
        path = results.find(case.name)
        assert path
        pixels = read_rgb(path)
        if abs(pixels.shape[1] - pixels.shape[0] * task.width / task.height) > 1:
            size = f"{pixels.shape[1]}x{pixels.shape[0]}"
            raise PartPaintError(
                f"{path} is {size}, but the {task.name} task's pictures are {task.width}x{task.height}"
            )
        return task.fit(pixels)

    return Source(f"the results in {folder}", read)


def _as_users_do(painter: Painter, task: Task, case: Case) -> np.ndarray:
    side = task.height
    if task.name == "blend":
        return np.asarray(painter.blend(case.part[:, :side], case.part[:, -side:], gap=side, seed=task.seed))
    if task.name in EXTENSIONS:
        left, top, width, height = cv2.boundingRect((~case.hole).view(np.uint8))
        part, sides = case.part[top : top + height, left : left + width], (left, task.width - left - width)
        return np.asarray(painter.outpaint(part, *sides, top, side - top - height, seed=task.seed))
    return np.asarray(painter.inpaint(case.part, case.hole, task.seed))


def _in_pytorch(task: Task, checkpoint: Path) -> Callable[[Case], np.ndarray]:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    generator = load_generator(checkpoint, deployable=False).to(device)

    @torch.inference_mode()
    def run(*inputs: np.ndarray) -> np.ndarray:
        return np.asarray(generator(*(torch.from_numpy(values).to(device) for values in inputs)).painting.cpu())

    return _network(task, generator.info, run)


def _network(task: Task, info: ModelInfo, run: Callable[..., np.ndarray]) -> Callable[[Case], np.ndarray]:
    size = task.height, task.width
    if size != (info.trained_size,) * 2 if info.fixed_size else task.height % info.size_multiple:
        takes = f"{info.trained_size}x{info.trained_size}" if info.fixed_size else f"multiples of {info.size_multiple}"
        raise PartPaintError(
            f"this network alone takes only {takes}, not {task.width}x{task.height}: "
            "change --size, or evaluate its export without --network-only"
        )
    noise = np.random.default_rng(task.seed).standard_normal((1, *info.noise_shape(*size)), np.float32)

    def paint(case: Case) -> np.ndarray:
        image = np.ascontiguousarray(case.part.transpose(2, 0, 1)[None]) / np.float32(255)
        painting = run(image, case.hole[None, None].astype(np.float32), noise)[0]
        if not np.isfinite(painting).all():
            raise PartPaintError(f"the model painted values that are not finite in {case.name}")
        return np.rint(painting.transpose(1, 2, 0).clip(0, 1) * 255).astype(np.uint8)

    return paint
