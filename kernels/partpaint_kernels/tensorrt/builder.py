"""Builds an engine from an exported model, through Polygraphy."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import onnx
from onnx import inliner
from tqdm import tqdm

from partpaint_kernels import cache
from partpaint_kernels.device.driver import Device
from partpaint_kernels.errors import GpuError
from partpaint_kernels.tensorrt import library
from partpaint_kernels.tensorrt.plugin import register_plugin

Profile = dict[str, list[tuple[int, ...]]]  # each input's least, usual and greatest shape
LABEL_VERSION = 1


def prepare(model: onnx.ModelProto, plugin: bool) -> onnx.ModelProto:
    """Inlines our functions, and leaves PatchTransmit bare if the plugin is to run it.

    Given both a function and a plugin, TensorRT up to 10.6 silently takes the function.
    """
    prepared = onnx.ModelProto()
    prepared.CopyFrom(model)
    if plugin:
        prepared.functions.remove(next(f for f in prepared.functions if f.name == "PatchTransmit"))
    return inliner.inline_local_functions(prepared)


def build(model: onnx.ModelProto, profile: Profile, *, plugin: bool, digest: str, progress: bool = True) -> bytes:
    """The serialised engine. Its precision is the graph's, and its name records the model's `digest`."""
    trt = library.load()
    from polygraphy.backend import trt as polygraphy

    if plugin:
        register_plugin(trt)
    with library.explained(f"{library.version()} could not build the model"), _timing_cache(trt) as timings:
        onnx_bytes = prepare(model, plugin).SerializeToString()
        builder, network, parser = polygraphy.network_from_onnx_bytes(onnx_bytes, strongly_typed=True)
        if plugin and not any(layer.type == trt.LayerType.PLUGIN_V3 for layer in network):
            raise GpuError(f"{library.version()} parsed the model without the plugin: build with --no-plugin")
        network.name = json.dumps({"partpaint": LABEL_VERSION, "model": digest})
        shapes = polygraphy.Profile()
        for name, (least, usual, most) in profile.items():
            shapes.add(name, least, usual, most)
        monitor = _progress_monitor(trt) if progress else None
        config = polygraphy.CreateConfig(profiles=[shapes], load_timing_cache=timings, progress_monitor=monitor)
        if library.is_rtx(trt):  # or it allocates as it runs, which a CUDA graph cannot capture
            flag = trt.BuilderFlag.REQUIRE_USER_ALLOCATION
            config = polygraphy.PostprocessConfig(config, lambda builder, network, made: made.set_flag(flag))
        return bytes(polygraphy.engine_bytes_from_network((builder, network, parser), config, timings))


@contextmanager
def _timing_cache(trt: Any) -> Iterator[str | None]:
    """A file for Polygraphy to read and update, filled from our cache, which notices damage."""
    if library.is_rtx(trt):  # it times nothing, which is why it builds without a GPU
        yield None
        return
    entry = cache.Entry("timings", library.version(), Device.current().name)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "timings")
        file.write_bytes(entry.read() or b"")
        yield str(file)
        entry.write(file.read_bytes())


def _progress_monitor(trt: Any) -> Any:
    class Bars(trt.IProgressMonitor):
        def __init__(self) -> None:
            trt.IProgressMonitor.__init__(self)
            self.bars: dict[str, tqdm] = {}

        def phase_start(self, phase: str, parent: str | None, steps: int) -> None:
            self.bars[phase] = tqdm(desc=phase[:50], total=steps, leave=False, disable=None)

        def step_complete(self, phase: str, step: int) -> bool:
            try:
                self.bars[phase].update(step + 1 - self.bars[phase].n)
            except KeyboardInterrupt:
                return False  # which stops the build
            return True

        def phase_finish(self, phase: str) -> None:
            self.bars.pop(phase).close()

    return Bars()
