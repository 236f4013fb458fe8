"""The `cuda` backend: our own fused kernels, replayed as one CUDA graph."""

from partpaint.backends.gpu import Buffers, Engine, GpuBackend
from partpaint.model.file import Model
from partpaint.model.int8 import without_int8
from partpaint_kernels.graph.network import Network


class CudaBackend(GpuBackend):
    name = "cuda"

    def __init__(self, model: Model) -> None:
        model = without_int8(model)[0]  # the kernels compute in float16
        super().__init__(model)
        self.network = Network(model.proto, self.device)
        self.start()

    def build(self, buffers: Buffers) -> Engine:
        return self.network.engine(buffers)
