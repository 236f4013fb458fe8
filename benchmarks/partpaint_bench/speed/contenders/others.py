"""A stock ONNX Runtime, and OpenCV."""

import time
from pathlib import Path

import cv2
import numpy as np
import onnx

from partpaint.backends.selfcheck import Inputs
from partpaint.model.runtime import CUDA_PROVIDER, onnxruntime, start_session
from partpaint_bench.speed.cases import Contender
from partpaint_bench.speed.contenders.backends import load

NAMES = ("image", "mask", "noise")


def file_as_it_is(path: Path, precision: str, inputs: Inputs) -> Contender:
    return plain(load(path, precision).proto, inputs)


def plain(proto: onnx.ModelProto, inputs: Inputs) -> Contender:
    session, feed = start_session(proto), dict(zip(NAMES, inputs, strict=True))
    return Contender(lambda: session.run(None, feed)[0])


def plain_on_gpu(proto: onnx.ModelProto, inputs: Inputs) -> Contender:
    """As a CUDA graph. Its stream is its own, so the host's clock stands in for the GPU's."""
    onnxruntime.preload_dlls()
    session = start_session(proto, (CUDA_PROVIDER, {"enable_cuda_graph": "1", "prefer_nhwc": "1"}))
    binding = session.io_binding()
    *resident, painting = (onnxruntime.OrtValue.ortvalue_from_numpy(each, "cuda") for each in (*inputs, inputs[0]))
    for name, value in zip(NAMES, resident, strict=True):
        binding.bind_ortvalue_input(name, value)
    binding.bind_ortvalue_output(session.get_outputs()[0].name, painting)

    def run() -> np.ndarray:
        for value, values in zip(resident, inputs, strict=True):
            value.update_inplace(values)
        session.run_with_iobinding(binding)
        return np.asarray(painting.numpy())

    def device_ms() -> float:
        started = time.perf_counter()
        session.run_with_iobinding(binding)
        return 1000 * (time.perf_counter() - started)

    return Contender(run, True, device_ms)


def telea(path: Path, precision: str, inputs: Inputs) -> Contender:
    pictures = np.ascontiguousarray(np.rint(255 * inputs[0] * (1 - inputs[1])).transpose(0, 2, 3, 1), np.uint8)
    holes = inputs[1][:, 0].astype(np.uint8)

    def run() -> np.ndarray:
        painted = [cv2.inpaint(*pair, 3, cv2.INPAINT_TELEA) for pair in zip(pictures, holes, strict=True)]
        return np.stack(painted).transpose(0, 3, 1, 2) / np.float32(255)

    return Contender(run)
