"""The `cuda` backend: our own fused kernels, replayed as one CUDA graph."""

import json

from partpaint.backends.gpu import Buffers, Engine, GpuBackend, Shape
from partpaint.backends.selfcheck import hole_error, sample_inputs
from partpaint.model.file import Model
from partpaint.model.int8 import without_int8
from partpaint_kernels import cache
from partpaint_kernels.graph.network import Network
from partpaint_kernels.graph.tiles import Tile
from partpaint_kernels.graph.tuning import fastest_tiles, run_time


class CudaBackend(GpuBackend):
    name = "cuda"

    def __init__(self, model: Model) -> None:
        model = without_int8(model)[0]  # the kernels compute in float16
        super().__init__(model)
        self.network = Network(model.proto, self.device)
        self.start()

    def build(self, buffers: Buffers) -> Engine:
        return self.network.engine(buffers, self.tiles(buffers.shape))

    def tiles(self, shape: Shape) -> dict[str, Tile]:
        """Those that `tune` has found, if any."""
        stored = json.loads(self._tuned(shape).read() or "{}")
        return {node: Tile(*tile) for node, tile in stored.items()}

    def tune(self, shape: Shape) -> tuple[float, float]:
        """Finds and caches the fastest tiles for this shape. Returns the milliseconds before and after."""
        with self.session():
            inputs, engine = sample_inputs(self.info, *shape), self.engine(shape)
            expected, buffers = engine.run(*inputs)[0], engine.buffers

            def is_right() -> bool:
                return hole_error(buffers.painting.to_host(), expected, inputs[1]) <= self.info.tolerance

            tiles = fastest_tiles(self.network, buffers, is_right)
            self._check.network(self.network.engine(self._buffers(shape), tiles).run, shape)
            before, after = (
                run_time(self.device, self.network.launches(buffers, each)) for each in (self.tiles(shape), tiles)
            )
            if after < before:
                self._tuned(shape).write(json.dumps(tiles).encode())
                del self._engines[shape]
        return before, min(before, after)

    def _tuned(self, shape: Shape) -> cache.Entry:
        return cache.Entry("tiles", self.key, shape)
