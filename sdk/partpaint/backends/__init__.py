"""What runs the network. A backend asked for by name runs or raises; "auto" takes the fastest that works."""

import importlib
import logging
import os
from pathlib import Path

from partpaint.backends.base import Backend
from partpaint.errors import PartPaintError, gpu_errors
from partpaint.model.file import Model

log = logging.getLogger("partpaint")

ENGINE_SUFFIXES = (".engine", ".plan", ".trt")

# Fastest first. Each is imported only when it is tried.
BACKENDS = {
    "cuda": "partpaint.backends.cuda:CudaBackend",
    "tensorrt": "partpaint.backends.tensorrt:TensorRtBackend",
    "onnx-cuda": "partpaint.backends.onnx_runtime:OnnxCudaBackend",
    "cpu": "partpaint.backends.onnx_runtime:CpuBackend",
}


def start(name: str, model: Model) -> Backend:
    module, _, kind = BACKENDS[name].partition(":")
    with gpu_errors():
        backend: Backend = getattr(importlib.import_module(module), kind)(model)
    return backend


def open_backend(name: str, path: str | os.PathLike[str] | None) -> Backend:
    if name != "auto" and name not in BACKENDS:
        raise PartPaintError(f"there is no backend {name!r}: choose auto, {', '.join(BACKENDS)}")
    if path is not None and Path(path).suffix.lower() in ENGINE_SUFFIXES:
        if name not in ("auto", "tensorrt"):
            raise PartPaintError(f"{path} is a TensorRT engine, which the {name} backend cannot run: give it the .onnx")
        with gpu_errors():
            from partpaint.backends.tensorrt import TensorRtBackend

            return TensorRtBackend.from_file(Path(path))
    model = Model.load(path)
    if name != "auto":
        return start(name, model)
    for candidate in list(BACKENDS)[:-1]:
        try:
            backend = start(candidate, model)
        except PartPaintError as error:
            log.info("not using the %s backend: %s", candidate, error)
        except Exception as error:  # a fault in a GPU library, or in us, need not stop the picture
            log.warning("not using the %s backend, which failed: %r", candidate, error)
        else:
            log.info("using the %s backend, the fastest that works here", candidate)
            return backend
    return start("cpu", model)
