"""The `tensorrt` backend: an engine that is built on first use and cached, or one that is given."""

import hashlib
import logging
from pathlib import Path

from partpaint.backends.engine_options import EngineOptions
from partpaint.errors import PartPaintError, needs_extra, one_line
from partpaint.framing.windows import Layout
from partpaint.model.file import BUNDLED, Model
from partpaint_kernels.errors import GpuError

with needs_extra("tensorrt"):
    from partpaint_kernels.device.driver import Device  # first, so that a missing package names this extra

from partpaint.backends.gpu import Buffers, Engine, GpuBackend
from partpaint_kernels import cache
from partpaint_kernels.compiler.binaries import triton_version
from partpaint_kernels.tensorrt import library
from partpaint_kernels.tensorrt.runner import LoadedEngine

log = logging.getLogger("partpaint")

DEFAULT_OPTIONS = EngineOptions()


class TensorRtBackend(GpuBackend):
    name = "tensorrt"

    def __init__(
        self,
        model: Model,
        device: int | None = None,
        given: tuple[LoadedEngine, bytes] | EngineOptions = DEFAULT_OPTIONS,
    ) -> None:
        """`given` is an engine, or how to build one."""
        with needs_extra("tensorrt"):
            library.load()
        super().__init__(model, device)
        with self.session():  # TensorRT builds for the current GPU
            self.loaded, serialised = self._cached_engine(model, given) if isinstance(given, EngineOptions) else given
        (least_batch, _, least, _), (most_batch, _, most, _) = self.loaded.least, self.loaded.most
        self.layout = Layout.of(self.info, least, most)
        self.batches = tuple(sorted({min(max(batch, least_batch), most_batch) for batch in self.batches}))
        self.start(triton_version(), hashlib.sha256(serialised).hexdigest())

    @classmethod
    def from_file(cls, path: Path, device: int | None) -> "TensorRtBackend":
        try:
            serialised = path.read_bytes()
        except OSError as error:
            raise PartPaintError(f"cannot read the engine {path}: {one_line(error)}") from error
        with needs_extra("tensorrt"):
            library.load()
        loaded = LoadedEngine(serialised, Device.current(device), str(path))
        return cls(model_beside(path, loaded.model_digest), device, (loaded, serialised))

    def build(self, buffers: Buffers) -> Engine:
        return self.loaded.at(buffers)

    def _cached_engine(self, model: Model, options: EngineOptions) -> tuple[LoadedEngine, bytes]:
        entry = cache.Entry("engines", self.key, self.device.gpu, library.version(), options)
        if (serialised := entry.read()) is not None:
            try:
                return LoadedEngine(serialised, self.device, "the cached engine"), serialised
            except GpuError as error:
                log.info("%s", error)
        log.warning("building a TensorRT engine, once; on a Jetson this takes minutes")
        serialised = options.build(model)
        entry.write(serialised)
        return LoadedEngine(serialised, self.device, "the new engine"), serialised


def model_beside(engine: Path, digest: str) -> Model:
    """The model that an engine was built from, which it is checked against."""
    for path in dict.fromkeys((engine.with_suffix(".onnx"), BUNDLED, *sorted(engine.parent.glob("*.onnx")))):
        try:
            if (model := Model.load(path)).digest == digest:
                return model
        except PartPaintError:
            continue
    raise PartPaintError(f"{engine} is checked against the .onnx that it was built from: put that in the same folder")
