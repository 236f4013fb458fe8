"""Turns an exported model into engines."""

from dataclasses import replace

import numpy as np
import onnx

from partpaint_kernels.device.array import DeviceArray, clearing
from partpaint_kernels.device.driver import Device
from partpaint_kernels.device.launch import Launch
from partpaint_kernels.engine import Buffers, Engine
from partpaint_kernels.graph.arena import Block
from partpaint_kernels.graph.nodes import PLANNERS
from partpaint_kernels.graph.plan import Plan, require
from partpaint_kernels.graph.tiles import Tile
from partpaint_kernels.graph.weights import Weights


class Network:
    def __init__(self, model: onnx.ModelProto, device: Device) -> None:
        self.graph, self.device, self.weights = model.graph, device, Weights(model.graph, device)

    def plan(self, buffers: Buffers, tiles: dict[str, Tile] | None = None) -> Plan:
        plan = Plan(self.graph, self.weights, buffers, self.device.gpu, tiles or {})
        for node in self.graph.node:
            if node.output[0] not in plan.fused:
                require(node.op_type in PLANNERS, node)
                first = len(plan.launches)
                PLANNERS[node.op_type](plan, node)
                plan.launches[first:] = [replace(launch, node=node.name) for launch in plan.launches[first:]]
        require("painting" in plan.values, plan.producers["painting"])
        return plan

    def launches(self, buffers: Buffers, tiles: dict[str, Tile] | None = None) -> list[Launch]:
        """All that one run launches, with its memory allocated."""
        plan = self.plan(buffers, tiles)
        counters = DeviceArray.dense(Block(plan.arena, 0), (plan.arena.zeroed_bytes // 4,), np.int32)
        plan.arena.base = self.device.empty((plan.arena.lay_out(plan.launches),), np.uint8)
        return [clearing(counters, plan.gpu.overlaps_launches), *plan.launches]

    def engine(self, buffers: Buffers, tiles: dict[str, Tile]) -> Engine:
        launches, device = self.launches(buffers, tiles), self.device
        device.load(launches)
        return Engine(buffers, lambda stream: device.enqueue(launches, stream))
