"""The `cpu` and `onnx-cuda` backends."""

from typing import Any

import numpy as np
import onnx

from partpaint.backends.base import Backend, failing
from partpaint.backends.devices import find_gpu
from partpaint.errors import PartPaintError, one_line
from partpaint.model.file import Model
from partpaint.model.int8 import without_int8
from partpaint.model.precision import to_half
from partpaint.model.rows.lowering import lower
from partpaint.model.runtime import CPU_PROVIDER, CUDA_PROVIDER, onnxruntime, start_session


def _session(model: Model, proto: onnx.ModelProto, provider: Any) -> onnxruntime.InferenceSession:
    try:
        return start_session(proto, provider)
    except Exception as error:  # its error classes share no narrower base
        raise PartPaintError(f"ONNX Runtime cannot load {model.path}: {one_line(error)}") from error


class CpuBackend(Backend):
    name = "cpu"

    def __init__(self, model: Model, device: int | None = None) -> None:
        if device is not None:
            raise PartPaintError("device= chooses a GPU, which the cpu backend does not use: leave it out")
        super().__init__(model)
        proto, self._feed = lower(model)
        self._session = _session(model, proto, CPU_PROVIDER)

    def run(self, image: np.ndarray, mask: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        results = []
        for index in range(len(image)):  # on a CPU, batching gains nothing
            inputs = {"image": image[index, None], "mask": mask[index, None], "noise": noise[index, None]}
            results.append(self._session.run(None, inputs | self._feed.for_mask(mask[index, 0])))
        paintings, sources = zip(*results, strict=True)
        return np.concatenate(paintings), np.concatenate(sources)


class OnnxCudaBackend(Backend):
    name = "onnx-cuda"

    def __init__(self, model: Model, device: int | None = None) -> None:
        from partpaint.backends.selfcheck import SelfCheck

        model = without_int8(model)[0]  # its CUDA provider would only imitate INT8, in float
        super().__init__(model)
        if CUDA_PROVIDER not in onnxruntime.get_available_providers():
            raise PartPaintError(
                "onnxruntime-gpu is not installed: pip uninstall onnxruntime, "
                "then pip install 'onnxruntime-gpu[cuda,cudnn]'"
            )
        onnxruntime.preload_dlls()
        if device is None:
            device = found.ordinal if (found := find_gpu()) else 0
        provider = (CUDA_PROVIDER, {"cudnn_conv_algo_search": "HEURISTIC", "device_id": device})
        self._session = _session(model, to_half(model.proto), provider)
        if CUDA_PROVIDER not in self._session.get_providers():
            raise PartPaintError("onnxruntime-gpu could not start CUDA: check the driver, and that cuDNN is installed")
        # ONNX Runtime does not say which GPU it has, so a pass cannot be remembered.
        with failing():
            SelfCheck(model, self.name).network(self.run, (1, self.info.trained_size, self.info.trained_size))

    def run(self, image: np.ndarray, mask: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        painting, source = self._session.run(None, {"image": image, "mask": mask, "noise": noise})
        return painting, source
