"""The network alone, on the same weights and inputs."""

import itertools
from collections.abc import Iterator
from functools import cache, partial
from typing import Any, Literal

import numpy as np
import torch

from partpaint.backends.selfcheck import Inputs, hole_error, sample_inputs
from partpaint.errors import PartPaintError
from partpaint.model.file import Model
from partpaint.model.runtime import CUDA_PROVIDER, onnxruntime
from partpaint_bench.speed.cases import Case, Choices, Entry
from partpaint_bench.speed.contenders.pytorch import plain_export
from partpaint_export.checkpoints import generator_of
from partpaint_export.masks import MaskSet

MOST_PIXELS = 16 * 1024 * 1024
ON_CPU, ON_GPU = ("float32",), ("float16", "float32")
# Each one's role, maker and precisions, the fastest first.
CONTENDERS: dict[str, tuple[Literal["ours", "baseline", "for scale"], str, tuple[str, ...]]] = {
    "cuda": ("ours", "backends.cuda", ("float16",)),
    "cuda-no-overlap": ("ours", "backends.cuda_without_overlap", ("float16",)),
    "tensorrt": ("ours", "backends.tensorrt", ("int8", *ON_GPU)),
    "onnx-cuda": ("ours", "backends.onnx_cuda", ("float16",)),
    "cpu": ("ours", "backends.cpu", ("int8", *ON_CPU)),
    "torch-compile-untuned": ("baseline", "pytorch.compiled_untuned", ON_GPU),
    "torch-compile": ("baseline", "pytorch.compiled", ON_GPU),
    "torch-compile-listed": ("baseline", "pytorch.compiled_listed", ON_GPU),
    "torch-graph": ("baseline", "pytorch.graph", ON_GPU),
    "tensorrt-no-plugin": ("baseline", "backends.tensorrt_without_plugin", ("int8", *ON_GPU)),
    "plain-export-cuda": ("baseline", "others.plain_on_gpu", ON_GPU),
    "torch-cpu": ("baseline", "pytorch.cpu", ON_CPU),
    "torch-cpu-listed": ("baseline", "pytorch.cpu_listed", ON_CPU),
    "torch-cpu-compile-listed": ("baseline", "pytorch.cpu_compiled", ON_CPU),
    "plain-export-cpu": ("baseline", "others.plain", ON_CPU),
    "onnxruntime-cpu": ("baseline", "others.file_as_it_is", (*ON_CPU, "int8")),
    "opencv": ("for scale", "others.telea", ("",)),
}


def cases(choices: Choices) -> Iterator[Case]:
    model = Model.load(choices.model)
    if "int8" in choices.precisions and not model.is_int8:
        raise PartPaintError("--precision int8 needs a --model from `partpaint export --int8`")
    for size, batch, mask in itertools.product(
        choices.sizes or [model.info.trained_size], choices.batches, choices.masks
    ):
        yield _case(model, size, batch, mask, choices.precisions)


def draw_mask(kind: str, size: int) -> np.ndarray:
    if kind == "hole":
        return np.asarray(np.hypot(*(np.indices((size, size)).T - (size // 2, size // 3)).T) <= size // 4)
    return MaskSet(kind).draw(np.random.default_rng(0), size, size)


def _case(model: Model, size: int, batch: int, mask: str, precisions: tuple[str, ...]) -> Case:
    info = model.info
    if size % info.size_multiple or (info.fixed_size and size != info.trained_size):
        sizes = f"only {info.trained_size}" if info.fixed_size else f"multiples of {info.size_multiple}"
        raise PartPaintError(f"the {info.generator} generator takes {sizes}, not --size {size}")
    if size > 1024 or batch * size**2 > MOST_PIXELS:
        raise PartPaintError("the all-pairs reference is too large: the limit is a batch of 16 at 1024 pixels")
    hole = draw_mask(mask, size)

    def inputs() -> Inputs:
        image, masks, noise = sample_inputs(info, batch, size, size)
        masks[:] = hole
        return image, masks, noise

    @cache
    def reference() -> np.ndarray:
        with torch.inference_mode():  # the samples alternate, so two stand for them all
            return np.asarray(generator_of(model)(*(torch.from_numpy(values[:2]) for values in inputs())).painting)

    def arguments(name: str, precision: str) -> tuple[Any, ...]:
        if name == "plain-export-cuda" and CUDA_PROVIDER not in onnxruntime.get_available_providers():
            raise PartPaintError("onnxruntime-gpu is not installed")
        if name.startswith("plain-export"):  # made here, so that PyTorch does not count in its memory
            return plain_export(model, precision, inputs(), name.endswith("cuda")), inputs()
        return model.path, precision, inputs()

    def error(entry: Entry, painting: np.ndarray) -> float:
        image, masks, _ = inputs()
        if entry.role == "for scale":  # another method, which need only keep the part and fill the hole
            return hole_error(painting, image, 1 - masks) if painting[:, :, hole].any() else np.inf
        return hole_error(painting, reference()[np.arange(batch) % 2], masks)

    entries = []
    for name, (role, maker, offered) in CONTENDERS.items():
        offered = tuple(each for each in offered if each != "int8" or model.is_int8)
        for precision in [each for each in offered if each in (*precisions, "")] if precisions else offered[:1]:
            tolerance = model.tolerance if precision == "int8" else info.tolerance
            entries.append(Entry(name, role, precision, maker, partial(arguments, name, precision), tolerance))
    return Case(f"{info.generator}, {size} square, batch {batch}, {mask}", entries, error, size, batch, mask)
