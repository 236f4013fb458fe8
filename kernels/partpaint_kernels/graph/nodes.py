"""Plans every kind of node that `partpaint export` writes, but for Conv."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import onnx

from partpaint_kernels.device.launch import Aligned, blocks
from partpaint_kernels.graph.convolution import REPAINTS, convolution
from partpaint_kernels.graph.plan import Operand, Plan, attributes, require
from partpaint_kernels.graph.tiles import REPAINTING_SHAPES, Gemm, widest
from partpaint_kernels.transmit import transmit_launches

Node = onnx.NodeProto
BLOCK = 256


def stored_weight(plan: Plan, node: Node) -> None:
    require(node.output[0] in plan.weights.tensors, node)


def double(plan: Plan, node: Node) -> None:
    plan.require_doubling(node)
    plan.values[node.output[0]] = Operand(plan.features(node, 0), doubled=True)


def halve(plan: Plan, node: Node) -> None:
    plan.values[node.output[0]] = Operand(plan.array(node, 0)[:, ::2, ::2])


def join(plan: Plan, node: Node) -> None:
    first = plan.operand(node, 0)
    require(len(node.input) == 2 and attributes(node)["axis"] == 1 and not (first.second or first.reflect), node)
    plan.values[node.output[0]] = replace(first, second=plan.features(node, 1))


def reflect(plan: Plan, node: Node) -> None:
    require(attributes(node).get("mode") == b"reflect" and node.input[1] in plan.weights.tensors, node)
    require(plan.weights.values(node.input[1]).tolist() == [0, 0, 1, 1] * 2 and not plan.operand(node, 0).reflect, node)
    plan.values[node.output[0]] = replace(plan.operand(node, 0), reflect=1)


def underpaint(plan: Plan, node: Node) -> None:
    picture = {"image": plan.array(node, 0), "mask": plan.array(node, 1)}
    batch, height, width, _ = picture["image"].shape
    levels = {
        f"level{k}": plan.arena.allocate((batch, 4, height // k, width // k), np.float32) for k in (4, 8, 16, 32, 64)
    }
    plan.launch("underpaint.pyramid", (width // 64, height // 64, 4 * batch), picture | levels)
    coarse: dict[str, Any] = dict(list(levels.items())[1:]) | {"height": height // 64, "width": width // 64}
    plan.launch("underpaint.wash", (3, batch), coarse, BLOCK=1024, warps=8)
    features = plan.define(node.output[0], (batch, height // 2, width // 2, 32))
    wash = plan.arena.allocate((batch, 3, height, width), np.float32)
    written = {"level8": levels["level8"], "features": features, "full_wash": wash, "height": height, "width": width}
    plan.launch("underpaint.stack", (batch * height * width // (4 * 32),), picture | written, BLOCK=32)
    for name, planes in zip(node.output[1:], [wash, *(level[:, 3:] for level in levels.values())], strict=False):
        plan.values[name] = Operand(planes.transpose(0, 2, 3, 1))


def blank(plan: Plan, node: Node) -> None:
    image, mask = plan.array(node, 0), plan.array(node, 1)
    part, known = (
        plan.define(node.output[0], (*mask.shape[:3], 16)),
        plan.define(node.output[1], mask.shape, np.float32),
    )
    counts = {"count": mask.size, "pixels": mask.size // mask.shape[0]}
    arguments = {"image": image, "mask": mask, "part": part, "known": known, **counts}
    plan.launch("stages.blank", (blocks(mask.size, BLOCK),), arguments, BLOCK=BLOCK)


def coverage(plan: Plan, node: Node) -> None:
    seen = plan.array(node, 0)
    require(seen.is_dense, node)
    batch, height, width = seen.shape[0], seen.shape[1] // 2, seen.shape[2] // 2
    gain = plan.define(node.output[0], (batch, height, width, 1), np.float32)
    arguments = {"seen": seen, "gain": gain, "count": gain.size, "height": height, "width": width}
    plan.launch("stages.coverage", (blocks(gain.size, BLOCK),), arguments, BLOCK=BLOCK)


def average(plan: Plan, node: Node) -> None:
    x = plan.features(node, 0)
    batch, height, width, channels = x.shape
    arguments = {"x": x, "out": plan.define(node.output[0], (batch, 1, 1, channels)), "pixels": height * width}
    plan.launch("stages.average", (channels // 16, batch), arguments, CHANNELS=channels, BLOCK_M=64, BLOCK_N=16)


def restart(plan: Plan, node: Node) -> None:
    noise = plan.array(node, 1)
    _, height, width, channels = noise.shape
    arrays = {"distribution": plan.features(node, 0), "noise": noise, "out": plan.define(node.output[0], noise.shape)}
    plan.launch(
        "stages.restart", (blocks(noise.size, BLOCK),), {**arrays, "count": noise.size, "pixels": height * width},
        CHANNELS=channels, LIMIT=attributes(node)["limit"], BLOCK=BLOCK,
    )  # fmt: skip


def moments(plan: Plan, node: Node) -> None:
    require(node.input[0] in plan.sums, node)  # its readers finish them from the convolution's sums


def _moment_constants(plan: Plan, node: Node) -> dict[str, Any]:
    """The settings of the Moments node that gave this one its statistics."""
    source = plan.producers[node.input[-1]]
    require(source.op_type == "Moments" and source.input[:] == node.input[:2], node)
    return {name.upper(): value for name, value in attributes(source).items()}


def _per_sample(plan: Plan, node: Node, kernel: str, result: str, arguments: dict[str, Any], **rest: Any) -> None:
    x = plan.features(node, 0)
    require(node.input[0] in plan.sums, node)
    batch, height, width, channels = x.shape
    arrays = {"x": x, "sums": plan.sums[node.input[0]], "out": plan.define(result, x.shape)}
    plan.launch(
        kernel, (blocks(height * width, rest["BLOCK_M"]), channels // rest["BLOCK_N"], batch),
        {**arguments, **arrays, "height": height, "width": width, "count": Aligned(channels)}, **rest,
    )  # fmt: skip


def _normalise(plan: Plan, node: Node, result: str, mask: dict[str, Any], slope: float | None, **rest: Any) -> None:
    tile = {"BLOCK_M": 32, "BLOCK_N": widest(64, plan.features(node, 0).shape[3])}
    _per_sample(plan, node, "stages.normalise", result, mask | {"slope": slope}, **tile, **rest)


def instance_norm(plan: Plan, node: Node) -> None:
    scale, shift = map(plan.weights.values, node.input[1:])
    require((scale == 1).all() and not shift.any(), node)
    result, slope = plan.fuse_activation(node.output[0])
    mask = {"known": None, "known_strides": None}
    if len(readers := plan.readers[result]) == 1 and readers[0].op_type == "Mul" and readers[0].input[0] == result:
        halving = plan.producers[readers[0].input[1]]  # it may come later in the graph, and is only a view
        require(halving.op_type == "Halve", readers[0])
        halve(plan, halving)
        mask, result = plan.mask(readers[0], 1), plan.fuse(readers[0])
    floors = {"CORRECTION": 0.0, "VARIANCE_FLOOR": attributes(node)["epsilon"], "DEVIATION_FLOOR": 0.0}
    _normalise(plan, node, result, mask, slope, HOLE=0, **floors)


def standardise(plan: Plan, node: Node) -> None:
    _normalise(plan, node, node.output[0], plan.mask(node, 1), None, HOLE=1, **_moment_constants(plan, node))


def repaint(plan: Plan, node: Node) -> None:
    affine = plan.producers[node.input[2]]
    require(affine.op_type == "Conv" and len(affine.input) == 3 and attributes(affine)["kernel_shape"] == [1, 1], node)
    source = plan.features(affine, 0)
    plan.fuse(affine)
    (batch, height, width, depth), count = source.shape, plan.features(node, 0).shape[3]
    result, slope = plan.fuse_activation(node.output[0])
    arguments = plan.mask(node, 1) | {
        "source": source, "depth": Aligned(depth), "slope": slope,
        "weights": plan.weights.filters(affine.input[1:2], [depth]),
        "bias": plan.weights.bias(affine.input[2:], 2 * count),
    }  # fmt: skip
    gemm = Gemm(batch, height * width, count, (depth,), 1, REPAINTING_SHAPES, may_split=False, products=2)
    _per_sample(
        plan, node, "stages.repaint", result, arguments,
        BOUNDED=node.op_type == "BoundedRepaint", **_moment_constants(plan, node), **plan.tile(node, gemm)[1],
    )  # fmt: skip


def transmit(plan: Plan, node: Node) -> None:
    x, known = plan.array(node, 0), plan.array(node, 1)[..., 0]
    require(node.output[1] == "source", node)
    moved = plan.define(node.output[0], x.shape)
    plan.launches += transmit_launches(x, known, moved, plan.buffers.source, plan.arena.allocate, plan.gpu)


PLANNERS: dict[str, Callable[[Plan, Node], None]] = {
    "Blank": blank,
    "Cast": stored_weight,
    "Concat": join,
    "Conv": convolution,
    "Coverage": coverage,
    "GlobalAveragePool": average,
    "Halve": halve,
    "InstanceNormalization": instance_norm,
    "Moments": moments,
    "Pad": reflect,
    "PatchTransmit": transmit,
    "Resize": double,
    "Restart": restart,
    "Standardise": standardise,
    "Underpaint": underpaint,
    **dict.fromkeys(REPAINTS, repaint),
}
