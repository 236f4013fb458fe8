"""Adds quantise and dequantise nodes to a model's convolutions, and takes them out again.

The stored weights stay float16, so a backend with no integer kernels can run the model exactly as it was trained.
"""

from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from partpaint.model.file import Model

PREFIX = "int8."  # of every name that is added


class Scales(NamedTuple):
    input: np.ndarray  # a float32 scalar
    weights: np.ndarray  # one for each output channel


def with_int8(model: Model, scales: dict[str, Scales]) -> Model:
    """`scales` is by the name of each convolution's weight. TensorRT takes only signed steps about zero."""
    nodes, tensors = [], list(model.proto.graph.initializer)
    for original in model.proto.graph.node:
        node = onnx.NodeProto()
        node.CopyFrom(original)
        if node.op_type == "Conv" and (weight := node.input[1].removesuffix(".float")) in scales:
            for index, (part, scale) in enumerate(scales[weight]._asdict().items()):
                name = f"{PREFIX}{weight}.{part}"
                axis: dict[str, Any] = {"axis": 0} if scale.ndim else {}
                steps, given = f"{name}.steps", [f"{name}.scale", f"{name}.zero"]
                tensors += map(numpy_helper.from_array, (scale, np.zeros(scale.shape, np.int8)), given)
                nodes.append(helper.make_node("QuantizeLinear", [node.input[index], *given], [steps], steps, **axis))
                nodes.append(helper.make_node("DequantizeLinear", [steps, *given], [name], name, **axis))
                node.input[index] = name
        nodes.append(node)
    return model.rewritten(nodes, tensors)


def without_int8(model: Model) -> tuple[Model, dict[str, Scales]]:
    """The model in float, and the scales that `with_int8` was given."""
    graph = model.proto.graph
    added = {tensor.name: tensor for tensor in graph.initializer if tensor.name.startswith(PREFIX)}
    if not added:
        return model, {}
    sources = {node.output[0]: node.input[0] for node in graph.node if node.output[0].startswith(PREFIX)}
    nodes, scales = [], {}
    for original in graph.node:
        if original.output[0] not in sources:
            nodes.append(node := onnx.NodeProto())
            node.CopyFrom(original)
            node.input[:] = [sources[sources[name]] if name in sources else name for name in original.input]
            if node.input != original.input:
                found = (numpy_helper.to_array(added[f"{name}.scale"]) for name in original.input[:2])
                scales[node.input[1].removesuffix(".float")] = Scales(*found)
    return model.rewritten(nodes, [tensor for tensor in graph.initializer if tensor.name not in added]), scales
