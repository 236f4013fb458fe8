"""Our backends and the baselines, each set up to run the same weights on the same inputs."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import onnxruntime
import torch
import torch.nn.functional as F

from partpaint.backends import BACKENDS, start
from partpaint.backends.selfcheck import Inputs
from partpaint.errors import PartPaintError
from partpaint.model.file import Model
from partpaint_export.checkpoints import generator_of
from partpaint_export.generators import stages


class Contender(NamedTuple):
    on_gpu: bool
    painting: np.ndarray  # from the very code that is timed
    time_once: Callable[[], float]  # milliseconds


def _on_the_wall(run: Callable[[], np.ndarray], on_gpu: bool = False) -> Contender:
    def time_once() -> float:
        started = time.perf_counter()
        run()
        return 1000 * (time.perf_counter() - started)

    return Contender(on_gpu, run(), time_once)


def ours(name: str, model: Model, inputs: Inputs) -> Contender:
    """Graph replays are timed by the GPU's clock. `onnx-cuda` has none, and its time includes the copies."""
    backend: Any = start(name, model)
    if not hasattr(backend, "engine"):
        return _on_the_wall(lambda: backend.run(*inputs)[0], on_gpu=name != "cpu")
    with backend.session():
        engine = backend.engine((len(inputs[0]), *inputs[0].shape[2:]))
    return Contender(True, engine.run(*inputs)[0], lambda: backend.device.milliseconds(engine.replay))


def stock_onnx_runtime(model: Model, inputs: Inputs) -> Contender:
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # or it slows whoever is timed next
    session = onnxruntime.InferenceSession(model.proto.SerializeToString(), options, ["CPUExecutionProvider"])
    feed = dict(zip(("image", "mask", "noise"), inputs, strict=True))
    return _on_the_wall(lambda: session.run(None, feed)[0])


def _listed_transmit(model: Model, mask: torch.Tensor) -> Any:
    """Gives PyTorch the cells listed beforehand, for free. Every sample has the same mask."""
    cell = model.info.cell_size
    holes = F.max_pool2d(mask[:1], cell) if model.info.generator == "edge" else mask[:1, :, ::cell, ::cell]
    known, unknown = (holes.flatten() == 0).nonzero()[:, 0], holes.flatten().nonzero()[:, 0]

    def transmit(x: torch.Tensor, cover: torch.Tensor, *, patch: int) -> tuple[torch.Tensor, torch.Tensor]:
        cells = F.pixel_unshuffle(x, patch).flatten(2).transpose(1, 2)
        keys = F.normalize(cells[:, known].float(), dim=2).to(x.dtype)
        queries = F.normalize(cells[:, unknown].float(), dim=2).to(x.dtype) if x.is_cuda else cells[:, unknown]
        source = torch.arange(cells.shape[1], device=x.device).repeat(len(x), 1)
        source[:, unknown] = known[(queries @ keys.transpose(1, 2)).max(2).indices]
        moved = cells.gather(1, source[..., None].expand_as(cells)).transpose(1, 2).unflatten(2, cover.shape[2:])
        return F.pixel_shuffle(moved, patch).contiguous(memory_format=torch.channels_last), source

    return mock.patch.object(stages, "transmit", transmit)


def _all_pairs(model: Model, mask: torch.Tensor) -> Any:
    """In one piece on a GPU, which is fastest there. On a CPU, chunks that stay in the cache are."""
    return mock.patch.object(stages, "QUERY_CHUNKS", 1 if mask.is_cuda else stages.QUERY_CHUNKS)


def torch_on_cpu(transmit: Any, model: Model, inputs: Inputs) -> Contender:
    generator = generator_of(model).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    tensors = [torch.from_numpy(values) for values in inputs]
    swapped = transmit(model, tensors[1])

    def run() -> np.ndarray:
        with torch.inference_mode(), swapped:
            return np.asarray(generator(*tensors).painting.numpy())

    return _on_the_wall(run)


def torch_in_a_graph(transmit: Any, compiled: bool, model: Model, inputs: Inputs) -> Contender:
    """Float16 and channels last, replayed as a CUDA graph."""
    if not torch.cuda.is_available():
        raise PartPaintError("PyTorch has no GPU")
    generator = generator_of(model).to("cuda", torch.half, memory_format=torch.channels_last)  # type: ignore[call-overload]
    tensors = [torch.from_numpy(values).cuda() for values in inputs]
    swapped = transmit(model, tensors[1])
    torch.compiler.reset()
    network = torch.compile(generator, mode="max-autotune-no-cudagraphs", dynamic=False) if compiled else generator
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    with (
        torch.no_grad(),
        torch.autocast("cuda", torch.half, cache_enabled=False),
        torch.backends.cudnn.flags(enabled=True, benchmark=True),
        swapped,
    ):
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(3):
                network(*tensors)
        torch.cuda.synchronize()
        with torch.cuda.graph(graph, stream=stream):
            painting = network(*tensors).painting
    # A graph holds only addresses, so what it reads must be kept alive with it.
    held = (generator, network, tensors, painting, swapped)

    def time_once(_held: object = held) -> float:
        begin, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        begin.record()
        graph.replay()
        end.record()
        end.synchronize()
        return float(begin.elapsed_time(end))

    time_once()
    return Contender(True, painting.float().cpu().numpy(), time_once)


CONTENDERS: dict[str, Callable[[Model, Inputs], Contender]] = {
    **{name: partial(ours, name) for name in BACKENDS},
    "torch-compile": partial(torch_in_a_graph, _all_pairs, True),
    "torch-compile-listed": partial(torch_in_a_graph, _listed_transmit, True),
    "torch-graph": partial(torch_in_a_graph, _all_pairs, False),
    "torch-cpu": partial(torch_on_cpu, _all_pairs),
    "torch-cpu-listed": partial(torch_on_cpu, _listed_transmit),
    "onnxruntime-cpu": stock_onnx_runtime,
}
