"""Where a run's time goes, by node of the exported graph."""

import json
import re
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from onnx import inliner

from partpaint.backends.selfcheck import Inputs
from partpaint.model.file import Model
from partpaint.model.int8 import without_int8
from partpaint.model.rows.lowering import lower
from partpaint.model.rows.survey import Survey
from partpaint.model.runtime import start_session
from partpaint_bench.speed.cases import Step

if TYPE_CHECKING:
    from partpaint.backends.cuda import CudaBackend

RUNS = 7


def _nodes(model: Model, mask: np.ndarray) -> dict[str, Step]:
    """Each node's stage and arithmetic, in the graph's order."""
    graph = without_int8(model)[0].proto.graph
    survey, stage, steps, channels = Survey(graph, model.info), "restarting", {}, 0
    for node in graph.node:
        stage, flop = "transmit" if node.op_type == "PatchTransmit" else stage, 0
        stride = survey.strides.get(node.output[0])
        if node.op_type == "Conv":
            weight = survey.weight(node.input[1])
            flop, channels = 2 * weight.size * (mask.size // stride**2 if stride else len(mask)), len(weight)
        elif stage == "transmit" and stride:
            cell = model.info.cell_size
            hidden = mask.reshape(len(mask), -1, cell, mask.shape[3] // cell, cell).max((2, 4)).sum((1, 2), int)
            flop = int(2 * channels * (cell // stride) ** 2 * hidden @ (mask[0].size // cell**2 - hidden))
        steps[node.name] = Step(stage, node.name, node.op_type, 0, flop, 0)
        stage = {"Restart": "repainting", "PatchTransmit": "refining"}.get(node.op_type, stage)
    return steps


def on_cpu(model: Model, inputs: Inputs) -> list[Step]:
    """From ONNX Runtime's profiler, for the first picture."""
    image, mask, noise = (values[:1] for values in inputs)
    nodes, (proto, feed) = _nodes(model, mask), lower(model)
    makers = {name: node.name for node in without_int8(model)[0].proto.graph.node for name in node.output}
    proto, owner = inliner.inline_local_functions(proto), ""
    for index, node in reversed(list(enumerate(proto.graph.node))):
        # What the rewriting adds comes just before the value that it is for.
        owner = makers.get(node.output[0].removesuffix(".rows"), owner)
        node.name = f"<{owner}>{index}"
    with tempfile.TemporaryDirectory() as folder:
        session = start_session(proto, profile=Path(folder, "trace"))
        for _ in range(RUNS):
            session.run(None, {"image": image, "mask": mask, "noise": noise} | feed.for_mask(mask[0, 0]))
        events = [event for event in json.loads(Path(session.end_profiling()).read_text()) if event["cat"] == "Node"]

    times, moved = defaultdict(list), {}
    for event in events:
        # A loop's body counts in the loop's time. ONNX Runtime renames a Conv after its output.
        if named := re.search("<(.+?)>|^(.+)_nchwc", event["name"]):
            part = named[1] or makers.get(named[2]), event["name"]
            times[part].append(event["dur"] / 1000)
            moved[part] = sum(int(event["args"][f"{kind}_size"]) for kind in ("activation", "parameter", "output"))
    steps = []
    for name, step in nodes.items():
        if parts := [key for key in times if key[0] == name]:
            ms = sum(float(np.median(times[part])) for part in parts)
            steps.append(step._replace(ms=ms, bytes=sum(moved[part] for part in parts)))
    return steps


def on_cuda(backend: "CudaBackend", model: Model, inputs: Inputs) -> list[Step]:
    from partpaint_kernels.graph.tuning import launch_times

    nodes, shape = _nodes(model, inputs[1]), (len(inputs[0]), inputs[0].shape[2], inputs[0].shape[3])
    with backend.session():
        buffers = backend.engine(shape).buffers
        buffers.image[...], buffers.mask[...], buffers.noise[...] = inputs
        launches = backend.network.launches(buffers, backend.tiles(shape), reuse=False)
        times = launch_times(backend.device, launches)
    steps, uncounted = [], {name: step.flop for name, step in nodes.items()}
    for launch, ms in zip(launches, times, strict=True):
        node = nodes.get(launch.node, next(iter(nodes.values())))
        is_product = launch.kernel in ("convolution.convolve", "stages.repaint", "transmit.search")
        flop = sum(uncounted.pop(name) for name in launch.nodes) if is_product else 0.0
        moved = sum(array.nbytes for array in launch.arrays)
        steps.append(Step(node.stage, launch.node, launch.kernel, ms, flop, moved))
    return steps
