"""Plans a Conv node, together with as many of the nodes after it as its epilogue can take."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from partpaint_kernels.device.array import DeviceArray
from partpaint_kernels.device.launch import blocks
from partpaint_kernels.graph.plan import Operand, Plan, attributes, require
from partpaint_kernels.graph.tiles import Product, tile_by_rule

REPAINTS = ("Repaint", "BoundedRepaint")


@dataclass
class Epilogue:
    result: str
    bias: str | None
    gain: DeviceArray | None = None
    shuffle: int = 1
    residual: Operand | None = None
    residual_first: bool = False
    slope: float = 1.0
    unit_tanh: bool = False


def _fuse_epilogue(plan: Plan, node: onnx.NodeProto) -> Epilogue:
    epilogue = Epilogue(node.output[0], node.input[2] if len(node.input) > 2 else None)

    def fuse_residual() -> bool:
        if add := plan.follower(epilogue.result, "Add"):
            epilogue.residual = plan.operand(add, int(add.input[0] == epilogue.result))
            require(epilogue.residual.second is None and not epilogue.residual.reflect, add)
            epilogue.result = plan.fuse(add)
        return add is not None

    if not epilogue.bias and (partial := plan.follower(epilogue.result, "Renormalise")):
        epilogue.gain, epilogue.bias, epilogue.result = plan.array(partial, 1), partial.input[2], plan.fuse(partial)
    if shuffle := plan.follower(epilogue.result, "DepthToSpace"):
        require(attributes(shuffle).get("mode") == b"CRD", shuffle)
        epilogue.shuffle, epilogue.result = attributes(shuffle)["blocksize"], plan.fuse(shuffle)
    epilogue.residual_first = fuse_residual()
    epilogue.result, epilogue.slope = plan.fuse_activation(epilogue.result)
    if not epilogue.residual_first:
        fuse_residual()
    if squash := plan.follower(epilogue.result, "UnitTanh"):
        epilogue.unit_tanh, epilogue.result = True, plan.fuse(squash)
    return epilogue


def _statistics(plan: Plan, name: str, batch: int, channels: int) -> dict[str, Any]:
    """The arguments that make the kernel sum its result, if a reader will want its moments."""
    arguments = {"sums": None, "known": None, "known_strides": None}
    for reader in plan.readers[name]:
        if reader.op_type in ("Moments", "InstanceNormalization"):
            require(name not in plan.sums and channels % 16 == 0, reader)
            plan.sums[name] = plan.arena.zeroed((batch, 5, channels), np.float64)
            return arguments | {"sums": plan.sums[name]} | (plan.mask(reader, 1) if reader.op_type == "Moments" else {})
    return arguments


def convolution(plan: Plan, node: onnx.NodeProto) -> None:
    if [reader.op_type in REPAINTS and reader.input[2] for reader in plan.readers[node.output[0]]] == [node.output[0]]:
        return  # the repainting kernel computes it
    source, given = plan.operand(node, 0), attributes(node)
    require(node.input[1] in plan.weights.tensors and given.keys() == {"kernel_shape", "strides", "pads"}, node)
    (kernel,), (stride,), (pad,) = (set(given[name]) for name in ("kernel_shape", "strides", "pads"))
    sources = [array for array in (source.first, source.second) if array]
    channels = [array.shape[3] for array in sources]
    require(all(a.is_dense and a.dtype == "float16" and a.shape[3] % 16 == 0 for a in sources), node)
    require(not (pad and source.reflect), node)
    pad += source.reflect
    batch, (height, width) = source.first.shape[0], (side << source.doubled for side in source.first.shape[1:3])
    out_height, out_width = ((side + 2 * pad - kernel) // stride + 1 for side in (height, width))
    outputs = plan.weights.shape(node.input[1])[0]

    epilogue = _fuse_epilogue(plan, node)
    shuffle, residual = epilogue.shuffle, epilogue.residual
    if epilogue.result == "painting":
        out = plan.buffers.painting.transpose(0, 2, 3, 1)
        plan.values["painting"] = Operand(out)
    else:
        out = plan.define(epilogue.result, (batch, out_height * shuffle, out_width * shuffle, outputs // shuffle**2))
    strided = shuffle > 1 or not out.is_dense
    if residual:
        require(
            not strided and residual.first.is_dense if residual.doubled else residual.first.steps == out.steps, node
        )
    statistics = _statistics(plan, epilogue.result, batch, outputs)
    require(not (strided and statistics["sums"]), node)

    filters = plan.weights.filters(node.input[1], channels)
    groups = batch if statistics["sums"] else 1
    group_rows = batch * out_height * out_width // groups
    plan.products[node.name] = Product(groups, group_rows, filters.shape[0], tuple(channels), kernel * kernel)
    tile = plan.tiles.get(node.name) or tile_by_rule(plan.gpu, plan.products[node.name])
    grid = (groups * blocks(group_rows, tile.rows), filters.shape[0] // tile.columns, tile.splits)
    split = tile.splits > 1
    arguments = statistics | {
        "first": source.first,
        "second": source.second,
        "weights": filters,
        "bias": plan.weights.bias(epilogue.bias) if epilogue.bias else None,
        "gain": epilogue.gain,
        "residual": residual.first if residual else None,
        "partials": plan.arena.allocate((*grid, tile.rows, tile.columns), np.float32) if split else None,
        "arrivals": plan.arena.zeroed(grid[:2], np.int32) if split else None,
        "out": out,
        "out_strides": out.steps if strided else None,
        **{
            "height": height,
            "width": width,
            "out_height": out_height,
            "out_width": out_width,
            "group_rows": group_rows,
        },
    }
    plan.launch(
        "convolution.convolve", grid, arguments,
        FIRST=channels[0], SECOND=sum(channels[1:]), FIRST_DOUBLED=int(source.doubled), OUTPUTS=outputs,
        KERNEL=kernel, STRIDE=stride, PAD=pad, REFLECT=bool(source.reflect),
        SLOPE=epilogue.slope, UNIT_TANH=epilogue.unit_tanh, SHUFFLE=shuffle,
        RESIDUAL_FIRST=epilogue.residual_first, RESIDUAL_DOUBLED=bool(residual and residual.doubled),
        BLOCK_M=tile.rows, BLOCK_N=tile.columns, BLOCK_K=tile.inner, SPLITS=tile.splits,
        warps=tile.warps, stages=tile.stages,
    )  # fmt: skip
