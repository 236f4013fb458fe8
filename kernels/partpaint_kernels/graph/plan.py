"""The state of planning: what each value of the graph has become, and the launches so far."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import onnx

from partpaint_kernels.device.array import DeviceArray
from partpaint_kernels.device.gpus import Gpu
from partpaint_kernels.device.launch import Launch
from partpaint_kernels.engine import Buffers
from partpaint_kernels.errors import GpuError
from partpaint_kernels.graph.arena import Arena
from partpaint_kernels.graph.tiles import Gemm, Tile, best_tile, resident
from partpaint_kernels.graph.weights import Weights


@dataclass(frozen=True)
class Operand:
    """A value as a convolution reads it. Upsampling, joining and padding cost nothing until then."""

    first: DeviceArray  # [N, H, W, C]
    doubled: bool = False
    second: DeviceArray | None = None
    reflect: int = 0

    @property
    def is_plain(self) -> bool:
        return not (self.doubled or self.second or self.reflect)


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}


def require(condition: object, node: onnx.NodeProto) -> None:
    if not condition:
        raise GpuError(
            f"the cuda backend cannot run the {node.op_type} node {node.name!r}: "
            "it takes graphs as `partpaint export` writes them; use another backend"
        )


class Plan:
    def __init__(
        self, graph: onnx.GraphProto, weights: Weights, buffers: Buffers, gpu: Gpu, tiles: dict[str, Tile]
    ) -> None:
        self.weights, self.buffers, self.gpu, self.arena = weights, buffers, gpu, Arena()
        self.tiles = tiles  # by node; the rest go by rule
        self.gemms: dict[str, Gemm] = {}
        self.launches: list[Launch] = []
        self.values = {
            name: Operand(getattr(buffers, name).transpose(0, 2, 3, 1)) for name in ("image", "mask", "noise")
        }
        self.sums: dict[str, DeviceArray] = {}  # that a convolution has gathered of its result
        self.fused: dict[str, str] = {}  # the names of nodes that another's launch takes over, by their first outputs
        self.producers = {output: node for node in graph.node for output in node.output}
        self.readers: dict[str, list[onnx.NodeProto]] = defaultdict(list)
        for node in graph.node:
            for name in node.input:
                self.readers[name].append(node)

    def operand(self, node: onnx.NodeProto, index: int) -> Operand:
        require(node.input[index] in self.values, node)
        return self.values[node.input[index]]

    def array(self, node: onnx.NodeProto, index: int) -> DeviceArray:
        """An input that must really be in memory."""
        require(self.operand(node, index).is_plain, node)
        return self.operand(node, index).first

    def features(self, node: onnx.NodeProto, index: int) -> DeviceArray:
        array = self.array(node, index)
        require(array.is_dense and array.dtype == "float16" and array.shape[3] % 16 == 0, node)
        return array

    def mask(self, node: onnx.NodeProto, index: int) -> dict[str, Any]:
        """An input as a kernel's `known` arguments."""
        known = self.array(node, index)
        require(known.shape[3] == 1 and known.dtype == "float32", node)
        return {"known": known, "known_strides": known.steps[:3]}

    def require_doubling(self, resize: onnx.NodeProto) -> None:
        mode, scales = attributes(resize).get("mode", b"nearest"), resize.input[-1]
        require(mode == b"nearest" and scales in self.weights.tensors, resize)
        require(self.weights.values(scales).tolist() == [1, 1, 2, 2], resize)

    def follower(self, name: str, *op_types: str) -> onnx.NodeProto | None:
        """The value's only reader, if it is of one of these kinds and its other inputs are ready."""
        readers = self.readers[name]
        if len(readers) != 1 or readers[0].op_type not in op_types:
            return None
        ready = all(
            other == name or other in self.values or other in self.weights.tensors for other in readers[0].input
        )
        return readers[0] if ready else None

    def fuse(self, node: onnx.NodeProto) -> str:
        self.fused[node.output[0]] = node.name
        return str(node.output[0])

    def fuse_activation(self, name: str) -> tuple[str, float | None]:
        """The value after any activation that follows it, and that activation's slope below zero."""
        if node := self.follower(name, "LeakyRelu", "Relu"):
            slope = attributes(node).get("alpha", 0.01) if node.op_type == "LeakyRelu" else 0.0
            require(0 <= slope <= 1, node)
            return self.fuse(node), slope
        return name, None

    def tile(self, node: onnx.NodeProto, gemm: Gemm) -> tuple[Tile, dict[str, int]]:
        """The node's tile, and the same as keywords for `launch`."""
        self.gemms[node.name] = gemm
        tile = self.tiles.get(node.name) or best_tile(self.gpu, gemm)
        sizes = {"BLOCK_M": tile.rows, "BLOCK_N": tile.columns, "BLOCK_K": tile.inner}
        return tile, sizes | {"warps": tile.warps, "stages": tile.stages, "resident": resident(self.gpu, gemm, tile)}

    def define(self, name: str, shape: tuple[int, ...], dtype: Any = "float16") -> DeviceArray:
        self.values[name] = Operand(self.arena.allocate(shape, dtype))
        return self.values[name].first

    def launch(self, kernel: str, grid: tuple[int, ...], arguments: dict[str, Any], **rest: Any) -> None:
        """Keywords in capitals are the kernel's constants."""
        constants = {name: rest.pop(name) for name in list(rest) if name.isupper()}
        whole = tuple(name for name, value in arguments.items() if isinstance(value, DeviceArray) and not value.offset)
        self.launches.append(Launch(kernel, grid, arguments, constants, aligned=whole, **rest))
