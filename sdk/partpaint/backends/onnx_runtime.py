"""The `cpu` and `onnx-cuda` backends."""

from typing import Any

import numpy as np
import onnx
import onnxruntime

from partpaint.backends.base import Backend
from partpaint.errors import PartPaintError, one_line
from partpaint.model.file import Model
from partpaint.model.listed import with_listed_transmit
from partpaint.model.precision import to_half

CUDA_PROVIDER = "CUDAExecutionProvider"


def _session(model: Model, proto: onnx.ModelProto, provider: Any) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # errors are raised, so they need not be printed too
    # Left spinning after a run, its threads would take the cores from framing and encoding.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    try:
        return onnxruntime.InferenceSession(proto.SerializeToString(), options, [provider], enable_fallback=False)
    except Exception as error:  # its error classes share no narrower base
        raise PartPaintError(f"ONNX Runtime cannot load {model.path}: {one_line(error)}") from error


class CpuBackend(Backend):
    name = "cpu"

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._session = _session(model, with_listed_transmit(model.proto), "CPUExecutionProvider")

    def run(self, image: np.ndarray, mask: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        results = [
            self._session.run(None, {"image": each[None], "mask": its_mask[None], "noise": its_noise[None]})
            for each, its_mask, its_noise in zip(image, mask, noise, strict=True)
        ]
        paintings, sources = zip(*results, strict=True)
        return np.concatenate(paintings), np.concatenate(sources)


class OnnxCudaBackend(Backend):
    name = "onnx-cuda"

    def __init__(self, model: Model) -> None:
        from partpaint.backends.selfcheck import SelfCheck

        super().__init__(model)
        if CUDA_PROVIDER not in onnxruntime.get_available_providers():
            raise PartPaintError(
                "onnxruntime-gpu is not installed: pip uninstall onnxruntime, "
                "then pip install 'onnxruntime-gpu[cuda,cudnn]'"
            )
        onnxruntime.preload_dlls()
        provider = (CUDA_PROVIDER, {"cudnn_conv_algo_search": "HEURISTIC"})
        self._session = _session(model, to_half(model.proto), provider)
        if CUDA_PROVIDER not in self._session.get_providers():
            raise PartPaintError("onnxruntime-gpu could not start CUDA: check the driver, and that cuDNN is installed")
        # ONNX Runtime does not say which GPU it has, so a pass cannot be remembered.
        SelfCheck(model, self.name).network(self.run, (1, self.info.trained_size, self.info.trained_size))

    def run(self, image: np.ndarray, mask: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        painting, source = self._session.run(None, {"image": image, "mask": mask, "noise": noise})
        return painting, source
