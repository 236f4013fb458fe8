"""What can be told of a graph's values without running it: their scale, and how much of each is needed."""

import math
from collections import defaultdict
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from partpaint.model.file import ModelInfo

# Each position's result depends on that position alone, and channels are on axis 1 in rows as in planes.
ROW_WISE = {"Add", "Mul", "LeakyRelu", "Relu", "Concat", "UnitTanh", "Standardise", "Repaint", "BoundedRepaint"}
_SAME_SCALE = {*ROW_WISE, "Blank", "InstanceNormalization", "Moments", "PatchTransmit", "Renormalise"}


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


class Survey:
    def __init__(self, graph: onnx.GraphProto, info: ModelInfo) -> None:
        self._tensors = {tensor.name: tensor for tensor in graph.initializer}
        # Pixels to one position. A value is left out if it comes of a node that `partpaint export` does not write.
        self.strides = {"image": 1, "mask": 1, "noise": info.noise_stride}
        self.reflected: dict[str, str] = {}  # each padded value's source
        for node in graph.node:
            if node.op_type == "Cast" and node.input[0] in self._tensors:
                self._tensors[node.output[0]] = self._tensors[node.input[0]]
            else:
                self.strides.update(zip(node.output, self._output_strides(node), strict=False))

        self._reach: dict[str, float] = defaultdict(int)
        for node in reversed(graph.node):
            reach = max(self._reach[name] for name in node.output) + self._spread(node)
            self._reach.update({name: max(self._reach[name], reach) for name in node.input})

    def weight(self, name: str) -> np.ndarray:
        return numpy_helper.to_array(self._tensors[name])

    def reach(self, name: str) -> int | None:
        """How many pixels around the hole the painting of the hole needs this value. None: everywhere."""
        return None if self._reach[name] == math.inf else int(self._reach[name])

    def _output_strides(self, node: onnx.NodeProto) -> tuple[int, ...]:
        kind, given = node.op_type, attributes(node)
        stride = self.strides.get(node.input[kind == "Restart"], 0) if node.input else 0
        if not stride:
            return ()
        if kind == "Restart":
            return (stride,)
        if kind in _SAME_SCALE:
            return (stride,) * len(node.output) if given.get("axis", 1) == 1 else ()
        if kind == "Underpaint":
            return 2, 1, 4, 8, 16, 32
        if kind in ("Halve", "Coverage"):
            return (2 * stride,)
        if kind == "DepthToSpace":
            return (stride // given["blocksize"],)
        if kind == "Resize" and given.get("nearest_mode") == b"floor" and self._is(node.input[-1], [1, 1, 2, 2]):
            return (stride // 2,)
        if kind == "Pad" and given.get("mode") == b"reflect" and self._is(node.input[1], [0, 0, 1, 1] * 2):
            self.reflected[node.output[0]] = node.input[0]
            return (stride,)
        if kind == "Conv" and self._tensors.keys() >= set(node.input[1:]):
            pad = int(node.input[0] not in self.reflected)
            for kernel, step, its_pad in ((1, 1, 0), (3, 1, pad), (3, 2, pad)):
                if given == {"kernel_shape": [kernel] * 2, "strides": [step] * 2, "pads": [its_pad] * 4}:
                    return (stride * step,)
        return ()

    def _spread(self, node: onnx.NodeProto) -> float:
        """How much farther than its results a node needs its inputs."""
        if node.output[0] not in self.strides:
            return math.inf
        if node.op_type == "Conv":
            return attributes(node)["kernel_shape"][0] // 2 * self.strides[node.input[0]]
        return 0 if node.op_type in (*ROW_WISE, "DepthToSpace", "Pad", "Resize") else math.inf

    def _is(self, name: str, values: list[int]) -> bool:
        return name in self._tensors and self.weight(name).tolist() == values
