"""Turns an exported model into launches."""

import itertools
from dataclasses import replace

import numpy as np
import onnx

from partpaint_kernels.device.array import DeviceArray, clearing
from partpaint_kernels.device.gpus import Gpu
from partpaint_kernels.device.launch import Launch
from partpaint_kernels.engine import Buffers, Engine
from partpaint_kernels.graph.arena import Block
from partpaint_kernels.graph.nodes import PLANNERS
from partpaint_kernels.graph.plan import Plan, require
from partpaint_kernels.graph.tiles import Tile, candidates
from partpaint_kernels.graph.weights import Constant, Weights


class Network:
    def __init__(self, model: onnx.ModelProto, gpu: Gpu) -> None:
        self.graph, self.gpu, self.weights = model.graph, gpu, Weights(model.graph)

    def plan(self, buffers: Buffers, tiles: dict[str, Tile] | None = None) -> Plan:
        """It needs no GPU: nothing has an address yet."""
        plan = Plan(self.graph, self.weights, buffers, self.gpu, tiles or {})
        for node in self.graph.node:
            if node.output[0] not in plan.fused:
                require(node.op_type in PLANNERS, node)
                first, fused = len(plan.launches), len(plan.fused)
                PLANNERS[node.op_type](plan, node)
                nodes = (node.name, *list(plan.fused.values())[fused:])
                plan.launches[first:] = [replace(launch, nodes=nodes) for launch in plan.launches[first:]]
        require("painting" in plan.values, plan.producers["painting"])
        counters = DeviceArray.dense(Block(plan.arena, 0), (plan.arena.zeroed_bytes // 4,), np.int32)
        plan.launches.insert(0, clearing(counters))
        return plan

    def every_launch(self, buffers: Buffers) -> list[Launch]:
        """Among them is each kernel that any window, any batch and any GPU of this architecture needs."""
        choices = {name: candidates(self.gpu, gemm) for name, gemm in self.plan(buffers).gemms.items()}
        launches = []
        for tiles in itertools.zip_longest(*choices.values()):
            launches += self.plan(buffers, dict(zip(choices, tiles, strict=True))).launches
        return launches

    def launches(self, buffers: Buffers, tiles: dict[str, Tile] | None = None, reuse: bool = True) -> list[Launch]:
        """All that one run launches, with its memory allocated. Without `reuse`, every intermediate is kept."""
        plan, device = self.plan(buffers, tiles), buffers.image.device
        plan.arena.base = device.empty((plan.arena.lay_out(plan.launches, reuse),), np.uint8)
        for array in (array for launch in plan.launches for array in launch.arrays):
            if isinstance(array.memory, Constant):
                array.memory.upload(device)
        return plan.launches

    def engine(self, buffers: Buffers, tiles: dict[str, Tile] | None = None) -> Engine:
        return Engine.of_launches(buffers, self.launches(buffers, tiles))
