"""Our backends, on the network alone."""

import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from partpaint.backends import start
from partpaint.backends.engine_options import EngineOptions
from partpaint.backends.selfcheck import Inputs
from partpaint.model.file import Model
from partpaint.model.int8 import without_int8
from partpaint_bench.speed import breakdown
from partpaint_bench.speed.cases import Contender

if TYPE_CHECKING:
    from partpaint.backends.gpu import GpuBackend


def load(path: Path, precision: str) -> Model:
    return Model.load(path) if precision == "int8" else without_int8(Model.load(path))[0]


def cpu(path: Path, precision: str, inputs: Inputs) -> Contender:
    backend = start("cpu", model := load(path, precision))
    return Contender(lambda: backend.run(*inputs)[0], breakdown=partial(breakdown.on_cpu, model, inputs))


def onnx_cuda(path: Path, precision: str, inputs: Inputs) -> Contender:
    backend = start("onnx-cuda", load(path, precision))
    return Contender(lambda: backend.run(*inputs)[0], on_gpu=True)


def cuda(path: Path, precision: str, inputs: Inputs) -> Contender:
    from partpaint.backends.cuda import CudaBackend

    backend = CudaBackend(model := load(path, precision))
    return _replayed(backend, inputs)._replace(breakdown=partial(breakdown.on_cuda, backend, model, inputs))


def cuda_without_overlap(path: Path, precision: str, inputs: Inputs) -> Contender:
    os.environ["PARTPAINT_OVERLAP"] = "0"  # the process is this contender's alone
    return cuda(path, precision, inputs)._replace(breakdown=None)


def tensorrt(path: Path, precision: str, inputs: Inputs, plugin: bool | None = None) -> Contender:
    """Built for the one shape."""
    from partpaint.backends.tensorrt import TensorRtBackend

    batch, _, side, _ = inputs[0].shape
    options = EngineOptions((side, side), (batch, batch), precision != "float32", plugin)
    return _replayed(TensorRtBackend(load(path, precision), given=options), inputs)


tensorrt_without_plugin = partial(tensorrt, plugin=False)


def _replayed(backend: "GpuBackend", inputs: Inputs) -> Contender:
    with backend.session():
        engine = backend.engine((len(inputs[0]), inputs[0].shape[2], inputs[0].shape[3]))
    return Contender(lambda: engine.run(*inputs)[0], True, partial(backend.device.milliseconds, engine.replay))
