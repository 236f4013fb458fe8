"""The `cuda` backend: our own fused kernels, replayed as one CUDA graph."""

import json
import threading
from collections.abc import Iterable
from functools import partial

from partpaint.backends.cuda_build import code_version, every_variant
from partpaint.backends.gpu import Buffers, Engine, GpuBackend, Shape
from partpaint.backends.selfcheck import hole_error, sample_inputs
from partpaint.errors import PartPaintError
from partpaint.model import cuda_file
from partpaint.model.file import Model
from partpaint.model.int8 import without_int8
from partpaint_kernels import cache
from partpaint_kernels.compiler.binaries import compile_in_background, triton_version
from partpaint_kernels.device.launch import Binary
from partpaint_kernels.graph.network import Network
from partpaint_kernels.graph.tiles import Tile
from partpaint_kernels.graph.tuning import fastest_tiles, run_time


class CudaBackend(GpuBackend):
    name = "cuda"

    def __init__(self, model: Model, device: int | None = None) -> None:
        model = without_int8(model)[0]  # the kernels compute in float16
        super().__init__(model, device)
        gpu, self._is_prebuilt = self.device.gpu, cuda_file.is_one(model.path)
        self.network, self._stop_compiling = Network(model.proto, gpu), threading.Event()
        self.start(self._take_kernels(model) if self._is_prebuilt else triton_version())
        if not self._is_prebuilt:
            self._stop_compiling = compile_in_background(self.key, partial(every_variant, model, gpu), gpu.arch)

    def build(self, buffers: Buffers) -> Engine:
        return self.network.engine(buffers, self.tiles(buffers.shape))

    def code_of(self, engine: Engine) -> Iterable[object]:
        """Shapes share their kernels. One that splits its sum takes another path through the same code."""
        return [(launch.variant, "partials" in launch.arguments and launch.grid[2] > 1) for launch in engine.launches]

    def close(self) -> None:
        self._stop_compiling.set()
        super().close()

    def tiles(self, shape: Shape) -> dict[str, Tile]:
        """Those that `tune` has found, if any. A built file has no kernels for them."""
        stored = None if self._is_prebuilt else self._tuned(shape).read()
        return {node: Tile(*tile) for node, tile in json.loads(stored or "{}").items()}

    def tune(self, shape: Shape, rounds: int) -> tuple[float, float]:
        """Finds and caches the fastest tiles for this shape. Returns the milliseconds before and after."""
        if self._is_prebuilt:
            raise PartPaintError("a built file holds only the default tiles: tune the .onnx, and paint with that")
        with self.session():
            inputs, engine = sample_inputs(self.info, *shape), self.engine(shape)
            expected, buffers = engine.run(*inputs)[0], engine.buffers

            def is_right() -> bool:
                return hole_error(buffers.painting.to_host(), expected, inputs[1]) <= self.info.tolerance

            tiles = fastest_tiles(self.network, buffers, is_right, rounds)
            tuned = self.network.engine(buffers, tiles)
            self._check.network(tuned.run, shape)
            before, after = (run_time(self.device, each.launches) for each in (engine, tuned))
            if after < before:
                self._tuned(shape).write(json.dumps(tiles).encode())
                del self._pipelines[shape]
        return before, min(before, after)

    def _tuned(self, shape: Shape) -> cache.Entry:
        return cache.Entry("tiles", self.key, shape)

    def _take_kernels(self, model: Model) -> str:
        """From a built file. Returns the version of Triton that compiled them."""
        kernels, arch = cuda_file.read_kernels(model.path), self.device.gpu.arch
        again = f"build it again with `partpaint build {model.path.name} --backend cuda --arch {arch} -o NEW.cuda`"
        if kernels.code_version != code_version():
            raise PartPaintError(f"{model.path} is stale, since another version of partpaint built it: {again}")
        if arch not in kernels.by_arch:
            built = ", ".join(f"sm_{each}" for each in kernels.by_arch)
            raise PartPaintError(f"{model.path} is built for {built}, but the {self.device.name} is sm_{arch}: {again}")
        self.device.prebuilt |= {name: Binary.from_bytes(stored) for name, stored in kernels.by_arch[arch].items()}
        return kernels.triton_version
