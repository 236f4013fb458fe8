"""The generator in PyTorch, tuned as far as PyTorch goes."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import onnx
import torch
import torch.nn.functional as F
from torch import Tensor

from partpaint.backends.selfcheck import Inputs
from partpaint.errors import PartPaintError
from partpaint.model.file import Model
from partpaint_bench.speed.cases import Contender
from partpaint_export.checkpoints import generator_of
from partpaint_export.generators import stages


def _listed(model: Model, mask: Tensor) -> Any:
    """Gives PyTorch the cells listed beforehand, for free. Every sample has the same mask."""
    cell = model.info.cell_size
    holes = F.max_pool2d(mask[:1], cell) if model.info.generator == "edge" else mask[:1, :, ::cell, ::cell]
    known, unknown = (holes.flatten() == 0).nonzero()[:, 0], holes.flatten().nonzero()[:, 0]

    def transmit(x: Tensor, cover: Tensor, *, patch: int) -> tuple[Tensor, Tensor]:
        cells = F.pixel_unshuffle(x, patch).flatten(2).transpose(1, 2)
        keys = F.normalize(cells[:, known].float(), dim=2).to(x.dtype)
        queries = F.normalize(cells[:, unknown].float(), dim=2).to(x.dtype) if x.is_cuda else cells[:, unknown]
        source = torch.arange(cells.shape[1], device=x.device).repeat(len(x), 1)
        if len(known):
            source[:, unknown] = known[(queries @ keys.transpose(1, 2)).max(2).indices]
        moved = cells.gather(1, source[..., None].expand_as(cells)).transpose(1, 2).unflatten(2, cover.shape[2:])
        return F.pixel_shuffle(moved, patch).contiguous(memory_format=torch.channels_last), source

    return mock.patch.object(stages, "transmit", transmit)


def _all_pairs(model: Model, mask: Tensor) -> Any:
    """In one piece on a GPU, which is fastest there. On a CPU, chunks that stay in the cache are."""
    return mock.patch.object(stages, "QUERY_CHUNKS", 1 if mask.is_cuda else stages.QUERY_CHUNKS)


def _network(
    transmit: Any, compiled: bool, path: Path, mask: Tensor, dtype: torch.dtype, tuned: bool = False
) -> Callable[..., Tensor]:
    model = Model.load(path)
    generator = generator_of(model).requires_grad_(False)
    generator.to(mask.device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
    transmit(model, mask).start()  # the process is this contender's alone

    def paint(*inputs: Tensor) -> Tensor:
        return generator(*inputs).painting.float()

    # Freezing packs the weights once. Only a GPU is tuned: on a CPU, nothing beats oneDNN's convolution.
    options: dict[str, Any] = {"freezing": True, "max_autotune": tuned, "coordinate_descent_tuning": tuned}
    return torch.compile(paint, dynamic=False, options=options) if compiled else paint


def _on_cpu(transmit: Any, compiled: bool, path: Path, precision: str, inputs: Inputs) -> Contender:
    tensors = [torch.from_numpy(values) for values in inputs]
    network = torch.no_grad()(_network(transmit, compiled, path, tensors[1], torch.float))
    if compiled:
        network(*tensors)
    return Contender(lambda: network(*tensors).numpy())


def _on_gpu(transmit: Any, compiled: bool, path: Path, precision: str, inputs: Inputs, tuned: bool = True) -> Contender:
    tensors, half = to_gpu(inputs), precision == "float16"
    network = _network(transmit, compiled, path, tensors[1], torch.half if half else torch.float, tuned)
    with torch.autocast("cuda", torch.half, enabled=half, cache_enabled=False):
        return in_a_graph(network, tensors, inputs)


def to_gpu(arrays: tuple[np.ndarray, ...]) -> list[Tensor]:
    if not torch.cuda.is_available():
        raise PartPaintError("PyTorch has no GPU")
    return [torch.from_numpy(values).cuda() for values in arrays]


def in_a_graph(work: Callable[..., Tensor], tensors: list[Tensor], arrays: tuple[np.ndarray, ...]) -> Contender:
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    torch.backends.cudnn.benchmark = True
    with torch.no_grad():
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(3):
                work(*tensors)
        torch.cuda.synchronize()
        with torch.cuda.graph(graph, stream=stream):
            result = work(*tensors)

    def run(_weights: object = work) -> np.ndarray:  # a graph holds only addresses
        for tensor, values in zip(tensors, arrays, strict=True):
            tensor.copy_(torch.from_numpy(values))
        graph.replay()
        return result.cpu().numpy()

    def device_ms() -> float:
        begin, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        begin.record()
        graph.replay()
        end.record()
        end.synchronize()
        return float(begin.elapsed_time(end))

    return Contender(run, True, device_ms)


class _Painting(torch.nn.Module):
    def __init__(self, model: Model, half: bool) -> None:
        super().__init__()
        self.generator, self.is_half = generator_of(model), half

    def forward(self, image: Tensor, mask: Tensor, noise: Tensor) -> Tensor:
        with torch.autocast(image.device.type, torch.half, enabled=self.is_half):
            return self.generator(image, mask, noise).painting.float()


def plain_export(model: Model, precision: str, inputs: Inputs, on_gpu: bool) -> onnx.ModelProto:
    """What `torch.onnx.export` makes of the generator, for this one shape."""
    with mock.patch.object(stages, "QUERY_CHUNKS", 1):
        tensors = tuple(to_gpu(inputs) if on_gpu else map(torch.from_numpy, inputs))
        network = _Painting(model, precision == "float16").eval().to(tensors[0].device)
        program = torch.onnx.export(network, tensors, dynamo=True, verbose=False)
    assert program is not None
    return program.model_proto


cpu, cpu_listed = partial(_on_cpu, _all_pairs, False), partial(_on_cpu, _listed, False)
cpu_compiled = partial(_on_cpu, _listed, True)
graph = partial(_on_gpu, _all_pairs, False)
compiled, compiled_listed = partial(_on_gpu, _all_pairs, True), partial(_on_gpu, _listed, True)
compiled_untuned = partial(compiled_listed, tuned=False)
