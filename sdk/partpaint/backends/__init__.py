"""What runs the network. A backend asked for by name runs or raises; "auto" takes the fastest that works."""

import importlib
import logging
import os
from pathlib import Path

from partpaint.backends.base import Backend, BackendFailure
from partpaint.backends.devices import find_gpu
from partpaint.errors import PartPaintError, gpu_errors, needs_extra
from partpaint.model import cuda_file
from partpaint.model.file import Model

log = logging.getLogger("partpaint")

ENGINE_SUFFIXES = (".engine", ".plan", ".trt")

# Each is imported only when it is tried.
BACKENDS = {
    "cuda": "partpaint.backends.cuda:CudaBackend",
    "tensorrt": "partpaint.backends.tensorrt:TensorRtBackend",
    "onnx-cuda": "partpaint.backends.onnx_runtime:OnnxCudaBackend",
    "cpu": "partpaint.backends.onnx_runtime:CpuBackend",
}


def start(name: str, model: Model, device: int | None = None) -> Backend:
    module, _, kind = BACKENDS[name].partition(":")
    if name == "cuda" and cuda_file.is_one(model.path):
        with needs_extra("cuda-runtime"):  # which is all that it needs
            importlib.import_module("cuda.bindings")
    with gpu_errors():
        backend: Backend = getattr(importlib.import_module(module), kind)(model, device)
    return backend


def fastest_first(model: Model, device: int | None = None) -> list[str]:
    """What "auto" tries."""
    if cuda_file.is_one(model.path):
        return ["cuda"]
    names, found = list(BACKENDS), find_gpu(device)
    if found and not found.gpu.has_tensor_cores:  # for our kernels, that is. NVIDIA's libraries do use Turing's
        names.insert(-1, names.pop(0))
    return names if device is None else names[:-1]


def open_backend(name: str, path: str | os.PathLike[str] | None, device: int | None = None) -> Backend:
    if name != "auto" and name not in BACKENDS:
        raise PartPaintError(f"there is no backend {name!r}: choose auto, {', '.join(BACKENDS)}")
    if path is not None and Path(path).suffix.lower() in ENGINE_SUFFIXES:
        if name not in ("auto", "tensorrt"):
            raise PartPaintError(f"{path} is a TensorRT engine, which the {name} backend cannot run: give it the .onnx")
        with gpu_errors():
            from partpaint.backends.tensorrt import TensorRtBackend

            return TensorRtBackend.from_file(Path(path), device)
    model, reasons = Model.load(path), []
    names = fastest_first(model, device) if name == "auto" else [name]
    for candidate in names:
        if len(names) == 1 or candidate == "cpu":
            return start(candidate, model, device)
        try:
            backend = start(candidate, model, device)
        except Exception as error:  # a fault in a GPU library, or in us, need not stop the picture
            is_absent = isinstance(error, PartPaintError) and not isinstance(error, BackendFailure)
            reasons.append(str(error) if isinstance(error, PartPaintError) else repr(error))
            log.log(
                logging.INFO if is_absent else logging.WARNING, "not using the %s backend: %s", candidate, reasons[-1]
            )
        else:
            log.info("using the %s backend, the fastest that works here", candidate)
            return backend
    raise PartPaintError(f"no backend runs on GPU {device}: {'; '.join(dict.fromkeys(reasons))}")
