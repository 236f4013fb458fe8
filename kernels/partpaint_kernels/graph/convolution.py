"""Plans a Conv node, together with as many of the nodes after it as its epilogue can take."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from partpaint_kernels.device.array import DeviceArray
from partpaint_kernels.device.launch import Aligned, blocks, reciprocal
from partpaint_kernels.errors import GpuError
from partpaint_kernels.graph.plan import Operand, Plan, attributes, require
from partpaint_kernels.graph.tiles import CONVOLUTION_SHAPES, MOST_SPLITS, Gemm, can_split

REPAINTS = ("Repaint", "BoundedRepaint")
POINTWISE = ("LeakyRelu", "Relu", "Add", "Concat", "UnitTanh")
MOST_HALO = 2


@dataclass
class Epilogue:
    result: str
    biases: list[str]
    gain: DeviceArray | None = None
    shuffle: int = 1
    residual: Operand | None = None
    residual_first: bool = False
    slope: float | None = None
    unit_tanh: bool = False


def _fuse_epilogue(plan: Plan, epilogue: Epilogue) -> Epilogue:
    def fuse_residual() -> bool:
        if add := plan.follower(epilogue.result, "Add"):
            epilogue.residual = plan.operand(add, int(add.input[0] == epilogue.result))
            require(epilogue.residual.second is None and not epilogue.residual.reflect, add)
            epilogue.result = plan.fuse(add)
        return add is not None

    if not epilogue.biases and (partial := plan.follower(epilogue.result, "Renormalise")):
        epilogue.gain, epilogue.biases = plan.array(partial, 1), [partial.input[2]]
        epilogue.result = plan.fuse(partial)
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


def _pointwise_sum(plan: Plan, node: onnx.NodeProto) -> list[onnx.NodeProto]:
    """If this is the first of two 1x1 convolutions that are only added: any doubling of it, the second, and the Add.

    They equal one convolution of both inputs, which saves a launch that would leave most SMs idle.
    """

    def only_reader(producer: onnx.NodeProto, op_type: str) -> onnx.NodeProto | None:
        readers = plan.readers[producer.output[0]]
        return readers[0] if [reader.op_type for reader in readers] == [op_type] else None

    def is_pointwise(each: onnx.NodeProto | None) -> bool:
        one_by_one = {"kernel_shape": [1, 1], "strides": [1, 1], "pads": [0] * 4}
        if each is None or each.op_type != "Conv" or attributes(each) != one_by_one or each.input[0] not in plan.values:
            return False
        source = plan.values[each.input[0]]
        return source.is_plain and source.first.shape[3] == plan.weights.shape(each.input[1])[1]

    doubling = only_reader(node, "Resize")
    if not is_pointwise(node) or not (add := only_reader(doubling or node, "Add")):
        return []
    other = plan.producers.get(add.input[1])
    if other in (None, node, doubling) or not (is_pointwise(other) and only_reader(other, "Add")):
        return []
    if doubling:
        plan.require_doubling(doubling)
    return [each for each in (doubling, other, add) if each]


def _halo(plan: Plan, name: str) -> float:
    """How far from the hole, in its own pixels, a value can be seen in the painting's hole. Infinite if anywhere."""
    halos = [0.0]
    for reader in plan.readers[name]:
        given = attributes(reader)
        if reader.op_type in (*POINTWISE, "DepthToSpace"):
            halos.append(_halo(plan, reader.output[0]))
        elif reader.op_type == "Conv" and given.get("strides") == [1, 1]:
            halos.append(_halo(plan, reader.output[0]) + given["kernel_shape"][0] // 2)
        else:
            return math.inf
        if halos[-1] > MOST_HALO:
            return math.inf
    return max(halos)


def convolution(plan: Plan, node: onnx.NodeProto) -> None:
    if [reader.op_type in REPAINTS and reader.input[2] for reader in plan.readers[node.output[0]]] == [node.output[0]]:
        return  # the repainting kernel computes it
    source, given = plan.operand(node, 0), attributes(node)
    require(node.input[1] in plan.weights.tensors and given.keys() == {"kernel_shape", "strides", "pads"}, node)
    filter_names, epilogue = [node.input[1]], Epilogue(node.output[0], list(node.input[2:]))
    if summed := _pointwise_sum(plan, node):
        *doubling, other, _ = summed
        source = Operand(source.first, bool(doubling), plan.features(other, 0))
        filter_names.append(other.input[1])
        epilogue = Epilogue([plan.fuse(each) for each in summed][-1], [*node.input[2:], *other.input[2:]])
    (kernel,), (stride,), (pad,) = (set(given[name]) for name in ("kernel_shape", "strides", "pads"))
    sources = [array for array in (source.first, source.second) if array]
    channels = [array.shape[3] for array in sources]
    require(all(a.is_dense and a.dtype == "float16" and a.shape[3] % 16 == 0 for a in sources), node)
    require(not (pad and source.reflect), node)
    pad += source.reflect
    require((kernel, pad) == (3, 1) or not pad, node)
    require(source.reflect or kernel == 1 or not source.doubled, node)
    batch, (height, width) = source.first.shape[0], (side << source.doubled for side in source.first.shape[1:3])
    out_height, out_width = ((side + 2 * pad - kernel) // stride + 1 for side in (height, width))
    outputs = plan.weights.shape(node.input[1])[0]

    epilogue = _fuse_epilogue(plan, epilogue)
    shuffle, residual = epilogue.shuffle, epilogue.residual
    if epilogue.result == "painting":
        out = plan.buffers.painting.transpose(0, 2, 3, 1)
        plan.values["painting"] = Operand(out)
    else:
        out = plan.define(epilogue.result, (batch, out_height * shuffle, out_width * shuffle, outputs // shuffle**2))
    strided = shuffle > 1 or epilogue.result == "painting"
    require(strided or outputs % 16 == 0, node)
    if residual:
        require(
            not strided and residual.first.is_dense if residual.doubled else residual.first.steps == out.steps, node
        )
    statistics = _statistics(plan, epilogue.result, batch, outputs)
    require(not (strided and statistics["sums"]), node)
    if batch * out_height * out_width * max(out_height, out_width) > 2**31:
        raise GpuError(f"features of shape {out.shape} are too many for the cuda backend: use a smaller batch or size")

    # A 1x1 convolution costs less than finding out whether it is needed.
    halo = _halo(plan, node.output[0]) if kernel > 1 and stride == 1 else math.inf
    skips, filters = halo <= MOST_HALO, plan.weights.filters(filter_names, channels)
    groups = batch if statistics["sums"] or skips else 1
    group_rows = batch * out_height * out_width // groups
    # The largest tile leaves too few registers to take sums in.
    shapes = CONVOLUTION_SHAPES[1:] if statistics["sums"] else CONVOLUTION_SHAPES
    gemm = Gemm(groups, group_rows, filters.shape[0], tuple(channels), kernel * kernel, shapes, may_split=not skips)
    tile, tiling = plan.tile(node, gemm)
    tiles = blocks(out_height, 8) * blocks(out_width, tile.rows // 8) if skips else blocks(group_rows, tile.rows)
    grid, splits = (groups * tiles, filters.shape[0] // tile.columns, tile.splits), can_split(gemm, tile)
    joined = grid if tile.splits > 1 else (1, 1, 1)  # the same kernel serves a sum that is not split
    steps = [count // tile.inner * taps for count in (channels[0], channels[-1]) for taps in (1, kernel)]
    arguments = statistics | {
        "first": source.first, "second": source.second, "weights": filters,
        "bias": plan.weights.bias(epilogue.biases, outputs), "gain": epilogue.gain,
        "residual": residual.first if residual else None,
        # Having no activation is worth a kernel of its own only where the layers that have one are few.
        "slope": 1.0 if epilogue.slope is None and not (residual or statistics["sums"]) else epilogue.slope,
        "mask": plan.buffers.mask if skips else None,
        "partials": plan.arena.allocate((*joined, tile.rows, tile.columns), np.float32) if splits else None,
        "arrivals": plan.arena.zeroed(joined[:2], np.int32) if splits else None,
        "out": out, "out_strides": out.steps if strided else None, "outputs": outputs if strided else Aligned(outputs),
        "first_channels": Aligned(channels[0]), "second_channels": Aligned(sum(channels[1:])),
        "height": height, "width": width, "out_height": out_height, "out_width": out_width, "group_rows": group_rows,
        "kernel": kernel, "stride": stride, "pad": pad, "doubled": int(source.doubled),
        "reciprocals": tuple(map(reciprocal, (out_width, out_height, *steps))),
    }  # fmt: skip
    plan.launch(
        "convolution.convolve", grid, arguments, **tiling,
        REFLECT=bool(source.reflect), UNIT_TANH=epilogue.unit_tanh, SHUFFLE=shuffle, MOST_SPLITS=MOST_SPLITS,
        RESIDUAL_FIRST=epilogue.residual_first, RESIDUAL_DOUBLED=bool(residual and residual.doubled),
        MASK_SCALE=plan.buffers.shape[1] // out_height if skips else 0, HALO=int(halo) if skips else 0,
    )  # fmt: skip
